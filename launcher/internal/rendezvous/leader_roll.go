package rendezvous

import "time"

// rollCall is open from a pause of the leader until each member has answered a board from after it. The leader decides
// nothing meanwhile: what it has read may be stale, as a member may have given it up since, or be paused still.
type rollCall struct {
	open  bool
	began time.Time
	// pause is the longest that led to it.
	pause time.Duration
}

func (l *leader) callRoll(pause time.Duration) {
	if l.board.End == nil {
		l.roll = rollCall{open: true, pause: max(pause, l.roll.pause)}
		update(l, &l.board.Roll, l.board.Roll+1)
	}
}

// awaitsRoll closes the roll call once it can, and says whether it is still open.
func (l *leader) awaitsRoll() bool {
	if !l.roll.open {
		return false
	}
	for _, p := range l.peers {
		// etcd ends the lease of a paused member, which then takes a new one.
		returning := p.missed && p.seated && l.config.Backend == etcd && l.roll.pause > 0
		// An older muster never answers. It is waited for only if it may have hung up, which would show by then.
		awaited := p.gone == "" && p.Roll != l.board.Roll && (p.AnswersRoll || l.config.conf.outlastsKeepAlive(l.roll.pause))
		if (returning || awaited) && !l.after(&l.roll.began, l.config.conf.silence) {
			return true
		}
	}
	for _, p := range l.peers {
		p.missed = false
	}
	l.roll = rollCall{}
	return false
}

// wasGivenUp says whether a node hung up on the store's host, for no reason of its own, in a pause that was long enough
// for that. The node has then ended the job for itself, whatever it said before.
func (l *leader) wasGivenUp() bool {
	if l.config.Backend == etcd || !l.config.conf.outlastsKeepAlive(l.roll.pause) {
		return false
	}
	for _, p := range l.peers {
		if p.missed && p.seated && p.Signal == 0 && p.Refusal == "" {
			return true
		}
	}
	return false
}
