package inside

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

const (
	// byShell starts three ranks and ends with the status of the last that fails.
	byShell = `for r in 0 1 2; do RANK=$r WORLD_SIZE=3 python ranks.py "$@" & pids="$pids $!"; done
status=0; for pid in $pids; do wait $pid || status=$?; done; exit $status`
	// byPython stops the others once one has failed, as DeepSpeed's launcher does.
	byPython = `import os, subprocess, sys, time
ranks = [subprocess.Popen([sys.executable, "ranks.py", *sys.argv[1:]], env={**os.environ, "RANK": r, "WORLD_SIZE": "3"}) for r in "012"]
while None in [rank.poll() for rank in ranks] and not any(rank.returncode for rank in ranks):
    time.sleep(0.05)
ranks[1].wait()
for rank in ranks:
    rank.terminate()
if any([rank.wait() for rank in ranks]):
    raise subprocess.CalledProcessError(1, "ranks.py")`
	killsItsRanks = `import os, subprocess, sys, time
ranks = [subprocess.Popen([sys.executable, "ranks.py", "hang", "1"], env={**os.environ, "RANK": r, "WORLD_SIZE": "2"}) for r in "01"]
try:
    while not os.path.exists("up.0") or not os.path.exists("up.1"):
        time.sleep(0.01)
    raise ValueError
finally:
    for rank in ranks:
        rank.kill()
        rank.wait()`
)

func ranksJob(t *testing.T) *e2e.Job {
	t.Helper()
	t.Parallel()
	e2e.NeedPython(t)
	job := e2e.NewJob(t, "testdata/ranks.py")
	job.Write("start.sh", byShell)
	job.Write("start.py", byPython)
	return job
}

func TestTheRankAtFaultIsNamedWhoeverStartedIt(t *testing.T) {
	for _, c := range []struct{ command, class, line string }{
		{"sh start.sh raise", "python-exception", "raise KeyError"},
		{"sh start.sh raise-in-noise", "python-exception", "raise KeyError"},
		{"sh start.sh segfault", "native-crash", "SIGSEGV"},
		{"sh start.sh exit", "exit-code", ""},
		{"bash start.sh kill", "killed", ""},
		{"python start.py raise", "python-exception", "raise KeyError"},
		{"python start.py segfault", "native-crash", "SIGSEGV"},
		{"python start.py kill", "killed", ""},
		{"start.py exit", "exit-code", ""},
		{"--hang-timeout 2 --startup-timeout 2m sh start.sh hang", "hang", "# stuck"},
	} {
		t.Run(c.command, func(t *testing.T) {
			job := ranksJob(t)
			result, report := run(job, c.command+" 1")
			expectCause(t, result, report, c.class, 1)
			if c.line != "" && report.Cause.Location != lineOf(t, job, "ranks.py", c.line) || len(report.Ranks) != 3 {
				t.Errorf("got %+v and %+v", report.Cause, report.Ranks)
			}
			if want := map[bool]int{false: 1, true: 124}[c.class == "hang"]; result.Status != want {
				t.Errorf("exit status %d, want %d", result.Status, want)
			}
		})
	}
}

func TestWhatIsNoRanksFaultIsTheJobs(t *testing.T) {
	for name, c := range map[string]struct{ script, summary string }{
		"a later step":              {`sh start.sh none 1; python -c 'raise ValueError'`, "the job raised ValueError"},
		"a later step, all failing": {`sh start.sh raise 1; python -c 'raise ValueError'`, "the job raised"},
		"two jobs side by side":     {`sh start.sh hang 1 & until [ -e up.1 ]; do sleep 0.05; done; RANK=1 WORLD_SIZE=3 python -c 'raise ValueError'`, "the job raised ValueError"},
		"a later crash":             {`sh start.sh raise 1; python -c 'import os; os.kill(os.getpid(), 11)'`, "the job "},
		"a parent's own error":      {`python parent.py`, "the job raised ValueError"},
		"an inherited RANK":         {`RANK=5 WORLD_SIZE=8 python -c 'raise ValueError'`, "the job raised ValueError"},
	} {
		t.Run(name, func(t *testing.T) {
			job := ranksJob(t)
			job.Write("parent.py", killsItsRanks)
			if result, report := run(job, "sh -c", c.script); report.Cause == nil || !strings.HasPrefix(report.Cause.Summary, c.summary) {
				t.Errorf("want %q:\n%s", c.summary, result.Stderr)
			}
		})
	}
}

func TestAfterARestartTheLastRanksCount(t *testing.T) {
	result, report := run(ranksJob(t), "sh -c", "sh start.sh raise 2; rm up.*; python start.py raise 1")
	expectCause(t, result, report, "python-exception", 1)
}

func TestWhatFollowsARankIsNotTakenForIt(t *testing.T) {
	result, report := run(ranksJob(t), "sh -c", `export WORLD_SIZE=2
(export RANK=1; python ranks.py raise 1; python -c 'print("logs uploaded")') & RANK=0 python ranks.py raise 1; status=$?; wait; exit $status`)
	expectCause(t, result, report, "python-exception", 1)
}

func TestAnExitThatWasCaughtIsNoFailure(t *testing.T) {
	job := ranksJob(t)
	job.Write("goes_on.py", "import sys\ntry: sys.exit(2)\nexcept SystemExit: pass")
	result, report := run(job, "sh -c", `export WORLD_SIZE=2; RANK=0 python goes_on.py; RANK=1 python -c 'raise KeyError'; exit $?`)
	expectCause(t, result, report, "python-exception", 1)
}

func TestAFailureThatTheScriptAllowsIsNone(t *testing.T) {
	result, report := run(ranksJob(t), "sh -c", "sh start.sh raise 1 || true")
	if result.Expect(0); report.Cause != nil {
		t.Errorf("got %+v", report.Cause)
	}
}

func TestAWorkersExceptionIsKnownWhateverBecomesOfItsOutput(t *testing.T) {
	for _, command := range []string{"exec python ranks.py raise-in-noise 1", "python ranks.py raise 1 2>/dev/null; exit $?"} {
		t.Run(command, func(t *testing.T) {
			job := ranksJob(t)
			result, report := run(job, "--nproc-per-node 2 sh -c", command)
			if expectCause(t, result, report, "python-exception", 1); report.Cause.Location != lineOf(t, job, "ranks.py", "raise KeyError") {
				t.Errorf("got %+v", report.Cause)
			}
		})
	}
}

func TestStatusAndCtrlCShowTheJobsOwnRanks(t *testing.T) {
	job := ranksJob(t)
	launch := job.Start("--report", "report.json", "python", "start.py", "hang", "1")
	job.AwaitFiles("up.*", 3)
	id, stuck := runID(launch), lineOf(t, job, "ranks.py", "# stuck")
	e2e.Await(t, "a job that stands still", func() bool {
		status := askStatus(t, job, id)
		if len(status.Ranks) != 3 || status.Ranks[2].PID != job.AwaitPID("up.2") || status.Ranks[2].Processes != 1 {
			t.Fatalf("got %+v", status)
		}
		return status.Still > 4
	})
	job.Run("status", "--stacks", id).Expect(0, "rank 1 at "+stuck)
	launch.Signal(syscall.SIGINT)
	expectSummary(t, launch.Wait().Expect(130), "rank 1", stuck)
	if cause := job.Report("report.json").Cause; cause != nil {
		t.Errorf("got %+v", cause)
	}
}

func runID(launch *e2e.Launch) string {
	launch.AwaitOutput("muster: run ")
	_, rest, _ := strings.Cut(launch.Output(), "muster: run ")
	id, _, _ := strings.Cut(rest, ":")
	return id
}

type status struct {
	e2e.Measured
	Still float64 `json:"seconds_since_progress"`
	Ranks []struct{ PID, Processes, Steps int }
}

func askStatus(t *testing.T, job *e2e.Job, id string) status {
	t.Helper()
	var jobs []status
	e2e.Check(t, json.Unmarshal([]byte(job.Run("status", "--json", id).Expect(0).Stdout), &jobs))
	return jobs[0]
}

func TestALoneWorkersMissingModuleIsAUsageError(t *testing.T) {
	result, report := run(ranksJob(t), "-m json.nope")
	expectCause(t, result.Expect(1), report, "usage", 0)
}
