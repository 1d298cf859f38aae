package diagnose

import (
	"slices"
	"strings"
	"syscall"

	"muster/launcher/internal/exit"
)

// explain picks, among the errors that stood at a rank's end, the one that explains it. It also returns the rank's
// last words, which are often another, vaguer error. Either may be nil. lines is the scanner's count at the end.
func explain(events []*event, f fate, lines int) (cause, last *event) {
	last = lastWords(slices.DeleteFunc(slices.Clone(events), func(e *event) bool { return outlived(e, f, lines-e.lines) }))
	cause = last
	for _, e := range events {
		switch {
		case e == cause:
		case last == nil && accountsFor(e, f, lines-e.lines) && (cause == nil || saysMore(e, cause)),
			cause != nil && precedes(e, cause),
			last != nil && sharpens(e, cause):
			cause = e
		}
	}
	return cause, last
}

// withoutFalseTimeouts drops the talk of a timeout around an error of NCCL's own: PyTorch's watchdog words every failed
// collective call as one. What came before the error stands, unless it is only the watchdog's summary.
func withoutFalseTimeouts(events []*event) []*event {
	first := slices.IndexFunc(events, func(e *event) bool {
		return !e.root().is(CollectiveTimeout) && e.voice != aside && containsAny(e.root().message(), "nccl error", "async exception")
	})
	if first < 0 {
		return events
	}
	var kept []*event
	for i, e := range events {
		root := e.root()
		if !root.is(CollectiveTimeout) || i < first && !containsAny(root.message(), "timeout at nccl work", "from this local rank") {
			kept = append(kept, e)
		}
	}
	return kept
}

// explainsOthers reports whether a line without a label may give the reason for a labelled rank's vague error.
func (f *failure) explainsOthers() bool {
	return f.level() == namesCause || f.sign != nil && strings.Contains(f.message(), "nccl warn")
}

// outlived reports whether a traceback that was caught and printed fails to explain the signal that the rank died of.
func outlived(e *event, f fate, after int) bool {
	signal := f.fatalSignal()
	return f.failed() && signal != 0 && !e.uncaught && e.root().exception != "" &&
		(signal == syscall.SIGKILL || e.root().level() == plainException && after >= 2)
}

// lastWords returns the fatal error that says the most. There are several where processes share the rank's streams.
func lastWords(events []*event) *event {
	var best *event
	for _, e := range events {
		if e.voice == fatal && (best == nil || replaces(e, best)) {
			best = e
		}
	}
	return best
}

// replaces reports whether a fatal error says more than an earlier one.
func replaces(e, earlier *event) bool {
	next, known := e.root(), earlier.root()
	switch {
	case earlier.proven && known.level() >= vagueError:
		return false
	case e.proven && next.level() >= vagueError && known.level() <= plainException && !known.explainsLaterErrors() && !earlier.uncaught:
		return true
	case known.level() <= nativeAbort:
		return next.level() > known.level()
	case earlier.uncaught && !e.uncaught && (next.exception != "" && e.who == earlier.who || known.level() == plainException),
		next.level() == diedOfSignal && containsAny(next.headline, "Fatal Python error", ": line ", "core dumped"):
		return false // what breaks while a process shuts down is an after-effect
	case next.level() == plainException && e.uncaught && known.exception != "" && !earlier.uncaught && !known.explainsLaterErrors():
		return known.level() == plainException || e.who == earlier.who // the earlier one was caught
	case next.level() == plainException && known.level() >= diedOfSignal:
		return known.level() == plainException && e.uncaught && e.who == earlier.who
	}
	return next.level() > known.level()
}

// flushFailed is Python's exit code when it cannot flush its streams at the end.
const flushFailed = 120

// accountsFor reports whether an error that was not fatal in itself can explain a rank that had no last words.
// after is the number of lines that followed it.
func accountsFor(e *event, f fate, after int) bool {
	root, signal := e.root(), f.fatalSignal()
	switch {
	case root.sign != nil && root.sign.alsoInHealthyJobs && root.exception == "":
		return f.failed() && (signal == 0 || signal == syscall.SIGABRT) && hintFits(root, f.Code, after)
	case e.voice == aside && root.level() == peerGone:
		return !f.failed() || signal == syscall.SIGABRT || signal == 0 && after <= 3
	case e.voice == aside:
		return f.failed() && signal == 0 && root.level() == namesCause && (after <= 2 || f.Code == flushFailed)
	case !f.failed():
		return true
	case signal == 0:
		return root.level() != plainException || f.Code == 1 || after == 0
	case signalSign(signal).class == Killed:
		return root.explainsLaterErrors() && root.level() == namesCause || root.is(HostOOM)
	}
	return root.level() != plainException && root.level() != somethingElseFailed && (signal == syscall.SIGABRT || root.level() >= vagueError)
}

// hintFits reports whether the exit code confirms a line that healthy jobs print too.
func hintFits(hint *failure, code, after int) bool {
	switch {
	case hint.is(Usage) && strings.HasPrefix(hint.message(), "usage:"):
		return code == 2 && after <= 40 || after <= 3 && containsAny(hint.message(), "[", "<", ".sh ", ".py ")
	case hint.is(Usage):
		return code == exit.CannotRun || code == exit.NotFound || after == 0
	}
	return code == exit.NotFound || after <= 1 && glogLevel(hint.message()) == 0 &&
		!strings.Contains(hint.message(), "warning")
}

// saysMore compares two errors of which neither was fatal in itself. A help text can quote any error, so the complaint
// about the command line that follows it wins a tie.
func saysMore(e, cause *event) bool {
	next, known := e.root(), cause.root()
	if known.explainsLaterErrors() {
		return false
	}
	return next.level() > known.level() && (next.level() != plainException || known.level() <= nativeAbort) ||
		next.level() == namesCause && next.is(Usage)
}

// precedes reports whether e is of a kind that makes the cause so far its after-effect.
func precedes(e, cause *event) bool {
	next, known := e.root(), cause.root()
	earlier := byOrder(e, cause) <= 0
	switch {
	case !next.explainsLaterErrors(), known.is(GPUHardware):
		return false
	case next.is(GPUHardware):
		return earlier || known.level() != plainException
	case next.is(HostOOM, Killed, NodeLost):
		return known.level() <= diedOfSignal // the scheduler has the last word on a kill
	}
	return earlier && e.voice != aside && !known.explainsLaterErrors()
}

// sharpens reports whether an error that was not fatal gives the reason for one that was.
func sharpens(e, cause *event) bool {
	next, known := e.root(), cause.root()
	earlier, stronger := e.at <= cause.at+streamSkew, next.level() > known.level()
	classed := next.level() != plainException
	switch {
	case e.voice == logged && earlier && next.level() == namesCause && known.is(next.sign.class) && (stronger || next.isNarrowerThan(known)):
		return true // such as the kernel's own assertion, before PyTorch's word that there was one
	case e.voice == logged && earlier && next.level() == vagueError && known.level() == vagueError && next.isNarrowerThan(known) &&
		strings.Contains(next.message(), "nccl warn") && strings.Contains(known.message(), "nccl error"):
		return true // NCCL's warning, before an exception that has only its return code
	case e.voice == fatal, known.explainsLaterErrors() && (known.level() == namesCause || byOrder(e, cause) > 0):
		return false
	case e.voice == aside:
		// Warnings are common, so they count only where they fit.
		return known.level() == ambiguousCollective && next.level() == peerGone ||
			(known.level() == ambiguousCollective || known.level() == vagueError) && next.level() == namesCause && known.onGPU() == next.onGPU() &&
				(!next.sign.alsoInHealthyJobs || known.is(Driver, GPUSelection)) ||
			known.level() == somethingElseFailed && next.is(Usage) && containsAny(known.message(), "exit status 127", "exitcode : 127")
	}
	switch known.level() {
	case somethingElseFailed, nativeAbort:
		return stronger && (classed || e.voice == side || known.level() == somethingElseFailed)
	case peerGone, peerNeverCame, peerUnreachable:
		return stronger && classed && earlier
	case diedOfSignal:
		return classed && earlier && next.level() >= vagueError && (!known.is(Killed) || next.is(HostOOM))
	case plainException:
		// A helper that finds its port taken is rarely needed.
		return classed && earlier && next.level() >= vagueError && e.voice == side && !next.is(PortInUse) && cause.at-e.at < longAfter
	case vagueError:
		return stronger && classed || known.is(CUDAError) && next.level() == vagueError && next.is(CUDAOOM, CUDAIPC)
	}
	return stronger && classed
}

func (f *failure) is(classes ...Class) bool {
	return f.sign != nil && slices.Contains(classes, f.sign.class)
}

func (f *failure) onGPU() bool { return f.sign != nil && f.sign.class.onGPU() }

func (c Class) onGPU() bool {
	return slices.Contains([]Class{CUDAOOM, CUDAIPC, CUDAError, GPUHardware, GPUSelection, Driver}, c)
}
