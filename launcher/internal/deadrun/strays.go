package deadrun

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"

	"muster/launcher/internal/proc"
	"muster/shm"
)

// Strays finds the processes of a dead run: those in its journal, those with its marker, and their descendants.
// It remembers each, since killing a parent takes away what showed its child to be one.
//
// A marker proves less than it seems, as sbatch and at copy the environment to a job of its own. So it counts only in
// an orphan within the run's control groups, and whatever belongs to a run that is alive is left to that run.
type Strays struct {
	marker string // empty where the run's processes cannot be seen
	groups []string
	// adopters are the PIDs that the run's orphans can have fallen to, if they are known.
	adopters []int
	sparer   proc.Sparer

	mu    sync.Mutex
	known map[proc.ID]bool
}

func newStrays(journal *shm.Journal, adopted []proc.Process) *Strays {
	s := NewStrays(journal.Marker, journal.Adopters, journal.ControlGroups, journal.Spare, adopted)
	for _, process := range journal.Processes {
		s.known[proc.ID(process)] = true
	}
	return s
}

// NewStrays is for the rescue of a run that has no journal. known are processes that are certain to be its own.
func NewStrays(marker string, adopters []int, controlGroups, spare []string, known []proc.Process) *Strays {
	s := &Strays{marker: marker, groups: controlGroups, adopters: adopters, sparer: proc.Sparer{Names: spare}, known: make(map[proc.ID]bool)}
	for _, p := range known {
		s.known[p.ID] = true
	}
	return s
}

// List returns the living ones, newest first.
func (s *Strays) List() []proc.Process {
	if s.marker == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all, own := proc.All(), make(map[int]bool)
	everyone := proc.NewLineage(all)
	for _, p := range all {
		own[p.PID] = s.known[p.ID] || s.isOrphan(p, everyone) && proc.Carries(p.PID, s.marker) && inControlGroups(proc.ControlGroups(p.PID), s.groups)
	}
	found := slices.DeleteFunc(all, func(p proc.Process) bool {
		_, descends := everyone.Nearest(p, func(ancestor proc.Process) bool { return own[ancestor.PID] })
		// An ssh master's title overwrites its environment, and so its marker. It is listed only to be spared, together with its proxy.
		return !own[p.PID] && !descends && !p.IsSSHMaster()
	})
	candidates := slices.Clone(found)
	found, _ = s.sparer.Split(withoutLiveRuns(found))
	for _, p := range candidates {
		delete(s.known, p.ID)
	}
	for _, p := range found {
		s.known[p.ID] = true
	}
	found = slices.DeleteFunc(found, proc.Process.Dead)
	slices.SortFunc(found, func(a, b proc.Process) int { return cmp.Compare(b.Start, a.Start) })
	return found
}

// isOrphan is false for what a daemon such as slurmstepd or atd has started, as that is still its parent. A parent
// that is giving back its memory has lost its own marker, and is about to leave an orphan.
func (s *Strays) isOrphan(p proc.Process, everyone proc.Lineage) bool {
	parent, listed := everyone[p.Parent]
	return len(s.adopters) == 0 || slices.Contains(s.adopters, p.Parent) || listed && parent.Resident == 0 && proc.Command(parent.PID) == nil
}

// inControlGroups reports whether a process is at or below each of the run's control groups, of which an old journal has none.
func inControlGroups(groups, run []string) bool {
	return len(groups) == 0 || !slices.ContainsFunc(run, func(outer string) bool {
		return !slices.ContainsFunc(groups, func(group string) bool { return strings.HasPrefix(group+"/", strings.TrimSuffix(outer, "/")+"/") })
	})
}

// withoutLiveRuns leaves out each keeper with its whole tree: its job, its front, and the script that waits for that.
func withoutLiveRuns(processes []proc.Process) []proc.Process {
	lineage, live := proc.NewLineage(processes), make(map[int]bool)
	for _, p := range processes {
		if p.IsKeeper() {
			live[lineage.Top(p).PID] = true
		}
	}
	return slices.DeleteFunc(processes, func(p proc.Process) bool { return live[lineage.Top(p).PID] })
}

// find returns the process that has a PID, if List has met it.
func (s *Strays) find(pid int) (shm.Process, bool) {
	process, ok := proc.Read(pid)
	s.mu.Lock()
	defer s.mu.Unlock()
	return shm.Process(process.ID), ok && s.known[process.ID]
}

func (s *Strays) includeSelf() bool {
	_, included := s.find(os.Getpid())
	return included
}

func (s *Strays) tree() shm.Tree {
	return shm.Tree{Find: s.find, Members: func() []shm.Process { return ShmProcesses(s.List()) }}
}

// ShmProcesses names processes as package shm does.
func ShmProcesses(processes []proc.Process) []shm.Process {
	ids := make([]shm.Process, len(processes))
	for i, p := range processes {
		ids[i] = shm.Process(p.ID)
	}
	return ids
}
