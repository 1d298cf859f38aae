package diagnose

import (
	"slices"
	"testing"
	"time"
)

func TestErrorsThatWereReadLate(t *testing.T) {
	const (
		ms         = time.Millisecond
		valueError = "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 3, in <module>\n    wait()\nValueError: no answer\n"
	)
	// Rank 0 prints its error at 1,021 ms, and is read at once.
	for name, c := range map[string]struct {
		text               string
		at, delay, raiseAt time.Duration
		summary, evidence  string
	}{
		"the hook knows the time": {keyError, 1051 * ms, 50 * ms, 1002 * ms, "rank 1 raised KeyError", ""},
		"it knows a later time":   {keyError, 1051 * ms, 50 * ms, 1040 * ms, "rank 0 raised ValueError", ""},
		"either may be first":     {keyError, 1051 * ms, 50 * ms, 0, "rank 0 raised ValueError, probably", "perhaps a moment before, rank 1 raised KeyError"},
		"later all the same":      {keyError, 1101 * ms, 50 * ms, 0, "rank 0 raised ValueError", ""},
		"read at once":            {keyError, 1051 * ms, 0, 0, "rank 0 raised ValueError", ""},
		"the same error":          {valueError, 1051 * ms, 50 * ms, 0, "both ranks raised ValueError", ""},
	} {
		late := Rank{Rank: 1, LocalRank: 1, PID: 11, Exit: exited(2*time.Second, 1), Stdout: []Chunk{{At: c.at, Delay: c.delay, Data: []byte(c.text)}}}
		if c.raiseAt != 0 {
			late.Raised = []Dump{{PID: 11, Text: c.text, At: c.raiseAt}}
		}
		prompt := Rank{PID: 10, Exit: exited(2*time.Second, 1), Stderr: []Chunk{{At: 1021 * ms, Data: []byte(valueError)}}}
		cause := diagnose(Evidence{Dir: "/srv/job", WorldSize: 2, Teardown: 2001 * ms, Ranks: []Rank{prompt, late}}).Cause
		if cause.Summary != c.summary || cause.Certain != (c.evidence == "") || c.evidence != "" && !slices.Contains(cause.Evidence, c.evidence) {
			t.Errorf("%s: got %+v", name, cause)
		}
	}
}

func TestALineThatWasReadLateDoesNotShowThatAnErrorWasSurvived(t *testing.T) {
	rank := Rank{
		PID: 10, Exit: exited(2*time.Second, 1),
		Stderr: []Chunk{{At: time.Second, Data: []byte(keyError)}},
		Stdout: []Chunk{{At: time.Second + 55*time.Millisecond, Delay: 50 * time.Millisecond, Data: []byte("step 12 loss 0.5\n")}},
	}
	if cause := diagnose(Evidence{Dir: "/srv/job", WorldSize: 1, Ranks: []Rank{rank}}).Cause; cause.Class != PythonException {
		t.Errorf("got %+v", cause)
	}
}
