package launch_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"muster/cmd/internal/e2e"
)

// eachPython covers the oldest and the newest too, as pdb has changed much between them.
func eachPython(t *testing.T, test func(t *testing.T, python string)) {
	t.Helper()
	e2e.NeedPython(t)
	for _, python := range append([]string{"python"}, filepath.SplitList(os.Getenv("E2E_OTHER_PYTHONS"))...) {
		t.Run(python, func(t *testing.T) {
			t.Parallel()
			test(t, python)
		})
	}
}

// debugged makes a job whose script has the given text from its second line on.
func debugged(t *testing.T, script string) *e2e.Job {
	t.Helper()
	e2e.NeedPython(t)
	job := e2e.NewJob(t)
	job.Write("job.py", "import os, sys, time; rank = int(os.environ.get('RANK', 0))\n"+script+"\n")
	return job
}

// dialogue reads a terminal from where it last stopped.
type dialogue struct {
	*terminal
	read int
}

func converse(t *testing.T, job *e2e.Job, words string) *dialogue {
	t.Helper()
	return &dialogue{terminal: onTerminal(t, job, e2e.Binary(), strings.Fields("--report report.json "+words)...)}
}

// expect returns the groups of the next match.
func (d *dialogue) expect(pattern string) (groups []string) {
	d.t.Helper()
	wanted := regexp.MustCompile(pattern)
	e2e.Await(d.t, fmt.Sprintf("%q on the terminal", pattern), func() bool {
		rest := d.text()[d.read:]
		if groups = wanted.FindStringSubmatch(rest); groups != nil {
			d.read += wanted.FindStringIndex(rest)[1]
		}
		return groups != nil
	})
	return groups
}

func (d *dialogue) answer(command string) {
	d.t.Helper()
	d.expect(`\(Pdb\) `)
	d.press(command + "\n")
}

func (d *dialogue) nextTurn() (rank, pid int) {
	d.t.Helper()
	groups := d.expect(`muster: rank (\d+) \(process (\d+)\) is at a debugger prompt at job.py:\d`)
	rank, _ = strconv.Atoi(groups[1])
	pid, _ = strconv.Atoi(groups[2])
	return rank, pid
}

type listedPrompt struct {
	Rank     int
	Location string
	Seconds  float64
	Waiting  bool
}

// awaitPrompts waits until "muster status" lists that many, and the last has been there for some seconds.
func awaitPrompts(t *testing.T, job *e2e.Job, count int, seconds float64) (prompts []listedPrompt) {
	t.Helper()
	e2e.Await(t, "the prompts in muster status", func() bool {
		var jobs []struct {
			Directory string
			Prompts   []listedPrompt
		}
		out, _ := job.Command(e2e.Binary(), "status", "--json").Output() // another test's job may not answer
		e2e.Check(t, json.Unmarshal(out, &jobs))
		prompts = nil
		for _, running := range jobs {
			if running.Directory == job.Dir {
				prompts = append(prompts, running.Prompts...)
			}
		}
		return len(prompts) == count && prompts[count-1].Seconds >= seconds
	})
	return prompts
}

func expectDebuggerCause(t *testing.T, job *e2e.Job, rank int, says, location string) {
	t.Helper()
	if c := job.Report("report.json").Cause; !c.Blames("python-exception", rank) || !strings.Contains(c.Summary, says) || c.Location != location {
		t.Errorf("got %+v, want rank %d, %q and %s", c, rank, says, location)
	}
}

func TestRanksTakeTurnsAtThePrompt(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		// On a stream of its own, the farewell of "interact" could arrive in the middle of the next prompt.
		job := debugged(t, `given = os.fstat(0), sys.stdin; sys.stderr = sys.stdout
breakpoint()
mark = 100 + rank
mark += 100
assert os.path.samestat(given[0], os.fstat(0)) and given[1] is sys.stdin and os.environ["MUSTER_PROMPT"]`)
		d := converse(t, job, "--nproc-per-node 2 --label "+python+" job.py")
		if prompts := awaitPrompts(t, job, 2, 0); !prompts[1].Waiting || prompts[1].Location != "job.py:3" {
			t.Errorf("got %+v", prompts)
		}
		for range 2 {
			rank, _ := d.nextTurn()
			d.answer("until 5")
			d.answer("p mark * 2")
			d.expect(strconv.Itoa(200 + 2*rank))
			d.answer("\x1b[A1") // the up arrow
			d.expect(strconv.Itoa(21 * (100 + rank)))
			d.answer("interact")
			d.expect(">>> ")
			d.press("mark * 3\n")
			d.expect(strconv.Itoa(300+3*rank) + `(?s).*>>> `)
			d.press("\x04")
			d.answer("c")
		}
		d.Wait().Expect(0)
	})
}

func TestCtrlCAtAPromptStopsTheJob(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		// One rank has gone on, one is in a step, one is at the prompt, and one waits for it.
		job := debugged(t, `try:
    breakpoint()
    time.sleep(600)
except KeyboardInterrupt:
    open(f"saved.{rank}", "w").close()`)
		d := converse(t, job, "--nproc-per-node 4 --shutdown-timeout 1h "+python+" job.py")
		d.answer("c")
		d.nextTurn()
		d.answer("until 5")
		d.nextTurn()
		d.expect(`\(Pdb\) `)
		awaitPrompts(t, job, 2, 0)
		d.press("\x03")
		d.Wait().Expect(130)
		if saved := job.Glob("saved.*"); len(saved) != 4 {
			t.Errorf("only %v saw the interrupt", saved)
		}
	})
}

func TestQuittingTheDebuggerIsNamed(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		job := debugged(t, "if rank: breakpoint()\ntime.sleep(600)")
		d := converse(t, job, "--nproc-per-node 2 "+python+" job.py")
		d.answer("q\ny") // Python 3.14 asks
		d.Wait().Expect(1)
		expectDebuggerCause(t, job, 1, "was told to quit", "job.py:2")
	})
}

func TestAForgottenBreakpointIsNamed(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		for reason, flags := range map[string]string{"is /dev/null": "", "--stdin is none": "--stdin none", "has ended": "--stdin 1"} {
			job := debugged(t, "if rank: breakpoint()\ntime.sleep(600)")
			cmd := job.Command(e2e.Binary(), strings.Fields(flags+" --report report.json --nproc-per-node 2 "+python+" job.py")...)
			if flags != "" {
				cmd.Stdin = strings.NewReader("p rank\n")
			}
			job.Launch(cmd).Wait().Expect(1, reason, "PYTHONBREAKPOINT=0")
			expectDebuggerCause(t, job, 1, "no input", "job.py:2")
		}
	})
}

func TestAQuitThatTheJobSurvivesIsNoCause(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		job := debugged(t, "try:\n    breakpoint()\n    rank += 0\nexcept BaseException:\n    pass\nsys.exit(3)")
		job.Run("--report", "report.json", python, "job.py").Expect(3)
		if cause := job.Report("report.json").Cause; !cause.Blames("exit-code", 0) {
			t.Errorf("got %+v", cause)
		}
	})
}

func TestPipedCommandsReachEachPromptInTurn(t *testing.T) {
	t.Parallel()
	eachPython(t, func(t *testing.T, python string) {
		job := debugged(t, `import io, multiprocessing, pdb
def after_death():
    try:
        1 / 0
    except ZeroDivisionError:
        pdb.post_mortem()
if __name__ == "__main__":
    pdb.set_trace()
    own = io.StringIO()
    pdb.Pdb(stdin=io.StringIO("p 6 * 7\nc\n"), stdout=own).set_trace()
    assert "42" in own.getvalue()
    for method in "fork", "spawn":
        child = multiprocessing.get_context(method).Process(target=after_death)
        child.start()
        child.join()`)
		cmd := job.Command(e2e.Binary(), "--nproc-per-node", "2", "--redirects", "3", "--log-dir", "logs", python, "job.py")
		cmd.Stdin = strings.NewReader(strings.Repeat("p f'heard {rank}'\nc\n", 6))
		out := job.Launch(cmd).Wait().Expect(0, "job.py:9", "job.py:5").Stdout
		if strings.Count(out, "heard 0") != 3 || strings.Count(out, "heard 1") != 3 {
			t.Errorf("got %s", out)
		}
	})
}

func TestARankKilledAtThePromptFreesTheTerminal(t *testing.T) {
	t.Parallel()
	job := debugged(t, `if not os.path.exists("killed"):
    breakpoint()
    rank += 0
breakpoint()
rank += 0`)
	d := converse(t, job, "--nproc-per-node 1 --max-restarts 1 --stdin all job.py")
	echoes := func() bool {
		modes, err := unix.IoctlGetTermios(int(d.master.Fd()), unix.TCGETS)
		return err == nil && modes.Lflag&unix.ECHO != 0
	}
	_, pid := d.nextTurn()
	e2e.Await(t, "readline's modes", func() bool { return !echoes() })
	job.Write("killed", "")
	e2e.Check(t, syscall.Kill(pid, syscall.SIGKILL))
	d.nextTurn()
	d.answer("p os.system('stty -a')")
	d.expect(" echo ")
	d.answer("c")
	d.Wait().Expect(0)
}

func TestAPromptLeavesTheShellItsKeys(t *testing.T) {
	t.Parallel()
	job := debugged(t, "if rank: breakpoint()\nrank += 0")
	job.Write("limited.sh", "timeout 600 \"$@\"; echo ended $?")
	d := &dialogue{terminal: onTerminal(t, job, e2e.NeedProgram(t, "bash"), "--norc", "-i")}
	command := e2e.Binary() + " --nproc-per-node 2 job.py"
	d.press(command + " &\n")
	d.expect("rank 1 .* waits at a debugger prompt at job.py:2; .* fg")
	d.press("echo $((6 * 707)); fg; sh limited.sh " + command + "\n")
	d.expect("4242")
	d.answer("c")
	d.answer("c") // timeout's group is in the background too, but no fg can reach it
	d.expect("ended 0")
	d.press("exit\n")
	d.Wait().Expect(0)
}

func TestTimeAtAPromptIsNoHangOnAnyNode(t *testing.T) {
	t.Parallel()
	job := debugged(t, "if rank: breakpoint()\ntime.sleep(600)")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e2e.Check(t, err)
	e2e.Check(t, listener.Close())
	node := func(number int) *exec.Cmd {
		const flags = "--nnodes 2 --node-rank %d --master-addr 127.0.0.1 --master-port %d --startup-timeout 1h --hang-timeout 2 job.py"
		return job.Command(e2e.Binary(), strings.Fields(fmt.Sprintf(flags, number, listener.Addr().(*net.TCPAddr).Port))...)
	}
	cmd := node(1)
	keys, err := cmd.StdinPipe()
	e2e.Check(t, err)
	nodes := []*e2e.Launch{job.Launch(node(0)), job.Launch(cmd)}
	nodes[1].AwaitOutput("is at a debugger prompt at job.py:2, and reads muster's standard input")
	awaitPrompts(t, job, 1, 3)
	job.Run("status").Expect(0, "has been at a debugger prompt for ")
	_, err = keys.Write([]byte("c\n"))
	e2e.Check(t, err)
	for _, launch := range nodes {
		launch.Wait().Expect(124)
	}
}

func TestPromptsInAPyTorchJob(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	job := debugged(t, `import torch, torch.distributed as dist
def collate(batch):
    if rank: breakpoint()
    return batch
dist.init_process_group("gloo")
dist.breakpoint(1)
list(torch.utils.data.DataLoader([4242], num_workers=1, collate_fn=collate, multiprocessing_context="fork"))
dist.barrier()
breakpoint()
dist.all_reduce(torch.ones(1))
dist.barrier()
dist.breakpoint(1, timeout_s=3)`)
	d := converse(t, job, "--nproc-per-node 2 --local-ranks-filter 0 job.py")
	d.expect(`rank 1 \(process \d+\) is at a debugger prompt at job.py:7`)
	d.answer("p 7 * (10 + rank)")
	d.expect("77")
	d.answer("c")
	d.expect(`rank 1 \(process \d+\) is at a debugger prompt at job.py:4`)
	d.answer("p batch")
	d.expect(`\[4242\]`)
	d.answer("c")
	first, _ := d.nextTurn()
	d.answer("until 12") // this call needs the rank that waits for its turn
	if second, _ := d.nextTurn(); second == first {
		t.Fatalf("rank %d has the turn again", first)
	}
	d.answer("c")
	d.nextTurn()
	d.answer("c")
	d.expect(`\(Pdb\) `)
	d.expect("rank 1 .* was at a debugger prompt at job.py:13 as the attempt ended")
	d.Wait().Expect(1)
	var report struct {
		Calls    any
		Cause    *e2e.Cause
		Findings []any
	}
	if job.Decode("report.json", &report); report.Calls != nil || !report.Cause.Blames("collective-timeout", 1) || len(report.Findings) > 0 {
		t.Fatalf("got %+v and %+v", report, report.Cause)
	}
	if c := report.Cause; !strings.Contains(c.Summary, "was at a debugger prompt") || c.Location != "job.py:13" {
		t.Errorf("got %+v", c)
	}
}
