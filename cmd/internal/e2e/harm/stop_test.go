package harm_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"muster/cmd/internal/e2e"
)

// The ways in which a stop arrives.
const (
	ctrlC     = "Ctrl-C"
	toGroup   = "SIGINT to the group"
	toFront   = "SIGTERM"
	toMuster  = "SIGTERM to front and keeper"
	scheduler = "SIGTERM to every process"
)

// startToStop starts muster, and returns a function that stops it and gives the exit status to expect.
func startToStop(t *testing.T, job *e2e.Job, how string, args ...string) (*e2e.Launch, func() int) {
	t.Helper()
	master, terminal, err := pty.Open()
	e2e.Check(t, err)
	defer terminal.Close()
	t.Cleanup(func() { _ = master.Close() })
	cmd := job.Command(e2e.Binary(), args...)
	cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
	launch := job.Launch(cmd)
	return launch, func() int {
		switch how {
		case ctrlC:
			_, err := io.WriteString(master, "\x03")
			e2e.Check(t, err)
			return 130
		case toGroup:
			send(syscall.SIGINT, -launch.PID)
			return 130
		case toFront:
			send(syscall.SIGTERM, launch.PID)
		case toMuster:
			send(syscall.SIGTERM, launch.PID, keeperOf(t, launch))
		case scheduler:
			send(syscall.SIGTERM, everyone(t)...)
		}
		return 143
	}
}

const (
	torchrun = "torchrun --standalone --nproc-per-node 1"
	// A trap ends the shell's wait, so it waits again.
	waits = " & while kill -0 $! 2>/dev/null; do wait; done"
)

func TestEachProcessHearsAStopOnce(t *testing.T) {
	t.Parallel()
	const worker = " steps.py split listen until=go"
	all := []string{ctrlC, toGroup, toFront, toMuster, scheduler}
	// Left out are the ways in which the worker would hear it twice without muster too.
	for name, test := range map[string]struct {
		script string
		stops  []string
	}{
		"no wrapper":                   {"exec python" + worker, all},
		"a plain shell":                {"python" + worker + "; true", all},
		"a shell that only traps":      {"trap 'printf x >> heard.shell' INT TERM; python" + worker + waits, all},
		"a shell that forwards":        {"trap 'printf x >> heard.shell; kill $!' TERM; python" + worker + waits, []string{toFront, toMuster}},
		"a shell that forwards late":   {"trap 'sleep 0.3; kill -- -$!' INT TERM; setsid python" + worker + waits, []string{ctrlC, toFront, toMuster}},
		"a background shell":           {"(trap 'kill $!' TERM; python steps.py split listen=TERM until=go" + waits + ") & wait", []string{ctrlC}},
		"timeout":                      {"exec timeout 600 python" + worker, []string{toFront, toMuster}},
		"timeout in a shell":           {"timeout 600 python" + worker + "; true", []string{toFront}},
		"a launcher that uses sigwait": {"exec python steps.py sigwait listen until=go", []string{toFront, toMuster}},
		"torchrun":                     {torchrun + worker + "; true", []string{ctrlC, toGroup, toFront, toMuster}},
		"muster":                       {`"$E2E_MUSTER"` + worker + "; true", all},
		"muster with no shell":         {`exec "$E2E_MUSTER"` + worker, all},
	} {
		for _, how := range test.stops {
			sandboxed(t, name+", "+how, func(t *testing.T, job *e2e.Job) {
				if e2e.NeedProgram(t, "bash"); name == "torchrun" {
					e2e.NeedTorch(t)
				}
				job.Write("train.sh", test.script)
				// The workers listen until they are killed, so that a copy at any time in the grace is counted.
				job.Env = []string{"PET_SHUTDOWN_TIMEOUT=4"}
				if how == scheduler { // at the end of the grace, muster doubts that the job got it
					job.Env = nil
				}
				launch, stop := startToStop(t, job, how, "bash", "train.sh")
				job.AwaitFiles("listens.*", 2)
				status := stop()
				if how == scheduler {
					launch.AwaitOutput("waiting up to")
					job.Write("go", "")
				}
				result := launch.Wait().Expect(status)
				if strings.Contains(test.script, "heard.shell") {
					job.AwaitFiles("heard.shell", 1)
				}
				for _, file := range job.Glob("heard.*") {
					if heard := job.Read(file); len(heard) != 1 {
						t.Errorf("%s has the signals %v:\n%s", file, []byte(heard), result.Stderr)
					}
				}
				e2e.AssertClean(t)
			})
		}
	}
}

func TestJobWithADataLoaderWritesItsCheckpoint(t *testing.T) {
	t.Parallel()
	for name, launcher := range map[string]string{"python": "python", "torchrun": torchrun, "muster": `"$E2E_MUSTER"`} {
		for _, how := range []string{ctrlC, toFront} {
			if name == "torchrun" && how == toFront {
				continue // torchrun's own SIGTERM kills the loaders
			}
			sandboxed(t, name+", "+how, func(t *testing.T, job *e2e.Job) {
				e2e.NeedTorch(t)
				job.Write("train.sh", launcher+" loader.py; true")
				launch, stop := startToStop(t, job, how, e2e.NeedProgram(t, "bash"), "train.sh")
				awaitFile(t, job, launch, "up")
				status := stop()
				launch.Wait().Expect(status)
				awaitFile(t, job, launch, "saved")
				e2e.AssertClean(t)
			})
		}
	}
}

func TestBackgroundTrainerUnderTimeoutWritesItsCheckpoint(t *testing.T) {
	t.Parallel()
	for name, trap := range map[string]string{"a plain shell": "", "a shell that forwards": "trap 'kill $!' INT TERM; "} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			job.Write("train.sh", trap+"python steps.py listen=TERM hear rest=2 touch=saved & wait")
			job.Env = []string{"PET_SHUTDOWN_TIMEOUT=20"}
			launch, stop := startToStop(t, job, ctrlC, "timeout", "600", e2e.NeedProgram(t, "bash"), "train.sh")
			awaitFile(t, job, launch, "listens.worker")
			status := stop()
			launch.Wait().Expect(status)
			awaitFile(t, job, launch, "saved")
			if heard := job.Read("heard.worker"); len(heard) != 1 {
				t.Errorf("it heard the signals %v", []byte(heard))
			}
			e2e.AssertClean(t)
		})
	}
}

func TestWrappedJobThatPrintsWritesItsCheckpoint(t *testing.T) {
	t.Parallel()
	const worker = "python steps.py listen hear rest=1 flood touch=saved"
	for name, script := range map[string]string{
		"timeout below a trap": "trap true TERM; timeout 600 " + worker + " > log; true",
		"tee":                  worker + " 2>&1 | tee log",
		"two readers":          "trap true TERM; " + worker + " | grep x | cat > log",
		"a redirection":        "exec > >(tee log); " + worker + "; true",
		"in the background":    "{ " + worker + " & wait; } | tee log",
		"beside a helper":      "{ sleep 600 & " + worker + "; } | tee log",
	} {
		for _, how := range []string{ctrlC, toFront} {
			sandboxed(t, name+", "+how, func(t *testing.T, job *e2e.Job) {
				job.Write("train.sh", script)
				job.Env = []string{"PET_SHUTDOWN_TIMEOUT=3600"} // a wait for the whole grace fails the test
				launch, stop := startToStop(t, job, how, e2e.NeedProgram(t, "bash"), "train.sh")
				awaitFile(t, job, launch, "listens.worker")
				status := stop()
				launch.Wait().Expect(status)
				awaitFile(t, job, launch, "saved")
				if lines := strings.Count(job.Read("log"), "x\n"); lines != 2000 {
					t.Errorf("the log has %d lines of 2000", lines)
				}
				e2e.AssertClean(t)
			})
		}
	}
}

func TestStacksOfAStallOutlastASchedulersSignal(t *testing.T) {
	t.Parallel()
	sandboxed(t, "SIGTERM to every process", func(t *testing.T, job *e2e.Job) {
		launch := job.Start(words("--stall-warning 1 --report report.json steps.py flood rest")...)
		launch.AwaitOutput(" in rest")
		keeper := keeperOf(t, launch)
		// The rank is dead before muster can look at it again.
		send(syscall.SIGSTOP, keeper)
		ranks := slices.DeleteFunc(everyone(t), func(pid int) bool { return pid == keeper || pid == launch.PID })
		send(syscall.SIGTERM, everyone(t)...)
		awaitDeaths(t, ranks...)
		send(syscall.SIGCONT, keeper)
		launch.Wait().Expect(143)
		var report struct{ Stacks any }
		if job.Decode("report.json", &report); !strings.Contains(fmt.Sprint(report.Stacks), "rest") {
			t.Errorf("the report lacks the stacks:\n%s", job.Read("report.json"))
		}
	})
}
