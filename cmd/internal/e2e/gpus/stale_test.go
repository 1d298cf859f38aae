package gpus

import (
	"strings"
	"testing"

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
	if cause := job.Report("report.json").Cause; cause.Class == "gpu-hardware" || measured(job).GPUs[0].Lost {
		t.Errorf("got %+v and %+v", cause, measured(job).GPUs[0])
	}
}
