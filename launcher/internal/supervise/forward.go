package supervise

import (
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
)

// handlerWait is how long into an attempt a script may take to install its handler for a signal that came earlier.
const handlerWait = 5 * time.Minute

// queuedSignal is one that ends nothing, such as SIGUSR1, on its way to the job.
type queuedSignal struct {
	signal syscall.Signal
	// late says that it found no handler, and now waits for each rank's. reached has the sessions that it has gone to.
	late    bool
	reached map[int]bool
}

// forwards reports whether the job's processes can still make use of a signal. A failed attempt leaves it to the next.
func (m *Machine) forwards() bool {
	return m.state == Running || m.state == Lingering || (m.state == Inspecting || m.state == Stopping) && m.attempt.ending.orderly
}

func (m *Machine) queueSignal(signal syscall.Signal) {
	if m.state == Reporting {
		m.notice("got %s, but the job has ended", display.SignalName(signal))
		return
	}
	// Like the kernel, this keeps one of each.
	m.queued = slices.DeleteFunc(m.queued, func(q queuedSignal) bool { return q.signal == signal })
	m.queued = append(m.queued, queuedSignal{signal: signal, late: !m.forwards(), reached: make(map[int]bool)})
	if m.forwards() {
		m.scanWithin(0)
	} else {
		m.notice("got %s while no attempt runs; the next gets it once it has a handler", display.SignalName(signal))
	}
}

// forwardSignals gives each queued signal to the topmost processes that handle it. It would kill the others, such as a
// shell around the script, and a forked data loader would run its parent's handler.
func (m *Machine) forwardSignals(processes []proc.Process) {
	if len(m.queued) == 0 || !m.forwards() {
		return
	}
	a, lineage := m.attempt, proc.NewLineage(processes)
	young := m.now.Sub(a.stall.began) < handlerWait
	var waiting []queuedSignal
	for _, q := range m.queued {
		handles := func(p proc.Process) bool {
			return p.Signals.Handles(q.signal) || !p.Signals.Known && !q.late && a.running[p.PID]
		}
		targets := where(processes, func(p proc.Process) bool {
			_, below := lineage.Nearest(p, handles)
			return handles(p) && !below && !q.reached[lineage.Top(p).Session]
		})
		for _, p := range targets {
			q.reached[lineage.Top(p).Session] = true
			m.do(Send{p.ID, q.signal})
		}
		if len(q.reached) == 0 && (!q.late || !young) {
			q.late = true
			if young {
				m.notice("got %s, which no process of the job handles yet; the job goes on, and gets it once one does", display.SignalName(q.signal))
			} else {
				m.notice("got %s, which no process of the job handles; the job goes on", display.SignalName(q.signal))
			}
		}
		unreached := slices.ContainsFunc(processes, func(p proc.Process) bool { return a.running[p.PID] && !q.reached[p.PID] })
		if q.late && young && (unreached || len(q.reached) == 0) {
			waiting = append(waiting, q)
			m.scanWithin(firstSample)
		}
	}
	m.queued = waiting
}
