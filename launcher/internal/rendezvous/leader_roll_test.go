package rendezvous

import (
	"syscall"
	"testing"
	"time"

	"muster/launcher/internal/rendezvous/store"
)

// Node a leads and has succeeded. After its pause it reads that b has succeeded too, and then what each row says.
func TestALeaderDecidesNothingUntilTheRollIsAnswered(t *testing.T) {
	const long, short = time.Minute, time.Second
	type move func(*simulation, *simulated)
	answers := func(s *simulation, b *simulated) { s.show(b); s.deliver(b) }
	hangsUp := func(s *simulation, b *simulated) { s.leader.absorb([]store.Record{{Member: b.id, Gone: "gone"}}) }
	isSilent := func(s *simulation, b *simulated) {
		s.leader.absorb([]store.Record{{Member: b.id, Gone: "gone", Silent: true}})
	}
	isStopped := func(s *simulation, b *simulated) { b.Stop(syscall.SIGTERM); s.deliver(b) }
	isKilled := func(s *simulation, b *simulated) { b.record.Signal = syscall.SIGKILL; b.post(); s.deliver(b) }
	isOlder := func(s *simulation, b *simulated) { b.say(func(r *record) { r.AnswersRoll = false }); s.deliver(b) }
	timeIsUp := func(s *simulation, _ *simulated) { s.now = s.now.Add(s.config.conf.silence) }
	for name, c := range map[string]struct {
		backend backend
		pause   time.Duration
		moves   []move
		want    string
	}{
		"nothing yet":                    {c10d, long, nil, "waits"},
		"an answer":                      {c10d, long, []move{answers}, "rules"},
		"no answer":                      {c10d, long, []move{timeIsUp}, "rules"},
		"a hang-up":                      {c10d, long, []move{hangsUp}, "was given up"},
		"a hang-up after a short pause":  {c10d, short, []move{hangsUp}, "rules"},
		"a hang-up after an answer":      {c10d, long, []move{answers, hangsUp}, "rules"},
		"a hang-up after a stop":         {c10d, long, []move{isStopped, hangsUp}, "rules"},
		"a hang-up after a kill":         {c10d, long, []move{isKilled, hangsUp}, "rules"},
		"a node that stays paused":       {c10d, long, []move{isSilent}, "rules"},
		"an older muster":                {c10d, long, []move{isOlder}, "waits"},
		"an older muster, a short pause": {c10d, short, []move{isOlder}, "rules"},
		"an older muster that hangs up":  {c10d, long, []move{isOlder, hangsUp}, "was given up"},
		"an expired lease":               {etcd, long, []move{hangsUp}, "waits"},
		"an expired lease and a new one": {etcd, long, []move{hangsUp, answers}, "rules"},
		"an expired lease and no other":  {etcd, long, []move{hangsUp, timeIsUp}, "rules"},
	} {
		s := newSimulation(t, shape{c.backend, 2, 2, 0})
		s.config.conf.keepAlive, s.config.conf.silence = 5*time.Second, 15*time.Second
		a, b := s.add("a"), s.add("b")
		s.turn(a, b)
		s.show(a)
		s.leader.callRoll(c.pause)
		for _, n := range []*simulated{a, b, a} {
			s.act(n, Succeeded)
			s.deliver(n)
			s.show(a)
		}
		for _, move := range c.moves {
			move(s, b)
		}
		got := "waits"
		if s.leader.wasGivenUp() {
			got = "was given up"
		} else if s.tellLeader(a); s.leader.board.Ruling != nil {
			got = "rules"
		}
		if got != c.want {
			t.Errorf("%s: the leader %s, want: %s", name, got, c.want)
		}
	}
}

func TestANodeThatWasGivenUpGetsTheLastRulingToo(t *testing.T) {
	s := newSimulation(t, shape{etcd, 2, 2, 0})
	a, b := s.add("a"), s.add("b")
	s.turn(a, b)
	s.show(a)
	s.tellLeader(a, store.Record{Member: b.id, Gone: "gone"})
	if s.show(b); b.ruling != nil || (<-b.events).Kind != Lost {
		t.Fatalf("it should stop its workers and wait, but has the ruling %+v", b.ruling)
	}
	s.turn(a)
	if s.show(b); b.ruling == nil || b.ruling.Unshared || string(b.heard.Verdict) != string(a.heard.Verdict) {
		t.Errorf("got %+v", b.ruling)
	}
}
