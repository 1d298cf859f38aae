package diagnose

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	ms         = time.Millisecond
	valueError = "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 3, in <module>\n    wait()\nValueError: no answer\n"
)

func TestErrorsThatWereReadLate(t *testing.T) {
	const doubt, together, second = ", and probably failed first", "at about the same time, ", "rank 1 raised KeyError at train.py:7: 'labels'"
	// Rank 0 prints its error at 1,021 ms, and is read at once.
	for name, c := range map[string]struct {
		text               string
		at, delay, raiseAt time.Duration
		summary, evidence  string
	}{
		"the hook knows the time": {keyError, 1051 * ms, 50 * ms, 1002 * ms, "rank 1 raised KeyError" + doubt, together + "rank 0 raised ValueError at train.py:3: no answer"},
		"it knows a later time":   {keyError, 1051 * ms, 50 * ms, 1040 * ms, "rank 0 raised ValueError" + doubt, together + second},
		"either may be first":     {keyError, 1051 * ms, 50 * ms, 0, "rank 0 raised ValueError" + doubt, "perhaps before that, " + second},
		"later all the same":      {keyError, 1401 * ms, 50 * ms, 0, "rank 0 raised ValueError", "besides, " + second},
		"read at once":            {keyError, 1051 * ms, 0, 0, "rank 0 raised ValueError" + doubt, together + second},
		"the same error":          {valueError, 1051 * ms, 50 * ms, 0, "both ranks raised ValueError", ""},
	} {
		late := Rank{Rank: 1, LocalRank: 1, PID: 11, Exit: exited(2*time.Second, 1), Stdout: []Chunk{{At: c.at, Delay: c.delay, Data: []byte(c.text)}}}
		if c.raiseAt != 0 {
			late.Raised = []Dump{{PID: 11, Text: c.text, At: c.raiseAt}}
		}
		prompt := Rank{PID: 10, Exit: exited(2*time.Second, 1), Stderr: []Chunk{{At: 1021 * ms, Data: []byte(valueError)}}}
		cause := diagnose(Evidence{Dir: "/srv/job", WorldSize: 2, Teardown: 2001 * ms, Ranks: []Rank{prompt, late}}).Cause
		if cause.Summary != c.summary || cause.Certain == strings.HasSuffix(c.summary, doubt) || c.evidence != "" && !slices.Contains(cause.Evidence, c.evidence) {
			t.Errorf("%s: got %+v", name, cause)
		}
	}
}

func TestARankThatWasReadLateKeepsItsDelayAmongOthersOfItsKind(t *testing.T) {
	raises := func(rank int, text string, at, delay time.Duration) Rank {
		return Rank{Rank: rank, LocalRank: rank, Exit: exited(2*time.Second, 1), Stdout: []Chunk{{At: at, Delay: delay, Data: []byte(text)}}}
	}
	ranks := []Rank{raises(0, valueError, 1021*ms, 0), raises(1, keyError, 1451*ms, 450*ms), raises(2, keyError, 1430*ms, 0)}
	if cause := diagnose(Evidence{Dir: "/srv/job", WorldSize: 3, Teardown: 2001 * ms, Ranks: ranks}).Cause; cause.Certain {
		t.Errorf("got %+v", cause)
	}
}

func TestARankIsJudgedAtBothEndsOfADelay(t *testing.T) {
	const work = "step 12 loss 0.5\n"
	late := func(at time.Duration, text string) []Chunk {
		return []Chunk{{At: at, Delay: 50 * ms, Data: []byte(text)}}
	}
	failure := []Chunk{{At: time.Second, Data: []byte(keyError)}}
	caught := []Chunk{{At: time.Second, Data: []byte(expand("@caught") + "KeyError: 'x'\n")}}
	stopped := &Exit{At: 2 * time.Second, Status: syscall.WaitStatus(syscall.SIGTERM)}
	for name, c := range map[string]struct {
		rank      Rank
		blame     blameRank
		uncertain bool
	}{
		"work with the error":            {Rank{Stderr: failure, Stdout: late(1030*ms, work), Exit: exited(2*time.Second, 1)}, ownFatalError, false},
		"work with it, or after":         {Rank{Stderr: failure, Stdout: late(1070*ms, work), Exit: exited(2*time.Second, 1)}, ownFatalError, true},
		"work after a caught error":      {Rank{Stderr: caught, Stdout: late(1040*ms, work+work+work), Exit: exited(2*time.Second, 3)}, failedSilently, false},
		"work after it":                  {Rank{Stderr: failure, Stdout: late(1120*ms, work), Exit: exited(2*time.Second, 1)}, failedSilently, false},
		"an error at a launcher's stop":  {Rank{Stdout: late(1030*ms, keyError), LauncherSignal: time.Second, Exit: stopped}, ownFatalError, true},
		"an error just after a teardown": {Rank{Stdout: late(1530*ms, keyError), Sent: []SentSignal{{At: 1500 * ms}}, Exit: stopped}, errorAfterStop, false},
	} {
		if q := inquire(&Evidence{Teardown: 1500 * ms}, &c.rank); q.blame != c.blame || q.uncertain != c.uncertain {
			t.Errorf("%s: the blame is %d, and uncertain is %v", name, q.blame, q.uncertain)
		}
	}
}

func TestAnInnerRankKeepsLastWordsThatWereReadAfterItsEnd(t *testing.T) {
	rank := Rank{Exit: exited(time.Second, 3), Stdout: []Chunk{{At: 1030 * ms, Delay: 50 * ms, Data: []byte("giving up\n")}}}
	if got := inquire(&Evidence{Worker: &Rank{}}, &rank).lastLines; !slices.Equal(got, []string{"giving up"}) {
		t.Errorf("got %q", got)
	}
}
