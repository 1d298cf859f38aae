package collective

import (
	"cmp"
	"slices"
)

// recentCalls is how many of a rank's last calls can explain why it stopped. A rank may get past a wrong call.
const recentCalls = 3

// Summarize returns one node's part for Compare, of at most limit bytes if limit is above 0.
//
// Calls made after untilMillis, on the monotonic clock, are left out, unless that is 0. Where a rank has several
// dumps, the newest counts. locate picks the user's line from a stack, which is empty for a call from a C++ thread.
func Summarize(dumps []Dump, untilMillis int64, locate func(innermostFirst []Frame) Place, limit int) []byte {
	recordings := latestRecordings(dumps)
	if len(recordings) == 0 {
		return nil
	}
	slices.SortFunc(recordings, func(a, b *recording) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.dump.Rank, b.dump.Rank))
	})
	b := builder{locate: locate, groups: map[string]*group{}, indices: map[signature]int{}}
	for _, r := range recordings {
		if untilMillis != 0 {
			r.calls = slices.DeleteFunc(r.calls, func(c recordedCall) bool { return r.Since+c.millis > untilMillis })
		}
		r.dropUnrelatedError(untilMillis)
		b.add(r)
	}
	if data := b.encode(); limit <= 0 || len(data) <= limit {
		return data
	}
	return b.encodeWithin(limit)
}

type builder struct {
	summary
	locate  func([]Frame) Place
	groups  map[string]*group
	indices map[signature]int
}

func (b *builder) add(r *recording) {
	p := process{Job: r.Job, Rank: r.dump.Rank, Training: r.dump.Training, Other: r.dump.Other}
	if e := r.Handled; e != nil {
		p.Handled = new(Exception{e.Error, b.locate(e.Frames)}.plain())
	}
	if r.dump.Current {
		p.Rings, p.Whole = r.Rings, r.Whole
	}
	b.Processes = append(b.Processes, p)

	byGroup := make([][]recordedCall, len(r.Groups))
	for _, call := range r.calls {
		byGroup[call.group] = append(byGroup[call.group], call)
	}
	indices := b.addSignatures(r)
	for index, recorded := range r.Groups {
		calls, aligned := collectives(r, recorded.Ring, byGroup[index])
		if aligned && len(calls) == 0 {
			continue
		}
		g := b.group(&group{Job: r.Job, Ring: recorded.Ring, Name: recorded.Name, Members: recorded.Members})
		if !aligned || slices.ContainsFunc(calls, func(c recordedCall) bool { return indices[c.kind] >= signatureLimit }) {
			g.Unaligned, g.Tracks = true, nil
		}
		if !g.Unaligned {
			g.lastMillis = max(g.lastMillis, r.Since+calls[len(calls)-1].millis)
			g.fold(newTrack(r, calls, indices))
		}
	}
}

func (b *builder) group(g *group) *group {
	key := g.key()
	if b.groups[key] == nil {
		b.groups[key] = g
		b.Groups = append(b.Groups, g)
	}
	return b.groups[key]
}

// addSignatures returns the index in the summary of each of the recording's kinds.
func (b *builder) addSignatures(r *recording) []int {
	places, indices := map[int]Place{}, make([]int, len(r.Kinds))
	for i, kind := range r.Kinds {
		if kind.P2P {
			continue
		}
		if _, known := places[kind.Stack]; !known {
			places[kind.Stack] = b.locate(r.stack(kind.Stack))
		}
		var innermost Frame
		if stack := r.Stacks[kind.Stack]; len(stack) > 0 {
			innermost = r.Frames[stack[0]]
		}
		s := newSignature(kind, innermost, places[kind.Stack])
		if _, known := b.indices[s]; !known {
			b.indices[s] = len(b.Signatures)
			b.Signatures = append(b.Signatures, s)
		}
		indices[i] = b.indices[s]
	}
	return indices
}

// collectives returns one of a group's calls for each number, and whether the numbers mean the same on every rank.
func collectives(r *recording, ring string, calls []recordedCall) (kept []recordedCall, aligned bool) {
	kept = calls[:0]
	previous, afterP2P := int64(-1), false
	if slices.Contains(r.Whole, ring) {
		previous = 0
	}
	for _, call := range calls {
		// Older versions do not mark the entry that closes a batch of sends and receives.
		kind := &r.Kinds[call.kind]
		p2p := kind.P2P || afterP2P && kind.Name == "nccl:coalesced"
		switch {
		case p2p && previous >= 0 && call.number != previous:
			return nil, false // older versions spend numbers on point-to-point calls, which only some ranks make
		case p2p || call.number == 0:
		case len(kept) == 0 || call.number > kept[len(kept)-1].number:
			kept = append(kept, call)
		case ring == "nccl" && call.number == kept[len(kept)-1].number && !kept[len(kept)-1].finished:
			kept[len(kept)-1] = call // the parts of a coalesced call share a number, and only the last is retired
		default:
			return nil, false // the name has passed to a new group, or two threads raced in this one
		}
		previous, afterP2P = call.number, kind.P2P
	}
	return kept, true
}

func newTrack(r *recording, calls []recordedCall, indices []int) *track {
	last := calls[len(calls)-1]
	for calls[0].number <= last.number-trackLimit {
		calls = calls[1:]
	}
	t := &track{Ranks: []int{r.dump.Rank}, First: calls[0].number, Current: r.dump.Current}
	t.Cells = make([]byte, 2*(last.number-t.First+1))
	// NCCL runs a group's calls in order, but never retires one that a CUDA graph captured.
	inOrder, laterFinished := r.Groups[last.group].Ring == "nccl", false
	for _, call := range slices.Backward(calls) {
		laterFinished = call.finished || inOrder && laterFinished
		t.set(call.number, newCell(indices[call.kind], !laterFinished))
	}
	for _, call := range slices.Backward(r.calls[max(0, len(r.calls)-recentCalls):]) {
		if call.group == last.group && !r.Kinds[call.kind].P2P {
			t.Recent = call.number
		}
	}
	t.Latest = r.calls[len(r.calls)-1].group == last.group
	return t
}

// fold adds a rank's track to the group, as part of an equal one if there is one.
func (g *group) fold(t *track) {
	if i := slices.IndexFunc(g.Tracks, t.sameCalls); i >= 0 {
		g.Tracks[i].Ranks = append(g.Tracks[i].Ranks, t.Ranks...)
	} else {
		g.Tracks = append(g.Tracks, t)
	}
}
