package report

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"pgregory.net/rapid"

	"muster/health"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
	"muster/shm"
)

func TestSummaryOfAFailure(t *testing.T) {
	const want = `muster: failed after 14m 02s: rank 2 ran out of GPU memory

  where    train.py:88 in forward, on GPU 2 (A100, 40 GiB)
  error    torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 310.00
           MiB
  why      all of the memory was this job's, rising 2.6 GiB a minute
  VRAM     ▁▂▂▃▃▄▄▅▅▅▆▆▇▇██  peak 39.5 GiB of 40 GiB on GPU 2 · A100
  try      memory grew with every step: look for tensors kept across iterations

  rank 2        exit 1  cause
  ranks 0-1, 3  exit 1  knock-on: connection closed by peer

  reclaimed 2 processes · full report: muster report 7f3a9c01
`
	r := Build(runOf(Failed, outOfMemory(4)))
	if got := r.Summary(Style{Kept: true}); got != want {
		t.Errorf("got\n%s", got)
	}
	coloured := r.Summary(Style{Color: true, Kept: true})
	if stripped := strings.Join(mapped(strings.Split(coloured, "\n"), display.Plain), "\n"); coloured == want || stripped != want {
		t.Errorf("colour must be the only difference:\n%s", coloured)
	}
}

func TestSummaryShowsTheLastLinesWhereNoneNamesTheCause(t *testing.T) {
	a := outOfMemory(4)
	a.Verdict.Cause.Error, a.Verdict.Cause.LastLines = "", []string{"1", "2", "3", "", "  ^^^^", "4", "loss is nan"}
	const want = "\n  output   2\n           3\n           4\n           loss is nan\n\n"
	if got := Build(runOf(Failed, a)).Summary(Style{}); !strings.Contains(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestShortSummaries(t *testing.T) {
	stopped := runOf(Stopped, Attempt{})
	stopped.StopSignal = syscall.SIGTERM
	unstarted := runOf(Failed)
	unstarted.Error = "cannot find train.py;\x1b[2J check the path"
	refused := runOf(Refused)
	refused.Findings = []health.Finding{
		{Severity: health.Warning, Text: "/dev/shm is small", Fix: "enlarge it"},
		{Severity: health.Failure, Text: "GPU 0 is taken", Fix: "choose another"},
	}
	leaky := Attempt{Shm: shm.Result{Semaphores: 1, Segments: 3, Bytes: gib}}
	untidy := Attempt{Stopped: []proc.Process{{Name: "upload"}}, Shm: shm.Result{Kept: []shm.Object{{Name: "/dev/shm/data", Bytes: gib}}}}
	for want, run := range map[string]*Run{
		"muster: succeeded after 14m 02s\n":                                             runOf(Succeeded, Attempt{}),
		"muster: succeeded after 14m 02s · reclaimed 1 semaphore, 3 segments (1 GiB)\n": runOf(Succeeded, leaky),
		"muster: succeeded after 14m 02s\n\n  stopped  left running by the job: upload\n" +
			"  kept     1 object: /dev/shm/data (1 GiB)\n\n  reclaimed 1 process\n": runOf(Succeeded, untidy),
		"muster: refused to start: 1 check failed\n\n" +
			"  problem  GPU 0 is taken\n  try      choose another\n  warning  /dev/shm is small; enlarge it\n": refused,
		"muster: stopped by SIGTERM after 14m 02s\n":     stopped,
		"muster: cannot find train.py; check the path\n": unstarted,
		"muster: succeeded after 14m 02s and 1 restart\n\n" +
			"  changed  --batch-size 32, since attempt 2\n  earlier  attempt 1: rank 2 ran out of GPU memory\n\n  reclaimed 2 processes\n": runOf(
			Succeeded, outOfMemory(4), Attempt{Changed: "--batch-size 32"}),
	} {
		if got := Build(run).Summary(Style{}); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestRestartFacts(t *testing.T) {
	// Each letter is an attempt's failure. A capital one ran with a smaller batch.
	for attempts, want := range map[string]string{
		"a":       "",
		"aBBB":    "bs=32, since attempt 2; attempts 2-3: b; attempt 1: a",
		"abbbb":   "attempts 2-4: b; attempt 1: a",
		"aabcbcb": "attempt 6: c; attempt 5: b; attempts 1-2: a",
		strings.Repeat("a", firstTries+1) + strings.Repeat("A", lastTries+1): fmt.Sprintf(
			"bs=32, since attempt %[1]d or earlier; attempts %[1]d-%d: a; attempts 1-%d: a", firstTries+3, firstTries+lastTries+1, firstTries),
	} {
		run := runOf(Failed)
		for _, letter := range strings.Split(attempts, "") {
			a := outOfMemory(4)
			a.Verdict.Cause.Summary = strings.ToLower(letter)
			if letter != a.Verdict.Cause.Summary {
				a.Changed = "bs=32"
			}
			run.Add(a)
		}
		if got := strings.Join(mapped(Build(run).restartFacts(), func(f fact) string { return f.Text }), "; "); got != want {
			t.Errorf("%s: got %q, want %q", attempts, got, want)
		}
	}
}

func TestManyRefusalsKeepEachFix(t *testing.T) {
	run := runOf(Refused)
	run.Findings = append(slices.Repeat([]health.Finding{{Severity: health.Failure, Text: "a GPU is taken", Fix: "wait"}}, 64),
		health.Finding{Severity: health.Failure, Text: "the port is taken", Fix: "choose another"})
	summary := Build(run).Summary(Style{})
	if !strings.HasSuffix(summary, "· a GPU is taken\n  try      wait\n  problem  the port is taken\n  try      choose another\n") {
		t.Errorf("got\n%s", summary)
	}
}

func TestLastFailure(t *testing.T) {
	const want = "attempt 2 failed after 14m 02s: rank 2 ran out of GPU memory (train.py:88)"
	if got := runOf(Failed, Attempt{}, outOfMemory(4)).LastFailure(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		21 * time.Millisecond: "21ms", 3240 * time.Millisecond: "3.2s", 59600 * time.Millisecond: "1m 00s",
		123 * time.Minute: "2h 03m", 76 * time.Hour: "3d 04h",
	} {
		if got := duration(d); got != want {
			t.Errorf("%v is %q, want %q", d, got, want)
		}
	}
}

func hostileText() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{
		"word ", "\n", "\r", "\t", "\x1b[2J", "\x1b]0;x\a", "\x1b", "\u009b", "\u202e", "\xff", "損失", "😀", "\u0301", "…",
		strings.Repeat("x", 200), strings.Repeat("many words ", 40),
	})
	return rapid.Map(rapid.SliceOfN(piece, 0, 8), func(pieces []string) string { return strings.Join(pieces, "") })
}

func assertOnlyText(t rapid.TB, form, text string) {
	steering := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, steering) {
		t.Fatalf("the %s can steer a terminal: %q", form, text)
	}
}

func assertOneScreen(t rapid.TB, summary string) {
	lines := strings.Split(strings.TrimSuffix(summary, "\n"), "\n")
	if len(lines) > 25 || slices.ContainsFunc(lines, func(line string) bool { return displaywidth.String(line) > 80 }) {
		t.Fatalf("%d lines:\n%s", len(lines), summary)
	}
}

func TestSummaryAlwaysFitsOneScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text")
		r := Build(saying(text))
		// A report that is read from a file has not been through Build.
		r.Cause, r.ID, r.Error = saying(text).last.Verdict.Cause, text, hostileText().Draw(t, "error")
		r.Outcome = rapid.SampledFrom([]Outcome{Succeeded, Failed, Stopped, Refused, Outcome(text)}).Draw(t, "outcome")
		r.Checks = slices.Repeat([]health.Finding{{Severity: health.Failure, Text: text, Fix: text}}, rapid.IntRange(0, 40).Draw(t, "checks"))
		for range rapid.IntRange(0, 40).Draw(t, "groups") {
			ranks := rapid.SliceOf(rapid.IntRange(0, 4095)).Draw(t, "ranks")
			r.Groups = append(r.Groups, diagnose.Group{Ranks: ranks, Ending: diagnose.Ending{Signal: &text}, Note: text})
		}
		r.Findings = slices.Repeat(saying(text).Found, rapid.IntRange(0, 10).Draw(t, "findings"))
		r.Stacks = slices.Repeat(saying(text).last.Verdict.Stacks, rapid.IntRange(0, 10).Draw(t, "stacks"))
		r.Calls = rapid.SampledFrom([]*diagnose.CallTable{nil, {}, saying(text).last.Verdict.Calls}).Draw(t, "calls")
		r.Cause = rapid.SampledFrom([]*diagnose.Cause{nil, r.Cause}).Draw(t, "cause")
		r.Training.Steps, r.Training.StepSeconds = rapid.Int64().Draw(t, "steps"), rapid.Float64().Draw(t, "step time")
		assertOneScreen(t, r.Summary(Style{Kept: true}))
		for form, text := range forms(r) {
			assertOnlyText(t, form, text)
		}
	})
}

func TestAFullScreenKeepsTheCauseAndTheFix(t *testing.T) {
	r := Build(saying(strings.Repeat("many words ", 40)))
	r.Calls = nil
	summary := r.Summary(Style{Kept: true})
	for _, want := range []string{"  error ", "  try ", "  VRAM ", "  rank 2 ", "  alive ", "muster report 7f3a9c01"} {
		if !strings.Contains(summary, want) {
			t.Errorf("no %q in\n%s", want, summary)
		}
	}
}
