package diagnose

import "strings"

// A script can fail after a line that is no error to the table. The functions here keep such a line if a rule knows it.

// ruleLineReach is how many lines may follow one that is marked as an error, for it to be a process's last words. Any
// other may be a harmless one, unless it is the very last.
const ruleLineReach = 3

// ruleLine is a source's latest line that a rule matches and that is no error by itself, as a shell script prints.
type ruleLine struct {
	line
	who  speaker
	rule *Rule
	// marked says that the line calls itself an error, and does not speak of carrying on.
	marked bool
	// lines is the scanner's count at the line, and followers counts the later lines of its source that are no errors.
	lines, followers int
}

// noteRuleLine takes each line that is no part of a traceback. isError says that it was understood without any rule.
func (s *scanner) noteRuleLine(state *sourceState, l line, folded string, isError bool) {
	if len(s.rules) == 0 || isError {
		return
	}
	folded = strings.ToLower(folded)
	switch rule := s.rules.find(folded); {
	case strings.HasPrefix(folded, "+ "): // a shell's trace
	case rule != nil && !warns(folded) && voiceOf(folded, folded[:rule.index(folded)]) != aside:
		marked := (marksError(l.text) || voiceOf(folded, "") == fatal) && !showsRecovery(folded)
		state.ruleLine = &ruleLine{line: l, who: state.who, rule: rule, lines: s.lines, marked: marked}
	case state.ruleLine == nil:
	case s.lastWork == l, showsRecovery(folded):
		state.ruleLine = nil
	default:
		state.ruleLine.followers++
	}
}

// lastRuleLine returns the line with a rule that the output ended on, or nil.
func (s *scanner) lastRuleLine(heard func(speaker) bool) (last *ruleLine) {
	for _, state := range s.order {
		if t := state.ruleLine; t != nil && heard(t.who) && (last == nil || t.lines > last.lines) {
			last = t
		}
	}
	if last == nil {
		return nil
	}
	// The other stream is read apart, so only what came clearly later on it counts.
	followers := last.followers
	if !s.inFile && s.lastAt-last.at > streamSkew {
		followers = s.lines - last.lines
	}
	if followers > ruleLineReach || followers > 0 && !last.marked || !s.inFile && s.lastWork.at-last.at > streamSkew {
		return nil
	}
	return last
}

// ruleOnNextLine is for an exception whose message goes on in a line that reads like progress, such as "shard 17 …". In
// a file, that line may as well be from the buffer of the other stream.
func (s *scanner) ruleOnNextLine(e *event) *Rule {
	state := s.sources[source{e.who, e.stdout}]
	if s.inFile || state == nil || state.ruleLine == nil || e.voice != fatal {
		return nil
	}
	if t := state.ruleLine; t.lines == e.lines+1 && t.at >= e.at && t.at-e.at < streamSkew {
		return t.rule
	}
	return nil
}

func anySpeaker(speaker) bool { return true }
