package diagnose

import (
	"testing"
	"time"
)

func TestAnExceptionThatWasReadLateKeepsItsOwnTime(t *testing.T) {
	const valueError = "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 3, in <module>\n    wait()\nValueError: no answer\n"
	raises := func(rank int, text string, at, readAt time.Duration) Rank {
		return Rank{
			Rank: rank, LocalRank: rank, PID: 10 + rank, Exit: exited(at+time.Second, 1),
			Stdout: []Chunk{{readAt, []byte(text)}}, Raised: []Dump{{PID: 10 + rank, Text: text, At: at}},
		}
	}
	e := Evidence{Dir: "/srv/job", WorldSize: 2, Teardown: 2001 * time.Millisecond, Ranks: []Rank{
		raises(0, valueError, 1021*time.Millisecond, 1050*time.Millisecond),
		raises(1, keyError, 1001*time.Millisecond, 1051*time.Millisecond),
	}}
	if got := Conclude([]Findings{Examine(e)}, nil).Cause.Summary; got != "rank 1 raised KeyError" {
		t.Errorf("got %q", got)
	}
}
