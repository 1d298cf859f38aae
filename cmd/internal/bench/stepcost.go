package main

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// launchPairs are the independent samples. tFactor is Student's t for a 95% interval over that many.
	launchPairs, tFactor  = 30, 2.045
	warmUpSteps           = 100
	pairedSpan, aloneSpan = 10 * time.Second, 5 * time.Second
	// largerModel is the number of extra layers that makes a step about ten times as long.
	largerModel = 16
)

// stepCost compares the CPU time of a training step under muster and under a shell, of all processes together.
func (b bench) stepCost() {
	b.compareSteps(0)
	b.compareSteps(largerModel)
}

func (b bench) compareSteps(extraLayers int) {
	var inJob, inMuster, together []float64 // logarithms of ratios
	var plainStep float64
	for pair := range launchPairs {
		ours, plain, alone := b.trainPair(pair, extraLayers)
		job, own := math.Log(ours.perStep()/plain.perStep()), math.Log1p(alone.own.Seconds()/alone.job.Seconds())
		inJob, inMuster, together = append(inJob, job), append(inMuster, own), append(together, job+own)
		plainStep += plain.perStep() / launchPairs
	}
	fmt.Printf("CPU time of a training step of %.1f ms under a shell: more under muster (%d pairs of launches)\n", plainStep, launchPairs)
	printIncrease("in the job's processes", inJob)
	printIncrease("in muster's own", inMuster)
	printIncrease("together", together)
}

func printIncrease(what string, logRatios []float64) {
	mean, margin := meanAndMargin(logRatios)
	percent := func(logRatio float64) float64 { return 100 * math.Expm1(logRatio) }
	fmt.Printf("  %-22s %+.2f%% (95%% interval %+.2f%% to %+.2f%%)\n", what, percent(mean), percent(mean-margin), percent(mean+margin))
}

func meanAndMargin(samples []float64) (mean, margin float64) {
	count := float64(len(samples))
	for _, sample := range samples {
		mean += sample / count
	}
	var variance float64
	for _, sample := range samples {
		variance += (sample - mean) * (sample - mean) / (count - 1)
	}
	return mean, tFactor * math.Sqrt(variance/count)
}

// usage is the CPU time of a job's processes and of muster's own, and the steps made in it.
type usage struct {
	job, own time.Duration
	steps    float64
}

func (u usage) since(before usage) usage {
	return usage{u.job - before.job, u.own - before.own, u.steps - before.steps}
}

func (u usage) perStep() float64 { return milliseconds(u.job) / u.steps }

// trainPair runs the job under muster and under the shell at once. On two cores the kernel lets them take turns every
// few milliseconds, so the machine's changes of speed meet both alike. Then muster's job runs on alone: most of
// muster's own work goes by the clock, and would count double against a job at half speed.
func (b bench) trainPair(pair, extraLayers int) (ours, plain, alone usage) {
	var jobs [2]trainer
	for i := range jobs {
		which := (i + pair) % 2
		jobs[which] = b.startTrainer([]string{muster, shell}[which], 29511+pair, extraLayers)
	}
	for deadline := time.Now().Add(2 * time.Minute); min(jobs[0].steps(), jobs[1].steps()) < warmUpSteps; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			log.Fatal("the jobs did not begin to train; try python cmd/internal/bench/train.py run 0 under torchrun")
		}
	}
	trees := [2][]int{treeOf(jobs[0].Process.Pid), treeOf(jobs[1].Process.Pid)}
	ours, plain = jobs[0].usage(trees[0]), jobs[1].usage(trees[1])
	time.Sleep(pairedSpan)
	ours, plain = jobs[0].usage(trees[0]).since(ours), jobs[1].usage(trees[1]).since(plain)
	for _, pid := range trees[1] {
		_ = unix.Kill(pid, unix.SIGKILL) // one may have ended with its parent
	}
	_ = jobs[1].Wait() // it reports the signal

	alone = jobs[0].usage(trees[0])
	time.Sleep(aloneSpan)
	alone = jobs[0].usage(trees[0]).since(alone)
	check(jobs[0].Process.Signal(unix.SIGTERM))
	_ = jobs[0].Wait() // as above
	return ours, plain, alone
}

// trainer is a job of two ranks, each of which prints a line for each step.
type trainer struct{ *exec.Cmd }

func (b bench) startTrainer(launcher string, port, extraLayers int) trainer {
	words := []string{"python", b.script(), "run", strconv.Itoa(extraLayers)}
	if launcher == shell { // muster gives each rank a session, and the kernel may share the cores out by session
		words = slices.Insert(words, 0, "setsid")
	}
	job := trainer{b.command(launcher, 2, words...)}
	// What muster would set, for the shell.
	job.Env = append(job.Env, "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1", "MASTER_PORT="+strconv.Itoa(port), "OMP_NUM_THREADS=1", "PYTHONUNBUFFERED=1")
	output, err := os.Create(filepath.Join(job.Dir, "output"))
	check(err)
	defer output.Close()
	job.Stdout = output
	check(job.Start())
	return job
}

func (t trainer) steps() float64 {
	output, err := os.ReadFile(filepath.Join(t.Dir, "output"))
	check(err)
	return float64(bytes.Count(output, []byte("\n"))) / 2
}

func (t trainer) usage(tree []int) usage {
	u := usage{steps: t.steps()}
	for _, pid := range tree {
		var used unix.Timespec
		check(unix.ClockGettime(int32(^pid<<3|2), &used)) // the clock that clock_getcpuclockid gives
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); filepath.Base(program) == muster {
			u.own += time.Duration(used.Nano())
		} else {
			u.job += time.Duration(used.Nano())
		}
	}
	return u
}

// treeOf lists a process and its descendants.
func treeOf(root int) []int {
	return slices.DeleteFunc(numbered("/proc/[0-9]*"), func(pid int) bool {
		for pid > 1 && pid != root {
			pid = int(procField(pid, "status", "PPid:"))
		}
		return pid != root
	})
}
