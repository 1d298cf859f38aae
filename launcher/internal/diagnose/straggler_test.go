package diagnose

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

// dumpAt is faulthandler's output for a main thread at a line of train.py, inside any frames of PyTorch.
func dumpAt(line int, inside ...string) string {
	text := "Thread 0x2 (most recent call first):\n  File \"/usr/lib/python3.11/threading.py\", line 320 in wait\n\n" +
		"Current thread 0x1 (most recent call first):\n"
	for _, frame := range inside {
		file, function, _ := strings.Cut(frame, " ")
		text += fmt.Sprintf("  File \"/srv/venv/lib/python3.11/site-packages/torch/%s\", line 9 in %s\n", file, function)
	}
	return text + fmt.Sprintf("  File \"/srv/job/train.py\", line %d in main\n  File \"/srv/job/train.py\", line 212 in <module>\n", line)
}

// stalled is a job that was ended as hung, with one dump for each rank that gave one.
func stalled(dumps ...string) Evidence {
	e := Evidence{Dir: "/srv/job", WorldSize: len(dumps), Teardown: time.Hour, Stall: &Stall{For: 10 * time.Minute, Ended: true}}
	for i, text := range dumps {
		rank := Rank{Rank: i, PID: 100 + i, Sent: []SentSignal{{e.Teardown, syscall.SIGTERM}}, Exit: killed(e.Teardown+1, syscall.SIGTERM)}
		if text != "" {
			rank.Stacks = []Dump{{PID: rank.PID, Text: text}}
		}
		e.Ranks = append(e.Ranks, rank)
	}
	return e
}

func TestTheStragglerIsNotWhereTheOthersWait(t *testing.T) {
	reduce := dumpAt(50, "distributed/distributed_c10d.py all_reduce", "distributed/c10d_logger.py wrapper")
	barrier := dumpAt(60, "distributed/distributed_c10d.py barrier")
	backward := dumpAt(70, "autograd/graph.py _engine_run_backward", "_tensor.py backward")
	item, busy := dumpAt(80), dumpAt(90)
	for name, c := range map[string]struct {
		dumps []string
		rank  int
		says  string
	}{
		"one of three":               {[]string{backward, busy, backward}, 1, "ranks 0, 2 waited in backward at train.py:70"},
		"one of two":                 {[]string{busy, reduce}, 0, "rank 0 held up the others"},
		"the others in two calls":    {[]string{reduce, barrier, busy}, 2, "train.py:90"},
		"the others read the GPU":    {[]string{item, item, busy}, 2, "probably held up"},
		"alone in a barrier":         {[]string{reduce, barrier, reduce}, 1, "another collective call"},
		"the only one with no stack": {[]string{reduce, "", reduce}, 1, "probably"},
		"all in one call":            {[]string{reduce, reduce}, unknown, "suspect the network"},
		"two different calls":        {[]string{reduce, barrier}, unknown, "different collective calls"},
		"two different lines":        {[]string{item, busy}, unknown, "no rank stands out"},
		"no stacks":                  {[]string{"", ""}, unknown, "nothing made progress for 10m0s"},
		"a single rank":              {[]string{busy}, 0, "train.py:90"},
	} {
		t.Run(name, func(t *testing.T) {
			e := stalled(c.dumps...)
			v := diagnose(e)
			if expect(t, v, Hang, c.rank, c.says); v.ExitStatus != 124 {
				t.Errorf("got status %d", v.ExitStatus)
			}
			var nodes []Findings
			for i, rank := range e.Ranks {
				node := e
				node.Node, node.Ranks = i, []Rank{rank}
				nodes = append(nodes, overTheWire(t, Examine(node)))
			}
			expect(t, Conclude(nodes, nil), Hang, c.rank)
		})
	}
}

func TestStacksAreGrouped(t *testing.T) {
	waiting := dumpAt(50, "distributed/distributed_c10d.py all_reduce")
	e := stalled(waiting, dumpAt(90), waiting)
	e.Teardown, e.Stall = 0, nil
	for i := range e.Ranks {
		e.Ranks[i].Sent, e.Ranks[i].Exit = nil, nil
	}
	v := diagnose(e)
	want := "[{1 train.py:90 main  true [train.py:90 in main train.py:212 in <module>]} " +
		"{0, 2 train.py:50 main all_reduce false [torch/distributed/distributed_c10d.py:9 in all_reduce train.py:50 in main train.py:212 in <module>]}]"
	if got := fmt.Sprint(v.Stacks); got != want || v.Cause != nil || !strings.HasPrefix(v.Ranks[1].Stack, "train.py:90 in main\n") {
		t.Fatalf("got %s and the cause %+v", got, v.Cause)
	}
}

func TestABlockedProcessHoldsUpTheJob(t *testing.T) {
	waiting := dumpAt(50, "distributed/distributed_c10d.py all_reduce")
	e := stalled(waiting, waiting, "")
	e.Ranks[2].Blocked = []Blocked{{PID: 7, Command: "python", Channel: "nfs_wait_on_request"}}
	expect(t, diagnose(e), Hang, 2, "process 7 (python) is in an uninterruptible wait in nfs_wait_on_request", "file systems")
	e.Ranks[0].Blocked = []Blocked{{PID: 100, Command: "python", Stopped: true}}
	expect(t, diagnose(e), Hang, 0, "is stopped", "kill -CONT")
}

func TestAParentWaitsForItsChild(t *testing.T) {
	e := stalled(dumpAt(30, "multiprocessing/spawn.py join"))
	e.Ranks[0].Stacks = append(e.Ranks[0].Stacks,
		Dump{PID: 7, Parent: 100, Text: dumpAt(50, "distributed/distributed_c10d.py all_reduce")}, Dump{PID: 8, Parent: 100, Text: dumpAt(90)})
	if v := diagnose(e); v.Cause.Location != "train.py:90" {
		t.Fatalf("got %+v", v.Cause)
	}
}

func TestAnErrorOrAnExitExplainsTheStall(t *testing.T) {
	waiting := dumpAt(50, "distributed/distributed_c10d.py all_reduce")
	e := stalled(waiting, dumpAt(90))
	e.Ranks[1].Stderr = []Chunk{{At: 50 * time.Minute, Data: []byte(expand("@child") + "RuntimeError: CUDA error: invalid resource handle\n" +
		expand("@child") + "FileNotFoundError: [Errno 2] No such file or directory: 'frame'\n")}}
	v := diagnose(e)
	if expect(t, v, CUDAIPC, 1, "and the job then stood still", "knock-on error, in another of its processes: FileNotFoundError"); v.ExitStatus != 124 {
		t.Errorf("got status %d", v.ExitStatus)
	}
	// The job made progress for most of an hour after this one.
	e.Ranks[1].Stderr = []Chunk{{At: time.Second, Data: []byte(expand("@child") + "KeyError: 'x'\n")}}
	expect(t, diagnose(e), Hang, 1, "train.py:90")
	e.Ranks[1] = Rank{Rank: 1, Exit: exited(time.Second, 0)}
	expect(t, diagnose(e), ExitCode, 1, "exited with 0", "rank 0 kept waiting")
}

func TestAQuietJobThatEndsByItselfDidNotHang(t *testing.T) {
	e := act(t, "rank\nexit 0\nrank\nexit 0")
	e.Stall = &Stall{For: time.Hour}
	if v := diagnose(e); v.Cause != nil {
		t.Fatalf("got %+v", v.Cause)
	}
	e.Ranks[1].Exit = killed(time.Hour, syscall.SIGKILL)
	if v := diagnose(e); v.Cause.Summary != "rank 1 was killed by SIGKILL" || v.ExitStatus != 137 {
		t.Fatalf("got %+v and status %d", v.Cause, v.ExitStatus)
	}
}

func TestStacksFindTheStragglerOfATimeout(t *testing.T) {
	e := act(t, "rank waiter\nrank idle\nrank idle")
	e.Ranks[1].Stacks = []Dump{{Text: dumpAt(50, "distributed/distributed_c10d.py all_reduce")}}
	e.Ranks[2].Stacks = []Dump{{Text: dumpAt(90)}}
	expect(t, diagnose(e), CollectiveTimeout, 2, "train.py:90")
}
