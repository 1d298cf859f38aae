package supervise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"muster/launcher/internal/proc"
)

const (
	// scanInterval is how often an ending attempt looks at the processes that are left. Exits are not polled for.
	scanInterval = 100 * time.Millisecond
	// explainAfter is when a wait that drags on says what it is for.
	explainAfter = 3 * time.Second
	// idleAfter is how long a process must do nothing to count as idle.
	idleAfter = 2 * time.Second
)

// linger is the wait, after a success, for background processes that still work, such as an upload.
type linger struct {
	began     time.Time
	scanned   bool
	explained bool
	idle      idleWatch
	left      []proc.Process
}

func (m *Machine) enterLingering() {
	a := m.attempt
	a.teardown, a.linger.began = m.elapsed(), m.now
	m.enter(Lingering)
	m.scanWithin(0)
}

func (m *Machine) checkLingering() {
	a := m.attempt
	over := m.due(a.linger.began.Add(m.config.Linger)) || m.stop.signal != 0 || a.peerWaiting
	if over && (a.linger.scanned || m.due(a.linger.began.Add(idleAfter))) { // a first scan names what is left
		m.stopLingering()
		return
	}
	m.scanIfDue(Detail{Usage: true, Sockets: true, Trackers: true})
}

func (m *Machine) lingerOn(scan Scanned) {
	if scan.Empty {
		m.enter(Reclaiming)
		return
	}
	l := &m.attempt.linger
	l.scanned = true
	l.left = where(scan.Processes, func(p proc.Process) bool { return !p.Tracker && !p.ServesLoader() })
	// Any CPU time counts here, as a slow upload uses next to none.
	working := l.idle.working(m.now, l.left, 0)
	if len(working) == 0 {
		m.stopLingering()
		return
	}
	if !l.explained && m.now.Sub(l.began) >= explainAfter {
		l.explained = true
		m.notice("the ranks have finished; waiting up to %v (--linger) for %s still at work", m.config.Linger, listNames(working))
	}
	m.scanWithin(scanInterval)
}

func (m *Machine) stopLingering() {
	if left := m.attempt.linger.left; len(left) > 0 {
		m.notice("stopping %s that the job left in the background", listNames(left))
	}
	m.enter(Inspecting)
}

// idleWatch remembers when each process last did something.
type idleWatch map[proc.ID]activity

type activity struct {
	at     time.Time
	usage  proc.Usage
	parent int
}

// working returns the processes that have lately done I/O or used more than the given share of a core. One that has a
// connection to the outside works too: it may be waiting for the reply to an upload. So does one whose working child has
// just ended, as a shell then goes on to its next command.
func (w *idleWatch) working(now time.Time, processes []proc.Process, share float64) []proc.Process {
	before := *w
	*w = make(idleWatch, len(processes))
	woken := before.parentsOfFinished(now, processes)
	return where(processes, func(p proc.Process) bool {
		last, known := before[p.ID]
		allowed := time.Duration(share * float64(max(now.Sub(last.at), idleAfter)))
		if !known || woken[p.PID] || p.State == 'D' || len(p.Sockets) > 0 || p.Usage.All != last.usage.All || p.Usage.CPU-last.usage.CPU > allowed {
			last = activity{now, p.Usage, p.Parent}
		}
		(*w)[p.ID] = last
		return now.Sub(last.at) < idleAfter
	})
}

// parentsOfFinished has the PID of each process whose child worked until lately, and is now gone.
func (w *idleWatch) parentsOfFinished(now time.Time, processes []proc.Process) map[int]bool {
	lineage, parents := proc.NewLineage(processes), make(map[int]bool)
	for id, last := range *w {
		if lineage[id.PID].ID != id && now.Sub(last.at) < idleAfter {
			parents[last.parent] = true
		}
	}
	return parents
}

func where(processes []proc.Process, keep func(proc.Process) bool) (kept []proc.Process) {
	for _, p := range processes {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

// listNames describes processes in a few words, such as `3 processes ("python", "sh")`.
func listNames(processes []proc.Process) string {
	const most = 4
	var names []string
	for _, p := range processes {
		names = append(names, fmt.Sprintf("%q", p.Name))
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > most {
		names = append(names[:most], "...")
	}
	return fmt.Sprintf("%s (%s)", english.Plural(len(processes), "process", "processes"), strings.Join(names, ", "))
}
