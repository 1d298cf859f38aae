package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"muster/launcher/internal/exit"
)

// Conclude joins the findings of all nodes into one verdict, which does not depend on their order.
func Conclude(nodes []Findings, lost []LostNode) Verdict { return join(nodes, lost).verdict() }

func (j *job) verdict() Verdict {
	v := Verdict{Stacks: j.stackGroups(), Retryable: true}
	r := j.rule()
	if r == nil {
		r = &ruling{}
	} else {
		v.Cause, v.ExitStatus, v.Retryable = j.cause(r), j.exitStatus(r), retryable(r.Class)
	}
	v.Ranks = j.rankVerdicts(r)
	v.Groups = groupsOf(v.Ranks)
	return v
}

func (j *job) cause(r *ruling) *Cause {
	c := r.Cause
	if len(r.culprits) > 0 && r.culprits[0].rank != unknown {
		c.Rank, c.Host = new(r.culprits[0].rank), r.culprits[0].node.Host
	}
	var alarms []string
	for _, node := range j.nodes {
		for _, alarm := range node.Alarms {
			if j.spread {
				alarm = "on " + node.Host + ", " + alarm
			}
			alarms = append(alarms, alarm)
		}
	}
	// Neither list is ever null in JSON.
	c.Evidence = append(append([]string{}, alarms[:min(len(alarms), 4)]...), c.Evidence...)
	c.Advice = append(append([]string{}, c.Advice...), classAdvice(c.Class)...)
	return &c
}

func (j *job) exitStatus(r *ruling) int {
	switch {
	case r.Class == NodeLost && len(j.lost) > 0:
		return exit.Broken
	case r.Class == Hang && j.stall != nil, j.stall != nil && j.stall.Ended:
		return exit.Hung
	case len(r.culprits) > 0:
		return r.culprits[0].End.status()
	}
	return r.witness.status()
}

func (j *job) rankVerdicts(r *ruling) []RankVerdict {
	blamed := map[int]bool{}
	for _, m := range r.culprits {
		blamed[m.rank] = true
	}
	ranks, stacks := []RankVerdict{}, map[*kind]string{}
	for _, m := range j.all {
		if m.rank == unknown {
			continue
		}
		if _, known := stacks[m.kind]; !known {
			stacks[m.kind] = strings.Join(m.stack.Frames, "\n")
		}
		v := RankVerdict{Rank: m.rank, Host: m.node.Host, Ending: m.End.exported(), Role: Stopped, Stack: stacks[m.kind]}
		switch {
		case blamed[m.rank]:
			v.Role, v.Note = Culprit, cmp.Or(r.note, m.Says)
		case m.End.finished():
			v.Role = Finished
		case m.End.failed(), r.Class != "" && m.Standing >= lostPeer && m.Standing <= inCollective:
			v.Role, v.Note = KnockOn, m.Says
		case r.Class != "" && m.Standing >= suspect:
			v.Note = m.Says
		case m.stack.Waiting != "":
			v.Note = "waiting in " + m.stack.Waiting
		}
		ranks = append(ranks, v)
	}
	for _, node := range j.lost {
		role := Stopped
		if r.Class == NodeLost {
			role = Culprit
		}
		for _, rank := range node.Ranks {
			ranks = append(ranks, RankVerdict{Rank: rank, Host: node.Host, Role: role, Note: "its node was lost"})
		}
	}
	slices.SortStableFunc(ranks, func(a, b RankVerdict) int { return cmp.Compare(a.Rank, b.Rank) })
	return ranks
}

func groupsOf(ranks []RankVerdict) []Group {
	type likeness struct {
		role         Role
		note, signal string
		code         int
	}
	groups, indices := []Group{}, map[likeness]int{}
	for _, r := range ranks {
		key := likeness{role: r.Role, note: r.Note, code: unknown}
		if r.Signal != nil {
			key.signal = *r.Signal
		} else if r.ExitCode != nil {
			key.code = *r.ExitCode
		}
		if _, known := indices[key]; !known {
			indices[key], groups = len(groups), append(groups, Group{Ending: r.Ending, Role: r.Role, Note: r.Note})
		}
		groups[indices[key]].Ranks = append(groups[indices[key]].Ranks, r.Rank)
	}
	order := []Role{Culprit, KnockOn, Stopped, Finished}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(slices.Index(order, a.Role), slices.Index(order, b.Role)) })
	return groups
}
