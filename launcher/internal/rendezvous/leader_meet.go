package rendezvous

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"muster/launcher/internal/display"
)

// meet forms the next round when it can, and ends the job when it never will.
func (l *leader) meet() {
	if l.meeting.IsZero() {
		l.meeting, l.quorum, l.told = l.now, time.Time{}, waitingNotice{}
	}
	if ended := l.objection(); ended != nil {
		l.end(ended)
		return
	}
	present, ready, expected := 0, 0, false
	for _, p := range l.peers {
		switch {
		case !l.available(p):
			continue
		case l.ready(p):
			ready++
		case p.seated:
			expected = true
		}
		present++
	}
	if ready < l.config.MinNodes {
		l.quorum = time.Time{}
	}
	self := l.peers[l.self]
	// A later round needs no last call, since newcomers have had theirs while the attempt ran.
	if ready >= l.config.MinNodes && (ready >= l.config.MaxNodes || l.board.Round > 0 || l.after(&l.quorum, l.config.conf.lastCall)) &&
		!expected && self != nil && l.ready(self) {
		l.form()
		return
	}
	patience, reason := l.config.conf.join, TimedOut
	if l.board.Round > 0 {
		patience, reason = l.config.conf.rejoin, NodeLost
		if l.config.Backend == static {
			patience = 0 // the workers have had the port, so nobody can come
		}
	}
	// Nodes that are here and still at their pre-checks have a deadline of their own.
	if present < l.config.MinNodes && l.after(&l.meeting, patience) {
		l.end(&Ended{Reason: reason, Message: l.giveUp(present, patience)})
		return
	}
	l.tellWaiting(present, ready, patience)
}

// ready says whether the peer waits for the next round. An offer that it made for the last one does not count.
func (l *leader) ready(p *peer) bool {
	return l.available(p) && p.Offer != nil && (!p.seated || p.Round == l.board.Round)
}

// objection finds a reason why no round can form. Once the job has run, a newcomer can give none.
func (l *leader) objection() *Ended {
	var first *peer
	var ended *Ended
	ranks := map[int]*peer{}
	for _, p := range l.peers {
		if l.board.Round > 0 && !p.seated {
			continue
		}
		found := l.objectionOf(p)
		if found == nil && l.config.Backend == static && p.gone == "" {
			if twin := ranks[p.Rank]; twin != nil {
				found = &Ended{Reason: Disagreed, Message: repeatedRank(p.Rank, min(twin.Host, p.Host), max(twin.Host, p.Host))}
			}
			ranks[p.Rank] = p
		}
		if found != nil && (first == nil || p.arrival < first.arrival) {
			first, ended = p, found
		}
	}
	return ended
}

func (l *leader) objectionOf(p *peer) *Ended {
	switch {
	case l.board.Round == 0 && p.Shape != l.config.shape:
		return disagreement(p.Host, p.Shape, "node 0", l.config.shape)
	case p.Refusal != "":
		return &Ended{Reason: PeerRefused, Message: fmt.Sprintf("%s failed its pre-check: %s", l.describe(p), p.Refusal)}
	case p.Signal != 0 && l.stopEndsJob(p):
		return &Ended{Reason: PeerStopped, Signal: p.Signal, Message: fmt.Sprintf("%s was stopped by %s", l.describe(p), display.SignalName(p.Signal))}
	}
	return nil
}

// describe names a peer between rounds, when only a static job has node ranks.
func (l *leader) describe(p *peer) string {
	if l.config.Backend == static {
		return Node{Rank: p.Rank, Host: p.Host}.name()
	}
	return "the node on " + p.Host
}

func repeatedRank(rank int, host, other string) string {
	return fmt.Sprintf("two launchers have --node-rank %d, on %s and on %s; give each node its own", rank, host, other)
}

func disagreement(one string, a shape, other string, b shape) *Ended {
	flag, spell := "--max-restarts", func(s shape) string { return fmt.Sprint(s.MaxRestarts) }
	switch {
	case a.Backend != b.Backend:
		flag, spell = "--rdzv-backend", func(s shape) string { return string(s.Backend) }
	case a.MinNodes != b.MinNodes || a.MaxNodes != b.MaxNodes:
		flag, spell = "--nnodes", shape.nnodes
	}
	return &Ended{Reason: Disagreed, Message: fmt.Sprintf("the nodes disagree on %s: %s has %s, and %s has %s; give every node the same", flag, one, spell(a), other, spell(b))}
}

func latecomerDisagrees(own, job shape) *Ended {
	return disagreement("this node", own, "the running job", job)
}

func (s shape) nnodes() string {
	if s.elastic() {
		return fmt.Sprintf("%d:%d", s.MinNodes, s.MaxNodes)
	}
	return fmt.Sprint(s.MaxNodes)
}

// choose picks the next round's nodes, in node order. Newcomers go by host name, as neighbours often have like names.
func (l *leader) choose() []*peer {
	chosen := slices.DeleteFunc(l.inOrder(), func(p *peer) bool { return !l.ready(p) })
	chosen = chosen[:min(len(chosen), l.config.MaxNodes)]
	if newcomers := slices.IndexFunc(chosen[1:], func(p *peer) bool { return !p.seated }); newcomers >= 0 {
		slices.SortStableFunc(chosen[1+newcomers:], func(a, b *peer) int {
			return cmp.Or(cmp.Compare(len(a.Host), len(b.Host)), cmp.Compare(a.Host, b.Host))
		})
	}
	if l.config.Backend == static {
		slices.SortFunc(chosen, func(a, b *peer) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	return chosen
}

func (l *leader) form() {
	chosen := l.choose()
	next := attempt{Nodes: len(chosen), Warning: commandWarning(chosen)}
	var ended *Ended
	oneHost := !slices.ContainsFunc(chosen, func(p *peer) bool { return p.Host != chosen[0].Host })
	if next.MasterAddr, next.MasterPort, ended = l.place(oneHost); ended != nil {
		l.end(ended)
		return
	}
	for _, p := range l.peers {
		p.seated = false
	}
	l.seats = make([]seat, len(chosen))
	roles := map[string]int{}
	for i, p := range chosen {
		p.seated, l.board.Programs = true, l.board.Programs.with(p.Identity)
		node := Node{Rank: i, Host: p.Host, FirstRank: next.WorldSize, Workers: p.Offer.Workers}
		l.seats[i] = seat{Member: p.id, Node: node, RoleFirstRank: roles[p.Role]}
		next.WorldSize += node.Workers
		roles[p.Role] += node.Workers
		next.Backoffs = max(next.Backoffs, p.Offer.Backoffs)
	}
	for i, p := range chosen {
		l.seats[i].RoleSize = roles[p.Role]
	}
	l.board.Round++
	l.board.attempt, l.board.Waiting, l.dirty = next, "", true
	l.meeting, l.quorum, l.ending, l.surveying = time.Time{}, time.Time{}, time.Time{}, time.Time{}
}
