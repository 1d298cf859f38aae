package proc

import "iter"

// Lineage tells who descends from whom within a list of processes. It reads nothing.
type Lineage map[int]Process

// NewLineage indexes a list by PID.
func NewLineage(processes []Process) Lineage {
	lineage := make(Lineage, len(processes))
	for _, p := range processes {
		lineage[p.PID] = p
	}
	return lineage
}

// Ancestors yields those that are in the list, from the parent upwards.
func (l Lineage) Ancestors(p Process) iter.Seq[Process] {
	return func(yield func(Process) bool) {
		for range len(l) { // a list that was read while PIDs were reused could hold a cycle
			parent, listed := l[p.Parent]
			if !listed || parent.Start > p.Start || !yield(parent) {
				return
			}
			p = parent
		}
	}
}

// Nearest returns the nearest ancestor that passes the test.
func (l Lineage) Nearest(p Process, test func(Process) bool) (Process, bool) {
	for ancestor := range l.Ancestors(p) {
		if test(ancestor) {
			return ancestor, true
		}
	}
	return Process{}, false
}

// Top returns the topmost ancestor, which for a rank or an orphan is the process itself.
func (l Lineage) Top(p Process) Process {
	for ancestor := range l.Ancestors(p) {
		p = ancestor
	}
	return p
}
