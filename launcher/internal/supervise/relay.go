package supervise

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/config"
	"muster/launcher/internal/proc"
)

const (
	// copyWait is how long the keeper waits for its own copy of a signal that the front has relayed. relayWait is the
	// other way round, and longer, as the front has to be scheduled first.
	copyWait, relayWait = 30 * time.Millisecond, 250 * time.Millisecond
	// pauseWait bounds the wait for SIGSTOP to take effect, and holdTime how long a process is then kept stopped.
	pauseWait, holdTime = 200 * time.Millisecond, time.Second
	// holdScanInterval is how often held processes are looked at.
	holdScanInterval = 5 * time.Millisecond
)

// relay gets a stop to each process once.
//
// A process that catches the signal may pass it on, as torchrun does, and a second copy would break off the checkpoint
// that the first has started. So the catchers below another catcher are held with SIGSTOP while their ancestors are
// told. A copy that is passed on then stays pending, where a scan sees it, and merges with one of muster's.
type relay struct {
	signal syscall.Signal
	// targets has an entry for each process of the first scan, and for the later ones that were told.
	targets map[proc.ID]*target
	// presumed says that whoever signalled muster seems to have signalled the whole job too.
	// missed says that this proved wrong.
	presumed, missed bool

	// sent says that the grace has begun.
	sent                bool
	began, lateAt, end  time.Time
	cutShort, explained bool
	idle                idleWatch
	// ignorers says that the last scan found a process that ignores SIGTERM.
	ignorers bool
}

// target is how far the stop has got with one process.
type target struct {
	// stopped says that the SIGSTOP that holds it was seen to take effect.
	held, stopped bool
	heldAt        time.Time
	// unseen says that it could not be held, so that a copy from its ancestor would have gone unnoticed.
	unseen bool
	// toldAt is when it got the stop, from muster if byMuster is set.
	toldAt   time.Time
	byMuster bool
}

func (t *target) told() bool { return !t.toldAt.IsZero() }

// awaitsCopy waits until it is known whether both the keeper and the front got the stop signal.
func (m *Machine) awaitsCopy() bool {
	switch s := m.stop; {
	case s.signal != m.attempt.relay.signal, s.direct && s.relayed:
		return false
	case s.direct:
		return !m.due(s.at.Add(relayWait))
	}
	return !m.due(m.stop.at.Add(copyWait))
}

// relayStop takes one scan, without Python's trackers, with parents before their children.
func (m *Machine) relayStop(processes []proc.Process) {
	r, lineage := &m.attempt.relay, proc.NewLineage(processes)
	// A muster within the job hears of the stop from its own front, and tells its own job.
	processes = where(processes, func(p proc.Process) bool {
		_, nested := lineage.Nearest(p, func(above proc.Process) bool { return above.Keeper })
		return !nested && !p.Keeper
	})
	if r.presumed && m.now.Sub(r.began) >= scanInterval && slices.ContainsFunc(processes, m.missedBroadcast) {
		m.relayAfterAll()
	}
	if r.targets == nil {
		m.beginRelay(processes)
	}
	if !m.holdCatchers(processes, lineage) {
		m.scanWithin(time.Millisecond)
		return
	}
	if !r.sent {
		r.sent, r.lateAt, r.end = true, m.now.Add(m.config.ShutdownTimeout/2), m.now.Add(m.config.ShutdownTimeout)
	}
	for _, p := range processes {
		if r.targets[p.ID] != nil {
			m.relayTo(p, lineage)
			continue
		}
		// What a living process starts in order to save is left to it.
		if _, hasParent := lineage[p.Parent]; !hasParent {
			r.targets[p.ID] = &target{toldAt: m.now, byMuster: true}
			m.send(p, syscall.SIGTERM)
		}
	}
}

func (m *Machine) beginRelay(processes []proc.Process) {
	r := &m.attempt.relay
	r.began, r.targets = m.now, make(map[proc.ID]*target)
	r.presumed = !r.missed && m.stop.signal == r.signal && m.stop.direct && m.stop.relayed
	for _, p := range processes {
		r.targets[p.ID] = new(target)
		if r.presumed && !p.Signals.Ignored.Has(r.signal) {
			r.targets[p.ID].toldAt = m.now
		}
		m.noteStopped(p)
	}
}

// holdCatchers stops the catchers below one that is about to be told, and reports whether that has taken effect.
func (m *Machine) holdCatchers(processes []proc.Process, lineage proc.Lineage) (ready bool) {
	r := &m.attempt.relay
	untold := func(p proc.Process) bool {
		t := r.targets[p.ID]
		return t != nil && !t.told() && !t.held && m.passesOn(p)
	}
	ready = true
	for _, p := range processes {
		_, belowDue := lineage.Nearest(p, func(above proc.Process) bool { return untold(above) && m.stopDue(above, lineage) != 0 })
		catcher, _ := lineage.Nearest(p, m.passesOn)
		t, above := r.targets[p.ID], cmp.Or(r.targets[catcher.ID], new(target))
		toldWithCatcher := p.Group == catcher.Group && fromTerminal(r.signal) && !above.held
		if belowDue && untold(p) && !toldWithCatcher {
			t.unseen = hasGroupParent(p, lineage) || above.unseen && m.stopDue(catcher, lineage) == 0
			if !t.unseen {
				t.held, t.stopped, t.heldAt = true, false, m.now
				m.do(Send{p.ID, syscall.SIGSTOP})
			}
		}
		if t != nil && t.held && !t.stopped {
			t.stopped = p.State == 'T'
			ready = ready && (t.stopped || m.now.Sub(t.heldAt) >= pauseWait)
		}
	}
	return ready
}

// hasGroupParent reports whether a process's group was started by an ancestor in the same session. Such a process cannot
// be held: if that ancestor exits while a member is stopped, the kernel sends the group SIGHUP.
func hasGroupParent(p proc.Process, lineage proc.Lineage) bool {
	parent, found := lineage.Nearest(p, func(above proc.Process) bool { return above.Group != p.Group })
	return found && parent.Session == p.Session
}

func (m *Machine) relayTo(p proc.Process, lineage proc.Lineage) {
	r := &m.attempt.relay
	t := r.targets[p.ID]
	continued := t.held && t.stopped && p.State != 'T' // timeout and mpirun send SIGCONT with their copy
	if !t.told() && (continued || p.Signals.Pending&proc.SetOf(config.StopSignals(m.config)...) != 0) {
		t.toldAt = m.now
	}
	catcher, below := lineage.Nearest(p, m.passesOn)
	above := cmp.Or(r.targets[catcher.ID], new(target))
	if t.held && !t.told() && below && (above.held || above.told() && m.now.Sub(above.toldAt) < holdTime) {
		r.end = latest(r.end, m.now.Add(holdTime)) // the grace cannot end before it has begun
		m.scanWithin(holdScanInterval)
		return
	}
	if t.unseen && !t.told() {
		r.end = latest(r.end, r.lateAt.Add(m.config.ShutdownTimeout))
	}
	if signal := m.stopDue(p, lineage); signal != 0 && !t.told() {
		t.toldAt, t.byMuster = m.now, true
		m.send(p, signal)
	}
	if t.held || p.State == 'T' {
		m.do(Send{p.ID, syscall.SIGCONT})
	}
	if t.held {
		t.held, r.end = false, latest(r.end, m.now.Add(m.config.ShutdownTimeout))
	}
}

// stopDue returns the signal that a process should get from muster now, if any.
func (m *Machine) stopDue(p proc.Process, lineage proc.Lineage) syscall.Signal {
	a := m.attempt
	r := &a.relay
	_, hasParent := lineage[p.Parent]
	catcher, below := lineage.Nearest(p, m.passesOn)
	above := cmp.Or(r.targets[catcher.ID], new(target))
	switch {
	case a.running[p.PID]:
		return r.signal
	case p.Signals.Ignored.Has(r.signal): // as a shell's background jobs do SIGINT
		return signalIf(r.signal == syscall.SIGTERM || len(a.running) == 0 && !hasParent, syscall.SIGTERM)
	case !below:
		// Once the shell around timeout has died, what is below timeout can be held.
		waits := m.passesOn(p) && hasGroupParent(p, lineage) && m.now.Sub(r.began) < min(pauseWait, m.config.ShutdownTimeout/2)
		return signalIf(!waits, r.signal)
	case p.ServesLoader() && (r.signal != syscall.SIGINT || p.Group != catcher.Group):
		return 0 // PyTorch raises an error in the parent when a loader is killed, which would break off its checkpoint
	case p.Group == catcher.Group && above.byMuster && (fromTerminal(r.signal) || !r.targets[p.ID].heldAt.IsZero() || !m.passesOn(p)):
		return r.signal // a terminal and torchrun signal whole groups
	}
	lateAt := r.lateAt // its ancestor may never pass it on
	if r.targets[p.ID].unseen {
		lateAt = lateAt.Add(m.config.ShutdownTimeout / 2) // by then a second copy does no more harm than SIGKILL would
	}
	return signalIf(r.sent && !m.now.Before(lateAt), r.signal)
}

func signalIf(due bool, signal syscall.Signal) syscall.Signal {
	if due {
		return signal
	}
	return 0
}

// passesOn reports whether a process outlives the signal, and so could pass it on.
func (m *Machine) passesOn(p proc.Process) bool {
	return p.Signals.Handles(m.attempt.relay.signal) && !p.ServesLoader()
}

// fromTerminal signals reach a whole group at once without muster too.
func fromTerminal(signal syscall.Signal) bool {
	return signal == syscall.SIGINT || signal == syscall.SIGQUIT || signal == syscall.SIGHUP
}

// missedBroadcast reports whether the signal would have killed a process that still lives, as after "pkill -f muster".
// A handler may restore the default as its first act, so a process is judged by what it did before the signal too.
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
	m.attempt.relay = relay{signal: m.attempt.relay.signal, began: m.now, missed: true}
}
