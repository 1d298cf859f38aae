package collective

import (
	"cmp"
	"slices"
	"strconv"
)

// defaultGroup is PyTorch's name for the group that init_process_group makes.
const defaultGroup = "0"

// candidate is a side with what decides its order.
type candidate struct {
	Side
	point point
	// routine means that somebody made the same call from the same place before.
	routine bool
}

func (p point) describe(blocking bool) *Difference {
	var c conflict
	var tracks []*track
	for _, t := range p.Tracks {
		if s := t.call(p.number); s != nil {
			c.add(s)
			tracks = append(tracks, t)
		}
	}
	var sides []candidate
	for _, part := range p.split(tracks, c) {
		sides = append(sides, p.side(part))
	}
	kind, absent := c.kind, p.absentAt(p.number)
	switch {
	case kind != 0 && sides[0].Operation != sides[1].Operation:
		kind = Operation // as the user sees it: the backend made both of all-reduces
	case kind == 0 && len(absent) == 0:
		kind = Unanswered
	case kind == 0:
		// In a tie, the absent are the odd ones if the call is part of the routine.
		kind = Missing
		sides = append(sides, candidate{Side{Ranks: absent}, p, !sides[0].routine})
		absent = nil
	}
	return newDifference(kind, sides, absent, blocking)
}

// split divides the tracks by the operation, size or dtype in which they conflict. Those whose call allows any size or
// dtype join the largest part.
func (p point) split(tracks []*track, c conflict) [][]*track {
	var parts [][]*track
	var unconstrained []*track
	indices := map[string]int{}
	for _, t := range tracks {
		s, key := t.call(p.number), ""
		switch {
		case c.kind == Size && s.Sized:
			key = strconv.FormatInt(s.Elements, 10)
		case c.kind == DType && s.DType != "":
			key = s.DType
		case c.kind == Size || c.kind == DType:
			unconstrained = append(unconstrained, t)
			continue
		default:
			key = s.Operation
		}
		if _, known := indices[key]; !known {
			indices[key] = len(parts)
			parts = append(parts, nil)
		}
		parts[indices[key]] = append(parts[indices[key]], t)
	}
	slices.SortStableFunc(parts, func(a, b []*track) int { return cmp.Compare(countRanks(b), countRanks(a)) })
	parts[0] = append(parts[0], unconstrained...)
	return parts
}

func countRanks(tracks []*track) int {
	count := 0
	for _, t := range tracks {
		count += len(t.Ranks)
	}
	return count
}

// side shows the call as most of the tracks' ranks made it.
func (p point) side(tracks []*track) candidate {
	side := Side{Finished: true}
	var usual *signature
	counts := map[*signature]int{}
	for _, t := range tracks {
		side.Ranks = append(side.Ranks, t.Ranks...)
		side.Finished = side.Finished && !t.cell(p.number).unfinished()
		s := t.call(p.number)
		counts[s] += len(t.Ranks)
		if counts[s] > counts[usual] {
			usual = s
		}
	}
	slices.Sort(side.Ranks)
	side.Operation, side.Tensors, side.Elements, side.Place = usual.Name, usual.Tensors, usual.Elements, usual.Place
	return candidate{side, p, p.madeBefore(usual)}
}

func (p point) madeBefore(s *signature) bool {
	return slices.ContainsFunc(p.Tracks, func(t *track) bool {
		for number := min(p.number-1, t.last()); number >= t.First; number-- {
			if t.call(number) == s {
				return true
			}
		}
		return false
	})
}

func describeDeadlock(a, b *wait) *Difference {
	return newDifference(Operation, []candidate{a.sideWithin(b.absent), b.sideWithin(a.absent)}, nil, true)
}

// sideWithin returns those of the ranks that are in the call. Others in it are not part of the deadlock.
func (w *wait) sideWithin(ranks []int) candidate {
	outside := func(rank int) bool {
		_, found := slices.BinarySearch(ranks, rank)
		return !found
	}
	var tracks []*track
	for _, t := range w.Tracks {
		part := *t
		part.Ranks = slices.DeleteFunc(slices.Clone(t.Ranks), outside)
		if len(part.Ranks) > 0 && t.cell(w.number) != 0 {
			tracks = append(tracks, &part)
		}
	}
	return w.side(tracks)
}

// newDifference puts the odd side first. late is ranks that never reached a call in which others differ.
func newDifference(kind Kind, sides []candidate, late []int, blocking bool) *Difference {
	slices.SortFunc(sides, func(a, b candidate) int {
		if len(a.Ranks) == len(b.Ranks) && a.routine != b.routine {
			if a.routine {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(len(a.Ranks), len(b.Ranks)), cmp.Compare(a.Ranks[0], b.Ranks[0]))
	})
	first := sides[0]
	p := first.point
	d := &Difference{Kind: kind, Number: p.number, Unknown: p.unknown(), Blocking: blocking}
	if p.Name != defaultGroup {
		d.Members = slices.Collect(p.Members.all)
	}
	for _, side := range sides {
		d.Sides = append(d.Sides, side.Side)
	}
	if blocking {
		d.Batches = unequalBatches(d.Sides, p.processes)
	}
	// A few ranks that wait in a routine call may only be the first to arrive.
	early := kind == Missing && first.Operation != "" && first.routine && d.Batches == nil
	d.Certain = len(sides) > 1 && !early && len(first.Ranks) < len(sides[1].Ranks) &&
		len(first.Ranks)+len(d.Unknown)+len(late) < len(sides[len(sides)-1].Ranks)
	if len(late) > 0 {
		d.Sides = append(d.Sides, Side{Ranks: late})
	}
	if blocking && len(d.Sides) > 1 {
		d.Handled = handledBy(d.Sides, p.processes)
	}
	return d
}

func (p point) unknown() []int {
	var unknown []int
	present := p.presentAt(p.number)
	for rank := range p.Members.all {
		if reached, known := p.reached[rank]; !present[rank] && (!known || reached >= p.number) {
			unknown = append(unknown, rank)
		}
	}
	return unknown
}
