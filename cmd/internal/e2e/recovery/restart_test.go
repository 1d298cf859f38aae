package recovery_test

import (
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestRestartsAreAnnouncedAndKeepTheirLogs(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run("--nproc-per-node", "2", "--max-restarts", "5", "--redirects", "3", "--log-dir", "logs", "--report", "report.json", "sh", "-c",
		`[ $RANK = 0 ] && exit; echo $TORCHELASTIC_RESTART_COUNT; [ $TORCHELASTIC_RESTART_COUNT = 2 ] || kill -SEGV $$`,
	).Expect(0, "SIGSEGV", "restarting (1 of 5)", "restarting in 500ms (2 of 5)")
	logs := ""
	for _, name := range job.Glob("logs/*/attempt_*/1/stdout.log") {
		logs += job.Read(name)
	}
	if report := job.Report("report.json"); logs != "0\n1\n2\n" || report.Restarts != 2 || report.Cause != nil {
		t.Errorf("logs %q, report %+v", logs, report)
	}
}

func TestRestartsRunOutAndFollowAHang(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run("--max-restarts", "1", "--hang-timeout", "1", "sh", "-c", `echo >> runs; [ $(wc -l < runs) = 1 ] && exec sleep 600; exit 9`).Expect(9)
	if runs := job.Read("runs"); runs != "\n\n" {
		t.Errorf("it ran %d times", len(runs))
	}
}

func TestWhatCannotSucceedIsRetriedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	misused := []string{"--max-restarts", "1", "--report", "report.json", "python", "-c", "import argparse; argparse.ArgumentParser().parse_args()", "--typo"}
	job := e2e.NewJob(t)
	job.Run(misused...).Expect(2, "--restart-always")
	once := job.Report("report.json").Restarts
	job.Run(append([]string{"--restart-always"}, misused...)...).Expect(2)
	if again := job.Report("report.json").Restarts; once != 0 || again != 1 {
		t.Errorf("restarts: %d and %d", once, again)
	}
}

func TestBatchIsHalvedUntilItFits(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run("--max-restarts", "9", "--oom-backoff", "batch", "sh", "-c",
		`echo $1 >> tried; [ $1 = batch=1 ] || { echo "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB" >&2; exit 1; }`, "-", "batch=6",
	).Expect(0, "HALVED batch=6 to batch=3")
	if tried := strings.Fields(job.Read("tried")); strings.Join(tried, " ") != "batch=6 batch=3 batch=1" {
		t.Errorf("tried %q", tried)
	}
}

func TestBackoffIsNotSuggestedWhenItIsOn(t *testing.T) {
	t.Parallel()
	result := e2e.NewJob(t).Run("--max-restarts", "2", "--oom-backoff", "batch", "sh", "-c",
		`echo "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB" >&2; exit 1`, "-", "batch=2")
	if result.Expect(1, "lower the batch size", "batch=1, since attempt 2"); strings.Contains(result.Stderr, "--oom-backoff") {
		t.Errorf("got\n%s", result.Stderr)
	}
}

func TestAConstantBarDoesNotHideThatAJobAdvances(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run("--max-restarts", "9", "--give-up-after", "2", "--report", "report.json", "sh", "-c",
		`[ -e ran ] && step=39 || step=19; touch ran; echo step $step; echo "eval: 100%|###| 50/50 [00:01<00:00]" >&2; exit 3`,
	).Expect(3, "2 attempts in a row failed alike")
	if restarts := job.Report("report.json").Restarts; restarts != 2 {
		t.Errorf("gave up after %d restarts", restarts)
	}
}

func TestStopBetweenAttemptsStartsNoOther(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch := job.Start("--max-restarts", "1000", "--report", "report.json", "sh", "-c", "exit 1")
	launch.AwaitOutput("restarting in 1s")
	launch.Signal(syscall.SIGTERM)
	launch.Wait().Expect(143)
	if outcome := job.Report("report.json").Outcome; outcome != "stopped" {
		t.Errorf("got %s", outcome)
	}
}

func TestPreemptedRankSavesWithItsLoaderAlive(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	if !e2e.Sandbox(t) {
		return
	}
	job := e2e.NewJob(t, "testdata/saver.py")
	launch := job.Start("--max-restarts", "3", "--report", "report.json", "saver.py")
	launch.AwaitOutput("training")
	launch.Signal(syscall.SIGTERM)
	launch.Wait().Expect(143)
	job.Read("saved")
	if report := job.Report("report.json"); report.Outcome != "stopped" || report.Restarts != 0 || report.Cause != nil {
		t.Errorf("got %+v", report)
	}
	e2e.AssertClean(t)
}
