package supervise

import (
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/config"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/rendezvous"
)

const (
	// culpritWait is how long the culprit gets to speak while every failure so far is a knock-on one.
	culpritWait = 5 * time.Second
	// exitWait is how long a rank that has printed a fatal error gets to exit with its own status.
	exitWait = 3 * time.Second
	// assessInterval is how often new output is looked at during those waits.
	assessInterval = 50 * time.Millisecond
	// stopSkew is how much sooner than muster a rank may get a signal that a scheduler sends to every process.
	stopSkew = 250 * time.Millisecond
)

// failure is the time from the first sign of one to the decision to tear down.
type failure struct {
	at time.Time
	// local says that a rank of this node failed. Otherwise another node has a knock-on failure, and the culprit may be here.
	local bool
	// stopLike says that a rank died of a signal that asks for a stop, so that muster's own may be on its way.
	stopLike       bool
	raised         rendezvous.Kind
	nextAssessment time.Time
}

func (m *Machine) enterFailing() {
	if m.state == Running {
		m.attempt.failure.at = m.now
		m.enter(Failing)
	}
}

func (m *Machine) onRankExit(status syscall.WaitStatus) {
	f := &m.attempt.failure
	if status != 0 && m.state == Running {
		f.stopLike = status.Signaled() && slices.Contains(config.StopSignals(m.config), status.Signal())
		m.enterFailing()
	}
	if m.state == Failing {
		f.local, f.nextAssessment = f.local || status != 0, m.now
	}
}

func (m *Machine) checkFailing() {
	switch f := &m.attempt.failure; {
	case !f.local && len(m.attempt.running) == 0:
		m.end(ending{result: rendezvous.Succeeded})
	case !f.local && m.due(f.at.Add(culpritWait)):
		m.end(ending{result: rendezvous.Interrupted, prompted: true, stacks: true})
	case f.local && !m.awaits(Assess) && m.due(f.nextAssessment):
		f.nextAssessment = m.now.Add(assessInterval)
		m.start(Start{Task: Assess})
	}
}

// onAssessed ends the attempt, unless it is worth listening a little longer.
func (m *Machine) onAssessed(e Assessed) {
	a := m.attempt
	f, waited := &a.failure, m.now.Sub(a.failure.at)
	if f.stopLike && waited < stopSkew {
		return
	}
	alarm := rendezvous.Failure
	if e.KnockOnOnly {
		alarm = rendezvous.Suspect
	}
	if alarm != f.raised {
		f.raised = alarm
		m.do(Raise{alarm})
	}
	if e.Wait == diagnose.WaitCulprit && waited < culpritWait || e.Wait == diagnose.WaitExit && waited < exitWait {
		return
	}
	m.end(ending{result: rendezvous.Failed, stacks: e.Wait == diagnose.WaitCulprit})
}
