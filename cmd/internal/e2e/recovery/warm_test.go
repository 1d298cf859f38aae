package recovery_test

import (
	"reflect"
	"strings"
	"testing"

	"muster/cmd/internal/e2e"
)

// library stands for an installed package. It notes each process that imports it, and what it saw then.
const library = `import os
with open("imports", "a") as imports:
    imports.write(f"{os.getpid()}\n")
`

// script crashes in its first attempt, once the test says so, and describes itself in both.
const script = `import os, sys, time
BEFORE
import lib, json
view = {
    "warm": "lib" in preloaded, "seen": getattr(lib, "seen", None),
    "same": [__name__, __file__, sys.argv, sys.path, sorted(os.environ), os.listdir("/proc/self/fd"),
             sys._getframe().f_back is None, open("/proc/self/oom_score_adj").read()],
}
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
with open(f"view.{attempt}", "x") as out:
    json.dump(view, out)
while attempt == "0" and not os.path.exists("crash"):
    time.sleep(0.02)
sys.exit(attempt == "0")
`

type view struct {
	Warm bool
	Seen string
	Same []any
}

// restart runs the script with a standby that has got as far as the given test says.
func restart(t *testing.T, before, libraryEnd string, ready func(job *e2e.Job) bool) (result e2e.Result, first, second view) {
	t.Helper()
	e2e.NeedPython(t)
	job := e2e.NewJob(t)
	job.Write("site-packages/lib.py", library+libraryEnd)
	job.Write("mine.py", `open("mine.ran", "a").write("x")`)
	job.Write("train.py", strings.Replace(script, "BEFORE", "preloaded = set(sys.modules)\n"+before, 1))
	job.Env = []string{"PYTHONPATH=" + job.Path("site-packages")}
	launch := job.Start("--warm-restart", "--max-restarts", "1", "train.py", "--lr", "3")
	job.AwaitFiles("view.0", 1)
	e2e.Await(t, "the standby", func() bool { return ready(job) })
	job.Write("crash", "")
	result = launch.Wait().Expect(0)
	job.Decode("view.0", &first)
	job.Decode("view.1", &second)
	if !reflect.DeepEqual(first.Same, second.Same) {
		t.Errorf("a cold start has\n%v\nand the restart\n%v", first.Same, second.Same)
	}
	if ran := job.Glob("mine.ran"); len(ran) > 0 && job.Read("mine.ran") != "xx" {
		t.Errorf("the user's module ran %d times in two attempts", len(job.Read("mine.ran")))
	}
	return result, first, second
}

func imported(job *e2e.Job) bool { return strings.Count(job.Read("imports"), "\n") == 2 }

func TestWarmRestartLooksLikeAColdOne(t *testing.T) {
	t.Parallel()
	result, first, second := restart(t, "import mine", `own = [v for k, v in os.environ.items() if k.startswith("LIB_")]`, imported)
	if first.Warm || !second.Warm || strings.Contains(result.Stderr, "cold") {
		t.Errorf("got %+v, then %+v\n%s", first, second, result.Stderr)
	}
}

func TestLibraryNeverKeepsAStaleVariable(t *testing.T) {
	t.Parallel()
	for _, read := range []string{
		`seen = str(int(os.getenv("TORCHELASTIC_RESTART_COUNT")))`,
		`seen = dict(os.environ)["TORCHELASTIC_RESTART_COUNT"]`,
	} {
		result, _, second := restart(t, "", read, imported)
		if result.Expect(0, "restarting cold: lib reads TORCHELASTIC_RESTART_COUNT"); second.Warm || second.Seen != "1" {
			t.Errorf("%s: got %+v", read, second)
		}
	}
}

func TestStandbyRunsNoneOfTheUsersCode(t *testing.T) {
	t.Parallel()
	result, _, second := restart(t, "", "try:\n    import mine\nexcept BaseException:\n    pass\n", imported)
	if result.Expect(0, "mine, which is your own code"); second.Warm {
		t.Errorf("got %+v", second)
	}
}

func TestVariableThatTheScriptSetsComesBeforeTheImport(t *testing.T) {
	t.Parallel()
	const early = `open("site-packages/early.py", "w").write("import os; open(f'early.{os.getpid()}', 'w').close()")
import importlib; importlib.invalidate_caches()
import early
os.environ["THREADS"] = "4"`
	_, _, second := restart(t, early, `seen = os.environ.get("THREADS")`, func(job *e2e.Job) bool { return len(job.Glob("early.*")) == 2 })
	if second.Warm || second.Seen != "4" {
		t.Errorf("got %+v", second)
	}
}

func TestShellCommandRestartsColdAndSaysWhy(t *testing.T) {
	t.Parallel()
	e2e.NewJob(t).Run("--warm-restart", "--max-restarts", "1", "sh", "-c", "[ -e ran ] || { touch ran; exit 1; }").Expect(0, "no shell around it")
}

func TestStandbyOfPyTorchLeavesNothing(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	if !e2e.Sandbox(t) {
		return
	}
	job := e2e.NewJob(t)
	job.Write("site-packages/lib.py", library)
	job.Env = []string{"PYTHONPATH=" + job.Path("site-packages")}
	job.Write("train.py", `import os, sys, time
print("warm" if "torch" in sys.modules else "first")
import torch, lib, colorsys
attempt = int(os.environ["TORCHELASTIC_RESTART_COUNT"])
while len(open("imports").readlines()) < attempt + 2:  # until the next standby is ready too
    time.sleep(0.05)
sys.exit(attempt == 0)`)
	job.Run("--warm-restart", "--max-restarts", "2", "train.py").Expect(0, "first\nwarm\n")
	e2e.AssertClean(t)
}

// joblib imports a module late that takes the place of a name which it needs until then.
func TestWarmRestartOfJoblib(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t, "joblib")
	job := standbyCase{before: `import joblib, multiprocessing
multiprocessing.Lock()
assert joblib.Parallel(2)(joblib.delayed(abs)(i) for i in (-1, -2)) == [1, 2]`}.prepare(t)
	restartWarm(job).Expect(0, "attempt 1 warm ['early', 'lib']")
}
