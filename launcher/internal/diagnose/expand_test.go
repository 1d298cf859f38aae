package diagnose

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"muster/health"
	"muster/launcher/internal/inner"
)

const (
	launcherPID = 10
	keyError    = "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 7, in <module>\n    load()\nKeyError: 'labels'\n"
	peerClosed  = "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 9, in <module>\n    step()\nRuntimeError: Connection closed by peer\n"
	childFailed = "Traceback (most recent call last):\n  File \"/bin/torchrun\", line 1, in <module>\n    main()\nChildFailedError: train.py FAILED\n"
)

// solo is a launcher with three ranks, which has failed after 20 s.
type solo struct{ Evidence }

func newSolo() *solo {
	s := &solo{Evidence{
		Dir: "/srv/job", Solo: true, FindsRanks: true, WorldSize: 1, Teardown: 21 * time.Second, Living: map[int]int{},
		Ranks: []Rank{{PID: launcherPID, Exit: exited(20*time.Second, 7)}}, Processes: []inner.Process{{PID: launcherPID, Started: 1}},
	}}
	for rank := range 3 {
		s.Processes = append(s.Processes, inner.Process{
			PID: launcherPID + 1 + rank, Started: time.Second, Ancestors: []int{launcherPID},
			Claims: []inner.Claim{{Source: inner.Group, Rank: rank, Local: rank, World: 3}},
		})
	}
	return s
}

func (s *solo) prints(second time.Duration, text string) {
	s.Ranks[0].Stderr = append(s.Ranks[0].Stderr, Chunk{At: second * time.Second, Data: []byte(text)})
}

// raises takes -1 for the launcher.
func (s *solo) raises(rank int, second time.Duration, text string) {
	p := &s.Processes[rank+1]
	p.Raised = &inner.Words{At: second * time.Second, Text: text}
	s.Ranks[0].Raised = append(s.Ranks[0].Raised, Dump{PID: p.PID, Text: text, At: p.Raised.At, Topmost: rank < 0})
	s.prints(second, text)
}

func (s *solo) reaps(rank int, second time.Duration, code int) {
	s.Processes[0].Reaped = append(s.Processes[0].Reaped, inner.Reaped{At: second * time.Second, PID: launcherPID + 1 + rank, Code: code})
}

func (s *solo) stops(second time.Duration, ranks ...int) {
	for _, rank := range ranks {
		s.Processes[0].Signalled = append(s.Processes[0].Signalled, inner.Signalled{At: second * time.Second, PID: launcherPID + 1 + rank})
		s.reaps(rank, second+1, -int(syscall.SIGTERM))
	}
}

func TestTheJobsOwnRanksAreBlamed(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(*solo)
		want string
	}{
		"an exception after its effect": {func(s *solo) {
			s.raises(0, 10, peerClosed)
			s.raises(2, 11, keyError)
			s.reaps(0, 12, 1)
			s.stops(12, 1, 2)
			s.raises(-1, 19, childFailed)
		}, "python-exception true: rank 2 raised KeyError"},
		"a kill, whose effect was printed but not recorded": {func(s *solo) {
			s.prints(10, peerClosed)
			s.reaps(1, 11, -9)
			s.stops(11, 0, 2)
		}, "killed true: rank 1 was killed by SIGKILL"},
		"a kill for memory that was reaped late": {func(s *solo) {
			s.Health.OOMKills = health.OOMKills{Cgroup: new(int64(1)), Latest: []health.KillSpan{{Span: health.Span{FromSeconds: 6, ToSeconds: 7}, Count: 1}}}
			s.reaps(1, 12, -9)
			s.stops(12, 0, 2)
		}, "host-oom true: rank 1 was killed for want of host memory"},
		"aborts that only follow an exception": {func(s *solo) {
			s.prints(10, "terminate called after throwing an instance of 'gloo::IoException'\n  what():  Connection closed by peer\n")
			s.raises(1, 11, keyError)
			s.reaps(0, 11, -6)
			s.reaps(2, 11, -6)
			s.reaps(1, 12, 1)
		}, "python-exception true: rank 1 raised KeyError"},
		"a rank that a shell reaped": {func(s *solo) {
			s.raises(0, 10, peerClosed)
			s.raises(2, 10, peerClosed)
		}, "exit-code false: rank 1 probably ended without a word"},
		"a peer on another machine": {func(s *solo) {
			for rank := range 3 {
				s.Processes[rank+1].Claims[0].World = 6
				s.raises(rank, 10, peerClosed)
			}
		}, "network false: ranks 0-2 lost the connection to a peer, probably through the network"},
		"the launcher's own error": {func(s *solo) {
			for rank := range 3 {
				s.reaps(rank, 10, -15)
			}
			s.raises(-1, 11, keyError)
		}, "python-exception true: the job raised KeyError"},
		"an error of a thread in any rank": {func(s *solo) {
			s.Ranks[0].Exit, s.Stall = nil, &Stall{For: 10 * time.Second, Ended: true}
			s.Living = map[int]int{10: 1, 11: 10, 12: 10, 13: 10}
			s.prints(10, "Exception in thread Thread-1:\n"+keyError)
		}, "python-exception false: the job probably raised KeyError, and then stood still"},
	} {
		s := newSolo()
		test.act(s)
		v := Conclude([]Findings{Examine(Expand(s.Evidence))}, nil)
		if v.Cause == nil {
			t.Errorf("%s: no cause", name)
		} else if got := fmt.Sprintf("%s %v: %s", v.Cause.Class, v.Cause.Certain, v.Cause.Summary); got != test.want || s.Stall == nil && v.ExitStatus != 7 {
			t.Errorf("%s: got %q and status %d, want %q", name, got, v.ExitStatus, test.want)
		}
	}
}

func TestEachOfTheJobsOwnRanksGetsItsFullestGPU(t *testing.T) {
	s := newSolo()
	s.Health.GPUs = []health.GPURecord{
		{UUID: "a", LocalRanks: []int{0}, RankPeaks: []health.RankPeak{{LocalRank: 0, Bytes: 9}, {LocalRank: 1, Bytes: 1}}},
		{UUID: "b", LocalRanks: []int{0}, RankPeaks: []health.RankPeak{{LocalRank: 1, Bytes: 9}}},
	}
	s.raises(1, 10, "Traceback (most recent call last):\ntorch.OutOfMemoryError: CUDA out of memory.\n")
	s.reaps(1, 11, 1)
	s.stops(11, 0, 2)
	if cause := Conclude([]Findings{Examine(Expand(s.Evidence))}, nil).Cause; cause.Class != CUDAOOM || cause.GPU != "b" {
		t.Errorf("got %+v", cause)
	}
}
