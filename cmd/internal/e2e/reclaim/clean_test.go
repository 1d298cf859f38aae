package reclaim

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cmd/internal/e2e"
)

// daemons are two processes that outlive their rank. Only the journal knows the one with no environment.
const daemons = `
for command in (["sleep", "600"], ["env", "-i", "sleep", "600"]):
    daemon = subprocess.Popen(command, start_new_session=True)
with open("daemon", "w") as note:
    note.write(str(daemon.pid))
`

// killMuster runs a leaky job and kills all of muster at once. It returns the PID of a daemon.
func killMuster(t *testing.T, job *e2e.Job) int {
	t.Helper()
	launch, rank := script(t, job, leaky+daemons, nil, leakyRecords...)
	daemon := job.AwaitPID("daemon")
	awaitJournal(t, job, fmt.Sprintf(`"process":{"pid":%d,`, daemon))
	e2e.Await(t, "the batch in the journal", func() bool {
		journal := job.Read(job.Glob(journals)[0])
		return strings.Contains(journal, `"span"`) || strings.Contains(journal, "torch_")
	})
	musters := freeze(t, func() []int { return processes(t, true) })
	signalAll(musters, syscall.SIGKILL)
	launch.Wait()
	awaitDeaths(t, append(musters, rank))
	return daemon
}

func snapshot(t *testing.T, job *e2e.Job) map[string]string {
	t.Helper()
	state := map[string]string{"objects": fmt.Sprint(e2e.IPCObjects(t))}
	for pid := range e2e.Processes(t) {
		state[strconv.Itoa(pid)] = fmt.Sprint("stopped: ", e2e.State(pid) == 'T')
	}
	e2e.Check(t, filepath.WalkDir(job.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			state[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return state
}

func TestCleanFinishesAKilledRun(t *testing.T) {
	job := newJob(t)
	if !e2e.Sandbox(t) {
		return
	}
	killMuster(t, job)
	before := snapshot(t, job)
	const counts = "2 processes, 1 semaphore, 4 segments"
	job.Run("clean", "--dry-run", "--unclaimed", "--older-than", "0").Expect(0, "would reclaim "+counts, "psm_0123abcd")
	if after := snapshot(t, job); !maps.Equal(before, after) {
		t.Errorf("a dry run changed\n%v\ninto\n%v", before, after)
	}

	job.Run("clean").Expect(0, "reclaimed "+counts, "dataset.npy")
	e2e.Check(t, os.Remove("/dev/shm/dataset.npy"))
	e2e.AssertClean(t)
	job.Run("clean").Expect(0, "nothing to clean")
}

func TestNextLaunchFinishesAKilledRunFromATornJournal(t *testing.T) {
	job := newJob(t)
	if !e2e.Sandbox(t) {
		return
	}
	killMuster(t, job)
	journal := job.Glob(journals)[0]
	job.Write(journal, job.Read(journal)+`{"file":{"name":"psm_`)

	job.Run("true").Expect(0, "2 processes, 1 semaphore, 4 segments")
	e2e.Check(t, os.Remove("/dev/shm/dataset.npy"))
	e2e.AssertClean(t)
}

func TestCleanSparesAReusedPID(t *testing.T) {
	job := newJob(t)
	if !e2e.Sandbox(t) {
		return
	}
	daemon := killMuster(t, job)
	e2e.Check(t, syscall.Kill(daemon, syscall.SIGKILL))
	e2e.Await(t, "the daemon to be reaped", func() bool { return e2e.State(daemon) == 0 })
	var stranger *e2e.Launch
	e2e.Await(t, "a stranger to get its PID", func() bool {
		if err := os.WriteFile("/proc/sys/kernel/ns_last_pid", fmt.Append(nil, daemon-1), 0); err != nil {
			e2e.Lack(t, "a kernel that lets a namespace choose its next PID")
		}
		if stranger = job.Launch(job.Command("sleep", "600")); stranger.PID != daemon {
			stranger.Signal(syscall.SIGKILL)
			stranger.Wait()
		}
		return stranger.PID == daemon
	})

	job.Run("clean").Expect(0, "reclaimed 1 process,")
	stranger.Signal(syscall.SIGUSR1)
	stranger.Wait().Expect(-int(syscall.SIGUSR1))
}

func TestCleanDoesNotKillTheShellThatRunsIt(t *testing.T) {
	job := newJob(t)
	if !e2e.Sandbox(t) {
		return
	}
	daemon := killMuster(t, job)
	job.Env = []string{regexp.MustCompile(`MUSTER_JOB_ID=\w+`).FindString(job.Read(job.Glob(journals)[0]))}
	job.Run("clean").Expect(1, "from another shell")
	if !e2e.Alive(daemon) || e2e.State(daemon) == 'T' {
		t.Errorf("the daemon is in state %q", e2e.State(daemon))
	}
}

func TestCleanListsLeftoversAndRemovesThemOnlyWhenAsked(t *testing.T) {
	job := newJob(t)
	if !e2e.Sandbox(t) {
		return
	}
	// A live job's objects are no leftovers, even those that nobody holds.
	launch, rank := script(t, job, leaky+`ipc.ready()
ipc.wait_for("go")
del held
ipc.ready("unmapped")`, nil, leakyRecords...)
	job.Write("go", "")
	job.AwaitPID("unmapped")
	holder := job.Launch(job.Command("python", "-c", "import ipc; held = ipc.segment('psm_11111111'); ipc.ready('holder'); ipc.rest()"))
	job.AwaitPID("holder")
	live := e2e.IPCObjects(t)
	job.Launch(job.Command("python", "-c", `import ipc
ipc.semaphore("mp-deadbeef"), ipc.segment("psm_deadbeef"), ipc.system_v(), ipc.segment("my\x1b[2Jdata")`)).Wait().Expect(0)
	all := e2e.IPCObjects(t)

	listing := job.Run("clean").Expect(0, "sem.mp-deadbeef", "sysv:1", `my\x1b[2Jdata`, "may be data").Stdout
	if !regexp.MustCompile(`psm_deadbeef +root +\d+ \w+ +\d+ KiB`).MatchString(listing) || strings.Count(listing, "\n") != 6 {
		t.Errorf("the listing:\n%s", listing)
	}
	job.Run("clean", "--unclaimed", "--older-than", time.Hour.String()).Expect(0, "too young")
	job.Run("clean", "--older-than", "0").Expect(0, "--unclaimed removes 3 objects")
	expectObjects(t, all...)

	job.Run("clean", "--unclaimed", "--older-than", "0").Expect(0, "3 objects", "removed")
	expectObjects(t, append(live, "my\x1b[2Jdata")...)
	crash(t, launch, rank)
	holder.Signal(syscall.SIGKILL)
	holder.Wait()
}

func TestCleanRefusesBadArguments(t *testing.T) {
	job := e2e.NewJob(t)
	job.Run("clean", "everything").Expect(2, "takes no arguments")
	job.Run("clean", "--older-than", "soon").Expect(2, "--older-than", "90s")
}
