package rendezvous

import "slices"

// isStranger says whether the peer came to the running job from another.
func (l *leader) isStranger(p *peer) bool { return l.board.Programs.exclude(p.Identity) }

// listStrangers turns them away. They do not leave on their own judgement, as the board that they read may be that of
// a job that was killed, whose leases in etcd have yet to end.
func (l *leader) listStrangers() {
	var strangers []string
	for _, p := range l.peers {
		if !l.isStranger(p) {
			continue
		}
		if !slices.Contains(l.board.Strangers, p.id) {
			l.turnedAway("the one on " + p.Host + " runs another program or script, and has no --rdzv-id")
		}
		if p.gone == "" {
			strangers = append(strangers, p.id)
		}
	}
	slices.Sort(strangers)
	l.setStrangers(strangers)
}

func (l *leader) setStrangers(members []string) {
	if !slices.Equal(members, l.board.Strangers) {
		l.board.Strangers, l.dirty = members, true
	}
}

// probeOtherJob is the step of a stranger that etcd has elected. It decides nothing for the job: it leaves once a node
// answers the roll, and starts its own job once all are gone.
func (l *leader) probeOtherJob() {
	present, answered := false, false
	for _, p := range l.peers {
		if p.seated && p.gone == "" {
			present, answered = true, answered || p.Roll == l.board.Roll
		}
	}
	switch {
	case !present:
		l.roll = rollCall{}
		l.startOver()
		l.advance()
	case answered || l.after(&l.roll.began, 2*l.config.conf.silence): // a dead node's lease would have ended by then
		l.setStrangers([]string{l.self})
	}
}
