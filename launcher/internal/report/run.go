package report

import (
	"math"
	"slices"
	"syscall"
	"time"

	"muster/health"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/training"
	"muster/shm"
)

const (
	// Of a long series of attempts, the first and the last ones are kept.
	firstTries, lastTries = 5, 45
	// longestList bounds each list of names in a report.
	longestList = 100
)

// CommandCheck names the finding that the command line is probably not what was meant. Every summary repeats it.
const CommandCheck = "command"

// Run is what the launcher knows of a run. Attempts join it through Add.
type Run struct {
	ID, Version string
	Labels      Labels
	Git         *Git
	Versions    Versions
	Host, Dir   string
	Command     []string
	// Variables are the launch variables, which the report shows. Environ is the job's environment, which it never
	// shows: it is read only for secrets to mask.
	Variables   map[string]string
	Environ     []string
	Node, Nodes int
	Start, End  time.Time

	// Restarts counts only those after a failure: nodes that regroup make an attempt without one.
	Restarts int
	// GaveUpAfter is the number of attempts in a crash loop, if --give-up-after ended it.
	GaveUpAfter int
	BadNodes    BadNodes

	Outcome    Outcome
	ExitCode   int
	StopSignal syscall.Signal // what muster was told to stop with, if it was
	Findings   []health.Finding
	// Events are those since the attempt before the last, and Spared the processes that were left running on purpose.
	Events []TimedEvent
	Spared []proc.Process
	// Error says in one line why nothing started, or how muster itself failed.
	Error string
	// Training is nil if no step was seen. Found are the findings of all attempts, each once.
	Training *training.Figures
	Found    []training.Finding

	last      Attempt
	tries     []Try
	reclaimed Reclaimed
	left      Left
}

// Attempt is one start of the ranks, after its teardown.
type Attempt struct {
	Start, End time.Time
	Evidence   diagnose.Evidence
	Verdict    diagnose.Verdict
	// Health is the final record, taken after the teardown.
	Health health.Record
	// GPUs holds the UUIDs of each worker's GPUs, if muster chose them.
	GPUs   [][]string
	LogDir string
	Warm   bool
	// Changed is an argument that differs from the command as given, such as "--batch-size 16".
	Changed string

	// Stopped are the processes that muster had to end, and Survivors those that outlived SIGKILL.
	Stopped, Survivors []proc.Process
	Shm                shm.Result
	// Errors are the clean-up steps that failed.
	Errors []error
}

// Add records an attempt. It keeps the whole of the latest only, so a Run stays small over any number of restarts.
func (r *Run) Add(a Attempt) {
	number := 1
	if len(r.tries) > 0 {
		number += r.tries[len(r.tries)-1].Number
	}
	if len(r.tries) == firstTries+lastTries {
		r.tries = slices.Delete(slices.Clone(r.tries), firstTries, firstTries+1) // a copy of the Run may be in use
	}
	r.tries = append(r.tries, Try{
		Number: number, Start: a.Start, Seconds: seconds(a.End.Sub(a.Start)), Warm: a.Warm, Changed: a.Changed,
		LogDir: a.LogDir, Cause: a.Verdict.Cause,
		PeakVRAMBytes: fullestGPU(a.Health.GPUs).PeakUsedBytes, PeakShmBytes: a.Health.Shm.PeakUsedBytes,
	})
	r.last = a
	r.reclaimed.add(a)
	r.left.add(a)
}

func fullestGPU(gpus []health.GPURecord) health.GPURecord {
	var fullest health.GPURecord
	for _, gpu := range gpus {
		if gpu.PeakUsedBytes != nil && (fullest.PeakUsedBytes == nil || *gpu.PeakUsedBytes > *fullest.PeakUsedBytes) {
			fullest = gpu
		}
	}
	return fullest
}

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*1e3) / 1e3 }

// first returns up to so many items from the start of a list.
func first[T any](list []T, most int) []T { return list[:min(len(list), most)] }
