package diagnose

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"muster/launcher/internal/collective"
)

func TestCallsBearOnTheRuling(t *testing.T) {
	side := func(operation, location string, elements int64, ranks ...int) collective.Side {
		return collective.Side{Ranks: ranks, Operation: operation, Elements: elements, Place: collective.Place{Location: location}}
	}
	blocking := func(kind collective.Kind, unknown []int, sides ...collective.Side) *collective.Difference {
		return &collective.Difference{Kind: kind, Sides: sides, Unknown: unknown, Blocking: true, Certain: len(unknown) == 0}
	}
	handling := func(d *collective.Difference, rank int, inCall bool, text string) *collective.Difference {
		with := *d
		with.Handled = []collective.Handled{{Ranks: []int{rank}, Exception: collective.Exception{Error: text}, InCall: inCall}}
		return &with
	}
	fails := func(text string, exit *Exit) Rank {
		return Rank{Stderr: []Chunk{{At: time.Second, Data: []byte(text)}}, Exit: exit}
	}
	var (
		waits     = Rank{Sent: []SentSignal{{time.Minute, syscall.SIGTERM}}}
		finishes  = Rank{Exit: exited(time.Second, 0)}
		raises    = fails(keyError, exited(2*time.Second, 1))
		loses     = fails(peerClosed, exited(2*time.Second, 1))
		aborts    = fails("  what():  [enforce fail at pair.cc:510] op.preamble.length <= op.nbytes. 8 vs 4\n", killed(time.Second, syscall.SIGABRT))
		lone      = blocking(collective.Operation, nil, side("all_gather", "a.py:1", 1, 1), side("all_reduce", "a.py:2", 8, 0, 2))
		neverCame = blocking(collective.Missing, nil, side("", "", 0, 2), side("barrier", "a.py:2", 0, 0, 1))
		survived  = &collective.Difference{Kind: collective.DType, Sides: lone.Sides, Certain: true}
	)
	aborts.Crashes = []Dump{{Text: "Fatal Python error: Aborted\n\nThread 0x1 (most recent call first):\n  File \"a.py\", line 2 in <module>\n"}}
	for name, test := range map[string]struct {
		ranks      []Rank
		hung       bool
		difference *collective.Difference
		want       string // class, rank, certainty, status and the sides shown
	}{
		"a hang":                         {[]Rank{waits, waits, waits}, true, lone, "collective-mismatch 1 true 124 2"},
		"a call made while cleaning up":  {[]Rank{loses, raises, loses}, false, lone, "python-exception 1 true 1 0"},
		"a difference that was survived": {[]Rank{waits, waits, waits}, true, survived, "hang -1 true 124 0"},
		"a rank that never came": {[]Rank{waits, waits, waits}, true,
			blocking(collective.Missing, nil, side("", "", 0, 2), side("barrier", "a.py:2", 0, 0, 1)), "hang 2 false 124 2"},
		"one rank leaves early": {[]Rank{loses, loses, finishes}, false,
			blocking(collective.Missing, nil, side("", "", 0, 2), side("barrier", "a.py:2", 0, 0, 1)), "exit-code 2 true 1 2"},
		"one rank makes a call too many": {[]Rank{finishes, loses, finishes}, false,
			blocking(collective.Missing, nil, side("barrier", "a.py:2", 0, 1), side("", "", 0, 0, 2)), "collective-mismatch 1 true 1 2"},
		"the odd rank aborts": {[]Rank{aborts, loses, loses}, false,
			blocking(collective.Unanswered, []int{0}, side("all_reduce", "a.py:5", 8, 1, 2)), "collective-mismatch 0 true 134 2"},
		"another rank aborts": {[]Rank{aborts, loses, loses}, false,
			blocking(collective.Size, []int{0}, side("all_reduce", "a.py:2", 4, 1), side("all_reduce", "a.py:2", 99, 2)), "collective-mismatch 2 true 134 2"},

		"a wait in a finally block": {[]Rank{waits, waits, waits}, true, handling(lone, 2, true, "KeyError: 'labels'"), "python-exception 2 false 124 2"},
		"an exception of any name":  {[]Rank{waits, waits, waits}, true, handling(lone, 2, true, "Skip"), "python-exception 2 false 124 2"},
		"an exit behind that wait":  {[]Rank{waits, waits, waits}, true, handling(lone, 2, true, "SystemExit"), "python-exception 2 false 124 2"},
		"out of memory behind it": {[]Rank{waits, waits, waits}, true,
			handling(lone, 1, true, "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"), "cuda-oom 1 false 124 2"},
		"a timeout behind it": {[]Rank{waits, waits, waits}, true,
			handling(lone, 2, true, "RuntimeError: [unbound_buffer.cc:78] Timed out waiting 5000ms for recv operation to complete"), "collective-mismatch 1 true 124 2"},
		"a handler that waits for a stuck rank": {[]Rank{waits, waits, waits}, true, handling(neverCame, 0, true, "OSError"), "hang 2 false 124 2"},
		"a rank that is stuck in a handler":     {[]Rank{waits, waits, waits}, true, handling(neverCame, 2, false, "OSError"), "hang 2 false 124 2"},

		"an abort without any dump": {[]Rank{aborts, loses, loses}, false, nil, "collective-mismatch 0 false 134 0"},
	} {
		e := Evidence{Ranks: test.ranks, Teardown: time.Minute}
		if test.hung {
			e.Stall = &Stall{For: time.Minute, Ended: true}
		}
		for i := range e.Ranks {
			e.Ranks[i].Rank = i
		}
		j := join([]Findings{Examine(e)}, nil)
		r, table := j.withCalls(j.decide(), test.difference)
		cause, rank, sides := j.cause(r), -1, 0
		if cause.Rank != nil {
			rank = *cause.Rank
		}
		if table != nil {
			sides = len(table.Sides)
		}
		if got := fmt.Sprintf("%s %d %v %d %d", cause.Class, rank, cause.Certain, j.exitStatus(r), sides); got != test.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, cause.Summary, test.want)
		}
	}
}
