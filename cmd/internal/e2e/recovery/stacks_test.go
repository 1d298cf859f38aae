package recovery_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// reopens leaves the job with files of its own under every number that it may use, bar one.
const reopens = `import os, resource, signal, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for fd in map(int, os.listdir("/proc/self/fd")):
    try: fd > 2 and os.close(fd)
    except OSError: pass
shards = [open(f"shard{i}", "wb") for i in range(252)]
print("up")
`

func TestTakingStacksLeavesAJobUndisturbed(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	// The open of a FIFO waits for the test, and fails if a signal interrupts it.
	const waits = `
def wait():
    return ctypes.%s(None).open(print("up") or b"go", os.O_RDONLY)
sys.exit(wait() < 0)`
	for name, test := range map[string]struct{ python, first, library string }{
		"a native wait":            {"python", "", "CDLL"},
		"the GIL held":             {"python", "", "PyDLL"},
		"handlers for all signals": {"python", "for s in signal.valid_signals() - {9, 19}: signal.signal(s, lambda *_: os._exit(9))", "CDLL"},
		"no hook":                  {"--no-python-hook python", "", "CDLL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := e2e.NewJob(t)
			job.Write("job.py", "import ctypes, os, signal, sys\n"+test.first+strings.Replace(waits, "%s", test.library, 1))
			e2e.Check(t, syscall.Mkfifo(job.Path("go"), 0o600))
			launch := job.Start(strings.Fields("--stall-warning 1 " + test.python + " job.py")...)
			launch.AwaitOutput("job.py:4 in wait")
			fifo, err := os.OpenFile(job.Path("go"), os.O_RDWR, 0)
			e2e.Check(t, err)
			defer fifo.Close()
			launch.Wait().Expect(0)
		})
	}
}

func TestNoStackLandsInTheJobsOwnFiles(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	for name, test := range map[string]struct {
		flags, last, shown string
		status             int
	}{
		"a stall":        {"--stall-warning 1", "while not os.path.exists('go'): time.sleep(0.05)", "job.py:8", 0},
		"a hang timeout": {"--hang-timeout 1 --startup-timeout 1m", "time.sleep(600)", "job.py:8", 124},
		"a segfault":     {"", "os.kill(os.getpid(), signal.SIGSEGV)", "SIGSEGV", 139},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := e2e.NewJob(t)
			job.Write("job.py", reopens+test.last)
			launch := job.Start(append(strings.Fields(test.flags), "sh", "-c", "ulimit -n 256; exec python job.py")...)
			launch.AwaitOutput(test.shown)
			job.Write("go", "")
			launch.Wait().Expect(test.status, "up\n")
			for _, shard := range job.Glob("shard*") {
				if text := job.Read(shard); text != "" {
					t.Errorf("%s holds %s", shard, text)
				}
			}
		})
	}
}
