package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSplittingOnlyTheEndGivesTheSameRelevantLines(t *testing.T) {
	pieces := []string{"step %d loss 0.5 and more words to fill the line, as a real one has\n", "\r %d%%|###| 1/9 [00:01<00:08]", "chatter %d\n", "KeyError: %d\n"}
	rapid.Check(t, func(t *rapid.T) {
		var rank Rank
		at := time.Duration(0)
		for i := range rapid.IntRange(0, 12).Draw(t, "reads") {
			at += rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Second}).Draw(t, "pause")
			stream := rapid.SampledFrom([]*[]Chunk{&rank.Stdout, &rank.Stderr}).Draw(t, "stream")
			text := strings.Repeat(fmt.Sprintf(rapid.SampledFrom(pieces).Draw(t, "piece"), i), rapid.SampledFrom([]int{1, 150, 900}).Draw(t, "count"))
			*stream = append(*stream, Chunk{At: at, Data: []byte(text)})
		}
		f := fate{stoppedAt: rapid.SampledFrom([]time.Duration{never, at, at / 2}).Draw(t, "stop")}
		all := linesOf(rank)
		lines, from := splitEnd(&rank, f.stoppedAt)
		if !slices.Equal(lines[from:], all[workedFrom(all, f.stoppedAt-exitFlush):]) || !slices.Equal(lastLinesOf(lines, f.stoppedAt), lastLinesOf(all, f.stoppedAt)) {
			t.Fatalf("got %d lines from %d of %d", len(lines), from, len(all))
		}
	})
}

func TestAnErrorBeforeAFlushOfWorkStillCounts(t *testing.T) {
	e := act(t, raising("KeyError: 'x'"))
	r := &e.Ranks[0]
	r.Stdout = append(r.Stdout, Chunk{At: r.Exit.At - time.Millisecond, Data: []byte(strings.Repeat("step 12 loss 0.5\n", 4000))})
	if cause := diagnose(e).Cause; cause == nil || !strings.Contains(cause.Error, "KeyError") {
		t.Errorf("got %+v", cause)
	}
}

func TestAnErrorBeforeRedrawsOfAnIdleBarStillCounts(t *testing.T) {
	redraws := strings.Repeat(`\r 12%|#  | 12/100 [00:03<00:22, 4.00it/s]`, 300)
	e := act(t, "rank victim\nrank\nstderr\n|@top\n|torch.OutOfMemoryError: CUDA out of memory.\nstdout\n|"+redraws+"\nhang")
	expect(t, diagnose(e), CUDAOOM, 1)
}

func TestAKilledRankKeepsTheErrorThatItHadJustGotOver(t *testing.T) {
	steps := strings.Repeat("|step 12 loss 0.5\n", 300)
	e := act(t, "rank\nstderr\n|@caught\n|MemoryError\nsleep 1\nstdout\n"+steps+"sleep 1\nsignal SIGKILL")
	expect(t, diagnose(e), Killed, 0, "carried on after an earlier error: MemoryError")
}

func BenchmarkKillAfterABurst(b *testing.B) {
	e := act(b, "rank\nsignal SIGKILL\n"+strings.Repeat("rank\nhang\n", 7))
	var text []byte
	for step := range 3800 {
		text = fmt.Appendf(text, "step %4d loss 0.123456 lr 3.0e-4 tokens/s 51234 grad-norm 1.02\n", step)
	}
	for i := range e.Ranks {
		e.Ranks[i].Stdout, e.Ranks[i].Stderr = []Chunk{{At: -2 * time.Second, Data: text}}, []Chunk{{At: -time.Second, Data: text}}
	}
	for b.Loop() {
		diagnose(e)
	}
}

func TestOnlyTheEndOfARankThatWasKilledAtWorkIsScanned(t *testing.T) {
	steps := strings.Repeat("|step 1 loss 0.5\n", 4000)
	for first, whole := range map[string]bool{"|loading\n": false, "|CUDA out of memory\n": true} {
		e := act(t, "rank\nstdout\n"+first+steps+"sleep 1\nsignal SIGKILL")
		if _, lines := scanOutput(&e, &e.Ranks[0], fateOf(&e, &e.Ranks[0])); (len(lines) > 4000) != whole {
			t.Errorf("after %q, %d lines were split", first, len(lines))
		}
	}
}
