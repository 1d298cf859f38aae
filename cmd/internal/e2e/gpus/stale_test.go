package gpus

import (
	"strings"
	"testing"

	"muster/cmd/internal/e2e"
	"muster/health/testdata/standin"
)

func TestAFaultExplainsAnErrorUnlessTheJobWorkedOn(t *testing.T) {
	for class, meanwhile := range map[string]string{
		"gpu-hardware": "",
		"cuda-error":   "for i in 1 2 3 4 5; do sleep 1; echo step $i loss 2.4; done; ",
	} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			gpus := standin.New(t, 1)
			job := jobOn(t, gpus)
			launch := job.Start("--gpus", "0", "--report", "report.json", "sh", "-c",
				untilTold+meanwhile+`echo "RuntimeError: CUDA error: unknown error" >&2; exit 1`)
			job.AwaitPID("pid.0")
			gpus.GPUs[0].Xids, gpus.GPUs[0].Uncorrected = []standin.Xid{{Code: 94}}, 1
			gpus.Publish()
			launch.AwaitOutput("reports Xid 94")
			launch.AwaitOutput("uncorrectable ECC")
			job.Write("end", "")
			launch.Wait().Expect(1)
			if cause := job.Report("report.json").Cause; !cause.Blames(class, 0) || !strings.Contains(strings.Join(cause.Evidence, "\n"), "Xid 94") {
				t.Errorf("got %+v", cause)
			}
		})
	}
}

func TestACrashOfTheProbeSaysNothingOfTheGPU(t *testing.T) {
	t.Parallel()
	gpus := standin.New(t, 1)
	job := jobOn(t, gpus)
	launch := job.Start("--gpus", "0", "--report", "report.json", "sh", "-c", untilTold+"exit 3")
	job.AwaitPID("pid.0")
	gpus.GPUs[0].Faults["nvmlDeviceGetTemperature"] = standin.Crash
	gpus.Publish()
	launch.AwaitOutput("library crashed")
	job.Write("end", "")
	launch.Wait().Expect(3)
	if cause := job.Report("report.json").Cause; !cause.Blames("exit-code", 0) || measured(job).GPUs[0].Lost {
		t.Errorf("got %+v and %+v", cause, measured(job).GPUs[0])
	}
}

func TestAnOOMKillOfTheProbeIsNotTheJobs(t *testing.T) {
	for class, c := range map[string]struct {
		end    string
		status int
	}{"exit-code": {"exit 3", 3}, "killed": {"kill -9 $$", 137}} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			if !e2e.Sandbox(t) {
				return
			}
			oomKill := e2e.CountOOMKills(t)
			job := jobOn(t, standin.New(t, 1))
			launch := job.Start("--gpus", "0", "--report", "report.json", "sh", "-c", untilTold+c.end)
			job.AwaitPID("pid.0")
			probe := probePID(t)
			oomKill(probe)
			e2e.Await(t, "the probe to be reaped", func() bool { return e2e.State(probe) == 0 })
			job.Write("end", "")
			launch.Wait().Expect(c.status)
			if cause := job.Report("report.json").Cause; !cause.Blames(class, 0) {
				t.Errorf("got %+v", cause)
			}
		})
	}
}

func probePID(t *testing.T) int {
	t.Helper()
	for pid, command := range e2e.Processes(t) {
		if strings.HasPrefix(command, "muster-nvml") {
			return pid
		}
	}
	t.Fatalf("no probe among %v", e2e.Processes(t))
	return 0
}
