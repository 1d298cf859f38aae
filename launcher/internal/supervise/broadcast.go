package supervise

import (
	"slices"
	"time"

	"muster/launcher/internal/proc"
)

// copyWait is how long the keeper waits for its own copy of a signal that the front has relayed. relayWait is the other
// way round, and longer, as the front has to be scheduled first.
const copyWait, relayWait = 30 * time.Millisecond, 250 * time.Millisecond

// awaitsCopy waits until it is known whether both the keeper and the front got the stop signal. They do when a scheduler
// sends it to every process, and then muster must not send another.
func (m *Machine) awaitsCopy() bool {
	switch s := m.stop; {
	case s.signal != m.attempt.relay.signal, s.direct && s.relayed:
		return false
	case s.direct:
		return !m.due(s.at.Add(relayWait))
	}
	return !m.due(m.stop.at.Add(copyWait))
}

// checkBroadcast looks for a process that the signal would have killed, as there is after "pkill -f muster".
func (m *Machine) checkBroadcast(processes []proc.Process) {
	if r := &m.attempt.relay; r.broadcast && m.now.Sub(r.began) >= scanInterval && slices.ContainsFunc(processes, m.missedBroadcast) {
		m.relayAfterAll()
	}
}

// missedBroadcast judges a process by what it did before the signal too, as a handler may first restore the default.
func (m *Machine) missedBroadcast(p proc.Process) bool {
	a := m.attempt
	fatal := func(s proc.Signals) bool {
		return s.Known && !(s.Caught | s.Blocked | s.Ignored | s.Pending).Has(a.relay.signal)
	}
	if !fatal(p.Signals) {
		return false
	}
	if i := slices.IndexFunc(a.previous, func(before proc.Process) bool { return before.ID == p.ID }); i >= 0 {
		return fatal(a.previous[i].Signals)
	}
	return a.running[p.PID]
}

// relayAfterAll starts over, with a full grace, when the job turns out not to have got the signal.
func (m *Machine) relayAfterAll() {
	m.attempt.relay = relay{signal: m.attempt.relay.signal, began: m.now, broadcastDisproved: true}
}
