package diagnose

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/health"
)

// In these stories the failure comes at 101 s.
const (
	silent  = "rank\nsleep 100\n"
	working = "rank\nsleep 99\nstdout\n|step 120 loss 2.41\nsleep 1\n"
)

func lastWordsOf(exception string) string { return strings.TrimPrefix(raising(exception), "rank\n") }

// around is what two samples make of an event at a time.
func around(seconds float64) health.Span {
	return health.Span{FromSeconds: seconds - 0.4, ToSeconds: seconds + 0.4}
}

func killsAt(seconds ...float64) health.OOMKills {
	kills := health.OOMKills{Cgroup: new(int64(len(seconds)))}
	for _, at := range seconds {
		kills.Latest = append(kills.Latest, health.KillSpan{Span: around(at), Count: 1})
	}
	return kills
}

func expectCertainty(t *testing.T, v Verdict, certain bool) {
	t.Helper()
	if c := v.Cause; c.Certain != certain || strings.Contains(c.Summary, "probably") == certain {
		t.Errorf("got %q, certain: %v", c.Summary, c.Certain)
	}
}

func TestAnOOMKillExplainsOnlyADeathAtThatTime(t *testing.T) {
	const own, shell = "signal SIGKILL", "stderr\n|Killed\nexit 137"
	loader := lastWordsOf("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.")
	launcher := "stderr\n|W1226 api.py:900] Sending process 8 closing signal SIGTERM\nsleep 30\nstderr\n" +
		"|E1226 api.py:874] failed (exitcode: -9) local_rank: 0 (pid: 7) of binary: python\nexit 1"
	slow := killsAt(60)
	slow.Latest[0].ToSeconds = 101
	for name, c := range map[string]struct {
		script  string
		kills   health.OOMKills
		helpers []time.Duration
		class   Class
		text    string
	}{
		"its own":                       {silent + own, killsAt(101), nil, HostOOM, "rose by 1"},
		"its own, after an old one":     {silent + own, killsAt(50, 101), nil, HostOOM, "rose by 1"},
		"its own, and slow to exit":     {silent + own, slow, nil, HostOOM, ""},
		"some seconds before":           {silent + own, killsAt(96), nil, Killed, "one about 5s earlier"},
		"in the teardown":               {silent + own, killsAt(103), nil, Killed, "until after"},
		"a standby's":                   {silent + own, killsAt(100), []time.Duration{100 * time.Second}, Killed, "that of a standby"},
		"a standby's and its own":       {silent + own, killsAt(100, 101), []time.Duration{100 * time.Second}, HostOOM, "rose by 1"},
		"its own, long after a standby": {silent + own, killsAt(101), []time.Duration{50 * time.Second}, HostOOM, ""},
		"behind a shell":                {working + shell, killsAt(101), nil, HostOOM, ""},
		"behind a slow wrapper":         {silent + "exit 137", killsAt(95), nil, HostOOM, ""},
		"behind a shell that tidies up": {silent + "stderr\n|Killed\nsleep 20\nexit 137", killsAt(101), nil, HostOOM, ""},
		"before a shell's last step":    {working + shell, killsAt(95), nil, Killed, "earlier"},
		"long before a shell's":         {silent + shell, killsAt(89), nil, Killed, "earlier"},
		"a shell's earlier command":     {silent + "stderr\n|Killed\nsleep 20\n" + shell, killsAt(101), nil, Killed, "earlier"},
		"a loader's, reported late":     {working + loader, killsAt(94), nil, HostOOM, ""},
		"long before a loader's":        {working + loader, killsAt(89), nil, Killed, "earlier"},
		"behind a slow launcher":        {silent + launcher, killsAt(101), nil, HostOOM, ""},
		"long before a launcher's":      {silent + launcher, killsAt(89), nil, Killed, "earlier"},
		"long before a lost worker":     {silent + lastWordsOf("RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly"), killsAt(89), nil, PythonException, ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := actFor(t, c.script)
			e.Health.OOMKills, e.HelperKills = c.kills, c.helpers
			v := diagnose(e)
			expect(t, v, c.class, 0, c.text)
			expectCertainty(t, v, c.class != PythonException)
		})
	}
}

func TestAnOOMKillThatTheRankOutlivedIsNoCertainCause(t *testing.T) {
	loader := strings.TrimSuffix(lastWordsOf("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."), "exit 1\n")
	for script, certain := range map[string]bool{
		"stderr\n|Killed\nexit 1":           true,
		"stderr\n|Killed\nsleep 20\nexit 1": false,
		loader + "sleep 20\nexit 1":         true,
	} {
		e := actFor(t, silent+script)
		e.Health.OOMKills = killsAt(101)
		v := diagnose(e)
		expect(t, v, HostOOM, 0)
		expectCertainty(t, v, certain)
	}
}

// actFor plays a story of ranks that end by themselves, however long it takes.
func actFor(t *testing.T, script string) Evidence {
	t.Helper()
	return parseScripts(t, "=== story none nobody\n"+script)[0].until(30 * time.Minute)
}

func TestOldMeasurementsExplainNothing(t *testing.T) {
	fullAt := func(seconds float64) health.Usage {
		usage := pool(gib, gib)
		usage.Full = []health.Span{around(seconds)}
		return usage
	}
	machine := func(kill, full float64) health.Record {
		kills := killsAt(kill)
		kills.Cgroup, kills.Machine = nil, kills.Cgroup
		return health.Record{OOMKills: kills, Memory: health.Memory{Usage: fullAt(full)}}
	}
	gpu := func(g health.GPURecord) health.Record { return health.Record{GPUs: []health.GPURecord{g}} }
	xidAt := func(seconds float64) health.Record {
		return gpu(health.GPURecord{Xids: []health.Xid{{Code: 94, Class: health.XidSurvivable, LastSeconds: seconds}}})
	}
	vague := lastWordsOf("RuntimeError: CUDA error: unknown error")
	oom := lastWordsOf("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 40.00 GiB " +
		"of which 512.00 MiB is free. Of the allocated memory 38.00 GiB is allocated by PyTorch")
	for name, c := range map[string]struct {
		script  string
		record  health.Record
		class   Class
		certain bool
		text    string
	}{
		"a kill on a full machine":    {silent + "signal SIGKILL", machine(101, 100), HostOOM, false, ""},
		"a kill on it long before":    {silent + "signal SIGKILL", machine(50, 100), Killed, true, ""},
		"a machine that was full":     {silent + "signal SIGKILL", machine(101, 50), Killed, true, "perhaps this one"},
		"memory that was full":        {silent + lastWordsOf("MemoryError"), machine(50, 50), HostOOM, true, "but not at the time"},
		"shm that is full":            {silent + "signal SIGBUS", health.Record{Shm: fullAt(101)}, ShmExhausted, true, ""},
		"shm that was full":           {silent + "signal SIGBUS", health.Record{Shm: fullAt(90)}, NativeCrash, true, ""},
		"the same, and no space":      {silent + lastWordsOf("OSError: [Errno 28] No space left on device"), health.Record{Shm: fullAt(50)}, DiskFull, true, ""},
		"the same, and a loader's":    {silent + lastWordsOf("RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error."), health.Record{Shm: fullAt(50)}, ShmExhausted, false, "but not at the time"},
		"an Xid at the error":         {working + vague, xidAt(100), GPUHardware, true, "Xid 94"},
		"an Xid with no work since":   {silent + vague, xidAt(50), GPUHardware, false, "Xid 94"},
		"the same, and a late flush":  {silent + strings.Replace(vague, "exit 1", "stdout\n|step 9 loss 2.41\nexit 1", 1), xidAt(50), GPUHardware, false, "Xid 94"},
		"an Xid that it got over":     {working + vague, xidAt(50), CUDAError, true, "carried on after an earlier fault"},
		"the same, and an exit":       {working + "exit 3", xidAt(50), ExitCode, true, "Xid 94"},
		"an ECC error at the error":   {working + vague, gpu(health.GPURecord{UncorrectedECC: new(int64(1)), UncorrectedECCSeconds: 101}), GPUHardware, true, "ECC"},
		"an ECC error that it passed": {working + vague, gpu(health.GPURecord{UncorrectedECC: new(int64(1)), UncorrectedECCSeconds: 50}), CUDAError, true, "ECC"},
		"a GPU that came back":        {working + vague, gpu(health.GPURecord{Lost: true, LostSeconds: 50}), CUDAError, true, "earlier fault"},
		"a neighbour that left":       {working + oom, gpu(health.GPURecord{AtPeak: &health.Shares{NeighbourBytes: 30 * gib}, NeighboursLeftSeconds: 50}), CUDAOOM, true, "own tensors"},
		"one that left afterwards":    {working + oom, gpu(health.GPURecord{AtPeak: &health.Shares{NeighbourBytes: 30 * gib}, NeighboursLeftSeconds: 102}), CUDAOOM, true, "outside this job"},
	} {
		t.Run(name, func(t *testing.T) {
			e := actFor(t, c.script)
			e.Health = c.record
			v := diagnose(e)
			expect(t, v, c.class, 0, c.text)
			expectCertainty(t, v, c.certain)
		})
	}
}

const sideCrash = "Fatal Python error: Segmentation fault\n\nCurrent thread 0x1 (most recent call first):\n  File \"/srv/job/side.py\", line 3 in run\n"

func TestAChildsDeathExplainsOnlyWhatFollowsIt(t *testing.T) {
	for name, die := range map[string]func(*Evidence, time.Duration) Class{
		"an orphan's OOM kill": func(e *Evidence, at time.Duration) Class {
			e.Orphans, e.Health.OOMKills = []Orphan{{PID: 7, Command: "python", Exit: *killed(at, syscall.SIGKILL)}}, killsAt(at.Seconds())
			return HostOOM
		},
		"an orphan's crash": func(e *Evidence, at time.Duration) Class {
			e.Orphans = []Orphan{{PID: 7, Command: "python", Exit: *killed(at, syscall.SIGSEGV)}}
			return NativeCrash
		},
		"a crash dump": func(e *Evidence, at time.Duration) Class {
			e.Ranks[0].Crashes = []Dump{{PID: 7, Text: sideCrash, At: at}}
			return NativeCrash
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := actFor(t, silent+"exit 3")
			class := die(&e, 99*time.Second)
			expect(t, diagnose(e), class, 0)
			die(&e, 80*time.Second)
			expect(t, diagnose(e), ExitCode, 0, "well before that")

			e = stalled(dumpAt(90))
			e.Ranks[0].Exit = nil
			die(&e, 50*time.Minute)
			expect(t, diagnose(e), class, 0, "stood still")
			die(&e, time.Minute)
			expect(t, diagnose(e), Hang, 0, "well before that")
		})
	}
}

func TestAnOldCrashDoesNotExplainAStallThatGoesOn(t *testing.T) {
	for at, class := range map[time.Duration]Class{time.Minute: Hang, time.Hour: NativeCrash} {
		rank := Rank{PID: 100, Stdout: []Chunk{{At: time.Hour, Data: []byte("step 120 loss 2.41\n")}}, Crashes: []Dump{{PID: 7, Text: sideCrash, At: at}}}
		expect(t, diagnose(Evidence{WorldSize: 1, Ranks: []Rank{rank}, Stall: &Stall{For: time.Minute}}), class, 0)
	}
}
