package launch_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// fronts has a name of the program for each front: only one named muster uses that in C.
var fronts = map[string]string{"front in C": "muster", "front in Go": "other"}

func jobUnderName(t *testing.T, name string) *e2e.Job {
	t.Helper()
	job := e2e.NewJob(t)
	job.Muster = job.Path(name)
	e2e.Check(t, os.Symlink(e2e.Binary(), job.Muster))
	return job
}

func withEachFront(t *testing.T, test func(*testing.T, *e2e.Job)) {
	t.Helper()
	t.Parallel()
	for front, name := range fronts {
		t.Run(front, func(t *testing.T) {
			t.Parallel()
			test(t, jobUnderName(t, name))
		})
	}
}

func TestTheFrontOfALaunchStartsNoGoRuntime(t *testing.T) {
	t.Parallel()
	job := jobUnderName(t, "muster")
	launch := job.Start("sh", "-c", "touch ready; exec sleep 600")
	job.AwaitFiles("ready", 1)
	if threads := statusField(t, launch.PID, "Threads"); threads != 1 {
		t.Errorf("the front has %d threads", threads)
	}
	launch.Signal(syscall.SIGTERM)
	launch.Wait().Expect(143)
}

func TestSignalsThatMeanNothingToMusterEndNothing(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Start("sh", "-c", `trap 'kill $!; exit 0' USR1; sleep 600 & touch ready; wait`)
		job.AwaitFiles("ready", 1)
		for _, signal := range []syscall.Signal{syscall.SIGALRM, syscall.SIGPIPE, syscall.SIGXCPU, syscall.SIGCHLD, 64, syscall.SIGUSR1} {
			launch.Signal(signal)
		}
		launch.Wait().Expect(0)
	})
}

func TestAMusterInsideAJobIsPassedAWarning(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Start("--solo", job.Muster, "sh", "-c", `trap 'kill $!; exit 0' USR1; sleep 600 & touch ready; wait`)
		job.AwaitFiles("ready", 1)
		launch.Signal(syscall.SIGUSR1)
		launch.Wait().Expect(0)
	})
}

func TestASignalThatDumpsCoreCanBeMadeAStop(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		launch := job.Start("--signals-to-handle", "SIGABRT", "sh", "-c", `trap 'echo told; kill $!; exit 0' ABRT; sleep 600 & touch ready; wait`)
		job.AwaitFiles("ready", 1)
		launch.Signal(syscall.SIGABRT)
		launch.Wait().Expect(134, "told")
	})
}

func TestALongCommandLineReachesTheJobAndTheRescue(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		words := append(slices.Repeat([]string{strings.Repeat("x", 60_000)}, 10), "", "\xff", "")
		launch := job.Start(append([]string{"--report", "report.json", "sh", "-c", `printf '%s,' "$@" >seen; echo $$ >pid; exec sleep 600`, "-"}, words...)...)
		e2e.Check(t, syscall.Kill(keeperOf(t, job.AwaitPID("pid")), syscall.SIGKILL))
		launch.Wait().Expect(125, "died of SIGKILL")
		if job.Read("seen") != strings.Join(words, ",")+"," || job.Report("report.json").Outcome != "failed" {
			t.Errorf("the job saw %d bytes", len(job.Read("seen")))
		}
	})
}

func TestAJobInheritsTheSameFromEitherFront(t *testing.T) {
	t.Parallel()
	const show = `grep '^Sig[BI]' /proc/self/status; ls /proc/$$/fd; ulimit -n`
	for _, prelude := range []string{"", "trap '' HUP INT QUIT PIPE USR1 TTOU", "ulimit -Sn 500; exec 7</dev/null", "exec <&-", "true &"} {
		var seen []string
		for _, name := range []string{"muster", "other"} {
			job := jobUnderName(t, name)
			job.Launch(job.Command("sh", "-c", prelude+"\n"+`exec "$0" --solo sh -c "$1"`, job.Muster, "exec >seen; "+show)).Wait().Expect(0)
			seen = append(seen, job.Read("seen"))
		}
		if seen[0] != seen[1] || !strings.Contains(seen[0], "SigIgn") {
			t.Errorf("after %q: the job saw\n%s\nand under another name\n%s", prelude, seen[0], seen[1])
		}
	}
}

func TestCommandsGetTheTimerSlackThatMusterInherited(t *testing.T) {
	t.Parallel()
	const slack = "/proc/self/timerslack_ns"
	if _, err := os.Stat(slack); err != nil {
		e2e.Lack(t, "a kernel that shows a process's timer slack")
	}
	// With a child of its own, muster uses the front in Go.
	for prelude, want := range map[string]string{"": "70000", "true &": "70000", ":": "9000000"} {
		job := jobUnderName(t, "muster")
		script := fmt.Sprintf("echo %s >%s\n%s\n", want, slack, prelude) +
			`exec "$0" --health-check "$1 >check" --notify "$1 >notice" --nproc-per-node 2 --no-python sh -c "$1 >rank\$RANK"`
		job.Launch(job.Command("sh", "-c", script, job.Muster, "cat "+slack)).Wait().Expect(0)
		for _, file := range []string{"check", "rank0", "rank1", "notice"} {
			if got := strings.TrimSpace(job.Read(file)); got != want {
				t.Errorf("after %q: %s saw a slack of %q, want %s", prelude, file, got, want)
			}
		}
	}
}

func TestACommandLineThatStartsNoJobLeavesNoKeeper(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	const adoptOrphans = `import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
subprocess.run(sys.argv[1:])
try:
    print("orphan", os.wait())
except ChildProcessError:
    print("no orphan")
`
	for _, flag := range []string{"--help", "--version", "--no-such-flag"} {
		job := jobUnderName(t, "muster")
		job.Launch(job.Command("python3", "-c", adoptOrphans, job.Muster, flag)).Wait().Expect(0, "no orphan")
	}
}
