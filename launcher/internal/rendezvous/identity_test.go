package rendezvous

import (
	"bytes"
	"strings"
	"testing"

	"muster/launcher/internal/rendezvous/store"
)

// words splits at spaces, but for the part after a colon, which is one word.
func words(line string) []string {
	head, last, found := strings.Cut(line, ": ")
	if found {
		return append(strings.Fields(head), last)
	}
	return strings.Fields(head)
}

func TestProgramOf(t *testing.T) {
	for want, lines := range map[string][]string{
		"a.py": {
			"a.py", "/mnt/3/a.py --shard 3", "python a.py b.py", "/venv/bin/python3.12 -u -W ignore -Xdev -- ./a.py -c x",
			"env A=b.py python a.py", "numactl -N 1 python a.py", "conda run -n node3 python a.py", "uv run a.py",
			"torchrun --nproc-per-node 8 a.py", "python -m torch.distributed.run --standalone a.py", "nsys profile -o out3 python a.py",
			"sh -c: A=1 exec python a.py --node 3", "bash -eo pipefail -lc: python a.py",
			"bash -c: source env.sh; cd /mnt/3 && python 'a.py' --node 3 | tee log.3", "env A=1 sh -c: python a.py --node 3",
		},
		"a.sh":       {"./a.sh 3", "bash a.sh", "sh -eu dir/a.sh -c", "bash --login -o pipefail a.sh", "timeout 1h bash a.sh"},
		"pkg.train":  {"pkg.train --lr 1", "python -m pkg.train", "python -um pkg.train", "python -mpkg.train x"},
		"train":      {"./train --config node3.py", "nice -n 5 ./train", "env A=1 timeout 60 train", "sh -c: train 3"},
		"import a/b": {"python -c: import a/b", "python3 -uc: import a/b"},
		"cd":         {"sh -c: cd /mnt/3 && ./train", "sh -c: (cd /mnt/4; ./train 4)"},
		"":           {"", "env", "python", "python -", "python -c", "sh -c", "bash -o"},
	} {
		for _, line := range lines {
			if got := programOf(words(line)); got != want {
				t.Errorf("%q runs %q, want %q", line, got, want)
			}
		}
	}
}

func TestWhoIsPlainlyOfAnotherJob(t *testing.T) {
	node := func(role, line string) identity { return identify(role, words(line), nil) }
	job := programs{}.with(node("default", "a.py --lr 1")).with(node("default", "b.py")).with(node("reader", "read.py"))
	for name, c := range map[string]struct {
		job      programs
		newcomer identity
		want     bool
	}{
		"another script":            {job, node("default", "c.py"), true},
		"another script for a role": {job, node("reader", "c.py"), true},
		"other arguments":           {job, node("default", "python a.py --lr 2"), false},
		"a later node's script":     {job, node("default", "b.py"), false},
		"a new role":                {job, node("judge", "c.py"), false},
		"a newcomer with an id":     {job, identity{}, false},
		"a job with an id":          {programs{}.with(identity{}), node("default", "c.py"), false},
		"a first round":             {nil, node("default", "c.py"), false},
	} {
		if got := c.job.exclude(c.newcomer); got != c.want {
			t.Errorf("%s: excluded is %v", name, got)
		}
	}
}

func runs(line string) func(*Options) {
	return func(o *Options) { o.ID, o.Command = "", words(line) }
}

func TestNoWordOfTheCommandIsSent(t *testing.T) {
	onBackends(t, "c10d", func(t *testing.T, c *cluster) {
		c.options.Nodes = "2"
		n := c.open(runs("sh -c: login hunter2; train"))
		n.say(func(r *record) {
			if sent := encode(r); r.Identity == (identity{}) || bytes.Contains(sent, []byte("hunter2")) {
				t.Errorf("the record is %s", sent)
			}
		})
	})
}

func TestAStrangerThatIsElectedLeavesTheJobAsItWas(t *testing.T) {
	s := newSimulation(t, shape{etcd, 1, 2, 0})
	s.config.conf.silence = patience
	add := func(id, line string) *simulated {
		n := s.add(id)
		n.config.identity = identify("default", words(line), nil)
		n.record.Identity = n.config.identity
		return n
	}
	a, b, stranger := add("a", "a.py"), add("b", "a.py"), add("stranger", "b.py")
	s.turn(a, b)
	a.dead = true
	s.deliver(a)
	if s.turn(stranger, stranger); stranger.ended != nil {
		t.Fatalf("it was turned away with no sign that the job lives: %v", stranger.ended)
	}
	s.show(b)
	s.deliver(b)
	if s.turn(stranger); stranger.ended == nil || stranger.ended.Reason != Disagreed || s.leader.board.Began.Kind != "" {
		t.Errorf("it ended with %v, and the board is %s", stranger.ended, s.board)
	}
}

func TestANodeOfTheFirstReleaseJoinsARunningJob(t *testing.T) {
	if store.Protocol != 1 {
		t.Fatal("it would be turned away at the handshake")
	}
	s := newSimulation(t, shape{c10d, 1, 2, 0})
	s.config.conf.lastCall = 0
	a := s.add("a")
	a.config.identity = identify("default", words("a.py"), nil)
	a.record.Identity = a.config.identity
	s.turn(a)
	s.tellLeader(a, store.Record{Member: "old", Data: []byte(
		`{"serial":3,"shape":{"backend":"c10d","min":1,"max":2,"restarts":0},"host":"old","role":"default","offer":{"Workers":1,"Backoffs":0}}`)})
	s.turn(a, a)
	if a.round.Nodes != 2 || s.leader.board.Warning != "" {
		t.Errorf("the board is %s", s.board)
	}
}

func TestAKilledEtcdJobTurnsNobodyAway(t *testing.T) {
	onBackends(t, "etcd", func(t *testing.T, c *cluster) {
		c.options.Conf = "keep_alive_interval=1"
		runs("a.py")(&c.options)
		for _, n := range c.start("2", 2) {
			n.kill()
		}
		expectRounds(t, meetAll(c.open(runs("b.py")), c.open(runs("b.py"))), 0, 0)
	})
}
