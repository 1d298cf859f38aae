package launch_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// sprawling is a rank with a child, a daemon that has cut its ties, and a stopped process.
const sprawling = `sleep 600 &
(env -i setsid sleep 600 &)
sh -c 'kill -STOP $$' &
echo $$ > pid.$RANK
exec sleep 600`

func TestEveryEndingLeavesNoProcess(t *testing.T) {
	t.Parallel()
	type pids struct{ front, keeper, rank int }
	for name, test := range map[string]struct {
		victim  func(pids) int
		signal  syscall.Signal
		status  int
		outcome string
	}{
		"rank crashes":  {func(p pids) int { return p.rank }, syscall.SIGSEGV, 139, "failed"},
		"rank is told":  {func(p pids) int { return p.rank }, syscall.SIGTERM, 143, "failed"},
		"Ctrl-C":        {func(p pids) int { return -p.front }, syscall.SIGINT, 130, "stopped"},
		"hang-up":       {func(p pids) int { return p.front }, syscall.SIGHUP, 129, "stopped"},
		"all are told":  {func(pids) int { return -1 }, syscall.SIGTERM, 143, "stopped"},
		"front killed":  {func(p pids) int { return -p.front }, syscall.SIGKILL, -9, "stopped"},
		"keeper killed": {func(p pids) int { return p.keeper }, syscall.SIGKILL, 125, "failed"},
	} {
		for front, program := range fronts {
			t.Run(name+", "+front, func(t *testing.T) {
				t.Parallel()
				if !e2e.Sandbox(t) {
					return
				}
				job := jobUnderName(t, program)
				launch := job.Start(workers(2, sprawling, "--report", "report.json")...)
				job.AwaitPID("pid.0")
				rank := job.AwaitPID("pid.1")
				// In the sandbox, -1 reaches only what this test started.
				e2e.Check(t, syscall.Kill(test.victim(pids{launch.PID, keeperOf(t, rank), rank}), test.signal))
				launch.Wait().Expect(test.status)
				if test.status < 0 {
					e2e.Await(t, "the keeper to finish", func() bool { return len(e2e.Processes(t)) == 0 })
				}
				e2e.AssertClean(t)
				if report := job.Report("report.json"); report.Outcome != test.outcome || (report.Cause == nil) != (test.outcome == "stopped" || test.status == 125) {
					t.Errorf("got %+v", report)
				}
			})
		}
	}
}

func TestRescueSparesChildrenThatTheShellLeftToMuster(t *testing.T) {
	t.Parallel()
	if !e2e.Sandbox(t) {
		return
	}
	job := e2e.NewJob(t)
	launch := job.Launch(job.Command("sh", "-c", `sleep 600 & echo $! > theirs; exec "$0" sh -c 'sleep 600 & echo $$ > pid; wait'`, e2e.Binary()))
	e2e.Check(t, syscall.Kill(keeperOf(t, job.AwaitPID("pid")), syscall.SIGKILL))
	launch.Wait().Expect(125)
	if left := e2e.Processes(t); len(left) != 1 || left[job.AwaitPID("theirs")] == "" {
		t.Errorf("left: %v", left)
	}
}

func TestAsTheFirstProcessOfAContainer(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		e2e.NeedRoot(t)
		cmd := job.Command("sh", append([]string{"-c", `mount --make-rprivate / && mount -t proc proc /proc && exec "$@"`, "-", job.Muster},
			workers(2, `trap 'sleep 0.2; touch saved.$RANK; exit' TERM; touch ready.$RANK; sleep 600 & wait`, "--report", "report.json")...)...)
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNS
		launch := job.Launch(cmd)
		job.AwaitFiles("ready.*", 2)
		launch.Signal(syscall.SIGTERM)
		launch.Wait().Expect(143)
		if len(job.Glob("saved.*")) != 2 || job.Report("report.json").Outcome != "stopped" {
			t.Errorf("saved %q", job.Glob("saved.*"))
		}
	})
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Launch(job.Command("sh", "-c", `trap '' HUP QUIT; exec "$0" sh -c 'kill -HUP $$; kill -QUIT $$; touch ready; sleep 600'`, job.Muster))
		job.AwaitFiles("ready", 1)
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTERM} {
			launch.Signal(signal)
		}
		launch.Wait().Expect(143)
	})
}

func TestUserSignalsReachTheHandlerAndEndNothing(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		job.Write("inner.sh", `trap 'touch got; kill $!; exit 0' USR1; sleep 600 & touch ready; wait`)
		launch := job.Start("sh", "-c", "sh inner.sh; exit $?")
		job.AwaitFiles("ready", 1)
		launch.Signal(syscall.SIGUSR2)
		launch.AwaitOutput("no process of the job handles")
		launch.Signal(syscall.SIGUSR1)
		launch.Wait().Expect(0)
		job.Read("got")
	})
}

func TestListedSignalEndsTheJob(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Start(workers(1, `trap 'echo handled; exit' USR1; sleep 600 & touch ready; wait`, "--signals-to-handle", "SIGUSR1")...)
		job.AwaitFiles("ready", 1)
		launch.Signal(syscall.SIGUSR1)
		launch.Wait().Expect(138, "handled")
	})
}

func TestSecondCtrlCCutsTheGraceShort(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch := job.Start(workers(1, `trap '' INT TERM; touch ready; exec sleep 600`, "--shutdown-timeout", "1h", "--report", "report.json")...)
	job.AwaitFiles("ready", 1)
	launch.Signal(syscall.SIGINT)
	launch.AwaitOutput("Ctrl-C cuts this short")
	launch.Signal(syscall.SIGINT)
	launch.Wait().Expect(130)
	if rank := job.Report("report.json").Ranks[0]; rank.Signal != "SIGKILL" || rank.Role != "stopped" {
		t.Errorf("got %+v", rank)
	}
}

func TestAfterACrashSaversGetTheirTimeAndIdlersDoNot(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	// Rank 1 saves until rank 2, which ignores the signal, has been killed. Were both treated alike, it would fail.
	job.Run(workers(3, `case $RANK in
0) until [ -e ready ] && [ -s idler ]; do sleep 0.01; done; exit 3;;
1) trap 'while kill -0 $(cat idler); do sleep 0.1; done 2>&-; exit 0' TERM; sleep 600 & touch ready; wait;;
2) trap '' TERM; echo $$ > idler; exec sleep 600;;
esac`, "--report", "report.json")...).Expect(3)
	if ranks := job.Report("report.json").Ranks; ranks[1].ExitCode == nil || *ranks[1].ExitCode != 0 || ranks[2].Signal != "SIGKILL" {
		t.Errorf("got %+v", ranks)
	}
}

func TestGraceEnds(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch := job.Start(workers(1, `trap : TERM; touch ready; while :; do sleep 600 & wait; done`, "--shutdown-timeout", "0.3")...)
	job.AwaitFiles("ready", 1)
	launch.Signal(syscall.SIGTERM)
	launch.Wait().Expect(143, "SIGKILL")
}

func TestSuccessWaitsForWorkAndNamesWhatItStops(t *testing.T) {
	t.Parallel()
	if !e2e.Sandbox(t) {
		return
	}
	job := e2e.NewJob(t)
	job.Run("sh", "-c", `(for i in $(seq 30); do echo $i >> upload; sleep 0.1; done) & tail -f /dev/null &`).Expect(0, `stopping 1 process ("tail")`)
	if !strings.HasSuffix(job.Read("upload"), "\n30\n") {
		t.Errorf("the upload was cut: %q", job.Read("upload"))
	}
	job.Run("--linger", "0.2", "sh", "-c", `while :; do echo > busy; done &`).Expect(0, "stopping 1 process")
	e2e.AssertClean(t)
}

func TestProcessThatOutlivesSIGKILLIsReported(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	if !e2e.Sandbox(t) {
		return
	}
	// A process that muster may not signal stands in for one that is stuck in a driver.
	job := e2e.NewJob(t)
	e2e.Check(t, syscall.Mount("job", job.Dir, "tmpfs", 0, "mode=1777"))
	setpriv, err := os.ReadFile(e2e.NeedProgram(t, "setpriv"))
	e2e.Check(t, err)
	e2e.Check(t, os.WriteFile(job.Path("setpriv"), setpriv, 0o755))
	e2e.Check(t, os.Chmod(job.Path("setpriv"), 0o755|os.ModeSetuid))
	job.Unprivileged = true
	job.Run("--shutdown-timeout", "0", "--report", "report.json", "sh", "-c",
		`./setpriv --reuid 0 sh -c 'touch ready; exec sleep 600' & until [ -e ready ]; do sleep 0.01; done; exit 3`).Expect(3, "SIGKILL")
	var report struct {
		Left struct {
			Count int `json:"process_count"`
		}
	}
	if job.Decode("report.json", &report); report.Left.Count != 1 {
		t.Errorf("got %+v", report)
	}
}
