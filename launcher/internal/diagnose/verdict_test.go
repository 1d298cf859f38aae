package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// act plays a script of one story.
func act(t testing.TB, script string) Evidence {
	t.Helper()
	return parseScripts(t, "=== inline none any\n"+script)[0].play()
}

// raising is the script of a rank that dies of an exception.
func raising(exception string) string { return "rank\nstderr\n|@top\n|" + exception + "\nexit 1\n" }

// expect checks a verdict's class and culprit, and that each text is somewhere in its cause.
func expect(t *testing.T, v Verdict, class Class, rank int, texts ...string) {
	t.Helper()
	c := v.Cause
	if c == nil {
		t.Fatalf("no cause, want %s", class)
	}
	blamed := unknown
	if c.Rank != nil {
		blamed = *c.Rank
	}
	all := strings.Join(slices.Concat([]string{c.Summary, c.Location, c.Error}, c.Evidence, c.Advice), "\n")
	if c.Class != class || blamed != rank || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		t.Fatalf("got %s on rank %d, want %s on rank %d with %q, in:\n%s", c.Class, blamed, class, rank, texts, all)
	}
}

func rolesOf(v Verdict) string {
	var groups []string
	for _, g := range v.Groups {
		groups = append(groups, fmt.Sprint(g.Ranks, " ", g.Role))
	}
	return strings.Join(groups, "; ")
}

func TestRolesAreFolded(t *testing.T) {
	v := diagnose(act(t, "rank victim\nrank victim\nrank\nsleep 0.2\nstderr\n|@top\n|KeyError: 'x'\nexit 7\nrank victim\nrank idle\nrank\nexit 0"))
	expect(t, v, PythonException, 2, "rank 2 raised KeyError", "train.py:88")
	if got, want := rolesOf(v), "2 culprit; 0-1, 3 knock-on; 4 stopped; 5 finished"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if stopped := v.Ranks[4]; *stopped.Signal != "SIGTERM" || stopped.ExitCode != nil || v.Cause.Function != "main" {
		t.Errorf("got %+v in %q", stopped, v.Cause.Function)
	}
}

func TestExitStatusAndRetry(t *testing.T) {
	for _, c := range []struct {
		script string
		status int
		retry  bool
	}{
		{"rank\nexit 0", 0, true},
		{"rank victim\nrank\nsleep 0.2\nexit 7", 7, true},
		{"rank\nsignal SIGSEGV", 139, true},
		{"rank\nexit 137", 137, true},
		{"rank victim\nrank\nexit 0", 1, true},
		{"rank waiter\nrank idle", 1, true},
		{"rank waiter\nrank waiter", 134, true},
		{"rank\nstderr\n|train.py: error: unrecognized arguments: -x\nexit 2", 2, false},
		{raising("RuntimeError: CUDA error: invalid device ordinal"), 1, false},
		{raising("RuntimeError: Found no NVIDIA driver on your system."), 1, false},
	} {
		if v := diagnose(act(t, c.script)); v.ExitStatus != c.status || v.Retryable != c.retry {
			t.Errorf("%q: got status %d and retry %t", c.script, v.ExitStatus, v.Retryable)
		}
	}
}

func TestDoubtIsSaid(t *testing.T) {
	for _, s := range loadStories(t) {
		if c := diagnose(s.play()).Cause; c != nil && c.Certain == strings.Contains(c.Summary, "probably") {
			t.Errorf("%s: certain is %t, yet it says %q", s.Name, c.Certain, c.Summary)
		}
	}
}

func TestAStopFromOutsideHasNoCause(t *testing.T) {
	e := parseScripts(t, "=== stop none any\nrank idle\nrank idle")[0].until(2 * time.Second)
	e.Teardown = 2 * time.Second
	for i := range e.Ranks {
		rank := &e.Ranks[i]
		rank.Sent, rank.Exit = []SentSignal{{e.Teardown, syscall.SIGINT}}, exited(3*time.Second, 1)
		rank.Stderr = []Chunk{{At: e.Teardown + 1, Data: []byte(expand("@top") + "OSError: [Errno 28] No space left on device\n")}}
	}
	if v := diagnose(e); v.Cause != nil || rolesOf(v) != "0-1 stopped" {
		t.Fatalf("got %+v and %s", v.Cause, rolesOf(v))
	}
}

func TestAnErrorShownOnlyAfterTheSignalCountsLast(t *testing.T) {
	e := act(t, "rank victim\nrank idle")
	e.Ranks[1].Stderr = []Chunk{{At: e.Teardown + 1, Data: []byte(expand("@caught") + "KeyError: 'x'\n" + expand("@during") + expand("@top") + "SystemExit: 143\n")}}
	expect(t, diagnose(e), PythonException, 1, "probably raised KeyError", "only after it was told to stop")
}

func TestTheErrorFileStandsInForStderr(t *testing.T) {
	for _, file := range []string{
		`{"message": {"message": "OSError: full", "extraInfo": {"timestamp": "1700000000", "py_callstack":
			"Traceback (most recent call last):\n  File \"/srv/job/io.py\", line 9, in save\n    write()\nOSError: [Errno 28] No space left on device\n"}}}`,
		`{"message": "OSError: [Errno 28] No space left on device", "timestamp": 1700000000}`,
	} {
		e := act(t, "rank victim\nrank\nsleep 0.2\nexit 1")
		e.Ranks[1].ErrorFile = []byte(file)
		expect(t, diagnose(e), DiskFull, 1, "Errno 28")
	}
}

const segfault = `Fatal Python error: Segmentation fault

Current thread 0x2 (most recent call first):
  File "/usr/lib/python3.11/ctypes/__init__.py", line 519 in string_at
  File "/srv/job/native.py", line 12 in decode
  File "/usr/lib/python3.11/threading.py", line 1002 in _bootstrap

Thread 0x1 (most recent call first):
  File "/srv/job/train.py", line 88 in main
`

func TestACrashDumpGivesTheLine(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		pid    int
		says   string
	}{
		"of the rank":         {"rank\nsignal SIGSEGV", 100, "rank 0 crashed"},
		"behind a shell":      {"rank\nexit 139", 7, "exit code 139 is how a wrapper reports SIGSEGV"},
		"of a silent child":   {"rank\nexit 1", 7, "had a child process that crashed"},
		"of a reported child": {raising("torch.multiprocessing.spawn.ProcessExitedException: process 1 terminated with signal SIGSEGV"), 7, "child"},
	} {
		t.Run(name, func(t *testing.T) {
			e := act(t, c.script)
			e.Ranks[0].Crashes = []Dump{{PID: 6}, {PID: c.pid, Text: segfault}}
			expect(t, diagnose(e), NativeCrash, 0, "native.py:12", c.says)
		})
	}
}

func TestAnOrphansDeathExplainsItsRank(t *testing.T) {
	e := act(t, "rank\nsleep 1\nexit 1")
	e.Orphans = []Orphan{{PID: 7, Rank: unknown, Command: "python decode.py", Exit: *killed(1500*time.Millisecond, syscall.SIGSEGV)}}
	expect(t, diagnose(e), NativeCrash, 0, "python decode.py died of SIGSEGV")
	e.Orphans[0].Exit = *killed(e.Teardown+1, syscall.SIGKILL)
	expect(t, diagnose(e), ExitCode, 0)
}

func TestTheLocationIsTheUsersOwn(t *testing.T) {
	for want, frames := range map[string]string{
		"train.py:88":     "|@top\n|@torch nn/modules/module.py _call_impl\n|  File \"<string>\", line 2, in __init__\n",
		"/data/lib.py:3":  "|@top\n|  File \"/data/lib.py\", line 3, in f\n|@std json/decoder.py decode\n",
		"mypkg/fit.py:40": "|Traceback (most recent call last):\n|@std runpy.py _run_module_as_main\n|@site mypkg/__main__.py <module>\n|@site mypkg/fit.py fit\n|@torch _tensor.py backward\n",
		"":                "|Traceback (most recent call last):\n|@torch distributed/run.py main\n",
	} {
		if got := diagnose(act(t, "rank\nstderr\n"+frames+"|ValueError: x\nexit 1")).Cause.Location; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALostNode(t *testing.T) {
	lost := []LostNode{{Node: 1, Host: "node-b", Ranks: []int{2, 3}, Reason: "no keep-alive for 15s"}}
	e := act(t, "rank victim\nrank idle")
	v := Conclude([]Findings{Examine(e)}, lost)
	expect(t, v, NodeLost, unknown, "node 1 (node-b) was lost", "ranks 2-3: no keep-alive")
	if v.ExitStatus != 125 || rolesOf(v) != "2-3 culprit; 0 knock-on; 1 stopped" {
		t.Errorf("got status %d and %s", v.ExitStatus, rolesOf(v))
	}
	// A node that is lost during the teardown does not hide why that began.
	expect(t, Conclude([]Findings{Examine(act(t, raising("KeyError: 'x'")))}, lost), PythonException, 0, "rank 0 on node-a")
}

func TestTheNodeThatFailedFirstWinsATie(t *testing.T) {
	first, told := act(t, raising("KeyError: 'x'")), act(t, raising("ValueError: y"))
	first.Node, first.Ranks[0].Rank, told.Prompted, told.Teardown = 1, 1, true, told.Teardown+200*time.Millisecond
	expect(t, Conclude([]Findings{Examine(told), Examine(first)}, nil), PythonException, 1, "KeyError")
}

func TestFindingsOfThousandsOfRanksStaySmall(t *testing.T) {
	const ranks, culprit = 4096, 3001
	e := Evidence{WorldSize: 2 * ranks, Teardown: time.Minute}
	for i := range ranks {
		noise := strings.Repeat("<&>", 100)
		frames := strings.Repeat(fmt.Sprintf("  File \"/srv/%s%d.py\", line %d, in f\n", noise, i, i), 3)
		text := "Traceback (most recent call last):\n" + frames + fmt.Sprintf("E%dError: %s\n", i, noise)
		at := 2 * time.Second
		if i == culprit {
			at = time.Second
		}
		e.Ranks = append(e.Ranks, Rank{Rank: i, Stderr: []Chunk{{At: at, Data: []byte(text)}}, Exit: exited(at+1, 1+i%100), Stacks: []Dump{{Text: frames}}})
	}
	v := Conclude([]Findings{overTheWire(t, Examine(e))}, nil)
	if expect(t, v, PythonException, culprit, "E3001Error: <&>"); len(v.Ranks) != ranks {
		t.Fatalf("got %d ranks", len(v.Ranks))
	}
}

func TestAwaits(t *testing.T) {
	const slow = "rank\nstderr\n|@top\n|KeyError: 'x'\nhang\n"
	for script, want := range map[string]Wait{
		"rank\nsignal SIGKILL\nrank idle":      WaitNone,
		raising("KeyError: 'x'") + "rank idle": WaitNone,
		"rank victim\nrank victim":             WaitNone,
		"rank victim\nrank idle":               WaitCulprit,
		"rank waiter\nrank idle":               WaitCulprit,
		"rank victim\n" + slow:                 WaitExit,
	} {
		e := parseScripts(t, "=== live none any\n"+script)[0].until(time.Minute)
		if got := Awaits(e); got != want {
			t.Errorf("%q: got %d, want %d", script, got, want)
		}
		if got := Examine(e).KnockOnOnly(); got != (want == WaitCulprit || script == "rank victim\nrank victim") {
			t.Errorf("%q: knock-on only is %t", script, got)
		}
	}
}

func TestFatalError(t *testing.T) {
	const child = "rank idle\nrank\nstderr\n|Process Process-1:\n|@child\n|KeyError: 'x'\n"
	for script, want := range map[string]bool{
		child + "hang": true,
		child + "sleep 1\nstdout\n|waiting for step 4\nhang":              true,
		child + "sleep 1\nstdout\n|step 4 loss 2.0\nhang":                 false,
		"rank\nstderr\n|WARNING: CUDA out of memory\nhang":                false,
		"rank\nstderr\n|upload: No space left on device\nhang":            false,
		"rank\nstderr\n|@caught\n|KeyError: 'x'\n|retrying in 600s\nhang": false,
	} {
		rank, line, found := FatalError(parseScripts(t, "=== live none any\n"+script)[0].until(time.Minute))
		if found != want || found && (rank != 1 || line != "KeyError: 'x'") {
			t.Errorf("%q: got rank %d, %q, %t", script, rank, line, found)
		}
	}
}

func BenchmarkSilentKill(b *testing.B) {
	e := act(b, "rank\nsignal SIGKILL\n"+strings.Repeat("rank\nhang\n", 7))
	for b.Loop() {
		diagnose(e)
	}
}

func BenchmarkFullTails(b *testing.B) {
	e := act(b, raising("KeyError: 'x'")+strings.Repeat("rank\nhang\n", 7))
	for i := range e.Ranks {
		for step := range 4096 {
			text := fmt.Appendf(nil, "2024-03-14 09:15:35 INFO trainer: step %6d loss 2.4173 lr 3e-4\n", step)
			e.Ranks[i].Stdout = append(e.Ranks[i].Stdout, Chunk{At: time.Duration(step-4096) * time.Second, Data: text})
		}
	}
	for b.Loop() {
		diagnose(e)
	}
}
