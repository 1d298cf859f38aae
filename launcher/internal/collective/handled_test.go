package collective

import (
	"fmt"
	"strings"
	"testing"
)

func (r rank) handling(text string, line int, first, last int64) rank {
	r.handled = &recordedError{Error: text, Frames: []Frame{{"train.py", line, "main"}}, First: first, Last: last}
	return r
}

func TestOnlyAnExceptionThatSetsRanksApartIsGiven(t *testing.T) {
	const teardown = 100
	trains, cleans := after(5, gradients.waiting()), after(5, barrier.waiting())
	for name, test := range map[string]struct {
		ranks []rank
		want  string
	}{
		"one rank": {[]rank{trains, cleans.handling("KeyError: 'a'", 7, 50, 200)}, "[1] KeyError: 'a' train.py:7 true"},
		"most ranks": {[]rank{trains, cleans.handling("KeyError: 'a'", 7, 50, 50), cleans.handling("KeyError: 'b'", 7, 50, 50)},
			"[1 2] KeyError: 'a' train.py:7 true"},
		"beside a rank with none": {[]rank{cleans, trains, trains.handling("OSError", 7, 50, 50)}, "[2] OSError train.py:7 false"},
		"an absent rank":          {[]rank{trains, after(5).handling("OSError", 7, 50, 50)}, "[1] OSError train.py:7 false"},
		"on both sides":           {[]rank{trains.handling("ImportError: a", 1, 50, 50), cleans.handling("ImportError: b", 1, 50, 50)}, ""},
		"before the last call":    {[]rank{trains, cleans.handling("KeyError", 7, 2, 3)}, ""},
		"after the teardown":      {[]rank{trains, cleans.handling("SystemExit", 7, 101, 101)}, ""},
	} {
		var summaries [][]byte
		for _, dump := range dumpsOf(test.ranks...) {
			summaries = append(summaries, Summarize([]Dump{dump}, teardown, outermost, 8<<10))
		}
		var got []string
		for _, h := range Compare(summaries).Handled {
			got = append(got, fmt.Sprintf("%v %s %s %v", h.Ranks, h.Error, h.Location, h.InCall))
		}
		if strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
