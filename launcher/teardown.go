package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/rendezvous"
)

const (
	// lookInterval is how often a teardown looks at the processes that are left. Exits are not polled for.
	lookInterval = 100 * time.Millisecond
	// explainAfter is when a teardown that drags on says what it waits for.
	explainAfter = 3 * time.Second
)

// teardown is the state of ending an attempt's processes.
type teardown struct {
	// wanted says that another node waits for this one.
	wanted bool
	// signalled says that the first signal is out.
	signalled bool
	sent      map[proc.ID]syscall.Signal // the last one to each process
	trackers  map[proc.ID]bool
	stopped   []string // the names of the processes that had to be ended
	survivors []proc.Process
}

// tearDown ends every process of the attempt: the first signal, a time of grace, then SIGKILL.
func (a *attempt) tearDown() {
	k := a.k
	a.teardown.sent, a.teardown.trackers = make(map[proc.ID]syscall.Signal), make(map[proc.ID]bool)
	if a.ending.result == rendezvous.Succeeded {
		a.linger()
	}
	k.console.Hurry(true)
	if !k.family.gone() {
		if a.ending.stacks {
			a.stall.inspection, _ = beside(k, func() inspection { return a.stall.observer.inspect(true) }).await(k, inspectPatience)
		}
		k.leaks.LastScan()
		a.askToEnd()
		a.kill()
	}
	for stream := range a.streams() {
		stream.Close()
	}
	a.logs.close()
}

// askToEnd signals the job and waits until only Python's trackers are left, or the grace is over.
func (a *attempt) askToEnd() {
	k, e := a.k, a.ending
	a.teardown.signalled = true
	first := cmp.Or(e.signal, syscall.SIGTERM)
	members := k.family.members()
	signalAll(slices.DeleteFunc(slices.Clone(members), func(p proc.Process) bool { return p.State != 'T' }), syscall.SIGCONT)
	members = a.withoutTrackers(members)
	spared := loadersOfSavers(members, first)
	slices.Reverse(members) // parents first, or they would report the deaths of their children
	for _, p := range members {
		if !spared[p.PID] {
			a.send(p, first)
		}
	}

	var idle idleWatch
	explained := false
	for nextLook := time.Now().Add(lookInterval); !k.family.gone() && time.Now().Before(e.deadline); {
		k.step(earliest(nextLook, e.deadline))
		due := !time.Now().Before(nextLook)
		if a.running > 0 && !due {
			continue
		}
		if members = a.withoutTrackers(k.family.members()); len(members) == 0 {
			return
		}
		a.askTheRest(members)
		if !due {
			continue
		}
		nextLook = time.Now().Add(lookInterval)
		if !e.orderly && !k.config.FullGrace {
			a.killIdleIgnorers(members, &idle)
		}
		if !explained && time.Since(e.at) >= explainAfter {
			explained = true
			k.events.notice(fmt.Sprintf("waiting up to %v more for %s to end after %s; Ctrl-C cuts this short",
				time.Until(e.deadline).Round(time.Second), listNames(members), display.SignalName(first)))
		}
	}
}

// loadersOfSavers finds the data loaders of processes that catch the signal. PyTorch raises an error in the parent when
// a loader is killed, which would break off the checkpoint that the parent's handler is writing.
func loadersOfSavers(members []proc.Process, number syscall.Signal) map[int]bool {
	spared := make(map[int]bool)
	if number == syscall.SIGINT || !slices.ContainsFunc(members, proc.Process.ServesLoader) { // a loader takes SIGINT quietly
		return spared
	}
	below := descendantsOf(slices.DeleteFunc(slices.Clone(members), func(p proc.Process) bool {
		return p.ServesLoader() || proc.DispositionOf(p.PID, number) != proc.Caught
	}), members)
	for _, p := range members {
		spared[p.PID] = below[p.PID] && p.ServesLoader()
	}
	return spared
}

// askTheRest signals those that the first signal missed: spared loaders, processes that were forked just then, and
// background jobs of a shell, which ignore SIGINT. What a living process starts in order to save its work is left to it.
func (a *attempt) askTheRest(members []proc.Process) {
	below := descendantsOf(members, members)
	for _, p := range members {
		sent, asked := a.teardown.sent[p.ID]
		switch {
		case p.State == 'T':
			_ = p.Signal(syscall.SIGCONT) // it stopped again; SIGKILL comes in any case
		case below[p.PID] && (!asked || a.running > 0):
		case !asked, a.running == 0 && sent != syscall.SIGTERM && sent != syscall.SIGKILL && proc.DispositionOf(p.PID, sent) != proc.Caught:
			a.send(p, syscall.SIGTERM)
		}
	}
}

// killIdleIgnorers does not wait out the grace for a process that will do nothing with it.
func (a *attempt) killIdleIgnorers(members []proc.Process, idle *idleWatch) {
	working := slices.DeleteFunc(slices.Clone(members), idle.look(members, busyShare))
	// A shell that ignores the signal may be waiting for a child that is saving.
	waiting := ancestorsOf(working, members)
	for _, p := range members {
		if !waiting[p.PID] && a.teardown.sent[p.ID] != syscall.SIGKILL && proc.DispositionOf(p.PID, syscall.SIGTERM) == proc.Ignored {
			a.send(p, syscall.SIGKILL)
		}
	}
}

// kill ends what is left. Python's trackers go last, since they remove what only they know to be the job's.
func (a *attempt) kill() {
	k := a.k
	if k.family.gone() {
		return
	}
	if len(a.withoutTrackers(k.family.members())) > 0 {
		a.freeze()
		k.leaks.LastScan()
	}
	var alone time.Time // since when only trackers are left
	for giveUp := time.Now().Add(proc.KillPatience); !k.family.gone(); k.step(time.Now().Add(lookInterval)) {
		members := k.family.members()
		others := a.withoutTrackers(members)
		if len(others) == 0 && alone.IsZero() {
			alone = time.Now()
			signalAll(members, syscall.SIGCONT)
			giveUp = alone.Add(proc.TrackerGrace + proc.KillPatience)
		}
		late := time.Now().After(giveUp)
		if late || !alone.IsZero() && time.Since(alone) >= proc.TrackerGrace {
			others = members
		}
		for _, p := range others {
			a.send(p, syscall.SIGKILL)
		}
		if late {
			k.until(lookInterval, k.family.gone)
			a.teardown.survivors = k.family.members()
			return
		}
	}
}

func (a *attempt) send(p proc.Process, number syscall.Signal) {
	before, again := a.teardown.sent[p.ID]
	if before == number || p.Signal(number) != nil {
		return
	}
	a.teardown.sent[p.ID] = number
	if !again {
		a.teardown.stopped = append(a.teardown.stopped, p.Name)
	}
	if family := a.k.family; family.isRank(p.PID) {
		r := a.ranks[family.rankOfSession(p.PID)]
		if !slices.ContainsFunc(r.sent, func(sent diagnose.SentSignal) bool { return sent.Signal == number }) {
			r.sent = append(r.sent, diagnose.SentSignal{At: a.elapsed(), Signal: number})
		}
	}
}

func (a *attempt) withoutTrackers(members []proc.Process) []proc.Process {
	return slices.DeleteFunc(slices.Clone(members), func(p proc.Process) bool {
		// A "no" is not remembered: a tracker looks like its parent until it has executed.
		if !a.teardown.trackers[p.ID] && !a.k.family.isRank(p.PID) && p.State != 'D' && p.IsTracker() {
			a.teardown.trackers[p.ID] = true
		}
		return a.teardown.trackers[p.ID]
	})
}
