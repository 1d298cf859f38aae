package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/launcher/internal/display"
)

// blameRank is how strong a rank's claim is to be the cause. Content sets it; time only breaks ties.
type blameRank uint8

const (
	noError        blameRank = iota // it showed no error
	errorAfterStop                  // it showed an error of its own, but only once it was told to stop
	lostPeer
	timedOut
	couldNotConnect
	failedInCollective // it failed in a collective call, for a reason that may lie anywhere
	ownError           // it showed an error of its own that may not have stopped it
	failedSilently     // it failed without saying why
	ownFatalError
)

// account is what one rank's evidence says of it.
type account struct {
	fate
	sign
	blame    blameRank
	at       time.Duration
	delay    time.Duration // how long before at the error may have been printed
	uncaught bool          // the error's traceback reaches the top of the program
	undated  bool          // the error is from a file, and at is only the time of the last output
	// work and lines are the scanner's counts at the error.
	work, lines int
	// struck bounds when the cause of the failure came, and workedAt is the last sign of progress before a stop, or 0.
	struck   window
	workedAt time.Duration
	// quote is the line that names the error, and message the whole of it, folded.
	quote, message string
	stack          []frame
	// deadly is true if the error ended a thread or a process, and was not merely logged.
	deadly         bool
	gpu            string
	leakWarning    bool
	evidence, tips []string
	// tipsSuffice says that a measurement has found the reason, so that the advice for the whole class would mislead.
	tipsSuffice bool
	// cause is the error that was adopted, and rule the team's rule for it. Either may be nil.
	cause *event
	rule  *Rule
}

// accountOf judges a rank by its errors, in order, and its end.
func (s *scanner) accountOf(events []*event, f fate) account {
	survived, standing, late := s.sift(events, f)
	a := account{fate: f, at: f.exitAt}
	if f.Stopped {
		a.at = never
	}
	standing = withoutFalseTimeouts(standing)
	cause, last := explain(standing, f, s.lines)
	switch {
	case cause != nil:
		a.adopt(cause, standing)
		a.weigh(cause, last, standing)
	case f.failed():
		a.adoptEnd()
	default:
		if cause = s.lingering(survived); cause != nil && !f.finished() {
			a.adopt(cause, nil)
			a.blame, a.uncertain = ownError, true
		} else if cause = lastWords(late); cause != nil && cause.root().level() >= diedOfSignal && !blamesTheSignal(cause.root()) {
			a.adopt(cause, late)
			a.blame = errorAfterStop
		}
	}
	a.mention("it also printed", standing)
	a.mention("it had carried on after an earlier error", survived)
	return a
}

// mention notes the last of some errors that names another class of failure, since the user may have seen it.
func (a *account) mention(lead string, events []*event) {
	for _, e := range slices.Backward(events) {
		if root := e.root(); root.level() == namesCause && !root.sign.alsoInHealthyJobs && !root.is(a.class) {
			a.evidence = append(a.evidence, lead+": "+display.Clip(root.quote, 160))
			return
		}
	}
}

func blamesTheSignal(f *failure) bool {
	return containsAny(f.message(), "sigterm", "sigint", "signal", "terminat", "interrupt", "preempt", "shutdown")
}

// prefetched is how many steps the batches in a queue allow after a loader has died.
const prefetched = 8

// lingering returns the death of a helper that the rank outlived by only a few steps.
func (s *scanner) lingering(survived []*event) *event {
	for _, e := range survived {
		if e.voice == side && !e.handled && s.work-e.work <= prefetched && e.root().is(ShmExhausted, FDExhausted, CUDAIPC) {
			return e
		}
	}
	return nil
}

func (a *account) adopt(cause *event, others []*event) {
	root := cause.root()
	a.cause, a.sign = cause, sign{class: PythonException, level: plainException}
	if root.sign != nil {
		a.sign = *root.sign
	}
	if a.says == "" {
		name := root.exception[strings.LastIndexByte(root.exception, '.')+1:]
		if name != "" && isLower(name[0]) {
			name = root.exception // such as cv2.error
		}
		a.says = "raised " + display.Clip(name, 60)
	}
	if a.says == "raised " {
		a.says = "reported an error"
	}
	if a.signal != 0 && a.level != somethingElseFailed && a.fatalSignal() != a.signal && (a.Exited || !a.oneStream) {
		a.says = "had a child process that " + a.says
	}
	a.work, a.lines, a.undated, a.uncaught = cause.work, cause.lines, cause.undated, cause.uncaught
	a.at, a.quote, a.message, a.deadly = cause.at, withoutBuildPaths(root.quote), root.message(), cause.voice >= side || root.explainsLaterErrors()
	// A line from native code has no stack, but the exception that follows it does.
	stacks := [][]frame{root.stack}
	for _, e := range append([]*event{cause}, others...) {
		for _, f := range slices.Backward(e.errors) {
			if e == cause || e.voice == fatal {
				stacks = append(stacks, f.stack)
			}
		}
	}
	if own := slices.IndexFunc(stacks, func(stack []frame) bool { _, ok := ownFrame(stack); return ok }); own >= 0 {
		a.stack = stacks[own]
	}
}

// weigh sets the blame of a rank whose words were adopted.
func (a *account) weigh(cause, last *event, events []*event) {
	switch a.level {
	case peerGone:
		// A rank that lives on with only a background thread's warning was not in the call that failed.
		a.blame, a.notInTheCall = lostPeer, a.notInTheCall || cause.voice == aside && !a.failed()
	case peerNeverCame:
		a.blame = timedOut
	case peerUnreachable:
		a.blame = couldNotConnect
	case ambiguousCollective:
		a.blame = failedInCollective
	default:
		a.blame = ownFatalError
	}
	if a.level == nativeAbort && a.class == NativeCrash && strings.Contains(a.message, "aborted") || a.level == somethingElseFailed && a.class == Killed {
		a.blame = failedSilently
	}
	// A rank that went on to lose a peer was still at work, so its own error may have been survived.
	wentOn := slices.ContainsFunc(events, func(e *event) bool {
		final := e.final()
		e.root()
		return e.voice == fatal && e.who == cause.who && byOrder(e, cause) >= 0 && final.exception != "" &&
			(final.level() == peerGone || final.level() == peerNeverCame)
	})
	mayLive := !a.failed() && !cause.proven && (last == nil || !last.uncaught && last.errors[0].exception != "")
	if a.blame >= failedSilently && a.level != diedOfSignal && (wentOn || mayLive) {
		a.blame = ownError
	}
	a.uncertain = a.uncertain || last == nil && (a.level != namesCause && !a.causesLaterErrors || cause.voice == aside || a.failed() && a.exitAt-a.at > longAfter)
	if last != nil && last != cause {
		a.note("it ended with", last.final())
	} else if root, final := cause.root(), cause.final(); final != root {
		a.note("that led to", final)
	} else if first := cause.errors[0]; first != root && first.level() != somethingElseFailed && first.exception != root.exception {
		a.note("that came from", first)
	}
	if echo := slices.IndexFunc(events, func(e *event) bool {
		return e != cause && e != last && e.voice == side && (e.root().level() == somethingElseFailed || byOrder(e, cause) >= 0 && e.root().level() == plainException)
	}); echo >= 0 && a.level != somethingElseFailed {
		a.note("probably a knock-on error, in another of its processes", events[echo].root())
	}
}

func (a *account) note(lead string, f *failure) {
	if text := withoutBuildPaths(f.headline); text != a.quote {
		a.evidence = append(a.evidence, lead+": "+display.Clip(text, 160))
	}
}

// adoptEnd explains a failed rank by its status alone.
func (a *account) adoptEnd() {
	signal := a.fatalSignal()
	a.blame = failedSilently
	switch {
	case signal != 0:
		a.sign = signalSign(signal)
		// A launcher in the job sends SIGTERM to the innocent, and they abort when a peer goes.
		if signal != syscall.SIGABRT && signal != syscall.SIGTERM && signal != syscall.SIGPIPE {
			a.blame = ownFatalError
		}
		if a.Signal == 0 {
			a.evidence = append(a.evidence, fmt.Sprintf("exit code %d is how a wrapper reports %s", a.Code, display.SignalName(signal)))
		}
	case a.Assumed:
		a.sign = sign{class: ExitCode, says: "ended without a word", uncertain: true}
		a.evidence = append(a.evidence, "it was killed or called os._exit; only the shell that started it knows which")
	default:
		a.sign = sign{class: ExitCode, says: fmt.Sprintf("exited with code %d", a.Code)}
	}
}
