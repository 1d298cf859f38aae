package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"muster/launcher/internal/display"
)

const (
	ownPrefix = "muster: "
	// mostOpenSummaries bounds how many nodes' summaries may be interleaved.
	mostOpenSummaries = 64
	mostSummaryLines  = 25
	laterRunNote      = "a later run in this file shows no failure"
)

var (
	ownHeadline = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(succeeded|failed|stopped|refused)( after \d| by SIG| to (re)?start)`)
	})
	ownBanner = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^run [0-9a-f]{8}: `) })
	ownFooter = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^  (?:reclaimed .* · )?full report: muster report ([0-9a-f]{8})$`)
	})
	timeOfDay = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d\d:\d\d:\d\d`) })
)

// OwnSummary is the summary that muster printed at the end of a run, as a log has it.
type OwnSummary struct {
	// Outcome is "succeeded", "failed", "stopped" or "refused".
	Outcome string
	// RunID is empty if the summary names no record.
	RunID string
	// Headline is such as "failed after 12s: rank 1 held up the others", and Lines are the rest.
	Headline string
	Lines    []string
	// Note says that the file goes on with another run, if it does.
	Note string

	// read is the verdict on the run's output alone.
	read Verdict
	// margin is what srun or the like put before each line. timed says that its numbers change.
	margin string
	timed  bool
}

// Confirmed returns the verdict on the run's output if the summary names the same failure, error and line, and else
// one with no cause.
func (s *OwnSummary) Confirmed() Verdict {
	v := s.read
	if v.Cause == nil || s.Outcome != "failed" || !strings.Contains(s.Headline, strings.TrimPrefix(v.Cause.Summary, "a process")) {
		return Verdict{}
	}
	// Wrapping changes the spaces, and a summary has paths from the job's folder.
	withoutSpaces := func(text string) string { return strings.Join(strings.Fields(text), "") }
	where, _, _ := strings.Cut(s.fact("where"), " ")
	if withoutSpaces(s.fact("error")) != withoutSpaces(v.Cause.Error) || !strings.HasSuffix("/"+v.Cause.Location, "/"+where) {
		return Verdict{}
	}
	v.Cause = new(*v.Cause)
	v.Cause.Certain = v.Cause.Certain && !strings.Contains(s.Headline, "probably")
	return v
}

// fact returns what the summary has under a label.
func (s *OwnSummary) fact(label string) string {
	for i, line := range s.Lines {
		if text, is := strings.CutPrefix(line, "  "+label+" "); is {
			for i++; i < len(s.Lines) && strings.HasPrefix(s.Lines[i], "   "); i++ {
				text += s.Lines[i]
			}
			return strings.TrimSpace(text)
		}
	}
	return ""
}

// ownRuns parts a log at the runs of muster in it. Such a run's summary rests on exits and stacks that its output does
// not show, and quotes errors that were no cause, so it takes the place of any reading of that output.
type ownRuns struct {
	rules rulebook
	// rest reads what has followed the last summary or the start of a run.
	rest *runSplitter
	// open are the summaries that may have more lines.
	open []*OwnSummary
	// last is the verdict on what came before rest: the last failure, or else the last success.
	last Verdict
	// running says that muster has announced a run since the last summary, and begun that any launcher has.
	running, begun bool
	// wentOn says that another run has followed the one of last.
	wentOn bool
}

func newOwnRuns(rules rulebook) *ownRuns {
	return &ownRuns{rules: rules, rest: &runSplitter{current: newLogReader(rules)}}
}

func (o *ownRuns) readLine(text string) {
	if len(o.open) > 0 || strings.Contains(text, ownPrefix) {
		if plain := withoutStamp(withoutColourCodes(text)); o.continuesSummary(plain) || o.readOwnLine(plain) {
			return
		}
	}
	o.begun = o.begun || (o.last.Own != nil || o.last.Cause != nil) && startsRun(text)
	o.rest.readLine(text)
}

func (o *ownRuns) continuesSummary(text string) bool {
	for i, s := range slices.Backward(o.open) {
		body, ok := s.withoutMargin(text)
		if !ok {
			continue
		}
		belongs := body == "" || strings.HasPrefix(body, "  ")
		if belongs {
			s.add(body)
		}
		if !belongs || s.RunID != "" || len(s.Lines) >= mostSummaryLines {
			o.open = slices.Delete(o.open, i, i+1)
		}
		if belongs {
			return true
		}
	}
	return false
}

func (s *OwnSummary) withoutMargin(text string) (string, bool) {
	if s.timed {
		return cutMargin(text, s.margin)
	}
	if text == strings.TrimRight(s.margin, " ") {
		return "", true
	}
	return strings.CutPrefix(text, s.margin)
}

func (s *OwnSummary) add(body string) {
	body = display.Clip(body, maxQuote)
	more, wrapped := strings.CutPrefix(body, strings.Repeat(" ", len(ownPrefix)))
	switch {
	case body == "":
	case wrapped && len(s.Lines) == 0 && s.Outcome == "succeeded": // its figures did not fit
		s.Lines = append(s.Lines, "  "+more)
	case wrapped && len(s.Lines) == 0:
		s.Headline = display.Clip(s.Headline+" "+more, maxQuote)
	default:
		s.Lines = append(s.Lines, body)
		if footer := ownFooter().FindStringSubmatch(body); footer != nil {
			s.RunID = footer[1]
		}
	}
}

// readOwnLine takes the line with which muster begins a run, or a summary.
func (o *ownRuns) readOwnLine(text string) bool {
	margin, said, found := strings.Cut(text, ownPrefix)
	if !found || margin != "" && !strings.ContainsAny(margin[len(margin)-1:], " :]|") {
		return false
	}
	headline := ownHeadline().FindStringSubmatch(said)
	switch {
	case headline == nil && !ownBanner().MatchString(said), showsError(margin):
		return false
	case headline != nil:
		s := &OwnSummary{Outcome: headline[1], Headline: display.Clip(said, maxQuote), margin: margin, timed: timeOfDay().MatchString(margin)}
		o.open = append(o.open[max(0, len(o.open)-mostOpenSummaries+1):], s)
		o.endRun(s)
	case !o.running: // other nodes and later attempts announce themselves too
		// What a batch script prints as it prepares is no failure unless it is surely one.
		if v := o.closeRest(); v.Cause != nil && v.Cause.Certain {
			o.last = v
		}
		o.running, o.begun = true, true
	}
	return true
}

func (o *ownRuns) endRun(s *OwnSummary) {
	// With no start between them, two summaries may be of one job, whose nodes can end in different ways.
	sameJob := !o.begun && o.last.Own != nil
	read := o.closeRest()
	switch {
	case s.Outcome == "succeeded" && o.failedBefore():
		o.wentOn = o.wentOn || !sameJob
	case s.Outcome != "failed" && sameJob && o.last.Own.Outcome == "failed":
	case s.Outcome == "stopped" && read.Cause != nil && strings.Contains(read.Cause.Error, "CANCELLED AT") && !strings.Contains(s.Headline, ": "):
		// muster knows only the signal, and Slurm has said why it was sent.
		o.last, o.wentOn = read, false
	case s.Outcome == "stopped" && !o.begun && o.last.Cause != nil: // another node, with the same reason
	default:
		s.read, o.last, o.wentOn = read, Verdict{Own: s}, false
	}
	o.running, o.begun = false, false
}

// closeRest returns the reading of the latest part of the log, without a cause that only echoes the failure before it,
// as srun's word of muster's own exit does.
func (o *ownRuns) closeRest() Verdict {
	worked := o.rest.current.work >= leastWork
	v := o.rest.verdict()
	o.rest = &runSplitter{current: newLogReader(o.rules)}
	if o.failedBefore() && !o.begun && v.Cause != nil && (!worked || mayFollowAnothersFailure(v.Cause)) {
		v.Cause = nil
	}
	return v
}

func (o *ownRuns) verdict() Verdict {
	rest, v := o.closeRest(), o.last
	switch {
	case rest.Cause != nil, !o.failedBefore() && (v.Own == nil || o.begun):
		return rest
	case !o.wentOn && !o.begun:
	case v.Cause != nil:
		v.Cause.Evidence = append([]string{laterRunNote}, v.Cause.Evidence...)
	default:
		v.Own.Note = laterRunNote
	}
	return v
}

func (o *ownRuns) failedBefore() bool {
	return o.last.Cause != nil || o.last.Own != nil && o.last.Own.Outcome != "succeeded"
}
