package recovery_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// standbyScript imports the libraries early and lib. Its first attempt crashes once the test says so.
const standbyScript = `import os, sys, time
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
retry = attempt != "0"
warm = [name for name in ("early", "lib") if name in sys.modules]
import early
BEFORE
import lib, colorsys
AFTER
print(f"attempt {attempt} warm {warm} seen {getattr(lib, 'seen', None)}")
open(f"up.{attempt}", "w").close()
while not retry and not os.path.exists("crash"):
    time.sleep(0.02)
END
sys.exit(not retry)
`

// standbyCase is a job whose library notes each process that imports it, and then runs the given code.
type standbyCase struct {
	library            string
	before, after, end string // parts of the script
	files              map[string]string
}

func (c standbyCase) prepare(t *testing.T) *e2e.Job {
	t.Helper()
	e2e.NeedPython(t)
	job := e2e.NewJob(t)
	job.Write("site-packages/early.py", "")
	job.Write("site-packages/lib/__init__.py", `import os, sys
standby = b"MUSTER_STANDBY=" in open("/proc/self/environ", "rb").read() and not os.path.exists("crash")
open(f"importing.{os.getpid()}", "x").close()
`+c.library+`
open(f"imported.{os.getpid()}", "w").close()
`)
	for name, content := range c.files {
		job.Write(name, content)
	}
	job.Write("train.py", strings.NewReplacer("BEFORE", c.before, "AFTER", c.after, "END", c.end).Replace(standbyScript))
	job.Env = []string{"PYTHONPATH=" + job.Path("site-packages")}
	return job
}

func startWithStandby(job *e2e.Job) *e2e.Launch {
	return job.Start("--warm-restart", "--max-restarts", "1", "train.py")
}

// awaitStandby waits until a standby has begun to import lib, and returns its PID.
func awaitStandby(t *testing.T, job *e2e.Job) (pid int) {
	t.Helper()
	e2e.Await(t, "the standby", func() bool {
		for _, name := range job.Glob("importing.*") {
			pid, _ = strconv.Atoi(name[strings.LastIndex(name, ".")+1:])
			if environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ"); strings.Contains(string(environment), "MUSTER_STANDBY=") {
				return true
			}
		}
		return false
	})
	return pid
}

// restartWarm crashes the first attempt once its standby has imported lib.
func restartWarm(job *e2e.Job) e2e.Result {
	launch := startWithStandby(job)
	job.AwaitFiles("imported.*", 2)
	job.Write("crash", "")
	return launch.Wait()
}

// restartAfterRefusal crashes the first attempt once its standby has given up lib and imported early again.
func restartAfterRefusal(t *testing.T, job *e2e.Job, launch *e2e.Launch, check func()) e2e.Result {
	t.Helper()
	job.AwaitFiles("early", 1)
	e2e.Await(t, "the standby to start over", func() bool { return job.Read("early") == "xxx" })
	check()
	job.Write("crash", "")
	return launch.Wait()
}

// countingEarly also makes a file that would be in its own way after the standby has started over with the same PID.
const countingEarly = `import os
open(f"early.{os.getpid()}", "x").close()
os.mkdir(f"run-{os.getpid()}")
open(f"run-{os.getpid()}/log", "w").close()
open("early", "a").write("x")`

func TestStandbyLeavesAloneWhatTheJobHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ code, says string }{
		"log":        {`import logging; logging.basicConfig(filename="data", filemode="w")`, "overwrites"},
		"update":     {`open("data", "r+").write("lost")`, "overwrites"},
		"descriptor": {`os.open("data", os.O_WRONLY | os.O_TRUNC)`, "overwrites"},
		"relative":   {`os.open("data", os.O_WRONLY | os.O_TRUNC, dir_fd=os.open("out", os.O_RDONLY))`, "writes to data"},
		"truncate":   {`open("data", "a").truncate(0)`, "truncates"},
		"remove":     {`os.remove("data")`, "removes"},
		"rotate":     {`os.rename("data", "data.1")`, "renames or replaces"},
		"replace":    {`open("new", "w").close(); os.replace("new", "data")`, "renames or replaces"},
		"tree":       {`import shutil; shutil.rmtree("out")`, "removes"},
		"port":       {`import socket; socket.socket().bind(("127.0.0.1", 1))`, "binds a port"},
		"lock":       {`import fcntl; fcntl.flock(open("data"), fcntl.LOCK_EX)`, "takes a lock"},
		"signal":     {`os.kill(os.getpid(), 0)`, "sends a signal"},
		"shell":      {`os.system(": > data")`, "runs a shell command"},
		"program":    {`import subprocess; subprocess.run(["rm", "data"])`, "runs rm"},
		"spawn":      {`import multiprocessing as m; p = m.get_context("spawn").Process(target=int); p.start()`, "runs python"},
		"thread":     {`import threading; threading.Timer(600, os.remove, ["data"]).start()`, "starts a thread"},
		"folder":     {`os.chdir("out")`, "changes the working folder"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := standbyCase{
				library: "try:\n    if standby:\n        " + c.code + "\nexcept:\n    pass",
				files:   map[string]string{"data": "kept", "out/data": "kept", "site-packages/early.py": countingEarly},
			}.prepare(t)
			if name == "relative" {
				e2e.Check(t, os.Remove(job.Path("data")))
			}
			restartAfterRefusal(t, job, startWithStandby(job), func() {
				if job.Read("out/data") != "kept" || name != "relative" && job.Read("data") != "kept" {
					t.Error("the standby has changed a file of the job's")
				}
			}).Expect(0, "only partly warm: lib "+c.says, "attempt 1 warm ['early'] ")
		})
	}
}

func TestLogIsTruncatedAtTheRestartAndNotBefore(t *testing.T) {
	t.Parallel()
	job := standbyCase{
		library: `log = open("log", "w", buffering=1)`,
		after:   `lib.log.write(f"attempt {attempt}\n")`,
		files:   map[string]string{"site-packages/early.py": countingEarly},
	}.prepare(t)
	expect := func(text string) {
		if got := job.Read("log"); got != text {
			t.Errorf("the log has %q, want %q", got, text)
		}
	}
	restartAfterRefusal(t, job, startWithStandby(job), func() { expect("attempt 0\n") }).Expect(0)
	expect("attempt 1\n")
}

func TestStandbyTakesNoneOfTheJobsInput(t *testing.T) {
	t.Parallel()
	job := standbyCase{
		library: "if standby:\n    os.read(0, 100)",
		end:     `print("read", sys.stdin.readline() if retry else os.read(0, 4))`,
		files:   map[string]string{"site-packages/early.py": countingEarly},
	}.prepare(t)
	cmd := job.Command(e2e.Binary(), "--warm-restart", "--max-restarts", "1", "train.py")
	cmd.Stdin = strings.NewReader("one\ntwo\n")
	restartAfterRefusal(t, job, job.Launch(cmd), func() {}).Expect(0, "lib reads standard input", `read b'one\n'`, "read two")
}

func TestHarmlessActsStayWarm(t *testing.T) {
	t.Parallel()
	job := standbyCase{library: `import ctypes.util, platform, shutil, socket, subprocess, tempfile
folder = tempfile.mkdtemp()
open(folder + "/a", "w").close()
os.rename(folder + "/a", folder + "/b")
shutil.rmtree(folder)
tempfile.TemporaryFile().truncate(1)
tempfile.NamedTemporaryFile().close()
os.makedirs("cache", exist_ok=True)
log = open("log", "a", buffering=1)
with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
ctypes.util.find_library("absent"), platform.processor()
subprocess.run(["uname", "-m"], stdout=subprocess.DEVNULL)`, end: `lib.log.write("step\n")`}.prepare(t)
	if result := restartWarm(job).Expect(0, "attempt 1 warm ['early', 'lib']"); strings.Contains(result.Stderr, "warm") {
		t.Error(result.Stderr)
	}
}

func TestLibraryNeverKeepsAStaleFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]standbyCase{
		"read":    {library: `seen = open("state").read()`, end: `open("state", "w").write("newer")`},
		"rotated": {library: `log = open("state", "a"); seen = "newer"`, end: `os.rename("state", "state.1")`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.files = map[string]string{"state": "old"}
			restartWarm(c.prepare(t)).Expect(0, "restarting cold: lib uses", "attempt 1 warm [] seen newer")
		})
	}
}

func TestVariableThatOnlyARetryChanges(t *testing.T) {
	t.Parallel()
	const (
		reads = `seen = os.environ.get("MODE", "safe")`
		sets  = `if retry: os.environ["MODE"] = "safe"`
	)
	for name, c := range map[string]standbyCase{
		"set":     {library: reads, before: sets},
		"deleted": {library: reads, before: `if retry: del os.environ["MODE"]`},
		"bytes":   {library: `seen = os.environb[b"MODE"].decode()`, before: sets},
		"copied":  {library: `seen = dict(os.environ).get("NEW")`, before: `if retry: os.environ["NEW"] = "safe"`},
		"default": {library: `seen = os.environ.setdefault("NEW", "fast")`, before: `if retry: os.environ.setdefault("NEW", "safe")`},
		"getenv":  {library: "import ctypes\nget = ctypes.CDLL(None).getenv\nget.restype = ctypes.c_char_p\nseen = get(b'MODE').decode()", before: `if retry: os.putenv("MODE", "safe")`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.before = "print('begun', file=open('log', 'a'), flush=True)\n" + c.before
			job := c.prepare(t)
			job.Env = append(job.Env, "MODE=fast")
			restartWarm(job).Expect(0, "attempt 1 warm [] seen safe", "restarting cold after all", "the script changes")
		})
	}
}

func TestScriptThatOthersDependOnNeverStartsOver(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]string{
		"socket": "import socket; ends = socket.socketpair()",
		"child":  "import subprocess; child = subprocess.Popen('cat', stdin=subprocess.PIPE)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := standbyCase{library: `seen = os.getenv("MODE")`, before: code + "\nif retry: os.environ['MODE'] = 'safe'"}.prepare(t)
			restartWarm(job).Expect(0, "attempt 1 warm ['early', 'lib']", "warning: the script changes MODE before it imports lib")
		})
	}
}

func TestVariableThatNoImportCouldHaveSeenStaysWarm(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{
		"unread":   `if retry: os.environ["OTHER"] = "1"`,
		"restored": `os.environ["MODE"] = "1"; del os.environ["MODE"]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := standbyCase{library: `seen = os.getenv("MODE")`, before: before}.prepare(t)
			if result := restartWarm(job).Expect(0, "attempt 1 warm ['early', 'lib']"); strings.Contains(result.Stderr, "changes") {
				t.Error(result.Stderr)
			}
		})
	}
}

func TestVariableThatChangesAfterTheImportsStaysWarm(t *testing.T) {
	t.Parallel()
	job := standbyCase{
		library: `seen = os.environ.get("MODE")
os.environ["OWN"] = "1"
def __getattr__(name):
    if name == "lazy":
        return __import__("importlib").import_module("lib.lazy")
    raise AttributeError(name)`,
		before: `assert "OWN" not in os.environ`,
		after: `import importlib
from lib import part
importlib.import_module("lib.named"), lib.lazy, os.environ["OWN"]
import sched
os.environ["MODE"] = attempt`,
		files: map[string]string{
			"site-packages/lib/part.py": "", "site-packages/lib/named.py": "",
			"site-packages/lib/lazy.py": "import os; open(f'lazy.{os.getpid()}', 'w').close()",
		},
	}.prepare(t)
	launch := startWithStandby(job)
	job.AwaitFiles("lazy.*", 2)
	job.Write("crash", "")
	if result := launch.Wait().Expect(0, "attempt 1 warm ['early', 'lib'] seen None"); strings.Contains(result.Stderr, "MODE") {
		t.Error(result.Stderr)
	}
}

func TestVariableForCompiledCode(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	job := standbyCase{
		library: "import torch\nseen = torch.get_num_threads()",
		before:  "if retry: print('fewer threads', flush=True); os.environ['MKL_NUM_THREADS'] = os.environ['OMP_NUM_THREADS'] = '1'",
	}.prepare(t)
	job.Env = append(job.Env, "OMP_NUM_THREADS=2", "MKL_NUM_THREADS=2")
	restartWarm(job).Expect(0, "attempt 1 warm [] seen 1", "restarting cold after all")
}

func TestStandbyWithoutTheHookNeverRunsTheScript(t *testing.T) {
	t.Parallel()
	job := standbyCase{
		library: `if standby:
    import time
    while not os.path.exists("go"):
        time.sleep(0.02)
    os.system("true")`,
		after: `print(os.environ["PYTHONPATH"].split(":")[0], file=open("hook", "a"), flush=True)`,
		files: map[string]string{"site-packages/early.py": countingEarly},
	}.prepare(t)
	launch := startWithStandby(job)
	pid := awaitStandby(t, job)
	job.AwaitFiles("up.0", 1)
	e2e.Check(t, os.Remove(strings.TrimSpace(job.Read("hook"))+"/sitecustomize.py"))
	job.Write("go", "")
	e2e.Await(t, "the standby to end or start over", func() bool { return syscall.Kill(pid, 0) != nil || job.Read("early") == "xxx" })
	job.Write("crash", "")
	if result := launch.Wait().Expect(0); strings.Count(job.Read("hook"), "\n") != 2 {
		t.Errorf("the script did not run once in each attempt\n%s", result.Stdout)
	}
}

func TestStuckStandbyGivesWayToAColdStart(t *testing.T) {
	t.Parallel()
	for name, library := range map[string]string{"blocked": "if standby:\n    import signal; signal.pause()", "stopped": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := standbyCase{library: library}.prepare(t)
			launch := startWithStandby(job)
			if pid := awaitStandby(t, job); name == "stopped" {
				e2e.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
			}
			job.Write("crash", "")
			if result := launch.Wait().Expect(0, "restarting cold", "attempt 1 warm [] "); strings.Count(result.Stdout, "attempt 1") != 1 {
				t.Errorf("the script ran twice\n%s", result.Stdout)
			}
		})
	}
}
