package diagnose

import (
	"slices"
	"strings"
	"syscall"
)

const (
	// leastWork is how many lines of progress after a launcher's end show that another run may have begun.
	leastWork = 3
	// sureWork is more of them than a job's other nodes flush as they end, and too few for provenWork to forget the error.
	sureWork = 400
)

// runSplitter finds the last failure in a file to which several runs have appended, as to nohup.out.
type runSplitter struct {
	current *logReader
	// sinceEnd has read only what followed a launcher's end. That is a new run, or the rest of a job of several nodes.
	sinceEnd *logReader
	// mayRestart says that the end was only torchrun's word of an exit, which its summary or another attempt follows.
	mayRestart bool
	// endSignal is the signal that a launcher had been sent by that end.
	endSignal syscall.Signal
	// earlier is the verdict on the last run before the current one that failed, and earlierEnds its launchers that ended.
	earlier     Verdict
	earlierEnds map[string]bool
	runs        int
}

func (r *runSplitter) readLine(text string) {
	if s := &r.current.summary; (r.current.sawFailure || s.seen || s.endings > 0) && startsRun(text) {
		r.takeNewRun()
		r.closeRun(newLogReader(r.current.rules))
	}
	s := &r.current.summary
	endings, exits, summaries := s.endings, s.exits, s.summaries
	r.current.readLine(text)
	if r.sinceEnd != nil {
		r.sinceEnd.readLine(text)
	}
	switch ended := s.endings > endings; {
	case ended, s.exits > exits && (r.sinceEnd == nil || r.mayRestart):
		if !r.mayRestart || s.summaries == summaries {
			r.takeNewRun()
		}
		r.sinceEnd, r.mayRestart, r.endSignal = newLogReader(r.current.rules), !ended, s.signal
	case r.sinceEnd != nil && r.sinceEnd.work > sureWork:
		r.closeRun(r.sinceEnd)
	}
}

// startsRun reports whether a line is one that nohup or a launcher prints before any worker starts.
func startsRun(text string) bool {
	return containsAny(text, "nohup: ignoring input", "Setting OMP_NUM_THREADS environment variable for each process",
		"values were not passed to `accelerate launch`") || strings.Contains(text, "[runner.py:") && strings.Contains(text, "] cmd = ")
}

// closeRun keeps the current run's failure, unless it is only another node's part in the failure before.
func (r *runSplitter) closeRun(next *logReader) {
	s := &r.current.summary
	if v := r.current.verdict(); v.Cause != nil {
		otherNode := s.summaries > 0 && len(r.earlierEnds) > 0 && !r.earlierEnds[s.node]
		if !otherNode {
			r.runs++
		}
		if !otherNode || !mayFollowAnothersFailure(v.Cause) {
			r.earlier, r.earlierEnds = v, nil
			if s.summaries > 0 {
				r.earlierEnds = s.endedOn
			}
		}
	}
	next.summary.underSlurm = next.summary.underSlurm || s.underSlurm
	r.current, r.sinceEnd = next, nil
}

// takeNewRun makes what followed a launcher's end the current run, if it is a run of its own that failed.
func (r *runSplitter) takeNewRun() {
	next := r.sinceEnd
	if next == nil {
		return
	}
	again := next.summary.endings+next.summary.exits > 0 && r.current.summary.endedAgain
	if !again && next.work < leastWork || r.endSignal != 0 && next.summary.signal == r.endSignal {
		return
	}
	cause := next.verdict().Cause
	if cause == nil {
		return
	}
	// After Ctrl-C or a closed terminal, other nodes lose their peer, and no more.
	afterTerminal := (r.endSignal == syscall.SIGINT || r.endSignal == syscall.SIGHUP) && (cause.Class == ExitCode && next.summary.seen || cause.Class == Killed && next.summary.signal != 0)
	if again && next.summary.summaries > 0 || afterTerminal || !mayFollowAnothersFailure(cause) {
		next.summary.underSlurm = next.summary.underSlurm || r.current.summary.underSlurm
		r.current, r.sinceEnd, r.runs = next, nil, r.runs+1
	}
}

// mayFollowAnothersFailure is true of how a job's other nodes end: they empty their buffers, and lose their peer, abort or are stopped.
func mayFollowAnothersFailure(c *Cause) bool {
	return c.Class == Network || c.Class == CollectiveTimeout || c.Class == ExitCode || containsAny(c.Summary, "SIGTERM", "SIGABRT", "scancel")
}

func (r *runSplitter) verdict() Verdict {
	r.takeNewRun()
	last := r.current.verdict()
	if last.Cause == nil && r.earlier.Cause == nil {
		return last
	}
	// torchrun ends with a summary unless it restarts its workers.
	wentOn := r.sinceEnd != nil && r.sinceEnd.work >= leastWork && r.mayRestart && r.sinceEnd.verdict().Cause == nil
	r.closeRun(newLogReader(r.current.rules))
	switch c := r.earlier.Cause; {
	case last.Cause == nil:
		c.Evidence = append([]string{laterRunNote}, c.Evidence...)
	case wentOn:
		c.Evidence = append([]string{"progress follows, and no summary: torchrun probably restarted the workers"}, c.Evidence...)
	case r.runs > 1:
		c.Evidence = append(c.Evidence, "this is the last failure in the file; an earlier run failed too")
	}
	return r.earlier
}

// sinceLastStart drops the errors of earlier runs that had no launcher to mark their ends. A process dies only once, so
// an error of its own that follows its death and other output is another run's.
func (g *logReader) sinceLastStart(events []*event) []*event {
	if s := &g.summary; s.seen || s.endings > 0 || len(s.tasks) > 0 {
		return events
	}
	died, start := map[speaker]int{}, 0
	for i, e := range events {
		if !e.uncaught || e.voice != fatal || e.handled {
			continue
		}
		if before, ok := died[e.who]; ok && e.lines-events[before].lines > recoveryReach && e.root().level() >= plainException {
			start = max(start, events[before].lines+recoveryReach)
		}
		died[e.who] = i
	}
	return slices.DeleteFunc(events, func(e *event) bool { return e.lines < start })
}
