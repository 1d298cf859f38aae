package rendezvous

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var simulatedFault = regexp.MustCompile(`(crash|ecc|bug)@(\d+)(?:/(\d+))?`)

// classify reads words such as "crash@2/70" in a verdict: the class, the culprit and the steps. Any other failure is a bug.
func classify(verdict []byte) Fault {
	fault := Fault{Likeness: "bug"}
	for _, match := range simulatedFault.FindAllStringSubmatch(string(verdict), -1) {
		rank, _ := strconv.Atoi(match[2])
		fault.Reach.Steps, _ = strconv.ParseInt(match[3], 10, 64)
		fault.Likeness, fault.Class, fault.Summary, fault.Ranks = match[1], match[1], match[1], append(fault.Ranks, rank)
		fault.Kind = map[string]FaultKind{"crash": PossibleNodeFault, "ecc": HardwareFault}[match[1]]
	}
	return fault
}

// evictionAudit holds each eviction against what really happened to the node.
type evictionAudit struct {
	*simulation
	// faults has the class that each node has failed with, by life, round and node.
	faults map[string]string
	seen   map[string]int
}

func (a *evictionAudit) fail(n *simulated, class string) {
	if n.working {
		n.says = fmt.Sprintf(" %s@%d", class, n.seat.FirstRank)
		a.faults[fmt.Sprint(n.life, n.record.Round, n.id)] = class
		a.act(n, Failed)
		n.says = ""
	}
}

func (a *evictionAudit) check(before board, seats []seat) {
	l := a.leader
	if l.board.Life != before.Life || l.board.Round == before.Round {
		if l.board.Life == before.Life && len(l.board.Evicted) != len(before.Evicted) {
			a.t.Fatalf("a node was evicted, and no round formed: %s", a.board)
		}
		return
	}
	for _, s := range l.seats {
		n := a.node(s.Member)
		if e := l.board.findEviction(func(e eviction) bool { return e.Machine == n.record.Machine }); e != nil {
			a.t.Fatalf("%s has a seat after the eviction %+v", n.id, e)
		}
		if p := l.peers[n.id]; p.Refusal != "" || !slices.ContainsFunc(seats, func(old seat) bool { return old.Member == n.id }) && p.Checks != before.Checks {
			a.t.Fatalf("%s has a seat without fresh checks: %+v", n.id, p.record)
		}
	}
	for _, old := range seats {
		if p := l.peers[old.Member]; p != nil && l.available(p) && !p.seated {
			a.t.Fatalf("%s has lost its seat without an eviction: %s", p.id, a.board)
		}
	}
	for _, e := range l.board.Evicted[len(before.Evicted):] {
		fault := func(back int) string { return a.faults[fmt.Sprint(before.Life, before.Round-back, e.Member)] }
		ground := ""
		switch n := a.node(e.Member); {
		case n.record.Unfit:
			ground = "unfit"
		case before.findEviction(func(e eviction) bool { return e.Cleared != "" }) != nil:
		case fault(0) == "ecc" && (l.peers[n.id].Offer == nil || !l.peers[n.id].Offer.Repaired):
			ground = "hardware"
		case fault(0) == "crash" && (fault(1) == "crash" || fault(1) == "ecc"):
			ground = "twice"
		}
		if ground == "" || len(l.seats) < a.config.MinNodes {
			a.t.Fatalf("%+v leaves %d nodes, after the faults %q and %q", e, len(l.seats), fault(1), fault(0))
		}
		a.seen[ground]++
		if e.Member == l.self {
			a.seen["the leader on "+string(a.config.Backend)]++
		}
	}
}

func (s *simulation) node(id string) *simulated {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *simulated) bool { return n.id == id })]
}

// proceed takes every node through a few steps, short of ending an attempt.
func (s *simulation) proceed() {
	for range 4 {
		for _, n := range s.nodes {
			if !n.working || n.heard.Began.Kind != "" {
				s.act(n, Interrupted)
			}
			s.deliver(n)
			s.show(n)
		}
	}
}

func TestNoOrderOfFaultsEvictsWrongly(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		least, backend := rapid.IntRange(1, 3).Draw(t, "least"), rapid.SampledFrom([]backend{etcd, c10d}).Draw(t, "backend")
		s := newSimulation(t, shape{backend, least, least + rapid.IntRange(0, 1).Draw(t, "room"), 20})
		s.config.evicts, s.config.giveUpAfter = true, rapid.SampledFrom([]int{0, 0, 4}).Draw(t, "give up")
		audit := &evictionAudit{s, map[string]string{}, seen}
		s.stepped = audit.check
		add := func() *simulated { return s.add(fmt.Sprint("n", len(s.nodes))) }
		for range s.config.MaxNodes + rapid.IntRange(0, 3).Draw(t, "spares") {
			add()
		}
		s.proceed()
		for _, move := range rapid.SliceOfN(rapid.Uint32(), 100, 300).Draw(t, "moves") {
			move = move*2654435761>>8 + 1 // rapid favours small numbers
			switch n, kind := s.nodes[int(move/200)%len(s.nodes)], move%200; {
			case kind < 45:
				s.deliver(n)
			case kind < 90:
				s.show(n)
			case kind < 135 && (!n.working || n.heard.Began.Kind != ""):
				s.act(n, Interrupted)
			case kind < 135:
			case kind < 155:
				s.proceed()
			case kind < 180:
				audit.fail(n, []string{"crash", "crash", "crash", "ecc", "bug"}[kind%5])
			case kind < 184:
				n.next.Repaired = !n.next.Repaired
			case kind < 186:
				n.next.Unfit = "no disk"
			case kind < 193:
				s.now = s.now.Add(20 * time.Second)
			case kind < 196:
				add()
			case kind < 198 && n.evicted != nil:
				add().record.Machine = n.record.Machine
			case kind == 198:
				n.dead = true
			case kind == 199:
				n.Stop(syscall.SIGTERM)
			}
		}
		s.expectEnd()
	})
	for _, ground := range []string{"unfit", "hardware", "twice", "the leader on etcd", "the leader on c10d"} {
		if seen[ground] == 0 && !t.Failed() {
			t.Errorf("no run had an eviction of the kind %q: %v", ground, seen)
		}
	}
}

// story runs a job of the nodes a, b, c and so on, of which a leads. Each event is "NODE WHAT".
type story struct {
	backend     backend
	least, most int
	nodes       int
	giveUpAfter int
	events      string
	// want is the seats in node order, and then what the board says.
	want string
}

func (c story) run(t *testing.T) *simulation {
	s := newSimulation(t, shape{c.backend, c.least, c.most, 6})
	s.config.evicts, s.config.giveUpAfter = true, c.giveUpAfter
	for i := range c.nodes {
		s.add(string(rune('a' + i)))
	}
	s.proceed()
	for event := range strings.SplitSeq(c.events, ", ") {
		id, what, _ := strings.Cut(event, " ")
		if what == "comes" || strings.HasPrefix(what, "comes from ") {
			s.add(id).record.Machine = strings.TrimPrefix(what, "comes from ")
		}
		switch n := s.node(id); strings.Fields(what)[0] {
		case "comes":
		case "sickens":
			n.next.Unfit = "no disk"
		case "repairs":
			n.next.Repaired = true
		case "objects":
			n.record.Evicts = false
			n.post()
		case "stalls":
			n.stalled = true
		case "waits":
			s.now = s.now.Add(checkWait)
		case "stops":
			n.Stop(syscall.SIGTERM)
		case "dies":
			n.dead = true
		default:
			class, steps, _ := strings.Cut(what, " ")
			n.says = fmt.Sprintf(" %s@%d/%s", class, n.seat.FirstRank, steps)
			s.act(n, Failed)
			n.says = ""
		}
		s.proceed()
		s.proceed()
	}
	return s
}

func (s *simulation) summary() string {
	b, seats, _ := decodeBoard(s.board)
	var text strings.Builder
	for _, seat := range seats.all() {
		text.WriteString(seat.Member)
	}
	fmt.Fprintf(&text, " in round %d", b.Round)
	for _, e := range b.Evicted {
		fmt.Fprintf(&text, "; %s left after %d", e.Host, e.Attempt)
		if e.Cleared != "" {
			text.WriteString(", cleared")
		}
	}
	if b.Culprit.due() {
		text.WriteString("; " + b.Culprit.Host + " is failing")
	}
	if b.Ruling != nil && b.Ruling.GaveUpAfter > 0 {
		fmt.Fprintf(&text, "; gave up after %d", b.Ruling.GaveUpAfter)
	}
	if b.End != nil {
		text.WriteString("; " + string(b.End.Reason))
	} else if !b.running() {
		text.WriteString("; meeting")
	}
	for _, n := range s.nodes {
		if n.ended != nil && n.ended.Reason == ShutOut {
			text.WriteString("; " + n.id + " was shut out")
		}
	}
	return text.String()
}

func TestWhoIsEvicted(t *testing.T) {
	for name, c := range map[string]story{
		"a broken GPU, at once":            {c10d, 3, 3, 4, 0, "b ecc", "adc in round 2; b left after 1"},
		"not if another GPU covers":        {c10d, 3, 3, 4, 0, "b repairs, b ecc, b ecc", "abc in round 3"},
		"not for one crash":                {c10d, 3, 3, 4, 0, "b crash", "abc in round 2"},
		"for two in a row":                 {c10d, 3, 3, 4, 0, "b crash, b crash", "adc in round 3; b left after 2"},
		"not with another end between":     {c10d, 3, 3, 4, 0, "b crash, b bug, b crash, c crash, b crash", "abc in round 6"},
		"never for a bug":                  {c10d, 3, 3, 4, 0, "b bug, b bug, b bug", "abc in round 4"},
		"for a failed pre-check":           {c10d, 3, 3, 4, 0, "b sickens, a bug", "adc in round 2; b left after 1"},
		"also as the job grows":            {c10d, 1, 2, 1, 0, "a waits, a sickens, b comes", "b in round 2; a left after 1"},
		"two with two spares":              {c10d, 3, 3, 5, 0, "b sickens, c ecc", "ade in round 2; b left after 1; c left after 1"},
		"only the unfit with one spare":    {c10d, 3, 3, 4, 0, "b sickens, c ecc", "adc in round 2; b left after 1; c is failing"},
		"none of two unfit with one spare": {c10d, 3, 3, 4, 0, "b sickens, c sickens, a bug", "abc in round 1; b is failing; refused"},
		"not without a spare":              {c10d, 2, 2, 2, 0, "b crash, b crash, b crash", "ab in round 4; b is failing"},
		"once a spare has come":            {c10d, 2, 2, 2, 0, "b crash, b crash, c comes, b crash", "ac in round 4; b left after 3"},
		"not for a spare that is unfit":    {c10d, 2, 2, 3, 0, "c sickens, b ecc", "ab in round 2; b is failing"},
		"for the next spare then":          {c10d, 2, 2, 4, 0, "c sickens, b ecc", "ad in round 2; b left after 1"},
		"a spare's checks are waited for":  {c10d, 2, 2, 3, 0, "c stalls, b ecc", "ab in round 1; b is failing; meeting"},
		"but not for ever":                 {c10d, 2, 2, 3, 0, "c stalls, b ecc, a waits", "ab in round 2; b is failing"},
		"and not if it is not needed":      {c10d, 2, 2, 3, 0, "c stalls, b crash", "ab in round 2"},
		"a crashing node's checks are not": {c10d, 2, 2, 3, 0, "b crash, b stalls, b crash", "ac in round 3; b left after 2"},
		"a broken node's for a while":      {c10d, 2, 2, 3, 0, "b stalls, b ecc, a waits", "ac in round 2; b left after 1"},
		"an elastic job shrinks to MIN":    {c10d, 2, 3, 3, 0, "c ecc, b ecc", "ab in round 3; c left after 1; b is failing"},
		"a fault that follows the rank":    {c10d, 2, 2, 4, 0, "b ecc, c ecc, c ecc, a crash, a crash", "ac in round 6; b left after 1, cleared"},
		"another fault on the spare":       {c10d, 2, 2, 4, 0, "b ecc, c crash, c crash", "ad in round 4; b left after 1; c left after 3"},
		"the store's host":                 {c10d, 2, 2, 4, 0, "a ecc, b bug, b ecc", "cd in round 4; a left after 1; b left after 3"},
		"a stop of that host":              {c10d, 2, 2, 3, 0, "a ecc, a stops", "cb in round 2; a left after 1; stopped"},
		"which outlives the last seat":     {c10d, 1, 1, 3, 0, "a ecc, b dies", "c in round 3; a left after 1"},
		"or waits for a replacement":       {c10d, 1, 1, 2, 0, "a ecc, b dies, a waits, a waits", "b in round 2; a left after 1; node-lost"},
		"the leader on etcd":               {etcd, 2, 2, 4, 0, "a ecc, b bug", "cb in round 3; a left after 1"},
		"its machine cannot rejoin":        {etcd, 2, 3, 3, 0, "b ecc, d comes from b, a waits", "ac in round 2; b left after 1; d was shut out"},
		"nor interrupt the job":            {etcd, 1, 2, 1, 0, "a waits, a sickens, b comes, c comes from a", "b in round 2; a left after 1; c was shut out"},
		"another machine can":              {etcd, 2, 3, 3, 0, "b ecc, d comes", "acd in round 3; b left after 1"},
		"not beside an older muster":       {c10d, 2, 2, 3, 0, "c objects, b ecc", "ab in round 2; b is failing"},
		"not with no restart left":         {c10d, 2, 2, 3, 0, "a bug, a bug, a bug, a bug, a bug, a bug, b ecc", "ab in round 7; b is failing; failed"},

		"a loop is given up":         {c10d, 2, 2, 2, 3, "a bug, b bug, a bug", "ab in round 3; gave up after 3; failed"},
		"not while it gets further":  {c10d, 2, 2, 2, 2, "a bug 5, a bug 6, a bug 7, a bug 7", "ab in round 4; gave up after 2; failed"},
		"not while it fails anew":    {c10d, 2, 2, 2, 2, "a bug, a crash, a bug", "ab in round 4"},
		"not before a spare has run": {c10d, 2, 2, 3, 2, "b crash, b crash, c crash", "ac in round 3; b left after 2, cleared; gave up after 3; failed"},
		"by a new leader too":        {etcd, 2, 2, 3, 2, "a crash, a crash, c crash", "cb in round 3; a left after 2, cleared; gave up after 3; failed"},
	} {
		if got := c.run(t).summary(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRankZeroListensOnItsOwnNode(t *testing.T) {
	s := story{backend: c10d, least: 2, most: 2, nodes: 3, events: "a bug"}.run(t)
	spare := s.node("c")
	spare.record.Place.Addr = "10.0.0.3"
	s.node("a").says = " ecc@0"
	s.act(s.node("a"), Failed)
	s.proceed()
	s.proceed()
	if round := s.node("b").round; round.MasterAddr != "10.0.0.3" || round.MasterPort != spare.record.Place.Port || spare.round.Node != 0 {
		t.Errorf("got %+v; the spare has %+v in %+v", round, spare.record.Place, spare.round)
	}
	if host := s.node("a"); host.ended != nil || host.evicted == nil {
		t.Errorf("the store's host has ended with %v, and was evicted with %v", host.ended, host.evicted)
	}
}

func TestDifferencesAreToldOnceUnlessTheyChange(t *testing.T) {
	s := newSimulation(t, shape{etcd, 2, 2, 5})
	var told []string
	a, b := s.add("a"), s.add("b")
	b.hooks.Warn = func(line string) { told = append(told, line) }
	s.deliver(a)
	s.leader.compareOffers = func(hosts []string, summaries [][]byte) []string {
		return []string{"always", fmt.Sprintf("%s has %s\x1b[2J", hosts[1], summaries[1])}
	}
	for _, summary := range []string{"4 ports", "4 ports", "3 ports", strings.Repeat("x", MaxSummary+1)} {
		b.next.Summary = []byte(summary)
		if a.working {
			s.act(a, Failed)
		}
		s.proceed()
	}
	if want := []string{"always", "b has 4 ports", "b has 3 ports", "b has "}; !slices.Equal(told, want) {
		t.Errorf("got %q, want %q", told, want)
	}
}

func TestAnAttemptGetsFurtherByAnyMeasure(t *testing.T) {
	for name, c := range map[string]struct {
		before, after Reach
		halved        int
		further       bool
	}{
		"nothing is known":             {},
		"more steps":                   {Reach{Steps: 5}, Reach{Steps: 6}, 0, true},
		"fewer steps":                  {Reach{Steps: 5}, Reach{Steps: 4}, 0, false},
		"fewer, from a checkpoint":     {Reach{Steps: 500, Step: 500}, Reach{Steps: 300, Step: 700}, 0, true},
		"the same, from a checkpoint":  {Reach{Steps: 1000, Step: 1000}, Reach{Steps: 100, Step: 1000}, 0, false},
		"an early step of a new epoch": {Reach{Steps: 90, Epoch: 2, Step: 90}, Reach{Steps: 30, Epoch: 3, Step: 10}, 0, true},
		"one counter of two":           {Reach{Counters: map[string]float64{"a": 50, "b": 19}}, Reach{Counters: map[string]float64{"a": 50, "b": 39}}, 0, true},
		"neither counter":              {Reach{Counters: map[string]float64{"a": 50, "b": 19}}, Reach{Counters: map[string]float64{"a": 50, "b": 18}}, 0, false},
		"a smaller batch is a new try": {halved: 1, further: true},
	} {
		loop := crashLoop{}.after(Fault{Likeness: "x", Reach: c.before}, 0).after(Fault{Likeness: "x", Reach: c.after}, c.halved)
		if loop.hopeless(2) == c.further || loop.hopeless(0) {
			t.Errorf("%s: got %+v", name, loop)
		}
	}
}

func TestOnlyTheHighestCountersAreKept(t *testing.T) {
	var reach Reach
	for i := range 1000 {
		reach = reach.Join(Reach{Counters: map[string]float64{strconv.Itoa(i): 3, "step": float64(1000 - i)}})
	}
	if len(reach.Counters) != maxCounters || reach.Counters["step"] != 1000 {
		t.Errorf("got %v", reach.Counters)
	}
}
