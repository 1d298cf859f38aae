package nodes

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

const anotherJob = "another job"

func TestAnotherJobLeavesARunningOneAlone(t *testing.T) {
	t.Parallel()
	for name, nnodes := range map[string]string{"with room": "2:3", "full": "2"} {
		t.Run(name, func(t *testing.T) {
			onBackends(t, "c10d etcd", func(t *testing.T, job *backendJob) {
				job.conf = ",last_call_timeout=0"
				flags := "--nnodes " + nnodes
				nodes := job.startAll(2, args(flags, obedient...))
				job.start(2, args(flags+" false")).Wait().Expect(2, anotherJob, "--rdzv-id")
				job.start(2, args(flags+" sh -c", "true; exit 1")).Wait().Expect(2, anotherJob)
				job.start(2, args("--nnodes 4 false")).Wait().Expect(2, anotherJob)
				job.start(2, args(flags+" missing.py")).Wait().Expect(127)
				job.start(2, args(flags+" --min-free-shm 1000000GiB false")).Wait()
				for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
					waiting := job.start(2, args(flags+" --min-free-shm 1000000GiB --wait-for-resources 600 false"))
					waiting.AwaitOutput("muster: ")
					_ = syscall.Kill(waiting.PID, signal) // it may have been turned away by now
					waiting.Wait()
				}
				job.exit(0, 0)
				job.exit(1, 0)
				nodes[0].Wait().Expect(0, "turned a launcher away")
				nodes[1].Wait().Expect(0)
				job.expectStarts(2)
			})
		})
	}
}

func TestNodesThatDifferByDesignJoinWithAWarning(t *testing.T) {
	t.Parallel()
	const script = `touch up.$WORLD_SIZE.$RANK; until [ $WORLD_SIZE = 2 ]; do sleep 0.05; done`
	for name, c := range map[string]struct {
		nnodes, first, second string
		warned                bool
	}{
		"the same command":          {"1:2", "sh a.sh", "sh a.sh", false},
		"arguments and paths":       {"1:2", "sh a.sh --shard 0", "env A=1 sh copy/a.sh --shard 1", true},
		"roles":                     {"1:2", "sh a.sh", "--role reader sh b.sh", true},
		"scripts of a first round":  {"2", "sh a.sh", "sh b.sh", true},
		"scripts of a job named so": {"1:2", "--rdzv-id job sh a.sh", "--rdzv-id job sh b.sh", false},
	} {
		t.Run(name, func(t *testing.T) {
			onBackends(t, "c10d", func(t *testing.T, job *backendJob) {
				for _, file := range []string{"a.sh", "copy/a.sh", "b.sh"} {
					job.Write(file, script)
				}
				job.conf = ",last_call_timeout=0"
				flags := fmt.Sprintf("--nnodes %s ", c.nnodes)
				first := job.start(0, args(flags+c.first))
				if c.nnodes != "2" {
					job.AwaitFiles("up.1.*", 1)
				}
				for _, launch := range []*e2e.Launch{job.start(1, args(flags+c.second)), first} {
					if launch.Wait().Expect(0); strings.Contains(launch.Output(), "differs from node 0's") != c.warned {
						t.Errorf("want a warning: %v; got:\n%s", c.warned, launch.Output())
					}
				}
			})
		})
	}
}
