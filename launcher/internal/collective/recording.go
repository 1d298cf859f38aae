package collective

import (
	"bytes"
	"encoding/json"
	"slices"
)

// numberLimit keeps arithmetic on the numbers of calls from overflowing.
const numberLimit = 1 << 53

// recording is the JSON that muster_calls.py writes.
type recording struct {
	Job int64
	// Since and At are when the process joined the job and when it made the dump, in monotonic milliseconds.
	Since, At int64
	// Rings lists the recorders that were asked, and Whole those that still had every call since the process joined.
	Rings, Whole []string
	Groups       []recordedGroup
	Frames       []Frame
	Stacks       [][]int
	Kinds        []recordedKind
	Handled      *recordedError

	calls []recordedCall
	dump  Dump
}

type recordedGroup struct {
	Ring, Name string
	Members    members
}

type recordedKind struct {
	Name   string
	Shapes [][]int64
	DType  string
	P2P    bool
	Stack  int
}

// recordedCall has indices into Groups and Kinds, and a time that counts from Since.
type recordedCall struct {
	group, number, kind, millis int64
	finished                    bool
}

// readCalls reads a flat list with five integers for each call, from after its opening bracket.
func readCalls(list []byte) (calls []recordedCall, ok bool) {
	calls = make([]recordedCall, 0, len(list)/12)
	var fields [5]int64
	field := 0
	for _, char := range list {
		switch {
		case char >= '0' && char <= '9' && fields[field] < numberLimit/10:
			fields[field] = fields[field]*10 + int64(char-'0')
		case char != ',' && char != ']':
			return nil, false
		case field < len(fields)-1:
			field++
		default:
			calls = append(calls, recordedCall{fields[0], fields[1], fields[2], fields[3], fields[4] != 0})
			fields, field = [5]int64{}, 0
		}
	}
	return calls, true
}

// readRecording returns nil for a dump that is damaged.
func readRecording(dump Dump) *recording {
	// The calls come last and are most of the text. encoding/json would take several times as long over them.
	head, list, _ := bytes.Cut(dump.JSON, []byte(`,"calls":[`))
	list, complete := bytes.CutSuffix(list, []byte("}"))
	calls, ok := readCalls(list)
	r := &recording{dump: dump, calls: calls}
	if !complete || !ok || dump.Rank < 0 || dump.Rank >= rankLimit {
		return nil
	}
	if json.Unmarshal(slices.Concat(head, []byte("}")), r) != nil || !r.valid() {
		return nil
	}
	return r
}

func (r *recording) valid() bool {
	badFrame := func(index int) bool { return index < 0 || index >= len(r.Frames) }
	seen := map[[2]string]bool{}
	for _, g := range r.Groups {
		if seen[[2]string{g.Ring, g.Name}] || !g.Members.valid() || !g.Members.contains(r.dump.Rank) {
			return false
		}
		seen[[2]string{g.Ring, g.Name}] = true
	}
	return len(r.Rings) > 0 &&
		!slices.ContainsFunc(r.Stacks, func(stack []int) bool { return slices.ContainsFunc(stack, badFrame) }) &&
		!slices.ContainsFunc(r.Kinds, func(k recordedKind) bool { return k.Stack < 0 || k.Stack >= len(r.Stacks) }) &&
		!slices.ContainsFunc(r.calls, func(c recordedCall) bool {
			return c.group >= int64(len(r.Groups)) || c.kind >= int64(len(r.Kinds))
		})
}

func (r *recording) stack(index int) []Frame {
	frames := make([]Frame, len(r.Stacks[index]))
	for i, frame := range r.Stacks[index] {
		frames[i] = r.Frames[frame]
	}
	return frames
}

// latestRecordings reads the dumps, and leaves out those that later processes have replaced.
func latestRecordings(dumps []Dump) []*recording {
	var all []*recording
	for _, dump := range dumps {
		if r := readRecording(dump); r != nil {
			all = append(all, r)
		}
	}
	endedJobs, replaced := map[int64]bool{}, map[*recording]bool{}
	for i, old := range all {
		for j, other := range all {
			if old.dump.Rank == other.dump.Rank && old.Job == other.Job {
				replaced[old] = replaced[old] || old.Since < other.Since || old.Since == other.Since && i < j
			}
		}
	}
	all = slices.DeleteFunc(all, func(r *recording) bool { return replaced[r] })
	for _, old := range all {
		// After a restart, the rank's new process may have no dump. Its old one finished calls before a peer joined.
		finishedSome := slices.ContainsFunc(old.calls, func(c recordedCall) bool { return c.finished })
		for _, other := range all {
			switch {
			case old.At >= other.Since:
			case old.Job == other.Job:
				replaced[old] = replaced[old] || finishedSome
			case old.dump.Rank == other.dump.Rank:
				endedJobs[old.Job] = true
			}
		}
	}
	return slices.DeleteFunc(all, func(r *recording) bool { return replaced[r] || endedJobs[r.Job] })
}
