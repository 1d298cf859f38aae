package inside

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// hangs gives a loaded machine time to import PyTorch, and to make its first step.
const hangs = "--hang-timeout 8 --startup-timeout 3m "

func TestTheFirstCallThatDiffersIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		args, variable string
		rank, status   int
		lines          []string
		says           string
	}{
		"at a timeout": {"train.py gathers 2", "TIMEOUT=10", 2, 1, []string{"dist.all_gather", "loss.backward"}, "all_reduce"},
		"at an abort":  {hangs + "train.py reduces 0", "", 0, 134, []string{"dist.all_reduce(loss", "loss.backward"}, "all_reduce"},
		"at a hang":    {hangs + "train.py long-shard 1", "", 1, 124, []string{"loss.backward"}, "rank 1 had more batches"},
	} {
		t.Run(name, func(t *testing.T) {
			job := torchJob(t, strings.Fields(c.variable)...)
			result, report := run(job, "--nproc-per-node 3 "+c.args)
			expectCause(t, result.Expect(c.status), report, "collective-mismatch", c.rank)
			for _, line := range c.lines {
				expectSummary(t, result, lineOf(t, job, "train.py", line), c.says)
			}
		})
	}
}

// Rank 0 runs inside an except block from its start, which is no failure.
func TestAnExceptionBehindAWaitInFinallyIsNamed(t *testing.T) {
	for _, flaw := range []string{"raises", "branches"} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			e2e.NeedTorch(t)
			job := e2e.NewJob(t, "testdata/cleans_up.py")
			result, report := run(job, hangs+"--nproc-per-node 2 cleans_up.py "+flaw)
			if result.Expect(124); flaw == "branches" {
				expectCause(t, result, report, "collective-mismatch", 0)
				return
			}
			expectCause(t, result, report, "python-exception", 1)
			expectSummary(t, result, "probably", "KeyError: 'labels'", lineOf(t, job, "cleans_up.py", "raise KeyError"))
		})
	}
}

// onTwoNodes starts two ranks on one node and the third on another.
func onTwoNodes(t *testing.T, job *e2e.Job, args string) (nodes [2]*e2e.Launch) {
	t.Helper()
	port := e2e.FreePort(t)
	for node := range nodes {
		nodes[node] = job.Start(strings.Fields(fmt.Sprintf(
			"--nnodes 2 --node-rank %d --nproc-per-node %d --master-addr 127.0.0.1 --master-port %d --report report.%[1]d.json %[4]s",
			node, 2-node, port, args))...)
	}
	return nodes
}

func TestCtrlCOnOneNodeShowsBothSidesOnEach(t *testing.T) {
	job := torchJob(t)
	nodes := onTwoNodes(t, job, "train.py gathers 2")
	nodes[0].AwaitOutput("step 3")
	for _, launch := range nodes {
		id := runID(launch)
		e2e.Await(t, "a job that stands still", func() bool { return askStatus(t, job, id).Still > 9 })
	}
	nodes[0].Signal(syscall.SIGINT)
	for node, launch := range nodes {
		result := launch.Wait().Expect(130)
		expectSummary(t, result, lineOf(t, job, "train.py", "dist.all_gather"), lineOf(t, job, "train.py", "loss.backward"))
		expectFindings(t, result, job.Report(fmt.Sprintf("report.%d.json", node)), "collective-mismatch 2")
	}
}

func TestARankThatOnlyRepeatsItselfHoldsUpTheOthers(t *testing.T) {
	job := torchJob(t, "OMP_NUM_THREADS=1") // or torchrun's banner would end the time for starting up
	result, report := run(job, hangs+"torchrun --standalone --nproc-per-node 2 train.py polls 1")
	expectCause(t, result.Expect(124), report, "hang", 1)
	expectSummary(t, result, "never made it", lineOf(t, job, "train.py", "loss.backward"))
}

func TestAnotherDtypeIsFoundAfterASuccess(t *testing.T) {
	job := torchJob(t)
	result, report := run(job, "--nproc-per-node 3 train.py integers 1")
	expectFindings(t, result.Expect(0), report, "collective-mismatch 1")
	expectSummary(t, result, "int32", lineOf(t, job, "train.py", "dist.all_reduce(seen"))
}

func TestCallsThatDifferByRightAreNoFindingOnTheNewestPyTorch(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t, "../../../../launcher/internal/collective/testdata/healthy.py")
	result, report := run(job, "--nproc-per-node 3 --no-python", e2e.NeedOtherTorch(t, e2e.NewestTorch), "healthy.py")
	expectFindings(t, result.Expect(0), report, "")
}

func TestWithoutARecorderTheTracebacksShowBothSides(t *testing.T) {
	job := torchJob(t, "TIMEOUT=8")
	result, report := run(job, "--nproc-per-node 2 --no-python", e2e.NeedOtherTorch(t, e2e.OldTorch), "train.py", "gathers", "1")
	if result.Expect(1); report.Cause.Class != "collective-timeout" || report.Training == nil || report.Training.Steps != 4 {
		t.Errorf("got %+v and %+v", report.Cause, report.Training)
	}
	expectSummary(t, result, lineOf(t, job, "train.py", "dist.all_gather"), lineOf(t, job, "train.py", "loss.backward"))
}

func TestADumpImportsNothingAndRunsNoFinalizer(t *testing.T) {
	t.Parallel()
	python := e2e.NeedOtherTorch(t, e2e.NewestTorch)
	e2e.NewJob(t, "testdata/pauses.py").Run("--nproc-per-node", "2", "--no-python", python, "pauses.py").Expect(0)
}
