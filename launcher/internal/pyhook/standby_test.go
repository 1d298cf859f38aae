package pyhook

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/pythons"
)

// openLine returns a line and the end that a standby would have.
func openLine(t *testing.T) (*Line, *os.File) {
	t.Helper()
	line, err := NewLine()
	check(t, err)
	t.Cleanup(line.Close)
	fd, _ := line.ChildEnd()
	fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	check(t, err)
	standby := os.NewFile(uintptr(fd), "standby")
	t.Cleanup(func() { _ = standby.Close() })
	return line, standby
}

func TestReleaseOutlivesTheContextOfTheCall(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	_, _ = standby.WriteString("warm in part\n")
	ctx, cancel := context.WithCancel(t.Context())
	warm, why, err := line.Call(ctx, []string{"A=1", "B="})
	cancel()
	if !warm || why != "in part" || err != nil {
		t.Fatalf("got %v, %q, %v", warm, why, err)
	}
	check(t, line.Release())
	if got, _ := io.ReadAll(standby); string(got) != "A=1\x00B=\x00\x00\n" {
		t.Errorf("the standby got %q", got)
	}
}

func TestCallEndsWithItsContext(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = standby.Read(make([]byte, 1))
		cancel()
	}()
	if _, _, err := line.Call(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCallEndsWithItsStandby(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	_ = standby.Close()
	if _, _, err := line.Call(t.Context(), nil); err == nil {
		t.Error("a dead standby has answered")
	}
}

// ready is the last library that a script imports. It tells the test that a standby has imported the others.
const ready = `import os
if b"MUSTER_STANDBY=" in open("/proc/self/environ", "rb").read(): os.write(1, b"\n")`

// startStandby runs a script once, and starts a standby for it. That has made its imports when this returns.
func startStandby(t *testing.T, python, script string, libraries map[string]string) (line *Line, dir string, finish func() string) {
	t.Helper()
	h, dir := newHook(t), t.TempDir()
	libraries["ready.py"] = ready
	for name, code := range libraries {
		path := filepath.Join(dir, "site-packages", name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(code), 0o600))
	}
	command := func(variables ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), python, "-c", script+"\nimport ready, colorsys")
		cmd.Env = append(append(os.Environ(), h.Env(0, filepath.Join(dir, "site-packages"))...), h.ImportsVariable(0), "TMPDIR="+dir)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cmd.Env, variables...), t.Output()
		return cmd
	}
	check(t, command().Run())
	line, end := openLine(t)
	cmd := command("MUSTER_STANDBY=warm", "MUSTER_STANDBY_LINE=3", "RETRY=1")
	cmd.ExtraFiles = []*os.File{end}
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, errors.Join(cmd.Start(), end.Close()))
	_, err = out.Read(make([]byte, 1))
	check(t, err)
	return line, dir, func() string {
		printed, err := io.ReadAll(out)
		check(t, errors.Join(err, cmd.Wait()))
		return strings.TrimSpace(string(printed))
	}
}

func TestScriptSeesItsImportsInTheOrderOfAColdStart(t *testing.T) {
	const setsOnRetry = "import os, lib\nif 'RETRY' in os.environ: os.environ['MODE'] = 'safe'\n"
	pythons.Each(t, func(t *testing.T, python string) {
		for name, test := range map[string]struct{ library, script, want string }{
			"a name that the module replaces": { // as in joblib
				"part = 'own'\ndef use(): return part",
				"import lib\nprint(lib.use())\nimport lib.part\nprint(lib.use().mode)", "own\nNone",
			},
			"a lazy name that is not its module": {
				"def __getattr__(name):\n    if name != 'part': raise AttributeError(name)\n    return __import__('lib.part', fromlist=['mode']).mode",
				"import lib\nprint(lib.part)", "None",
			},
			"a look at sys.modules":          {"", "import sys, lib\n'lib.part' in sys.modules or __import__('lib.part')\nprint(lib.part.mode)", "None"},
			"a variable, then an import":     {"", setsOnRetry + "import lib.part\nprint(lib.part.mode)", "safe"},
			"a variable, then from":          {"", setsOnRetry + "from lib import part\nprint(part.mode)", "safe"},
			"a variable, then import_module": {"", setsOnRetry + "import importlib\nprint(importlib.import_module('lib.part').mode)", "safe"},
		} {
			t.Run(name, func(t *testing.T) {
				line, _, finish := startStandby(t, python, test.script, map[string]string{
					"lib/__init__.py": test.library, "lib/part.py": "import os\nmode = os.getenv('MODE')",
				})
				if warm, why, err := line.Call(t.Context(), nil); !warm || why != "" || err != nil {
					t.Fatalf("got %v, %q, %v", warm, why, err)
				}
				check(t, line.Release())
				if got := finish(); got != test.want {
					t.Errorf("got %q, want %q", got, test.want)
				}
			})
		}
	})
}

func TestDismissedStandbyRemovesOnlyItsTemporaryFiles(t *testing.T) {
	pythons.Each(t, func(t *testing.T, python string) {
		line, dir, finish := startStandby(t, python, "import lib\nprint('ran')", map[string]string{"lib.py": `import os, tempfile
folder, file = tempfile.TemporaryDirectory(), tempfile.NamedTemporaryFile()
open(folder.name + "/generated.py", "w").close()
if "RETRY" in os.environ: open("cache", "w").close()`})
		line.Dismiss(time.Now().Add(time.Minute))
		left, err := filepath.Glob(dir + "/*")
		if check(t, err); len(left) != 2 || filepath.Base(left[0]) != "cache" {
			t.Errorf("left %q", left)
		}
		if printed := finish(); printed != "" {
			t.Errorf("the script printed %q", printed)
		}
	})
}
