package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cmd/internal/e2e"
)

// These say when a pause begins and how long it lasts. Other values would try other orders, with the same results.
const (
	beforeFreeze = time.Second
	shortPause   = time.Second
	longPause    = 6 * time.Second // twice the keep-alive time
	thawSkew     = 500 * time.Millisecond
)

// freeze stops a launcher's processes, and those of its workers too if asked.
func freeze(t *testing.T, launch *e2e.Launch, withWorkers bool) (thaw func()) {
	var frozen []int
	for queue := []int{launch.PID}; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); !withWorkers && program != e2e.Binary() {
			continue
		}
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended since
		frozen = append(frozen, pid)
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				queue = append(queue, atoi(t, child))
			}
		}
	}
	thaw = func() {
		for _, pid := range slices.Backward(frozen) {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
		frozen = nil
	}
	t.Cleanup(thaw)
	return thaw
}

// pauseAll stops every process of the nodes, and continues one node after another.
func pauseAll(t *testing.T, nodes ...*e2e.Launch) {
	var thaws []func()
	for _, launch := range nodes {
		thaws = append(thaws, freeze(t, launch, true))
	}
	time.Sleep(longPause)
	for _, thaw := range thaws {
		thaw()
		time.Sleep(thawSkew)
	}
}

func TestNodesEndAlikeAfterNode0WasGivenUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nnodes, backends string
		withWorkers      bool
		meanwhile        func(*backendJob)
	}{
		"frozen with its workers": {"2", "static c10d etcd", true, func(*backendJob) {}},
		"all workers succeed":     {"2", "static c10d etcd", false, func(job *backendJob) { job.exit(1, 0); job.exit(0, 0) }},
		"the other node fails":    {"2", "static c10d etcd", false, func(job *backendJob) { job.exit(1, 3) }},
		"its own worker fails":    {"2", "static c10d etcd", false, func(job *backendJob) { job.exit(0, 3) }},
		"it could go on alone":    {"1:2", "c10d", false, func(job *backendJob) { job.exit(1, 0); job.exit(0, 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			onBackends(t, c.backends, func(t *testing.T, job *backendJob) {
				nodes := job.startAll(2, args("--nnodes "+c.nnodes, obedient...))
				thaw := freeze(t, nodes[0], c.withWorkers)
				c.meanwhile(job)
				expectLoss(t, job.Job, nodes[1], 1)
				thaw()
				job.Write("exit.0", "0")
				expectLoss(t, job.Job, nodes[0], 0, "stood still")
			})
		})
	}
}

// Unlike a bare exit status, a crash is not taken for an effect of the loss, so only one node has it as the cause.
func TestNodesEndAlikeAfterACrashWhileNode0WasFrozen(t *testing.T) {
	t.Parallel()
	for rank := range 2 {
		t.Run(fmt.Sprint(rank), func(t *testing.T) {
			onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
				nodes := job.startAll(2, args("--nnodes 2", obedient...))
				worker := job.AwaitPID(fmt.Sprint("up.", rank))
				thaw := freeze(t, nodes[0], true)
				e2e.Check(t, syscall.Kill(worker, syscall.SIGSEGV))
				other := nodes[1].Wait()
				thaw()
				nodes[0].Wait().Expect(other.Status)
			})
		})
	}
}

func TestNodesEndAlikeWhenNode0FreezesAfterTheOtherHasFinished(t *testing.T) {
	onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
		nodes := job.startAll(2, args("--nnodes 2", obedient...))
		job.exit(1, 0)
		time.Sleep(beforeFreeze)
		thaw := freeze(t, nodes[0], false)
		job.exit(0, 0)
		expectLoss(t, job.Job, nodes[1], 1)
		thaw()
		expectLoss(t, job.Job, nodes[0], 0)
	})
}

func TestNodesEndAlikeWhenNode0FreezesAtTheBarrier(t *testing.T) {
	t.Parallel()
	for _, status := range []int{0, 3} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
				nodes := job.startAll(2, args("--nnodes 2", obedient...))
				job.exit(0, 0)
				time.Sleep(beforeFreeze)
				thaw := freeze(t, nodes[0], false)
				job.exit(1, status)
				other := nodes[1].Wait()
				thaw()
				nodes[0].Wait().Expect(other.Status)
			})
		})
	}
}

func TestAFrozenNodeThatHadFinishedIsNotLost(t *testing.T) {
	onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
		nodes := job.startAll(2, args("--nnodes 2", obedient...))
		job.exit(1, 0)
		time.Sleep(beforeFreeze)
		thaw := freeze(t, nodes[1], false)
		job.exit(0, 0)
		other := nodes[0].Wait()
		thaw()
		nodes[1].Wait().Expect(other.Status)
	})
}

func TestAnElasticJobGoesOnWithoutANodeThatStaysPaused(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, job *backendJob) {
		nodes := job.startAll(2, args("--nnodes 1:2", obedient...))
		thaw := freeze(t, nodes[1], true)
		pauseAll(t, nodes[0])
		nodes[0].AwaitOutput("regroups")
		thaw()
		expectLoss(t, job.Job, nodes[1], 1, "stood still")
		job.Write("exit.0", "0")
		nodes[0].Wait().Expect(0)
	})
}

func TestAShortFreezeOfNode0ChangesNoStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []int{0, 3} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
				job.conf = ",keep_alive_max_attempt=100"
				nodes := job.startAll(2, args("--nnodes 2", obedient...))
				thaw := freeze(t, nodes[0], false)
				job.exit(0, 0)
				job.exit(1, status)
				time.Sleep(shortPause)
				thaw()
				for _, launch := range nodes {
					launch.Wait().Expect(status)
				}
			})
		})
	}
}

func TestAJobOutlivesPausesOfAllItsNodes(t *testing.T) {
	onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
		nodes := job.startAll(3, args("--nnodes 3", obedient...))
		pauseAll(t, nodes...)
		pauseAll(t, nodes[2], nodes[1], nodes[0])
		for rank := range nodes {
			job.Write(fmt.Sprint("exit.", rank), "0")
		}
		for _, launch := range nodes {
			launch.Wait().Expect(0)
		}
		job.expectStarts(3)
	})
}

func TestASpareOutlivesAPauseAndStillReplacesANode(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, job *backendJob) {
		flags := args("--nnodes 2 --max-restarts 1", obedient...)
		nodes := job.startAll(2, flags)
		spare := job.start(2, flags)
		spare.AwaitOutput("spare")
		pauseAll(t, spare, nodes[1], nodes[0])
		nodes[1].Signal(syscall.SIGKILL)
		e2e.Await(t, "a second round", func() bool { return len(strings.Fields(job.Read("starts"))) == 4 || nodes[0].Ended() })
		job.Write("exit.0", "0")
		job.Write("exit.1", "0")
		nodes[0].Wait().Expect(0)
		spare.Wait().Expect(0)
		job.expectStarts(4)
	})
}

func TestAPauseUsesUpNoTimeToJoin(t *testing.T) {
	onBackends(t, "static c10d etcd", func(t *testing.T, job *backendJob) {
		job.conf = ",join_timeout=20"
		flags := args("--nnodes 2 true")
		first := job.start(0, flags)
		first.AwaitOutput("here")
		// This one waits for a store that is not there yet.
		elsewhere := &backendJob{loopback: newLoopback(t), t: t, backend: "static", conf: job.conf}
		early := elsewhere.start(1, flags)
		early.AwaitOutput("waiting for node 0")
		thaws := []func(){freeze(t, first, true), freeze(t, early, true)}
		time.Sleep(21 * time.Second)
		for _, thaw := range thaws {
			thaw()
		}
		for _, launch := range []*e2e.Launch{job.start(1, flags), elsewhere.start(0, flags), first, early} {
			launch.Wait().Expect(0)
		}
	})
}
