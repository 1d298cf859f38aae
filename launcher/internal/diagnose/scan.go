package diagnose

import (
	"slices"
	"strings"
	"time"
)

const (
	maxEvents    = 24 // of one speaker
	maxLastLines = 12
	maxSources   = 1 << 14
	// Words of recovery refer to an error at most this many lines above.
	recoveryReach = 4
)

// scanner reads output a line at a time, in bounded memory, and keeps its errors and what happened after each.
type scanner struct {
	sources map[source]*sourceState
	order   []*sourceState

	lines, work int // lines counts those outside tracebacks
	lastWork    line
	lastBar     string
	lastAt      time.Duration
	// unworked holds the latest events that no work has followed yet.
	unworked []*event
	// closingBar is set after an error, since a progress bar draws itself once more as the program ends.
	closingBar bool
	// resumed is, for a log file, a count of work that the job is known to have reached after any earlier error.
	resumed int
	// inFile says that the lines are a saved log's, which may be a paste with parts missing.
	inFile bool
	// sawFailure is set by the first error that may have ended a process.
	sawFailure bool
	// previous is the source of the line before.
	previous *sourceState
	rules    rulebook
}

// source is one speaker on one stream.
type source struct {
	who    speaker
	stdout bool
}

type sourceState struct {
	source
	tracebacks tracebackReader
	// dump is the crash whose stacks faulthandler is printing.
	dump     *dumpReader
	events   []*event
	ruleLine *ruleLine
}

func (s *scanner) state(from source) *sourceState {
	if len(s.sources) >= maxSources && s.sources[from] == nil {
		from.who = noLabels()
	}
	state := s.sources[from]
	if state == nil {
		if s.sources == nil {
			s.sources = map[source]*sourceState{}
		}
		state = &sourceState{source: from, tracebacks: tracebackReader{inFile: s.inFile}}
		s.sources[from], s.order = state, append(s.order, state)
	}
	return state
}

// read takes a line whose labels were cut off.
func (s *scanner) read(who speaker, l line) {
	// A logger that writes JSON puts a whole traceback in one line.
	if strings.Contains(l.text, `(most recent call last):\n`) {
		for text := range strings.SplitSeq(strings.ReplaceAll(l.text, `\"`, `"`), `\n`) {
			s.read(who, l.withText(text))
		}
		return
	}
	folded := fold(l.text)
	if folded == "" {
		return
	}
	// PyTorch's native code labels only the first line of a message.
	if p := s.previous; p != nil && who.rank == unknown && p.who.task == who.task && p.who.local == who.local && p.stdout == l.stdout &&
		p.tracebacks.awaitsNCCL(folded) {
		who = p.who
	}
	state := s.state(source{who, l.stdout})
	s.previous = state
	if state.dump != nil && state.dump.read(l.text) {
		return
	}
	state.dump = nil
	consumed, e := state.tracebacks.read(l, folded)
	if !consumed {
		s.lines, s.lastAt = s.lines+1, l.at
		e = s.readAlone(state, l, folded)
		s.noteRuleLine(state, l, folded, e != nil)
	}
	if e != nil {
		e.who = who
		s.record(state, e)
	}
}

// readAlone takes a line that is no part of a traceback, and returns the event that it is, if any.
func (s *scanner) readAlone(state *sourceState, l line, folded string) *event {
	text := strings.TrimSpace(l.text)
	if l.stdout && isDebuggers(text) {
		return nil
	}
	// The title of a box says less than its first line.
	if n := len(state.events); n > 0 && strings.HasPrefix(text, "│") && state.events[n-1].lines == s.lines-1 {
		if f := state.events[n-1].errors[0]; strings.HasPrefix(f.quote, "╭") {
			f.quote = strings.Trim(text, "│ ")
		}
	}
	name := exceptionName(text)
	if !namesError(name) || !isPythonName(name) || isMetric(text[len(name):]) {
		name = ""
	}
	if s.inFile && name == "" && containsAny(text, "Error: ", "Exception: ") && marksError(text) {
		if inner, raised := findException(text); inner != "" && !showsRecovery(folded) {
			name, text, folded = inner, raised, fold(raised)
		}
	}
	sign, offset := lookUp(folded, nil, name != "")
	if sign != nil && sign.level == harmless {
		return nil
	}
	recovers := (sign != nil || len(s.unworked) > 0) && showsRecovery(folded)
	if recovers && !strings.HasPrefix(folded, "wandb") {
		for _, e := range s.unworked {
			e.handled = e.handled || s.lines-e.lines <= recoveryReach
		}
	}
	if sign == nil && name == "" {
		if showsWork(folded) || barEnd(text) > 0 {
			s.countWork(l)
		}
		return nil
	}
	f := &failure{exception: name, headline: text, quote: text, sign: sign, signedAt: 1}
	e := &event{line: l, voice: voiceOf(folded, folded[:offset]), errors: []*failure{f}, handled: recovers}
	switch {
	case name != "", strings.HasPrefix(folded, "what():"), strings.Contains(folded, "nccl error") && strings.Contains(folded, "nccl version"):
		state.tracebacks.follow(f, l)
	case strings.HasPrefix(folded, "fatal python error"):
		state.dump = &dumpReader{crash: f}
	case sign.alsoInHealthyJobs:
		e.voice = aside
	case sign.signal != 0 && sign.level != somethingElseFailed:
		e.voice = fatal
	}
	return e
}

func (s *scanner) countWork(l line) {
	if end := barEnd(l.text); end > 0 {
		count, _, _ := strings.Cut(l.text[strings.LastIndexByte(l.text[:end], '|')+1:], "[")
		idle := s.closingBar || count == s.lastBar
		if s.closingBar, s.lastBar = false, count; idle {
			return
		}
	}
	s.work, s.lastWork = s.work+1, l
	for _, e := range s.unworked {
		e.firstWork = l
	}
	s.unworked = s.unworked[:0]
}

func (s *scanner) record(state *sourceState, e *event) {
	e.lines, e.work, s.closingBar = s.lines, s.work, true
	s.sawFailure = s.sawFailure || e.voice >= side || e.errors[0].explainsLaterErrors()
	if n := len(state.events); n > 0 && repeats(state.events[n-1], e) {
		state.events[n-1].lines = s.lines
		return
	}
	if len(state.events) == maxEvents {
		// The first errors since the last work and the very last ones say the most.
		drop := slices.IndexFunc(state.events, func(old *event) bool { return old.voice == aside || old.work < s.work })
		if drop < 0 {
			drop = maxEvents / 2
		}
		state.events = slices.Delete(state.events, drop, drop+1)
	}
	state.events = append(state.events, e)
	if len(s.unworked) >= 2*maxEvents {
		s.unworked = slices.Delete(s.unworked, maxEvents, maxEvents+1)
	}
	s.unworked = append(s.unworked, e)
}

// repeats reports whether a line only says again what the last one said, as each thread of a failed kernel does.
func repeats(last, next *event) bool {
	a, b := last.errors[0], next.errors[0]
	return a.exception == "" && b.exception == "" && a.sign == b.sign && last.voice == next.voice && next.voice != fatal &&
		last.work == next.work && last.handled == next.handled
}

// events returns the events in the order of their lines.
func (s *scanner) events() []*event {
	var events []*event
	for _, state := range s.order {
		events = append(events, state.events...)
	}
	slices.SortStableFunc(events, byOrder)
	return events
}
