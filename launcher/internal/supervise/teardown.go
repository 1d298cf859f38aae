package supervise

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
)

const (
	// graceWithoutFront is short, since whoever sent SIGKILL wants the job gone, and thinks that it is.
	graceWithoutFront = 2 * time.Second
	// busyShare is the part of a core from which a process that ignores SIGTERM counts as working. A rank that is
	// blocked in gloo uses a tenth of that.
	busyShare = 0.02
)

// kill is the last part of a teardown.
type kill struct {
	sent map[proc.ID]bool
	// trackersAlone is since when only Python's trackers are left. They go last, as only they know what they track.
	trackersAlone, giveUp time.Time
}

func (m *Machine) enterStopping() {
	m.attempt.relay = relay{signal: cmp.Or(m.attempt.ending.signal, syscall.SIGTERM), began: m.now}
	if m.suspended {
		m.do(Resume{})
	}
	m.enter(Stopping)
	m.scanWithin(0)
}

func (m *Machine) checkStopping() {
	a := m.attempt
	r := &a.relay
	switch {
	case r.cutShort, !m.stop.frontDied.IsZero() && m.due(m.stop.frontDied.Add(graceWithoutFront)):
		m.enter(Freezing)
	case r.graceBegun() && r.broadcast && m.due(r.graceEnd):
		m.notice("the job has not ended, and may have missed the %s that muster got; passing it on", display.SignalName(r.signal))
		m.relayAfterAll()
		m.scanWithin(0)
	case r.graceBegun() && m.due(r.graceEnd),
		!r.graceBegun() && m.due(r.began.Add(m.limit(Scan)+m.config.ShutdownTimeout)): // no scan has answered
		m.enter(Freezing)
	case r.targets != nil || !m.awaitsCopy():
		idleMatters := r.ignorers && !a.ending.orderly && !m.config.FullGrace
		m.scanIfDue(Detail{Trackers: true, Pipes: true, Usage: idleMatters, Sockets: idleMatters})
	}
}

func (m *Machine) stopProcesses(scan Scanned) {
	a := m.attempt
	r := &a.relay
	processes := withoutTrackers(scan.Processes)
	if m.allGone(scan) {
		return
	}
	if len(processes) == 0 && len(a.running) == 0 && len(scan.Processes) > 0 {
		m.enterKilling()
		return
	}
	slices.Reverse(processes) // parents first, or they would report the deaths of their children
	m.relayStop(processes)
	r.ignorers = slices.ContainsFunc(processes, ignoresSIGTERM)
	if scan.Detail.Usage && !a.ending.orderly {
		m.killIdleIgnorers(processes)
	}
	if r.graceBegun() && !r.explained && m.now.Sub(r.began) >= explainAfter && len(processes) > 0 {
		r.explained = true
		m.notice("waiting up to %v more for %s to end after %s; Ctrl-C cuts this short",
			r.graceEnd.Sub(m.now).Round(time.Second), listNames(processes), display.SignalName(r.signal))
	}
	m.scanWithin(scanInterval)
}

// allGone ends the teardown if nothing is left of the job.
func (m *Machine) allGone(scan Scanned) bool {
	gone := scan.Empty && len(m.attempt.running) == 0
	if gone {
		m.enter(Reclaiming)
	}
	return gone
}

func ignoresSIGTERM(p proc.Process) bool { return p.Signals.Ignored.Has(syscall.SIGTERM) }

func withoutTrackers(processes []proc.Process) []proc.Process {
	return where(processes, func(p proc.Process) bool { return !p.Tracker })
}

// killIdleIgnorers does not wait out the grace, after a crash, for a process that will do nothing with it.
func (m *Machine) killIdleIgnorers(processes []proc.Process) {
	a := m.attempt
	for i, p := range processes {
		if a.running[p.PID] {
			processes[i].Sockets = nil // a rank's connections are to the ranks of other nodes
		}
	}
	// A shell that ignores the signal may be waiting for a child that is saving.
	lineage, waiting := proc.NewLineage(processes), make(map[int]bool)
	for _, p := range a.relay.idle.working(m.now, processes, busyShare) {
		waiting[p.PID] = true
		for ancestor := range lineage.Ancestors(p) {
			waiting[ancestor.PID] = true
		}
	}
	for _, p := range processes {
		if !waiting[p.PID] && ignoresSIGTERM(p) {
			m.sendKill(p)
		}
	}
}

func (m *Machine) enterKilling() {
	m.attempt.kill.giveUp = m.now.Add(proc.KillPatience)
	m.enter(Killing)
	m.scanWithin(0)
}

func (m *Machine) checkKilling() {
	if m.due(m.attempt.kill.giveUp.Add(m.limit(Scan))) { // no scan has answered
		m.enter(Reclaiming)
		return
	}
	m.scanIfDue(Detail{Trackers: true})
}

func (m *Machine) killProcesses(scan Scanned) {
	if m.allGone(scan) {
		return
	}
	a := m.attempt
	k, victims := &a.kill, withoutTrackers(scan.Processes)
	if len(victims) == 0 && k.trackersAlone.IsZero() {
		k.trackersAlone, k.giveUp = m.now, m.now.Add(proc.TrackerGrace+proc.KillPatience)
		for _, tracker := range scan.Processes {
			m.do(Send{tracker.ID, syscall.SIGCONT})
		}
	}
	if !m.now.Before(k.giveUp) || !k.trackersAlone.IsZero() && m.now.Sub(k.trackersAlone) >= proc.TrackerGrace {
		victims = scan.Processes
	}
	survivors := where(victims, func(p proc.Process) bool { return k.sent[p.ID] })
	for _, p := range victims {
		m.sendKill(p)
	}
	if m.now.Sub(k.giveUp) >= 2*scanInterval {
		a.survivors = survivors
		m.enter(Reclaiming)
		return
	}
	m.scanWithin(scanInterval)
}

func (m *Machine) sendKill(p proc.Process) {
	if k := &m.attempt.kill; !k.sent[p.ID] {
		k.sent[p.ID] = true
		m.send(p, syscall.SIGKILL)
	}
}

// send signals a process in order to end it, and keeps that for the diagnosis and the report.
func (m *Machine) send(p proc.Process, signal syscall.Signal) {
	a := m.attempt
	m.do(Send{p.ID, signal})
	m.noteStopped(p)
	if a.running[p.PID] {
		r := &a.ranks[a.localRanks[p.PID]]
		if !slices.ContainsFunc(r.Sent, func(sent diagnose.SentSignal) bool { return sent.Signal == signal }) {
			r.Sent = append(r.Sent, diagnose.SentSignal{At: m.elapsed(), Signal: signal})
		}
	}
}

func (m *Machine) noteStopped(p proc.Process) {
	if a := m.attempt; !a.counted[p.ID] {
		a.counted[p.ID], a.stopped = true, append(a.stopped, p)
	}
}
