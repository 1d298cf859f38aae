package launch_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestAStopDoesNotCutTheRescueShort(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Start("sh", "-c", `setsid sleep 600 & echo $! >daemon; echo $$ >rank; wait`)
		daemon, keeper := job.AwaitPID("daemon"), keeperOf(t, job.AwaitPID("rank"))
		e2e.Check(t, syscall.Kill(keeper, syscall.SIGKILL))
		// With no pause, these stops meet every stage of the rescue.
		e2e.Await(t, "muster's end", func() bool {
			for sent := 0; sent < 1_000_000 && !launch.Ended(); sent++ {
				_ = syscall.Kill(-launch.PID, syscall.SIGTERM) // it may just have ended
			}
			return launch.Ended()
		})
		launch.Wait().Expect(125, "died of SIGKILL")
		if e2e.Alive(daemon) {
			t.Error("the job's daemon survives")
		}
	})
}

func TestARescueThatIsStoppedGoesOn(t *testing.T) {
	job := jobUnderName(t, "muster")
	launch := job.Start("--notify", `echo $PPID >runner; until [ -e go ]; do sleep 0.05; done`, "sh", "-c", `echo $$ >rank; exec sleep 600`)
	e2e.Check(t, syscall.Kill(keeperOf(t, job.AwaitPID("rank")), syscall.SIGKILL))
	rescuer := statusField(t, job.AwaitPID("runner"), "PPid")
	e2e.Check(t, syscall.Kill(rescuer, syscall.SIGSTOP))
	job.Write("go", "")
	launch.Wait().Expect(125, "died of SIGKILL")
}

func TestTheRescueWorksWhenTheJobHasUsedUpItsProcesses(t *testing.T) {
	if !e2e.Sandbox(t) {
		return
	}
	const ownUser = 61_873 // the limit counts every process of a user, also those of other tests
	job := jobUnderName(t, "muster")
	job.Unprivileged = true
	cmd := job.Command(job.Muster, "--spare", "board", "sh", "-c", `ln -s "$(command -v sleep)" board; setsid ./board 600 & echo $! >spared
		for i in $(seq 80); do setsid sleep 600 & done; echo $$ >rank; wait`)
	cmd.SysProcAttr.Credential.Uid = ownUser
	launch := job.Launch(cmd)
	keeper := keeperOf(t, job.AwaitPID("rank"))
	limit := job.Command(e2e.NeedProgram(t, "prlimit"), "--nproc=60", "--pid", strconv.Itoa(launch.PID))
	limit.SysProcAttr.Credential.Uid = ownUser // root in a container may not set another user's limits
	job.Launch(limit).Wait().Expect(0)
	e2e.Check(t, syscall.Kill(keeper, syscall.SIGKILL))
	launch.Wait().Expect(125, "died of SIGKILL", "left no room to clean up")
	spared := job.AwaitPID("spared")
	if err := syscall.Kill(spared, syscall.SIGKILL); err != nil {
		t.Errorf("the spared process is gone: %v", err)
	}
	e2e.Await(t, "the spared process's end", func() bool { return !e2e.Alive(spared) })
	e2e.AssertClean(t)
}

func TestAKeeperThatIsKilledBeforeTheStartIsReported(t *testing.T) {
	if !e2e.Sandbox(t) {
		return
	}
	job := jobUnderName(t, "muster")
	e2e.Check(t, os.Mkdir(job.Path("stalled"), 0o755))
	e2e.Stall(t, job.Path("stalled"))
	launch := job.Start("--config", "stalled/muster.toml", "true")
	e2e.Await(t, "the keeper", func() bool {
		for pid, command := range e2e.Processes(t) {
			if strings.HasPrefix(command, "muster-keeper ") {
				return syscall.Kill(pid, syscall.SIGKILL) == nil
			}
		}
		return false
	})
	launch.Wait().Expect(125, "keeper process died of signal 9 before the start")
}
