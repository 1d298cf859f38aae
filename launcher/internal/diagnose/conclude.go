package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster/launcher/internal/collective"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/training"
)

// Conclude joins the findings of all nodes into one verdict, which does not depend on their order.
func Conclude(nodes []Findings, lost []LostNode) Verdict { return join(nodes, lost).verdict() }

func (j *job) verdict() Verdict {
	v := Verdict{Stacks: j.stackGroups(), Retryable: true, Inner: j.worker != nil}
	r, difference := j.decide(), j.compareCalls()
	// The calls that a working job was making as it was stopped can look like a deadlock.
	if d := difference; d != nil && r == nil && len(v.Stacks) == 0 && (!differ(d) || d.Blocking && !d.Sides[0].Finished) {
		difference = d.Earlier
	}
	r, calls := j.withCalls(r, difference)
	r = j.withLinks(j.withPrompts(r))
	v.Calls, v.Findings = calls, j.findings(r, difference)
	if r == nil {
		r = &ruling{}
	} else {
		v.Cause, v.ExitStatus, v.Retryable = j.cause(r), j.exitStatus(r), retryable(r.Class)
		v.followRule(r.rule)
		for _, node := range j.nodes {
			if node.BacksOff {
				v.Cause.Advice = slices.DeleteFunc(v.Cause.Advice, func(tip string) bool { return tip == backOffBatch })
			}
		}
	}
	v.Ranks = j.rankVerdicts(r)
	v.Groups = groupsOf(v.Ranks)
	return v
}

// findings lists what was wrong besides the cause.
func (j *job) findings(r *ruling, d *collective.Difference) []training.Finding {
	var digests [][]byte
	for _, node := range j.nodes {
		if len(node.Steps) > 0 {
			digests = append(digests, node.Steps)
		}
	}
	found := training.Compare(digests)
	if d != nil && differ(d) && (r == nil || !d.Blocking) {
		found = append(found, mismatchFinding(d))
	} else if d != nil && d.Earlier != nil {
		found = append(found, mismatchFinding(d.Earlier))
	}
	return slices.DeleteFunc(found, func(f training.Finding) bool { return r != nil && string(f.Kind) == string(r.Class) })
}

func (j *job) cause(r *ruling) *Cause {
	// Ranks that only wait, or lose a peer, may do so for one that is out of sight.
	if j.elsewhere > 0 && j.all[0].Blame < failedInCollective && r.Class != NaNLoss && r.Class != CollectiveMismatch {
		r.doubt(", probably")
		r.Evidence = append(slices.Clip(r.Evidence), fmt.Sprintf("the cause may be among the job's %d other ranks, which this muster does not see", j.elsewhere))
	}
	c := r.Cause
	if len(r.culprits) > 0 && r.culprits[0].rank != unknown {
		c.Rank, c.Host = new(r.culprits[0].rank), r.culprits[0].node.Host
	}
	var alarms []string
	for _, node := range j.nodes {
		if c.Class == Hang || c.Class == CollectiveTimeout || c.Class == Network {
			c.Evidence = slices.Concat(c.Evidence, node.NCCLStatus)
		}
		for _, alarm := range node.Alarms {
			if j.spread {
				alarm = "on " + node.Host + ", " + alarm
			}
			alarms = append(alarms, alarm)
		}
	}
	// Neither list is ever null in JSON.
	c.Evidence = append(append([]string{}, alarms[:min(len(alarms), 4)]...), c.Evidence...)
	if c.Advice = append([]string{}, c.Advice...); !r.ownAdvice {
		c.Advice = append(c.Advice, classAdvice(c.Class)...)
	}
	return &c
}

func (j *job) exitStatus(r *ruling) int {
	switch {
	case r.status != 0:
		return r.status
	case r.Class == NodeLost && len(j.lost) > 0:
		return exit.Broken
	case r.Class == Hang && j.stall != nil, j.stall != nil && j.stall.Ended:
		return exit.Hung
	case j.worker != nil:
		return j.worker.status()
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
		case m.End.failed(), r.Class != "" && m.Blame >= lostPeer && m.Blame <= failedInCollective:
			v.Role, v.Note = KnockOn, m.Says
		case r.Class != "" && m.Blame >= ownError:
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
