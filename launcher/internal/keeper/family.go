package keeper

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/config"
	"muster/launcher/internal/deadrun"
	"muster/launcher/internal/inner"
	"muster/launcher/internal/proc"
	"muster/shm"
)

// family sorts the keeper's descendants into the job's processes, those to spare, the standbys, the GPU probe and the
// runners of shell commands. Its methods may be called from any goroutine.
type family struct {
	tree   *proc.Tree
	sparer proc.Sparer

	mu sync.Mutex
	// Each rank and standby leads a session, whose id is its PID. An entry outlives the process, for its orphans' sake.
	localRanks map[int]int
	standbys   map[int]bool
	living     map[int]bool
	trackers   map[proc.ID]bool
	// runners has the PID of each runner of a shell command until it is reaped. Those of startingRunners are not known yet.
	runners         map[int]bool
	startingRunners int
	// suspended are the processes that Ctrl-Z stopped.
	suspended []proc.Process
	// ownRanks is set while the job may start ranks of its own.
	ownRanks func() inner.Job
}

func newFamily(id string, spare []string) *family {
	f := &family{tree: proc.Adopt(config.Marker(id)), standbys: make(map[int]bool), runners: make(map[int]bool)}
	f.sparer.Names, f.sparer.IsRank = spare, f.isRank
	f.beginAttempt()
	return f
}

func (f *family) locked(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	work()
}

func (f *family) beginAttempt() {
	f.locked(func() {
		f.localRanks, f.living, f.trackers = make(map[int]int), make(map[int]bool), make(map[proc.ID]bool)
		maps.DeleteFunc(f.standbys, func(pid int, _ bool) bool { return unix.Kill(-pid, 0) != nil })
	})
}

func (f *family) addRank(pid, localRank int) {
	f.locked(func() {
		delete(f.standbys, pid)
		f.localRanks[pid], f.living[pid] = localRank, true
	})
}

func (f *family) addStandby(pid int) { f.locked(func() { f.standbys[pid] = true }) }

func (f *family) rankEnded(pid int) { f.locked(func() { delete(f.living, pid) }) }

func (f *family) isRank(pid int) (is bool) {
	f.locked(func() { is = f.living[pid] })
	return is
}

// isRunner takes the GPU probe for one too while a runner starts.
func (f *family) isRunner(pid int) (is bool) {
	f.locked(func() { is = f.runners[pid] || f.startingRunners > 0 })
	return is && isProbe(pid)
}

func (f *family) runnerEnded(pid int) { f.locked(func() { delete(f.runners, pid) }) }

// isProbe holds for the GPU probe and for a runner, until it is reaped. No other child stays in the keeper's session.
func isProbe(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == os.Getpid()
}

func (f *family) wasStandby(session int) (was bool) {
	f.locked(func() { was = f.standbys[session] })
	return was
}

func (f *family) isHelper(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && (session == os.Getpid() || f.wasStandby(session))
}

// isTracker remembers a yes, as a dying process has no command line, but not a no, as a new one has its parent's.
func (f *family) isTracker(p proc.Process) (is bool) {
	if f.locked(func() { is = f.trackers[p.ID] }); is || f.isRank(p.PID) || p.State == 'D' || !p.IsTracker() {
		return is
	}
	f.locked(func() { f.trackers[p.ID] = true })
	return true
}

// split lists the living descendants, newest first, but for the excepted children and all that is below them.
func (f *family) split(except func(pid int) bool) (job, spared []proc.Process) {
	return f.sparer.Split(f.tree.Members(except))
}

// members lists the job's living processes, newest first.
func (f *family) members() []proc.Process {
	job, _ := f.split(f.isHelper)
	return job
}

// emptyBut reports whether nothing else is left, not even a process to reap.
func (f *family) emptyBut(except func(pid int) bool, spared []proc.Process) bool {
	return f.tree.Empty(func(pid int) bool {
		return except(pid) || slices.ContainsFunc(spared, func(p proc.Process) bool { return p.PID == pid })
	})
}

// find returns a process of the job or of a standby, zombies included, and its topmost ancestor.
func (f *family) find(pid int) (member, top proc.Process, ok bool) {
	line := f.tree.Find(pid)
	if line == nil {
		return member, top, false
	}
	member, top = line[0], line[len(line)-1]
	return member, top, top.Session != os.Getpid() && !slices.ContainsFunc(line, f.sparer.Spares)
}

// rankOf returns the local rank that a process came from, which is -1 for a daemon that has cut its ties.
func (f *family) rankOf(pid int) (localRank int, inJob bool) {
	_, top, inJob := f.find(pid)
	known := false
	if f.locked(func() { localRank, known = f.localRanks[top.Session] }); !inJob || !known {
		return -1, inJob
	}
	return localRank, true
}

// lookUpOwnRanks returns rankOf, but for the local rank among the job's own ranks where a process belongs to one. The
// search for those is made once, when it is first needed.
func (f *family) lookUpOwnRanks() func(pid int) (localRank int, inJob bool) {
	var find func() inner.Job
	if f.locked(func() { find = f.ownRanks }); find == nil {
		return f.rankOf
	}
	find = sync.OnceValue(find)
	return func(pid int) (int, bool) {
		localRank, inJob := f.rankOf(pid)
		if inJob && find().Owner(pid) >= 0 {
			localRank = find().Ranks[find().Owner(pid)].LocalRank()
		}
		return localRank, inJob
	}
}

// makers is the view for attributing shared objects. It includes the standbys, whose imports make some too.
func (f *family) makers() shm.Tree {
	return shm.Tree{
		Members: func() []shm.Process {
			job, _ := f.split(isProbe)
			return deadrun.ShmProcesses(job)
		},
		Find: func(pid int) (shm.Process, bool) {
			member, _, ok := f.find(pid)
			return shm.Process(member.ID), ok
		},
	}
}

// suspend stops the job for Ctrl-Z, which cannot reach it: the ranks are in sessions of their own.
func (f *family) suspend() {
	frozen := proc.Freeze(f.members)
	f.locked(func() { f.suspended = append(f.suspended, frozen...) })
}

func (f *family) resume() {
	var frozen []proc.Process
	f.locked(func() { frozen, f.suspended = f.suspended, nil })
	proc.SignalAll(frozen, syscall.SIGCONT)
}
