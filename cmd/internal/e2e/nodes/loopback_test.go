package nodes

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

// loopback starts the nodes of one job on this host.
type loopback struct {
	*e2e.Job
	endpoint string
}

func newLoopback(t testing.TB, files ...string) loopback {
	t.Helper()
	return loopback{e2e.NewJob(t, files...), fmt.Sprint("127.0.0.1:", e2e.FreePort(t))}
}

func (l loopback) static(node int, arguments []string) *e2e.Launch {
	host, port, _ := net.SplitHostPort(l.endpoint)
	return l.Start(reporting(node, args(fmt.Sprintf("--node-rank %d --master-addr %s --master-port %s", node, host, port), arguments...))...)
}

func (l loopback) c10d(node int, conf string, arguments []string) *e2e.Launch {
	flags := fmt.Sprintf("--rdzv-backend c10d --rdzv-endpoint %s --rdzv-conf is_host=%v%s", l.endpoint, node == 0, conf)
	return l.Start(reporting(node, args(flags, arguments...))...)
}

// all starts the nodes of a static job, the last first.
func (l loopback) all(count int, arguments []string) []*e2e.Launch {
	nodes := make([]*e2e.Launch, count)
	for node := count - 1; node >= 0; node-- {
		nodes[node] = l.static(node, args(fmt.Sprint("--nnodes ", count), arguments...))
	}
	return nodes
}

func TestEveryNodeNamesTheSameCulprit(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	job := newLoopback(t, "testdata/train.py")
	host, _ := os.Hostname()
	for node, launch := range job.all(2, args("--max-restarts 1 train.py raise 1")) {
		launch.Wait().Expect(1, "restarting (1 of 1)", "the labels are out of range")
		if cause := readCause(t, job.Job, node); !cause.Blames("python-exception", 1) || cause.Host != host {
			t.Errorf("node %d names %+v", node, cause)
		}
	}
}

func TestAStragglerIsFoundAcrossNodes(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	job := newLoopback(t, "testdata/train.py")
	above, _, _ := strings.Cut(job.Read("train.py"), "# the straggler")
	line := fmt.Sprint("train.py:", strings.Count(above, "\n")+1)
	for node, launch := range job.all(2, args("--hang-timeout 4 --startup-timeout 100 train.py stall 1")) {
		launch.Wait().Expect(124)
		if cause := readCause(t, job.Job, node); !cause.Blames("hang", 1) || cause.Location != line {
			t.Errorf("node %d names %+v, want %s", node, cause, line)
		}
	}
}

func TestASilentNodeIsNotHungWhileAnotherPrints(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	const script = `if [ $RANK = 0 ]; then for i in $(seq 40); do echo step $i; sleep 0.1; done; else sleep 4; fi`
	for _, launch := range job.all(2, args("--hang-timeout 2.5 sh -c", script)) {
		launch.Wait().Expect(0)
	}
}

func TestNodesOfDifferentSizesGetTorchrunsVariables(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	show := args("sh -c", `echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE $ROLE_RANK/$ROLE_WORLD_SIZE $MASTER_ADDR:$MASTER_PORT`)
	reader := job.static(1, args("--nnodes 2 --role reader", show...))
	reader.AwaitOutput("waiting for node 0 at " + job.endpoint)
	job.static(0, args("--nnodes 2 --nproc-per-node 2", show...)).Wait().Expect(0, "0/3 0/2 0/2 0/2 "+job.endpoint, "1/3 1/2 0/2 1/2 "+job.endpoint)
	reader.Wait().Expect(0, "2/3 0/1 1/2 0/1 "+job.endpoint)
}

func TestANodeThatFinishedJoinsARestart(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	const script = `echo attempt $TORCHELASTIC_RESTART_COUNT; touch ran.$RANK
		if [ $RANK$TORCHELASTIC_RESTART_COUNT = 10 ]; then until [ -e ran.0 ]; do sleep 0.05; done; exit 3; fi`
	for node, launch := range job.all(2, args("--max-restarts 1 sh -c", script)) {
		if launch.Wait().Expect(0, "attempt 0", "attempt 1"); job.Report(reportOf(node)).Restarts != 1 {
			t.Errorf("node %d counts %d restarts", node, job.Report(reportOf(node)).Restarts)
		}
	}
}

func TestARefusalReachesEveryNode(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	waiting := job.static(0, args("--nnodes 2 touch started"))
	waiting.AwaitOutput("waiting for node 1 (1 of 2 are here)")
	job.static(1, args("--nnodes 2 --min-free-shm 1000000GiB touch started")).Wait().Expect(75)
	waiting.Wait().Expect(75, "node 1", "/dev/shm")
	if outcome := job.Report(reportOf(0)).Outcome; outcome != "refused" || len(job.Glob("started")) > 0 {
		t.Errorf("the outcome is %s; started: %v", outcome, job.Glob("started"))
	}
}

func TestAStopReachesEveryNodeAndLetsItSave(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	nodes := job.all(3, args("--max-restarts 3 sh -c", `trap 'touch saved.$RANK; exit 0' TERM; touch up.$RANK; sleep 600 & wait`))
	job.AwaitFiles("up.*", 3)
	nodes[2].Signal(syscall.SIGTERM)
	for node, launch := range nodes {
		launch.Wait().Expect(143)
		if report := job.Report(reportOf(node)); report.Outcome != "stopped" || report.Cause != nil || report.Restarts != 0 {
			t.Errorf("node %d reports %+v", node, report)
		}
	}
	if saved := job.Glob("saved.*"); len(saved) != 3 {
		t.Errorf("saved: %v", saved)
	}
}

func TestAKilledLauncherIsALostNode(t *testing.T) {
	t.Parallel()
	for victim := range 2 {
		job := newLoopback(t)
		nodes := job.all(2, idle)
		job.AwaitFiles("up.*", 2)
		nodes[victim].Signal(syscall.SIGKILL)
		expectLoss(t, job.Job, nodes[1-victim], 1-victim, "its launcher was killed")
		worker := job.AwaitPID(fmt.Sprint("up.2.", victim))
		e2e.Await(t, "the end of the victim's worker", func() bool { return e2e.State(worker) == 0 })
	}
}

func TestAnElasticJobGrowsShrinksAndDismissesItsSpare(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	flags := args("--nnodes 1:2 sh -c", `touch up.$WORLD_SIZE.$RANK; until [ -e finish ]; do sleep 0.05; done`)
	start := func(node int) *e2e.Launch { return job.c10d(node, ",last_call_timeout=0", flags) }
	first := start(0)
	job.AwaitFiles("up.1.*", 1)
	second := start(1)
	job.AwaitFiles("up.2.*", 2)
	promoted := start(2)
	promoted.AwaitOutput("spare")
	e2e.Check(t, os.Remove(job.Path("up.2.1")))

	second.Signal(syscall.SIGTERM)
	second.Wait().Expect(143)
	job.AwaitFiles("up.2.*", 2)
	unneeded := start(3)
	unneeded.AwaitOutput("spare")
	job.Write("finish", "")
	first.Wait().Expect(0, "grows from 1 to 2 nodes", "was stopped by SIGTERM")
	promoted.Wait().Expect(0)
	unneeded.Wait().Expect(0, "without this node")
	if restarts := job.Report(reportOf(0)).Restarts; restarts != 0 {
		t.Errorf("the job used %d restarts", restarts)
	}
}

func TestStrangersAreKeptOutAndTheSecretIn(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	job := newLoopback(t)
	flags := args("--nnodes 2 --rdzv-id job env")
	job.Env = []string{"MUSTER_RDZV_SECRET=" + secret}
	host := job.c10d(0, "", flags)
	host.AwaitOutput("waiting for 1 more of 2 nodes")

	probe, err := net.Dial("tcp", job.endpoint)
	e2e.Check(t, err)
	defer probe.Close()
	_, err = fmt.Fprint(probe, "GET /healthz HTTP/1.1\r\n\r\n")
	e2e.Check(t, err)
	job.c10d(1, "", args("--nnodes 2 --rdzv-id another env")).Wait().Expect(2, `"another"`)
	job.Env = nil
	job.c10d(1, "", flags).Wait().Expect(2, "secret")

	job.Write("secret", secret+"\n")
	job.c10d(1, "", args("--rdzv-secret-file secret", flags...)).Wait().Expect(0, "RANK=1")
	host.Wait().Expect(0, "turned a launcher away", "RANK=0")
	if strings.Contains(host.Output()+job.Read(reportOf(0)), secret) {
		t.Error("the secret is in the workers' environment or in the report")
	}
}

func TestNodesThatDisagreeAllSaySo(t *testing.T) {
	t.Parallel()
	job := newLoopback(t)
	for _, launch := range []*e2e.Launch{job.static(0, args("--nnodes 2 true")), job.static(1, args("--nnodes 3 true"))} {
		launch.Wait().Expect(2, "disagree on --nnodes")
	}
}
