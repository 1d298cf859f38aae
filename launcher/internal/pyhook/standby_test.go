package pyhook

import (
	"context"
	"errors"
	"fmt"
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

// first is the first library that a script imports. It tells the test that a standby has started over.
const first = `import os, sys
sys.dont_write_bytecode = True
if b"MUSTER_STANDBY=1:" in open("/proc/self/environ", "rb").read(): os.write(1, b"\n")`

func TestStandbyStopsBeforeAnImportThatTheScriptWouldChange(t *testing.T) {
	const (
		usesDep   = "import dep\nseen = dep.place"
		elsewhere = "the script finds dep in another place than Python does by itself"
		logs      = "the script configures logging before it imports lib"
		getsLog   = "import logging\nlog = logging.getLogger('lib')\n"
		basic     = "import logging; logging.basicConfig()"
		config    = "import logging.config; logging.config.dictConfig(dict(version=1, disable_existing_loggers=%s))"
	)
	pythons.Each(t, func(t *testing.T, python string) {
		for name, test := range map[string]struct{ before, library, why, seen string }{
			"a copy of its own":      {"sys.path.insert(0, 'vendor')", usesDep, elsewhere, "vendor"},
			"a path for one import":  {"sys.path.insert(0, 'vendor'); import dep; del sys.path[0]", usesDep, elsewhere, "vendor"},
			"another site-packages":  {"sys.path.insert(0, 'other/site-packages')", usesDep, elsewhere, "other"},
			"a copy that comes last": {"sys.path.append('vendor')", usesDep, "", "installed"},
			"an optional module": {
				"sys.path.append('vendor')", "import importlib.util\nseen = bool(importlib.util.find_spec('extra'))",
				strings.Replace(elsewhere, "dep", "extra", 1), "True",
			},
			"a path that hides nothing": {"sys.path.insert(0, 'project'); import mine, json", "import json\n" + usesDep, "", "installed"},
			"a folder that comes later": {
				"import os; sys.path.insert(0, 'new'); os.mkdir('new'); open('new/made.py', 'w').close(); import made, shutil; shutil.rmtree('new')",
				usesDep, "", "installed",
			},
			"a stream that it keeps": {
				"sys.stderr = open(2, 'w', closefd=False)", "import logging, sys\nhandler = logging.StreamHandler()\nseen = handler.stream is not sys.__stderr__",
				"the script replaces sys.stderr before it imports lib", "True",
			},
			"a stream that it wraps": {
				"sys.stdout = open(1, 'w', closefd=False)", "import codecs, sys\nseen = sys.stdout is not sys.__stdout__\nold, sys.stdout = sys.stdout, codecs.getwriter('utf8')(sys.stdout.buffer)",
				"the script replaces sys.stdout before it imports lib", "True",
			},
			"a stream that it leaves":   {"sys.stderr = open(2, 'w', closefd=False)", getsLog + "seen = 1", "", "1"},
			"handlers that it looks at": {basic, getsLog + "seen = log.hasHandlers()", logs, "True"},
			"handlers that it leaves":   {basic, getsLog + "log.addHandler(logging.NullHandler())\nseen = 1", "", "1"},
			"no logger to disable yet":  {fmt.Sprintf(config, "True"), getsLog + "seen = 1", logs, "1"},
		} {
			t.Run(name, func(t *testing.T) {
				line, _, finish := startStandby(t, python, "import sys, first\n"+test.before+"\nimport lib\nprint(lib.seen)", map[string]string{
					"first.py": first, "lib.py": test.library, "dep.py": "place = 'installed'",
					"../vendor/dep.py": "place = 'vendor'", "../vendor/extra.py": "", "../other/site-packages/dep.py": "place = 'other'",
					"../project/mine.py": "", "../project/dep/log.txt": "",
				})
				if warm, why, err := line.Call(t.Context(), nil); !warm || why != test.why || err != nil {
					t.Fatalf("got %v, %q, %v", warm, why, err)
				}
				check(t, line.Release())
				if got := finish(); got != test.seen {
					t.Errorf("got %q, want %q", got, test.seen)
				}
			})
		}
		for disable, want := range map[string]string{"True": logs, "False": ""} {
			t.Run("disable_existing_loggers="+disable, func(t *testing.T) {
				script := "import first\n" + fmt.Sprintf(config, disable) + "\nimport lib\nprint(lib.log.disabled)"
				line, _, finish := startStandby(t, python, script, map[string]string{
					"first.py": first + "\nimport logging\nlogging.getLogger('first')", "lib.py": getsLog,
				})
				if warm, why, err := line.Call(t.Context(), nil); !warm || why != want || err != nil {
					t.Fatalf("got %v, %q, %v", warm, why, err)
				}
				check(t, line.Release())
				if got := finish(); got != "False" {
					t.Errorf("disabled is %q", got)
				}
			})
		}
	})
}

func TestStandbyNeverKeepsAReplacedLibrary(t *testing.T) {
	pythons.Each(t, func(t *testing.T, python string) {
		for name, test := range map[string]struct{ replace, cache bool }{
			"replaced": {true, false}, "new bytecode": {false, true}, "both": {true, true},
		} {
			t.Run(name, func(t *testing.T) {
				line, dir, finish := startStandby(t, python, "import first, lib\nprint(lib.version)", map[string]string{
					"first/__init__.py": first, "lib.py": "version = 'old'",
				})
				want := "old"
				if lib := filepath.Join(dir, "site-packages/lib.py"); test.replace {
					want = "newer"
					check(t, errors.Join(os.Remove(lib), os.WriteFile(lib, []byte("version = 'newer'"), 0o600)))
				}
				if test.cache {
					check(t, os.Mkdir(filepath.Join(dir, "site-packages/__pycache__"), 0o700))
				}
				warm, why, err := line.Call(t.Context(), nil)
				if warm == test.replace || strings.HasSuffix(why, "site-packages have changed") != test.replace || err != nil {
					t.Fatalf("got %v, %q, %v", warm, why, err)
				}
				check(t, line.Release())
				if got := finish(); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	})
}
