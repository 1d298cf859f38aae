package collective

import (
	"cmp"
	"slices"
)

// encodeWithin keeps ever fewer calls, and then ever fewer groups, until the summary fits. It returns nil if
// nothing does.
func (s *summary) encodeWithin(limit int) []byte {
	signatures := make([]*signature, len(s.Signatures))
	for i := range signatures {
		signatures[i] = &s.Signatures[i]
	}
	pinned := map[*group][]int64{}
	for _, g := range s.Groups {
		for _, t := range g.Tracks {
			t.signatures = signatures
		}
		mismatches := g.mismatches()
		if len(mismatches) > 0 {
			pinned[g] = []int64{mismatches[0].number, g.blockingMismatch(mismatches, 0)}
		}
	}
	// The groups that go last are those with a difference, and those that were used last.
	slices.SortStableFunc(s.Groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(len(pinned[b]), len(pinned[a])), cmp.Compare(b.lastMillis, a.lastMillis))
	})
	for newest, groups := int64(1024), len(s.Groups); groups > 0; {
		if data := s.cut(groups, newest, pinned).encode(); len(data) <= limit {
			return data
		}
		switch {
		case newest > 2*walkBack:
			newest /= 4
		case groups > 1:
			groups = groups * 2 / 3
		case newest > 1:
			newest /= 2
		default:
			groups = 0
		}
	}
	return nil
}

// cut returns the first groups with their pinned calls, the newest of each track, and those up to where it is stuck.
func (s *summary) cut(groups int, newest int64, pinned map[*group][]int64) *summary {
	out := &summary{Processes: slices.Clone(s.Processes)}
	if groups < len(s.Groups) {
		for i := range out.Processes {
			out.Processes[i].Rings, out.Processes[i].Whole = nil, nil
		}
	}
	if newest < walkBack { // the calls matter more
		for i := range out.Processes {
			out.Processes[i].Handled = nil
		}
	}
	indices := map[int]int{}
	for _, g := range s.Groups[:groups] {
		short := *g
		short.Tracks = nil
		for _, t := range g.Tracks {
			kept, stuck := *t, t.firstUnfinished()
			kept.Ranks, kept.Cells = slices.Clone(t.Ranks), make([]byte, len(t.Cells))
			first := t.last()
			for number := t.First; number <= t.last(); number++ {
				// Under NCCL a rank can queue hundreds of calls behind the one that is stuck.
				wanted := number > t.last()-newest || number <= stuck && number > stuck-newest
				c := t.cell(number)
				if c == 0 || !wanted && !slices.Contains(pinned[g], number) {
					continue
				}
				if _, known := indices[c.signature()]; !known {
					indices[c.signature()] = len(out.Signatures)
					out.Signatures = append(out.Signatures, s.Signatures[c.signature()])
				}
				kept.set(number, newCell(indices[c.signature()], c.unfinished()))
				first = min(first, number)
			}
			kept.First, kept.Cells = first, kept.Cells[2*(first-t.First):]
			short.fold(&kept)
		}
		out.Groups = append(out.Groups, &short)
	}
	return out
}
