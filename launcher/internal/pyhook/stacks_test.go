package pyhook

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"muster/launcher/internal/proc"
	"muster/launcher/internal/pythons"
)

// waits prints a line and then waits in one native call, which a signal would cut short.
const waits = `
import ctypes, os
def rest():
    ctypes.CDLL(None).read(print(flush=True) or 0, ctypes.create_string_buffer(1), 1)
rest()`

// startWaiting returns a process that has reached rest, and a function that lets it end and returns what it printed.
func startWaiting(t *testing.T, h *Hook, python, script string) (p proc.Process, finish func() string) {
	t.Helper()
	cmd := hooked(t, h, python, "ulimit -n 200", script+waits)
	in, err := cmd.StdinPipe()
	check(t, err)
	pipe, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	out := bufio.NewReader(pipe)
	_, err = out.ReadString('\n')
	check(t, err)
	p, _ = proc.Read(cmd.Process.Pid)
	return p, func() string {
		check(t, in.Close())
		rest, err := io.ReadAll(out)
		check(t, err)
		check(t, cmd.Wait())
		return string(rest)
	}
}

func TestReadableProcessIsNeverSignalled(t *testing.T) {
	pythons.Each(t, func(t *testing.T, python string) {
		h := newHook(t)
		p, _ := startWaiting(t, h, python, "")
		self, _ := proc.Read(os.Getpid())
		reused := p
		reused.Start++
		for _, asker := range []*Hook{h, nil} {
			dumps := asker.Stacks([]proc.Process{self, p, reused}, true)
			if len(dumps) != 1 || dumps[0].PID != p.PID || !strings.Contains(dumps[0].Text, "line 4 in rest") {
				t.Errorf("got %v", dumps)
			}
		}
		if text := h.channels()[0].read().text; text != "" {
			t.Errorf("the process wrote %s", text)
		}
	})
}

func TestSignalIsSentOnlyWhereItIsSafe(t *testing.T) {
	// A Python that claims to be 3.99 stands in for one that cannot be read.
	const unreadable = `import ctypes, os, signal
address = ctypes.addressof(ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version"))
with open("/proc/self/mem", "r+b", 0) as memory: os.pwrite(memory.fileno(), bytes([0xF0, 0, 99, 3]), address)
`
	pythons.Each(t, func(t *testing.T, python string) {
		for name, test := range map[string]struct {
			script  string
			answers bool
		}{
			"an ordinary job":          {"", true},
			"a wake-up descriptor":     {"os.set_blocking(1, False); signal.set_wakeup_fd(1)", true},
			"handlers for all signals": {"for s in signal.valid_signals() - {9, 19}: signal.signal(s, print)", false},
			"all signals blocked":      {"signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())", false},
			"the handler taken away":   {"signal.signal(47, signal.SIG_DFL)", false},
			"the descriptor reused":    {"os.dup2(1, 199)", false},
		} {
			t.Run(name, func(t *testing.T) {
				h := newHook(t)
				p, finish := startWaiting(t, h, python, "import os, signal\n"+test.script)
				text := askBySignal(p, h.channels(), time.Now().Add(time.Minute))
				if printed := finish(); printed != "" || strings.Contains(text, "in rest") != test.answers {
					t.Errorf("got %q, and the job printed %q", text, printed)
				}
			})
		}
		if hooked(t, newHook(t), python, "", "import sys; sys.exit(sys.version_info < (3, 11))").Run() != nil {
			return // it has no Py_Version to change
		}
		t.Run("an unknown version", func(t *testing.T) {
			h := newHook(t)
			p, _ := startWaiting(t, h, python, unreadable)
			if dumps := h.Stacks([]proc.Process{p}, false); len(dumps) != 0 || h.channels()[0].read().text != "" {
				t.Errorf("got %v without leave to signal", dumps)
			}
			if dumps := h.Stacks([]proc.Process{p}, true); len(dumps) != 1 || !strings.Contains(dumps[0].Text, "in rest") {
				t.Errorf("got %v", dumps)
			}
		})
	})
}
