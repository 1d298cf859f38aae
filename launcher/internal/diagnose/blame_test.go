package diagnose

import (
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAFileThatOnlyOtherNodesMiss(t *testing.T) {
	const idle = "rank idle\n"
	missed := raising("FileNotFoundError: [Errno 2] No such file or directory: 'index.npy'")
	for name, c := range map[string]struct{ script, advice string }{
		"one other node":   {idle + missed + idle, "node-a did not report"},
		"all other nodes":  {idle + missed + missed, "node-a did not report"},
		"every node":       {missed + missed + missed, "none"},
		"the first node":   {missed + idle + idle, "none"},
		"at another place": {strings.Replace(missed, "@top", "@top\n|  File \"/srv/job/data.py\", line 4, in load", 1) + missed + idle, "none"},
	} {
		t.Run(name, func(t *testing.T) {
			whole := act(t, c.script)
			var nodes []Findings
			for i := range whole.Ranks {
				e := whole
				e.Node, e.Host, e.Ranks = i, "node-"+"abc"[i:i+1], whole.Ranks[i:i+1]
				nodes = append(nodes, Examine(e))
			}
			checkAdvice(t, Conclude(nodes, nil).Cause.Advice, []string{c.advice})
		})
	}
}

func TestAnotherRanksOwnErrorIsShown(t *testing.T) {
	const quoted = "rank 1 raised KeyError at train.py:7: 'labels'"
	for name, c := range map[string]struct {
		text     string
		at       time.Duration
		evidence string
		certain  bool
	}{
		"together":        {keyError, 1005 * ms, "at about the same time, " + quoted, false},
		"well after":      {keyError, 1500 * ms, "besides, " + quoted, true},
		"after the stop":  {keyError, 2100 * ms, "", true},
		"the same error":  {valueError, 1005 * ms, "the details are those of rank 0", true},
		"at another line": {strings.Replace(valueError, "line 3", "line 4", 1), 1005 * ms, "at about the same time, rank 1 raised ValueError at train.py:4: no answer", false},
	} {
		first := Rank{Exit: exited(2*time.Second, 1), Stderr: []Chunk{{At: time.Second, Data: []byte(valueError)}}}
		other := Rank{Rank: 1, LocalRank: 1, Sent: []SentSignal{{At: 2001 * ms}}, Exit: &Exit{At: 3 * time.Second, Status: syscall.WaitStatus(syscall.SIGTERM)},
			Stderr: []Chunk{{At: c.at, Data: []byte(c.text)}}}
		e := Evidence{Dir: "/srv/job", WorldSize: 2, Teardown: 2001 * ms, Ranks: []Rank{first, other}}
		near, far := e, e
		near.Ranks, far.Ranks, far.Node, far.Prompted = e.Ranks[:1], e.Ranks[1:], 1, true
		for _, cause := range []*Cause{diagnose(e).Cause, Conclude([]Findings{Examine(near), Examine(far)}, nil).Cause} {
			if *cause.Rank != 0 || cause.Certain != c.certain || strings.Join(cause.Evidence, "\n") != c.evidence {
				t.Errorf("%s: got %+v", name, cause)
			}
		}
	}
}

func TestARankThatLivedOnIsNotSurelyTheCauseWhereAnotherDied(t *testing.T) {
	livedOn := Rank{Sent: []SentSignal{{At: 2001 * ms}}, Exit: &Exit{At: 3 * time.Second, Status: syscall.WaitStatus(syscall.SIGTERM)},
		Stderr: []Chunk{{At: time.Second, Data: []byte(valueError)}}}
	stopped := livedOn
	stopped.Rank, stopped.LocalRank, stopped.Stderr = 1, 1, []Chunk{{At: 1800 * ms, Data: []byte(keyError)}}
	died := Rank{Rank: 2, LocalRank: 2, Exit: exited(2*time.Second, 1), Stderr: []Chunk{{At: 1900 * ms, Data: []byte(keyError)}}}
	cause := diagnose(Evidence{Dir: "/srv/job", WorldSize: 3, Teardown: 2001 * ms, Ranks: []Rank{livedOn, stopped, died}}).Cause
	if cause.Certain || !strings.Contains(strings.Join(cause.Evidence, "\n"), "ranks 1-2 raised KeyError") {
		t.Errorf("got %+v", cause)
	}
}
