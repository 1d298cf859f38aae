package harm_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cmd/internal/e2e"
)

// A pauser readies muster's command, and returns a function that pauses or resumes all that it starts.
type pauser func(*testing.T, *exec.Cmd) (set func(paused bool))

// bySignal does as scontrol suspend does.
func bySignal(t *testing.T, _ *exec.Cmd) func(bool) {
	return func(paused bool) {
		if !paused {
			send(syscall.SIGCONT, everyone(t)...)
			return
		}
		e2e.Await(t, "every process to stop", func() bool {
			send(syscall.SIGSTOP, everyone(t)...)
			return !slices.ContainsFunc(everyone(t), func(pid int) bool { return e2e.State(pid) != 'T' && e2e.State(pid) != 'D' })
		})
	}
}

// byFreezer does as docker pause does, with a new control group below the test's own.
func byFreezer(t *testing.T, cmd *exec.Cmd) func(bool) {
	mounts, _ := os.ReadFile("/proc/self/mounts")
	groups, _ := os.ReadFile("/proc/self/cgroup")
	mount, own := regexp.MustCompile(`(\S+) cgroup2 `).FindSubmatch(mounts), regexp.MustCompile(`(?m)^0::(.*)`).FindSubmatch(groups)
	if mount == nil || own == nil {
		t.Skip("needs control groups of version 2")
	}
	group, err := os.MkdirTemp(filepath.Join(string(mount[1]), string(own[1])), "muster-test-")
	if err != nil {
		t.Skipf("needs a control group of its own, which few containers allow: %v", err)
	}
	folder, err := os.Open(group)
	t.Cleanup(func() {
		_ = folder.Close()
		e2e.Await(t, "the control group to empty", func() bool {
			send(syscall.SIGKILL, everyone(t)...)
			return os.Remove(group) == nil
		})
	})
	e2e.Check(t, err)
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(folder.Fd())
	return func(paused bool) {
		state := map[bool]string{false: "0", true: "1"}[paused]
		e2e.Check(t, os.WriteFile(filepath.Join(group, "cgroup.freeze"), []byte(state), 0))
		e2e.Await(t, "the freezer", func() bool {
			events, _ := os.ReadFile(filepath.Join(group, "cgroup.events"))
			return strings.Contains(string(events), "frozen "+state)
		})
	}
}

func TestPauseOfEverythingUsesUpNoTimeout(t *testing.T) {
	t.Parallel()
	const limit = 5 * time.Second
	const ends = " rest=0.5 mark=saved"
	// The job does no I/O around the pause, which would count as progress afterwards.
	const silent = "echo started; exec python steps.py rest=1.5 touch=up until=go rest=0.5"
	for how, prepare := range map[string]pauser{"SIGSTOP": bySignal, "freezer": byFreezer} {
		for flag, script := range map[string]string{
			"hang-timeout":     silent + ends,
			"startup-timeout":  "touch up; exec python steps.py until=go" + ends,
			"stall-warning":    silent + ends,
			"shutdown-timeout": "exec python steps.py listen hear mark=up until=go" + ends,
			"linger":           "echo $$ > rank; python steps.py mark=up work=go" + ends + " &",
		} {
			sandboxed(t, how+", "+flag, func(t *testing.T, job *e2e.Job) {
				cmd := job.Command(e2e.Binary(), "--"+flag, limit.String(), "sh", "-c", script)
				pause, status := prepare(t, cmd), 0
				launch := job.Launch(cmd)
				switch flag {
				case "shutdown-timeout":
					awaitFile(t, job, launch, "listens.worker")
					launch.Signal(syscall.SIGTERM)
					status = 143
				case "linger":
					awaitDeaths(t, job.AwaitPID("rank"))
				}
				awaitFile(t, job, launch, "up")
				pause(true)
				time.Sleep(limit + time.Second) // the pause itself
				job.Write("go", "")
				pause(false)
				if result := launch.Wait().Expect(status); strings.Contains(result.Stderr, "no progress") {
					t.Errorf("the pause was taken for a stall:\n%s", result.Stderr)
				}
				awaitFile(t, job, launch, "saved")
			})
		}
	}
}

func TestStopWhileLingeringGrantsTheWholeGrace(t *testing.T) {
	t.Parallel()
	const grace = 3 * time.Second
	for name, test := range map[string]struct {
		steps  string
		signal syscall.Signal
		heard  string
	}{
		"SIGTERM":                                {"listen work=never", syscall.SIGTERM, "\x0f"},
		"SIGINT":                                 {"listen work=never", syscall.SIGINT, "\x02"},
		"SIGINT, which a background job ignores": {"listen=TERM work=never", syscall.SIGINT, "\x0f"},
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			launch := job.Start("--linger", "2m", "--shutdown-timeout", grace.String(), "sh", "-c", "python steps.py "+test.steps+" &")
			awaitFile(t, job, launch, "listens.worker")
			launch.AwaitOutput("--linger") // which muster says after as long as the grace
			stopped := time.Now()
			launch.Signal(test.signal)
			result := launch.Wait()
			if took, heard := time.Since(stopped), job.Read("heard.worker"); took < grace || heard != test.heard {
				t.Errorf("killed after %v and the signals %v:\n%s", took, []byte(heard), result.Stderr)
			}
			e2e.AssertClean(t)
		})
	}
}

// serve answers one request on the loopback interface, and returns the port.
func serve(t *testing.T, answer func(io.Writer)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e2e.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if peer, err := listener.Accept(); err == nil {
			defer peer.Close()
			_, _ = io.ReadFull(peer, make([]byte, len("request")))
			answer(peer)
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestUploadThatAwaitsItsReplyFinishes(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"in the background":       "python steps.py fetch=PORT mark=uploaded &",
		"with its side shut down": "setsid python steps.py shut_and_fetch=PORT mark=uploaded >/dev/null 2>&1 &",
		"below an idle shell":     "(python steps.py fetch=PORT && touch uploaded) &",
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			port := serve(t, func(io.Writer) { time.Sleep(4 * time.Second) }) // twice as long as a process may be idle
			launch := job.Start("--linger", "2m", "sh", "-c", strings.Replace(script, "PORT", port, 1))
			launch.Wait().Expect(0)
			awaitFile(t, job, launch, "uploaded")
		})
	}
}

func TestSilentDownloadIsProgress(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		script string
		chunk  int
		status int
	}{
		"in the rank":                {"exec python steps.py fetch=PORT", 256 << 10, 0},
		"in a child":                 {"python steps.py fetch=PORT; true", 256 << 10, 0},
		"but a keep-alive is a hang": {"exec python steps.py fetch=PORT rest", 1, 124},
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			port := serve(t, func(peer io.Writer) {
				for sent := 0; sent < 120 || test.status != 0; sent++ {
					if _, err := peer.Write(make([]byte, test.chunk)); err != nil {
						return
					}
					time.Sleep(50 * time.Millisecond)
				}
			})
			job.Run("--hang-timeout", "3", "sh", "-c", strings.Replace(test.script, "PORT", port, 1)).Expect(test.status)
		})
	}
}

func TestSilentComputationIsNamedAndNoCertainHang(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"in the rank":        {"steps.py", "spin"},
		"below a shell":      {"sh", "-c", "python steps.py spin; true"},
		"in one rank of two": {"--nproc-per-node", "2", "sh", "-c", "[ $RANK = 1 ] && exec python steps.py spin; exec python steps.py rest"},
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			result := job.Run(append(words("--stall-warning 2 --hang-timeout 4 --report report.json"), command...)...).Expect(124)
			var report struct {
				Cause struct {
					Certain bool
					Summary string
				}
			}
			job.Decode("report.json", &report)
			busy := regexp.MustCompile(`python.* was busy on the CPU`)
			if warning := regexp.MustCompile(`warning: no progress.*`).FindString(result.Stderr); report.Cause.Certain ||
				!busy.MatchString(report.Cause.Summary) || !busy.MatchString(warning) {
				t.Errorf("got %+v:\n%s", report.Cause, result.Stderr)
			}
		})
	}
}

func TestSignalBetweenAttemptsReachesTheNext(t *testing.T) {
	t.Parallel()
	// Rank 0 holds the first attempt's teardown open, and has no handler for SIGUSR1. Neither has any shell.
	const first = `if [ $TORCHELASTIC_RESTART_COUNT = 0 ]; then
		[ $RANK = 0 ] && exec python steps.py listen hear mark=ending until=go mark=saved
		exec python steps.py until=listens.worker fail
	fi; mkdir $RANK; cd $RANK; `
	for name, test := range map[string]struct {
		second string
		heard  []string
	}{
		"in every rank":           {"python ../steps.py rest=0.5 listen=USR1 hear rest=1; exit $?", []string{"0", "1"}},
		"in a rank that is later": {"exec python ../steps.py rest=$RANK listen=USR1 hear rest=1", []string{"0", "1"}},
		"in one rank":             {"[ $RANK = 0 ] && exec python ../steps.py listen=USR1 hear mark=../done; exec python ../steps.py until=../done", []string{"0"}},
		"in none":                 {"python ../steps.py rest=1; exit $?", nil},
	} {
		sandboxed(t, "with a handler "+name, func(t *testing.T, job *e2e.Job) {
			launch := job.Start("--nproc-per-node", "2", "--max-restarts", "1", "sh", "-c", first+test.second)
			awaitFile(t, job, launch, "ending")
			launch.Signal(syscall.SIGUSR1)
			launch.AwaitOutput("SIGUSR1")
			job.Write("go", "")
			result := launch.Wait().Expect(0)
			awaitFile(t, job, launch, "saved")
			for _, rank := range test.heard {
				if heard := job.Read(rank + "/heard.worker"); heard != string(rune(syscall.SIGUSR1)) {
					t.Errorf("rank %s has the signals %v", rank, []byte(heard))
				}
			}
			if strings.Contains(result.Stderr, "never passed on") != (test.heard == nil) {
				t.Errorf("muster is wrong about whether it arrived:\n%s", result.Stderr)
			}
		})
	}
}
