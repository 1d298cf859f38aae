package pyhook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/launcher/internal/inner"
	"muster/launcher/internal/pythons"
)

// noSuchPID is above the kernel's limit.
const noSuchPID = 1 << 23

func TestRecordsAreToldFromText(t *testing.T) {
	const start, stacks = "\x1e" + `{"kind":"start","version":1,"fd":9}` + "\n", "\x1e" + `{"kind":"stacks","signal":47}` + "\n"
	for data, want := range map[string]contents{
		"":                                     {},
		"a\n" + start + "b\n" + stacks + "c":   {fd: 9, signal: 47, text: "a\nb\nc"},
		start + stacks + start:                 {fd: 9},
		start + "\x1e" + `{"kind":"new"}`:      {fd: 9},
		start + "\x1e" + `{"kind":"s` + stacks: {fd: 9, signal: 47},
		strings.Replace(start, ":1", ":2", 1) + stacks: {fd: 9},
	} {
		if got := parseChannel([]byte(data)); got != want {
			t.Errorf("%q: got %+v, want %+v", data, got, want)
		}
	}
}

func TestCrashNeverLandsInTheJobsFiles(t *testing.T) {
	const opensAndCrashes = `
import signal
try:
    for i in range(count): os.open(f"shard{i}", os.O_WRONLY | os.O_CREAT)
except OSError: pass
os.kill(os.getpid(), signal.SIGSEGV)`
	const closesEach = `
for fd in map(int, os.listdir("/proc/self/fd")):
    try: fd > 2 and os.close(fd)
    except OSError: pass`
	pythons.Each(t, func(t *testing.T, python string) {
		for name, test := range map[string]struct {
			prelude, script string
			crashes         int
		}{
			"closerange, then all that the limit allows": {"ulimit -n 200", "count = 999; os.closerange(3, 2**16)", 1},
			"close, then all that the soft limit allows": {"ulimit -n 300; ulimit -Sn 200", "count = 999" + closesEach, 0},
			"close, then all but one":                    {"ulimit -n 200", "count = 196" + closesEach, 0},
			"a forked child":                             {"ulimit -Sn 200", "count = 999\nif os.fork(): os.wait(); os._exit(1)\nos.closerange(3, 2**16)", 1},
		} {
			t.Run(name, func(t *testing.T) {
				h := newHook(t)
				cmd := hooked(t, h, python, test.prelude, "import os\n"+test.script+opensAndCrashes)
				out, _ := cmd.CombinedOutput() // it fails by design
				shards, err := os.ReadDir(cmd.Dir)
				if check(t, err); len(shards) < 150 {
					t.Fatalf("only %d files: %s", len(shards), out)
				}
				for _, shard := range shards {
					if info, err := shard.Info(); err != nil || info.Size() > 0 {
						t.Errorf("%s was written to", shard.Name())
					}
				}
				crashes := crashed(h)
				if len(crashes) != test.crashes {
					t.Fatalf("got %v", crashes)
				}
				for _, crash := range crashes {
					if crash.Worker != 3 || (crash.PID == cmd.Process.Pid) == strings.Contains(test.script, "fork") || !strings.Contains(crash.Crash.Text, "in <module>") {
						t.Errorf("got %+v from process %d", crash, cmd.Process.Pid)
					}
				}
			})
		}
	})
}

func TestSweepKeepsCrashesAndTheLivingAndForgetOnlyTheLiving(t *testing.T) {
	h := newHook(t)
	path := func(pid int) string { return filepath.Join(h.dir, fmt.Sprintf("%s0.%d", channelPrefix, pid)) }
	for i := range manyChannels {
		check(t, os.WriteFile(path(noSuchPID+i), []byte("\x1e{}\nThread 0x1"), 0o600))
	}
	check(t, os.WriteFile(path(noSuchPID), []byte("\x1e{}\nFatal Python error: Aborted"), 0o600))
	check(t, os.WriteFile(path(os.Getpid()), nil, 0o600))
	check(t, syscall.Mkfifo(path(noSuchPID-1), 0o600))
	if crashes := crashed(h); len(crashes) != 1 || crashes[0].Crash.Text != "Fatal Python error: Aborted" {
		t.Errorf("got %v", crashes)
	}
	if h.Sweep(); len(h.channels()) != 2 {
		t.Errorf("Sweep left %v", h.channels())
	}
	if h.Forget(); len(h.channels()) != 1 {
		t.Errorf("Forget left %v", h.channels())
	}
}

// A shell goes on with its script after a Ctrl-C, unless the command has died of the signal.
func TestAnInterruptedPythonStillDiesOfSIGINT(t *testing.T) {
	const script = `
def train():
    try: raise ValueError("bad batch")
    finally: raise KeyboardInterrupt
train()`
	const told = `Traceback (most recent call last):
  File "<string>", line 3, in train
ValueError: bad batch

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "<string>", line 5, in <module>
  File "<string>", line 4, in train
KeyboardInterrupt
`
	pythons.Each(t, func(t *testing.T, python string) {
		for _, imports := range []string{"os", "json", "threading"} {
			h := newHook(t)
			cmd := hooked(t, h, python, "", "import "+imports+script)
			out, _ := cmd.CombinedOutput() // it fails by design
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGINT {
				t.Errorf("with %s: %v after %s", imports, cmd.ProcessState, out)
			}
			if raised := h.Processes(time.Now())[0].Raised; raised == nil || raised.Text != told {
				t.Errorf("with %s, it told %+v", imports, raised)
			}
		}
	})
}

func TestErrorsAreDescribedWithoutImports(t *testing.T) {
	const script = `
import sys
class Bad(Exception):
    def __str__(self): raise TypeError
for error in Bad(), SyntaxError("invalid syntax", ("model.py", 2, 1, "x =")):
    print(*sys.modules["muster_ends"].describe_without_imports(error).splitlines()[1:], sep="|")`
	pythons.Each(t, func(t *testing.T, python string) {
		expectOutput(t, hooked(t, newHook(t), python, "", script), "Bad: <exception str() failed>\n  File \"model.py\", line 2|SyntaxError: invalid syntax\n")
	})
}

func crashed(h *Hook) []inner.Process {
	return slices.DeleteFunc(h.Processes(time.Now()), func(p inner.Process) bool { return p.Crash == nil })
}

func TestTimesOfDifferentProcessesCanBeCompared(t *testing.T) {
	h, start := newHook(t), time.Now()
	record := fmt.Appendf(nil, "\x1e"+`{"kind":"start","version":1,"at":%d}`+"\n", Monotonic(start)+time.Second)
	for i := range manyChannels {
		check(t, os.WriteFile(filepath.Join(h.dir, fmt.Sprintf("%s0.%d", channelPrefix, noSuchPID+i)), record, 0o600))
	}
	processes := h.Processes(start)
	if first, last := processes[0].Started, processes[manyChannels-1].Started; first != last {
		t.Errorf("one moment became %v and %v", first, last)
	}
}
