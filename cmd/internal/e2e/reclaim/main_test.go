// Package reclaim tests, through the built binary, what muster removes and what it leaves.
package reclaim

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func newJob(t *testing.T) *e2e.Job {
	t.Helper()
	e2e.NeedPython(t)
	return e2e.NewJob(t, "testdata/ipc.py", "testdata/churn.py", "testdata/loader.py")
}

func isMuster(pid int) bool {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // empty once it has begun to exit
	return program == e2e.Binary()
}

// processes lists the sandbox's musters, or all else in it.
func processes(t *testing.T, musters bool) []int {
	t.Helper()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e2e.Processes(t))), func(pid int) bool { return isMuster(pid) != musters })
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // it may have ended by itself
	}
}

// awaitDeaths takes PIDs, as a dying process can no longer be told by its program or its command line.
func awaitDeaths(t *testing.T, pids []int) {
	t.Helper()
	e2e.Await(t, fmt.Sprint("the end of ", pids), func() bool { return !slices.ContainsFunc(pids, e2e.Alive) })
}

// freeze stops the listed processes, and those that they fork meanwhile.
func freeze(t *testing.T, list func() []int) (frozen []int) {
	t.Helper()
	e2e.Await(t, "processes to stop", func() bool {
		before := frozen
		frozen = list()
		signalAll(frozen, syscall.SIGSTOP)
		// A parent in vfork cannot stop before its child runs on, and can do nothing else either.
		return len(before) == len(frozen) && !slices.ContainsFunc(frozen, func(pid int) bool {
			state := e2e.State(pid)
			return !slices.Contains(before, pid) || state != 'T' && state != 'D'
		})
	})
	return frozen
}
