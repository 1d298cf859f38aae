package diagnose

import (
	"slices"

	"muster/launcher/internal/collective"
	"muster/launcher/internal/display"
)

const noCallsInHandlers = "make no collective call in an except or finally block: the other ranks are not there, and the wait hides the error"

// ownExceptions leaves out those that a peer or a signal has caused, and the StopIteration of a loader that ran out.
// Those of ranks in the call come first.
func ownExceptions(d *collective.Difference) []collective.Handled {
	if d.Batches != nil {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(d.Handled), func(h collective.Handled) bool {
		f := failureOf(h)
		return f == nil || h.Name() == "KeyboardInterrupt" || f.level() >= ambiguousCollective && f.level() <= peerUnreachable
	})
	slices.SortStableFunc(own, func(a, b collective.Handled) int { return trueFirst(a.InCall, b.InCall) })
	return own
}

func waitsInHandler(handled []collective.Handled) bool { return len(handled) > 0 && handled[0].InCall }

func failureOf(h collective.Handled) *failure {
	events := new(scanner).readTraceback("Traceback (most recent call last):\n"+h.Error, 0)
	if len(events) == 0 {
		return nil
	}
	return events[0].root()
}

// raisedAndWaits replaces a ruling on what were only the effects. It is never certain, as a program may handle an
// exception and go on.
func (j *job) raisedAndWaits(effects *ruling, handled []collective.Handled) *ruling {
	h := handled[0]
	name := display.Clip(h.Name(), 60)
	r := &ruling{culprits: j.membersOf(h.Ranks), note: "raised " + name, status: j.exitStatus(effects), Cause: Cause{
		Class: PythonException, Rank: new(h.Ranks[0]), Error: h.Error, Location: h.Location, Function: h.Function,
		Advice: []string{noCallsInHandlers},
	}}
	if failureOf(h).is(CUDAOOM) {
		r.Class = CUDAOOM
	}
	says := "raised " + name + ", and then waited for the others as it cleaned up"
	if r.Summary = subjectOf(h.Ranks, true) + says; len(r.culprits) == len(h.Ranks) {
		r.Summary = j.sentence(r.culprits, says, true)
	}
	r.Evidence = append(describeHandled(handled[1:]), j.aftermath(effects)...)
	return r
}

func describeHandled(handled []collective.Handled) (evidence []string) {
	for _, h := range handled[:min(len(handled), 2)] {
		evidence = append(evidence, subjectOf(h.Ranks, false)+"last stood in a handler of "+quoteHandled(h))
	}
	return evidence
}

func quoteHandled(h collective.Handled) string {
	if h.Location == "" {
		return h.Error
	}
	return h.Error + ", raised at " + h.Location
}
