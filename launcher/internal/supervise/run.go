package supervise

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"muster/health"
	"muster/launcher/internal/command"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
)

const (
	// An attempt that lasts this long was no part of a crash loop.
	healthyRun = time.Minute
	// The first restart is immediate. In a crash loop the pause then doubles between these.
	shortestPause, longestPause = 500 * time.Millisecond, 30 * time.Second
)

// Outcome is how the run ends.
type Outcome struct {
	Outcome    report.Outcome
	ExitCode   int
	StopSignal syscall.Signal
	Error      string
}

func (m *Machine) noteError(err error) {
	if m.err == nil {
		m.err = err
	}
}

// mayGoOn ends the run if a stop or an error stands in the way of the next attempt.
func (m *Machine) mayGoOn() bool {
	switch {
	case m.stop.signal != 0:
		m.finish(stoppedBy(m.stop.signal))
	case m.err != nil:
		if m.state != Meeting {
			m.do(Refuse{m.err.Error()}) // or the other nodes would wait for this one
		}
		m.fail(m.err)
	}
	return m.state != Reporting
}

// goOn enters the next state on the way to an attempt.
func (m *Machine) goOn(next State) {
	switch {
	case !m.mayGoOn():
	case next == Meeting || next == Checking && m.clusterEnded:
		m.earlyNews, m.earlyExits = nil, nil
		m.enter(Meeting)
	case next == Opening:
		m.do(Begin{})
		m.enter(Opening)
	default:
		m.enter(next)
	}
}

func (m *Machine) afterCheck() {
	if m.clusterEnded {
		m.err = nil // the meeting says why the job has ended
	}
	if m.config.Resources.DryRun && m.stop.signal == 0 && m.err == nil {
		m.finish(Outcome{Outcome: report.Succeeded})
		return
	}
	if m.config.Evict && m.attempt != nil { // the meeting says whether the job goes on without this node
		m.unfit, m.err = m.err, nil
	}
	m.goOn(Meeting)
}

func (m *Machine) onMet(e Met) {
	if errors.Is(e.Err, rendezvous.ErrCheckAgain) {
		m.goOn(Checking)
		return
	}
	m.attempt, m.halvings = &attempt{round: e.Round}, max(m.halvings, e.Round.Backoffs)
	if ended, _ := errors.AsType[*rendezvous.Ended](e.Err); ended == nil || ended.Reason != rendezvous.Evicted {
		m.noteError(m.unfit)
	}
	m.noteError(e.Err)
}

func (m *Machine) finish(outcome Outcome) {
	for _, queued := range m.queued {
		if len(queued.reached) == 0 {
			m.notice("%s was never passed on, as no process of the job came to handle it", display.SignalName(queued.signal))
		}
	}
	m.outcome, m.queued = outcome, nil
	m.enter(Reporting)
	m.hurried = m.stop.signal != 0 && m.attempt == nil // nothing has run, so there is little to report
}

func stoppedBy(signal syscall.Signal) Outcome {
	return Outcome{Outcome: report.Stopped, ExitCode: exit.BySignal(signal), StopSignal: signal}
}

// fail ends the run with an error that kept an attempt from starting.
func (m *Machine) fail(err error) {
	var (
		unusable *command.Error
		refusal  *health.Refusal
		misuse   *health.UsageError
		ended    *rendezvous.Ended
	)
	o := Outcome{Outcome: report.Failed, ExitCode: exit.Broken, Error: err.Error()}
	switch {
	case errors.As(err, &unusable):
		o.ExitCode = unusable.Status
	case errors.As(err, &UsageError{}), errors.As(err, &misuse):
		o.ExitCode = exit.Usage
	case errors.As(err, &refusal):
		o = Outcome{Outcome: report.Refused, ExitCode: exit.Refused}
	case errors.As(err, &ended):
		o.ExitCode, o.StopSignal = ended.ExitStatus(), ended.Signal
		switch ended.Reason {
		case rendezvous.JobSucceeded:
			m.notice("%s", ended.Message)
			o.Outcome, o.Error = report.Succeeded, ""
		case rendezvous.PeerRefused, rendezvous.PortInUse, rendezvous.ShutOut:
			o.Outcome = report.Refused
		case rendezvous.PeerStopped:
			o.Outcome = report.Stopped
		}
	}
	m.finish(o)
}

// applyRuling ends the run, or leads to the next attempt.
func (m *Machine) applyRuling() {
	a := m.attempt
	ruled := Ruled{Ruling: rendezvous.Ruling{Result: rendezvous.Stopped}} // only a signal cuts the wait for it short
	if a.ruled != nil {
		ruled = *a.ruled
	}
	ruling, verdict := ruled.Ruling, ruled.Verdict
	if len(a.ranks) > 0 {
		m.do(Record{Verdict: verdict, Stopped: a.stopped, Survivors: a.survivors})
	}
	if ruling.Cleared != "" {
		m.do(Say{Kind: report.Warning, Text: ruling.Cleared + "; no more nodes are evicted for failures"})
	}
	switch {
	case m.err != nil:
		if ruling.Again { // it would only fail to start again
			m.do(Refuse{m.err.Error()})
		}
		m.fail(m.err)
	case ruling.Result == rendezvous.Succeeded:
		m.finish(Outcome{Outcome: report.Succeeded})
	case ruling.Result == rendezvous.Stopped && ruling.Stop.Signal == 0, ruling.Again && m.stop.signal != 0:
		m.finish(stoppedBy(m.stop.signal))
	case ruling.Result == rendezvous.Stopped:
		if m.stop.signal == 0 {
			m.notice("%s", ruling.Stop.Message)
		}
		m.finish(stoppedBy(ruling.Stop.Signal))
	case ruling.Restarted:
		m.restart(verdict)
	case ruling.Again:
		m.notice("%s; the job regroups, which uses no restart", ruling.Began.Message)
		m.goOn(Checking)
	case ruling.Unshared: // all that every node knows is that one was lost
		m.finish(Outcome{Outcome: report.Failed, ExitCode: exit.Broken})
	case verdict.ExitStatus == 0: // it ended for the sake of other nodes, and too few are left
		m.finish(Outcome{Outcome: report.Failed, ExitCode: exit.Broken, Error: ruling.Began.Message})
	default:
		if verdict.Cause != nil && !verdict.Retryable && !m.config.RestartAlways && m.restartsLeft() {
			m.notice("not restarting, as this failure would only repeat; --restart-always tries anyway")
		}
		m.finish(Outcome{Outcome: report.Failed, ExitCode: verdict.ExitStatus})
	}
}

func (m *Machine) restartsLeft() bool {
	return m.attempt.round.Restarts < m.config.Rendezvous.MaxRestarts
}

func (m *Machine) restart(verdict diagnose.Verdict) {
	a := m.attempt
	if m.elapsed() >= healthyRun {
		m.quickFailures = 0
	}
	var cause diagnose.Cause
	if verdict.Cause != nil {
		cause = *verdict.Cause
	}
	if local, here := LocalCulprit(verdict, a.ranks); here && cause.Class == diagnose.GPUHardware {
		m.do(Distrust{local})
	}
	halved := ""
	if cause.Class == diagnose.CUDAOOM || cause.Class == diagnose.HostOOM {
		halved = m.halve()
	}
	var pause time.Duration
	if m.quickFailures > 0 {
		pause = min(shortestPause<<min(m.quickFailures-1, 10), longestPause)
	}
	m.quickFailures++
	m.do(Restart{Number: a.round.Restarts + 1, Pause: pause})
	if halved != "" {
		m.do(Say{Kind: report.Warning, Text: halved})
	}
	m.resumeAt = m.now.Add(pause)
	m.enter(Pausing)
}

// halve applies --oom-backoff, and returns what to tell the user.
func (m *Machine) halve() string {
	name := m.config.OOMBackoff
	if name == "" {
		return ""
	}
	_, before, _ := m.command.Halve(name, m.halvings) // checked before the start
	_, after, _ := m.command.Halve(name, m.halvings+1)
	if after == before {
		return before + " cannot be halved any further"
	}
	m.halvings, m.quickFailures = m.halvings+1, 0
	return fmt.Sprintf("HALVED %s to %s after running out of memory; results may differ", before, after)
}

// LocalCulprit returns the local rank that a verdict blames, if it is among this node's ranks.
func LocalCulprit(verdict diagnose.Verdict, ranks []diagnose.Rank) (local int, here bool) {
	if verdict.Cause == nil || verdict.Cause.Rank == nil || len(ranks) == 0 {
		return 0, false
	}
	if verdict.Inner { // it is below the only worker
		return 0, true
	}
	local = *verdict.Cause.Rank - ranks[0].Rank
	return local, local >= 0 && local < len(ranks)
}
