package harm_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// places are the ways to make muster use the folder "nfs".
var places = map[string]struct{ flags, variable string }{
	"home":      {variable: "HOME=nfs"},
	"state":     {variable: "XDG_STATE_HOME=nfs"},
	"temporary": {variable: "TMPDIR=nfs"},
	"logs":      {flags: "--log-dir nfs --tee 3"},
	"report":    {flags: "--report nfs/report.json"},
}

func usePlace(t *testing.T, job *e2e.Job, name string) (flags string) {
	t.Helper()
	job.Write("nfs/steps.py", job.Read("steps.py"))
	job.Env = []string{"PYTHONNOUSERSITE=1"} // or Python itself would wait for the home folder
	if variable := places[name].variable; variable != "" {
		job.Env = append(job.Env, strings.Replace(variable, "nfs", job.Path("nfs"), 1))
	}
	return places[name].flags
}

var complaint = regexp.MustCompile(`(?m)^muster: warning: .*(answer|in time|cannot|gave up).*`)

func TestStalledFolderStallsNoJob(t *testing.T) {
	t.Parallel()
	const early, late = "before the start", "in mid-run"
	outcomes := map[string]struct {
		flags, steps string
		status       int
	}{
		"success": {"", "flood", 0},
		"crash":   {"", "fail", 3},
		"hang":    {"--hang-timeout 3 --startup-timeout 1m", "flood rest", 124},
		"stop":    {"", "rest", 143},
		"restart": {"--max-restarts 1", "exit=3", 3},
	}
	for _, test := range []struct {
		place, when, outcome string
		warnings             int
	}{
		{"home", early, "success", 1},
		{"home", early, "hang", 1},
		{"home", late, "success", 1},
		{"home", late, "hang", 1},
		{"home", late, "stop", 1},
		{"home", late, "restart", 1},
		{"state", early, "stop", 1},
		{"state", late, "crash", 1},
		{"temporary", early, "hang", 0},
		{"temporary", late, "success", 0},
		{"temporary", late, "crash", 0},
		{"logs", early, "success", 1},
		{"logs", late, "hang", 1},
		{"logs", late, "restart", 2}, // of the error files, and of the next attempt's folder
		{"script", late, "hang", 0},
		{"report", early, "success", 1},
		{"report", late, "crash", 1},
	} {
		sandboxed(t, test.place+", "+test.when+", "+test.outcome, func(t *testing.T, job *e2e.Job) {
			flags, outcome := usePlace(t, job, test.place), outcomes[test.outcome]
			if test.when == early {
				e2e.Stall(t, job.Path("nfs"))
			}
			script := "steps.py"
			if test.place == "script" {
				script = job.Path("nfs/steps.py")
			}
			launch := job.Start(words(flags, outcome.flags, script, "mark=up until=go children beat mark=forked", outcome.steps)...)
			awaitFile(t, job, launch, "up")
			if test.when == late {
				e2e.Stall(t, job.Path("nfs"))
			}
			job.Write("go", "")
			awaitFile(t, job, launch, "forked")
			if test.outcome == "stop" {
				launch.Signal(syscall.SIGTERM)
			}
			result := launch.Wait()
			result.Stdout = "" // the flood
			if len(complaint.FindAllString(result.Expect(outcome.status).Stderr, -1)) != test.warnings {
				t.Errorf("want %d warnings:\n%s", test.warnings, result.Stderr)
			}
			e2e.AssertClean(t)
		})
	}
}

var fuseWait = regexp.MustCompile("fuse|request_wait_answer")

// awaitBlocked waits until a thread of the sandbox waits for a stalled folder.
func awaitBlocked(t *testing.T, launch *e2e.Launch) {
	t.Helper()
	e2e.Await(t, "muster to use the stalled folder", func() bool {
		threads, _ := filepath.Glob("/proc/[0-9]*/task/*")
		// A thread is also in state D for a moment while it starts a process. Its channel is "0" once it runs again, and
		// always on a kernel that does not tell.
		var kernelTells, blocked, inFUSE bool
		for _, thread := range threads {
			id, _ := strconv.Atoi(filepath.Base(thread))
			waits := e2e.State(id) == 'D'
			channel, _ := os.ReadFile(thread + "/wchan")
			kernelTells, blocked = kernelTells || len(channel) > 1, blocked || waits
			inFUSE = inFUSE || waits && fuseWait.Match(channel)
		}
		return launch.Ended() || inFUSE || blocked && !kernelTells
	})
}

func TestStopIsHeardWhileAFolderStalls(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"home", "temporary", "logs", "report"} {
		sandboxed(t, place+" at the start", func(t *testing.T, job *e2e.Job) {
			flags := usePlace(t, job, place)
			e2e.Stall(t, job.Path("nfs"))
			launch := job.Start(words(flags, "steps.py rest")...)
			awaitBlocked(t, launch)
			launch.Signal(syscall.SIGTERM)
			launch.Wait().Expect(143, "SIGTERM")
			e2e.AssertClean(t)
		})
	}
	for _, place := range []string{"home", "report"} {
		sandboxed(t, place+" at the exit", func(t *testing.T, job *e2e.Job) {
			launch := job.Start(words(usePlace(t, job, place), "steps.py mark=up until=go")...)
			rank := job.AwaitPID("up")
			e2e.Stall(t, job.Path("nfs"))
			job.Write("go", "")
			e2e.Await(t, "the rank to be reaped", func() bool { return e2e.State(rank) == 0 })
			awaitBlocked(t, launch)
			send(syscall.SIGTERM, launch.PID)
			launch.Wait().Expect(0, "succeeded")
			e2e.AssertClean(t)
		})
	}
	sandboxed(t, "home when the keeper is killed", func(t *testing.T, job *e2e.Job) {
		usePlace(t, job, "home")
		launch := job.Start(words("steps.py split share=psm_0000000a mark=up rest")...)
		job.AwaitFiles("up", 1)
		e2e.Stall(t, job.Path("nfs"))
		send(syscall.SIGKILL, keeperOf(t, launch))
		launch.Wait().Expect(125, "keeper")
		if left := e2e.Processes(t); len(left) > 0 {
			t.Errorf("processes survive: %v", left)
		}
	})
}

func TestAFrontThatIsKilledBeforeTheStartLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, paused := range map[string]bool{"the defaults stay silent": false, "the defaults are given up under Ctrl-Z": true} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			usePlace(t, job, "home")
			release := e2e.Stall(t, job.Path("nfs"))
			launch := job.Start("touch", "ran")
			awaitBlocked(t, launch)
			if paused {
				launch.Signal(syscall.SIGTSTP)
				e2e.Await(t, "the front to stop", func() bool { return e2e.State(launch.PID) == 'T' })
				release()
			}
			launch.Signal(syscall.SIGKILL)
			e2e.Await(t, "the keeper to end", func() bool { return len(e2e.Processes(t)) == 0 })
			if len(job.Glob("ran")) > 0 {
				t.Errorf("the job ran:\n%s", launch.Output())
			}
		})
	}
}

func TestErrorFileThatBlocksHidesNoFailure(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"the rank's is a FIFO":               `mkfifo $TORCHELASTIC_ERROR_FILE; exit 3`,
		"the rank's has no end":              `ln -s /dev/zero $TORCHELASTIC_ERROR_FILE; exit 3`,
		"the rank's is on a stalled folder":  `ln -s $PWD/nfs/error.json $TORCHELASTIC_ERROR_FILE; exit 3`,
		"muster's is a FIFO":                 `[ -p outer.json ] || mkfifo outer.json; exec python steps.py fail`,
		"muster's is on a stalled folder":    `[ -L outer.json ] || ln -s nfs/error.json outer.json; exec python steps.py fail`,
		"the heartbeat file is a FIFO later": `rm $MUSTER_HEARTBEAT_FILE; mkfifo $MUSTER_HEARTBEAT_FILE; exit 3`,
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			if job.Write("nfs/error.json", ""); strings.Contains(script, "nfs") {
				e2e.Stall(t, job.Path("nfs"))
			}
			job.Env = []string{"TORCHELASTIC_ERROR_FILE=" + job.Path("outer.json")}
			result := job.Run("--max-restarts", "1", "--report", "report.json", "--no-python", "sh", "-c", script).Expect(3)
			if report := job.Report("report.json"); report.Restarts != 1 || report.Cause == nil || strings.Contains(result.Stderr, "report could not") {
				t.Errorf("got %+v:\n%s", report, result.Stderr)
			}
		})
	}
}

// ownFiles returns the run's local folder and its heartbeat file, from the variables of a rank.
func ownFiles(t *testing.T, variables map[string]string) []string {
	t.Helper()
	folder := filepath.Dir(variables["MUSTER_CHANNEL"])
	if !strings.HasPrefix(filepath.Base(folder), "run-"+variables["MUSTER_JOB_ID"]) {
		t.Fatalf("%q is not the run's local folder", folder)
	}
	return []string{folder, variables["MUSTER_HEARTBEAT_FILE"]}
}

func TestDeletedFilesAreNotMissed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flags, steps string
		status       int
		text         string
	}{
		"forks go on":              {"", "children beat", 0, "succeeded"},
		"beats still count":        {"--hang-timeout 3 --startup-timeout 1m", "beat=5", 0, "succeeded"},
		"a hang has a stack":       {"--hang-timeout 3 --startup-timeout 1m", "beat rest", 124, "in rest"},
		"a restart follows":        {"--max-restarts 1", "children beat exit=3", 3, "1 restart"},
		"an error file is written": {"", "fail", 3, "bad batch"},
	} {
		sandboxed(t, name, func(t *testing.T, job *e2e.Job) {
			launch := job.Start(words(test.flags, "steps.py environment mark=up work=go", test.steps)...)
			awaitFile(t, job, launch, "up")
			variables, _ := inherit(job)
			own := ownFiles(t, variables)
			for _, path := range append(own, job.Path(".local")) {
				e2e.Await(t, "the removal of "+path, func() bool { return os.RemoveAll(path) == nil }) // muster may be writing there
			}
			if test.steps == "fail" {
				e2e.Await(t, "muster to make its folder again", func() bool { _, err := os.Stat(own[0]); return err == nil })
			}
			job.Write("go", "")
			if result := launch.Wait().Expect(test.status, test.text); strings.Contains(result.Stderr, "Traceback") {
				t.Errorf("the job noticed:\n%s", result.Stderr)
			}
			for _, path := range own {
				if _, err := os.Lstat(path); err == nil {
					t.Errorf("%s is left", path)
				}
			}
			job.Run("report").Expect(0, variables["MUSTER_JOB_ID"])
		})
	}
}

func TestInheritedVariablesHarmNeitherJob(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"has ended", "still runs", "was killed"} {
		sandboxed(t, "the first "+first, func(t *testing.T, job *e2e.Job) {
			launch := job.Start(words("steps.py environment mark=up until=go")...)
			awaitFile(t, job, launch, "up")
			variables, entries := inherit(job)
			t.Cleanup(func() { _ = os.Remove(variables["MUSTER_HEARTBEAT_FILE"]) }) // the later job's beat makes it anew
			switch first {
			case "has ended":
				job.Write("go", "")
				launch.Wait().Expect(0)
			case "was killed":
				killBoth(t, launch)
			}
			job.Env = entries
			if bare := job.Launch(job.Command("python", words("steps.py children beat")...)).Wait().Expect(0); bare.Stdout+bare.Stderr != "" {
				t.Errorf("a job without muster printed %q", bare.Stdout+bare.Stderr)
			}
			job.Run(words("--hang-timeout 1 --startup-timeout 1m steps.py environment children flood rest")...).Expect(124, "in rest")
			later, _ := inherit(job)
			for name, value := range later {
				for _, path := range append(ownFiles(t, variables), variables["MUSTER_JOB_ID"]) {
					if strings.Contains(value, path) {
						t.Errorf("a job under a muster of its own has %s=%s", name, value)
					}
				}
			}
			if job.Write("go", ""); first == "still runs" {
				launch.Wait().Expect(0)
			}
		})
	}
}
