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
	launchPairs, tFactor = 30, 2.045
	warmUpSteps          = 100
	measuredSpan         = 10 * time.Second
	// largerModel is the number of extra layers that makes a step about ten times as long.
	largerModel = 16
)

// stepCost compares the CPU time of a training step under muster and under a shell, of all processes together.
func (b bench) stepCost() {
	b.compareSteps(0)
	b.compareSteps(largerModel)
}

func (b bench) compareSteps(extraLayers int) {
	var logRatios []float64
	var total [2]usage
	for pair := range launchPairs {
		used := b.trainSideBySide(pair, extraLayers)
		logRatios = append(logRatios, math.Log(used[0].perStep(used[0].all)/used[1].perStep(used[1].all)))
		for i, u := range used {
			total[i] = usage{total[i].all + u.all, total[i].own + u.own, total[i].steps + u.steps}
		}
	}
	mean, margin := meanAndMargin(logRatios)
	more := func(logRatio float64) float64 { return 100 * math.Expm1(logRatio) }
	ours, plain := total[0], total[1]
	fmt.Printf("CPU time of a training step, with the launcher's (%d pairs of launches, %.0f and %.0f steps)\n", launchPairs, ours.steps, plain.steps)
	fmt.Printf("  muster %.3f ms, shell %.3f ms: %+.2f%% (95%% interval %+.2f%% to %+.2f%%)\n",
		ours.perStep(ours.all), plain.perStep(plain.all), more(mean), more(mean-margin), more(mean+margin))
	fmt.Printf("  of that, muster's own processes %.3f ms\n", ours.perStep(ours.own))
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

// usage is the CPU time of all processes of a job and of the launcher's own, and the steps made in it.
type usage struct {
	all, own time.Duration
	steps    float64
}

func (u usage) perStep(cpu time.Duration) float64 { return milliseconds(cpu) / u.steps }

// trainSideBySide returns the usage under muster and under the shell. On two cores the kernel lets the jobs take
// turns every few milliseconds, so the machine's changes of speed meet both alike.
func (b bench) trainSideBySide(pair, extraLayers int) (used [2]usage) {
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
	before := [2]usage{jobs[0].usage(trees[0]), jobs[1].usage(trees[1])}
	time.Sleep(measuredSpan)
	for i, job := range jobs {
		now := job.usage(trees[i])
		used[i] = usage{now.all - before[i].all, now.own - before[i].own, now.steps - before[i].steps}
	}
	check(jobs[0].Process.Signal(unix.SIGTERM))
	for _, pid := range trees[1] {
		_ = unix.Kill(pid, unix.SIGKILL) // one may have ended with its parent
	}
	for _, job := range jobs {
		_ = job.Wait() // it reports the signal
	}
	return used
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
		u.all += time.Duration(used.Nano())
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); filepath.Base(program) == muster {
			u.own += time.Duration(used.Nano())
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
