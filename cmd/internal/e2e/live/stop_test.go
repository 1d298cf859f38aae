package live

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// expectStopped wants one line, one SIGTERM for the job, and the record there at once.
func expectStopped(t *testing.T, job *e2e.Job, stop e2e.Result, launch *e2e.Launch) {
	t.Helper()
	id := runID(launch)
	stop.Expect(0, "run "+id, "stopped by SIGTERM")
	if signals := job.Read("signals"); signals != "TERM\n" || strings.Count(stop.Stdout, "\n") != 1 {
		t.Errorf("the job got %q, and stop said %q", signals, stop.Stdout)
	}
	job.Run("report", id, "--json").Expect(0, `"outcome": "stopped"`)
	launch.Wait().Expect(143)
}

func TestStopFindsTheRun(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"id", "beginning", "name", "slurm"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			job, name, slurm := e2e.NewJob(t), newName(), newName()
			job.Env = []string{"SLURM_JOB_ID=" + slurm}
			launch := job.Start("--name", name, "sh", "-c", saves)
			job.AwaitPID("keeper")
			id := runID(launch)
			ref := map[string]string{"id": id, "beginning": id[:7], "name": name, "slurm": slurm}[by]
			stop := job.Run("stop", ref)
			if e2e.Alive(launch.PID) {
				t.Error("stop did not wait for muster")
			}
			expectStopped(t, job, stop, launch)
			job.Run("stop", ref).Expect(1, "has ended; muster report "+id)
		})
	}
}

func TestStopAfterCtrlZ(t *testing.T) {
	t.Parallel()
	job, name := e2e.NewJob(t), newName()
	launch := job.Start("--name", name, "sh", "-c", saves)
	job.AwaitPID("keeper")
	launch.Signal(syscall.SIGTSTP)
	e2e.Await(t, "the suspension", func() bool {
		return e2e.State(launch.PID) == 'T' && strings.Contains(job.Run("status", name).Stdout, "stopped")
	})
	expectStopped(t, job, job.Run("stop", name), launch)
}

func TestStopAcrossPIDNamespaces(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	e2e.NeedProgram(t, "unshare")
	for _, inside := range []string{"job", "stop", "job and stop"} {
		t.Run(inside, func(t *testing.T) {
			t.Parallel()
			job, name := e2e.NewJob(t), newName()
			start := func(what string, args ...string) *e2e.Launch {
				if !strings.Contains(inside, what) {
					return job.Start(args...)
				}
				return job.Launch(job.Command("unshare", append([]string{"--pid", "--kill-child", "--mount-proc", e2e.Binary()}, args...)...))
			}
			launch := start("job", "--name", name, "sh", "-c", saves)
			job.AwaitPID("keeper")
			expectStopped(t, job, start("stop", "stop", name).Wait(), launch)
		})
	}
}

func TestStopWithoutARunLeavesAnotherContainersJob(t *testing.T) {
	t.Parallel()
	for _, inside := range []string{"job", "stop"} {
		t.Run(inside, func(t *testing.T) {
			t.Parallel()
			job := e2e.NewJob(t)
			here := newApart(t, job)
			places := map[string]apart{"job": here, "stop": here}
			places[inside] = apart{job, slices.Concat(here.enter, []string{"unshare", "--pid", "--kill-child", "--mount-proc"})}
			launch := places["job"].start("sh", "-c", saves)
			job.AwaitPID("keeper")
			places["stop"].run("stop").Expect(1, "another container, so it was not stopped", runID(launch))
			expectStopped(t, job, places["stop"].run("stop", runID(launch)), launch)
		})
	}
}

func TestStopWithoutARunNeedsOneJob(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	here := newApart(t, job)
	here.run("stop").Expect(1, "no job of yours is running")
	older := here.start("--name", "twice", "sh", "-c", saves)
	job.AwaitPID("keeper")
	here.run("stop", "").Expect(2, "is empty")
	job.Run("stop", runID(older)).Expect(1, "another container or network namespace")
	newer := here.start("--name", "twice", "sleep", "600")
	here.run("stop", runID(newer), "twice").Expect(2, "takes one run")
	here.run("stop").Expect(1, "none was stopped", runID(older), runID(newer))
	here.run("stop", "twice").Expect(0, runID(newer))
	newer.Wait().Expect(143)
	expectStopped(t, job, here.run("stop"), older)
}

func TestARunOnAnotherHostIsNotMistakenForOneHere(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	here := newApart(t, job)
	local := here.start("sh", "-c", saves)
	job.AwaitPID("keeper")
	ref := runID(local)[:6]
	elsewhere := job.Launch(job.Command("unshare", "--uts", "--net", "sh", "-c",
		`ip link set lo up; echo node7 > /proc/sys/kernel/hostname; exec "$@"`, "-", e2e.Binary(), "--name", ref, "sleep", "600"))
	job.AwaitFiles(filepath.Join(".local/state/muster/runs", runID(elsewhere), "known.json"), 1)
	here.run("stop", ref).Expect(1, "it runs on node7")
	elsewhere.Signal(syscall.SIGTERM)
	elsewhere.Wait().Expect(143)
	expectStopped(t, job, here.run("stop"), local)
}

func TestStopEndsEveryNodeHere(t *testing.T) {
	t.Parallel()
	job, name, port := e2e.NewJob(t), newName(), strconv.Itoa(e2e.FreePort(t))
	var nodes []*e2e.Launch
	for node := range 2 {
		nodes = append(nodes, job.Start("--name", name, "--nnodes", "2", "--node-rank", fmt.Sprint(node), "--master-addr", "127.0.0.1",
			"--master-port", port, "sh", "-c", "touch up.$RANK; exec sleep 600"))
	}
	job.AwaitFiles("up.*", 2)
	job.Run("stop", name).Expect(0, "node 0 of 2) stopped", "node 1 of 2) stopped")
	for _, node := range nodes {
		node.Wait().Expect(143)
	}
}

func TestStopSignalsNeitherAStrangerNorAnAdopter(t *testing.T) {
	t.Parallel()
	job, inner, outer := e2e.NewJob(t), newName(), newName()
	job.Write("inner.sh", `trap '' TERM; echo $PPID > keeper; exec sleep 600`)
	launch := job.Start("--name", outer, "sh", "-c", `"$0" --name "$1" sh inner.sh & echo $! > front; exec sleep 600`, e2e.Binary(), inner)
	keeper, front := job.AwaitPID("keeper"), job.AwaitPID("front")
	t.Run("another user", func(t *testing.T) {
		stranger := e2e.NewJob(t)
		stranger.Unprivileged = true
		stranger.Run("stop", outer).Expect(1, "no job")
	})
	// The outer keeper adopts the inner one, which then gives its job 2 s.
	e2e.Check(t, syscall.Kill(front, syscall.SIGKILL))
	e2e.Await(t, "the front's death", func() bool { return !e2e.Alive(front) })
	if stop := job.Run("stop", inner); stop.Status == 0 && e2e.Alive(keeper) {
		t.Errorf("stop did not wait for the keeper: %s", stop.Stdout)
	}
	job.Run("status", outer).Expect(0, "running after")
	job.Run("stop", outer).Expect(0)
	launch.Wait().Expect(143)
}

func TestStopDoesNotSignalAFrontThatAdoptedTheKeeper(t *testing.T) {
	t.Parallel()
	job, first, second := e2e.NewJob(t), newName(), newName()
	job.Write("first.sh", `trap '' TERM; echo $PPID > keeper; exec sleep 600`)
	launch := job.Launch(job.Command("sh", "-c",
		`"$0" --name "$1" sh first.sh & echo $! > front; exec "$0" --name "$2" sh -c 'touch up; exec sleep 600'`, e2e.Binary(), first, second))
	keeper, front := job.AwaitPID("keeper"), job.AwaitPID("front")
	job.AwaitFiles("up", 1)
	e2e.Check(t, syscall.Kill(front, syscall.SIGKILL))
	e2e.Await(t, "the front's death", func() bool { return !e2e.Alive(front) })
	job.Run("stop", first)
	e2e.Await(t, "the keeper's end", func() bool { return !e2e.Alive(keeper) })
	job.Run("status", second).Expect(0, "running after")
	job.Run("stop", second).Expect(0)
	launch.Wait().Expect(143)
}

func TestStopDoesNotWaitForAMusterThatIgnoresIt(t *testing.T) {
	t.Parallel()
	job, name := e2e.NewJob(t), newName()
	launch := job.Launch(job.Command("sh", "-c", `trap '' TERM; exec "$@"`, "-", e2e.Binary(), "--name", name, "sleep", "600"))
	runID(launch)
	job.Run("stop", name).Expect(1, "SIGTERM ignored")
	launch.Signal(syscall.SIGHUP)
	launch.Wait().Expect(129)
}
