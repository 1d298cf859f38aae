package collective

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"muster/launcher/internal/display"
)

// call is an entry of a recorder. Without a number it gets the next one, and without members the group has all ranks.
type call struct {
	name, dtype, group, innermost string
	shape                         []int64
	members                       members
	line                          int
	number                        int64
	pending, p2p                  bool
}

func op(name string, line int, shape ...int64) call {
	return call{name: name, dtype: "Float", group: defaultGroup, shape: shape, line: line}
}

func (c call) waiting() call          { c.pending = true; return c }
func (c call) of(dtype string) call   { c.dtype = dtype; return c }
func (c call) numbered(n int64) call  { c.number = n; return c }
func (c call) inside(fun string) call { c.innermost = fun; return c }
func (c call) peerToPeer() call       { c.p2p = true; return c }
func (c call) in(group string, runs ...[3]int) call {
	c.group, c.members = group, runs
	return c
}

var (
	gradients = op("gloo:all_reduce", 10, 72)
	gather    = op("gloo:all_gather", 20, 1)
	barrier   = op("gloo:barrier", 30)
	total     = op("gloo:all_reduce", 40, 4)
)

// rank is a process whose calls are a millisecond apart. Its ring has lost the first few.
type rank struct {
	calls           []call
	lost            int
	old, noDump     bool
	job, since      int64
	training, other Batches
	handled         *recordedError
}

// after is a rank that made some steps and then the given calls.
func after(steps int, calls ...call) rank {
	return rank{calls: append(slices.Repeat([]call{gradients}, steps), calls...)}
}

func (r rank) then(steps int, calls ...call) rank {
	r.calls = slices.Concat(r.calls, after(steps, calls...).calls)
	return r
}

func (r rank) losing(calls int) rank           { r.lost = calls; return r }
func (r rank) notCurrent() rank                { r.old = true; return r }
func (r rank) drew(n int64, ended bool) rank   { r.training = Batches{Drawn: n, Ended: ended}; return r }
func (r rank) tested(n int64, ended bool) rank { r.other = Batches{Drawn: n, Ended: ended}; return r }
func (r rank) joined(job, since int64) rank    { r.job, r.since = job, since; return r }

func (r rank) onNCCL() rank {
	r.calls = slices.Clone(r.calls)
	for i := range r.calls {
		r.calls[i].name = strings.Replace(r.calls[i].name, "gloo:", "nccl:", 1)
	}
	return r
}

func (r rank) dump(number, world int) Dump {
	out := recording{Job: r.job, Since: r.since, At: r.since + int64(len(r.calls)), Rings: []string{"gloo", "nccl"}, Handled: r.handled}
	if r.lost == 0 {
		out.Whole = out.Rings
	}
	groups, kinds, numbers, calls := map[string]int{}, map[string]int{}, map[string]int64{}, []int64{}
	for i, c := range r.calls {
		ring, _, _ := strings.Cut(c.name, ":")
		group, kind := fmt.Sprint(ring, c.group, c.members), fmt.Sprint(c.name, c.shape, c.dtype, c.line, c.innermost, c.p2p)
		if numbers[group]++; c.number != 0 {
			numbers[group] = c.number
		}
		if i < r.lost {
			continue
		}
		if _, known := groups[group]; !known {
			if c.members == nil {
				c.members = members{{0, 1, world}}
			}
			groups[group] = len(out.Groups)
			out.Groups = append(out.Groups, recordedGroup{ring, c.group, c.members})
		}
		if _, known := kinds[kind]; !known {
			kinds[kind] = len(out.Kinds)
			recorded := recordedKind{Name: c.name, DType: c.dtype, P2P: c.p2p, Stack: len(out.Stacks)}
			if c.shape != nil {
				recorded.Shapes = [][]int64{c.shape}
			}
			out.Kinds = append(out.Kinds, recorded)
			out.Stacks = append(out.Stacks, []int{len(out.Frames), len(out.Frames) + 1})
			out.Frames = append(out.Frames, Frame{"distributed_c10d.py", 1, c.innermost}, Frame{"train.py", c.line, "main"})
		}
		finished := int64(1)
		if c.pending {
			finished = 0
		}
		calls = append(calls, int64(groups[group]), numbers[group], int64(kinds[kind]), int64(i+1), finished)
	}
	text, _ := json.Marshal(struct {
		recording
		Calls []int64 `json:"calls"`
	}{out, calls})
	return Dump{Rank: number, JSON: text, Current: !r.old, Training: r.training, Other: r.other}
}

func dumpsOf(ranks ...rank) []Dump {
	var dumps []Dump
	for number, r := range ranks {
		if !r.noDump {
			dumps = append(dumps, r.dump(number, len(ranks)))
		}
	}
	return dumps
}

func outermost(stack []Frame) Place {
	if len(stack) == 0 {
		return Place{}
	}
	frame := stack[len(stack)-1]
	return Place{Location: fmt.Sprintf("%s:%d", frame.File, frame.Line), Function: frame.Function}
}

func summariesOf(dumps []Dump, perNode, limit int) [][]byte {
	var summaries [][]byte
	for node := range slices.Chunk(dumps, perNode) {
		summaries = append(summaries, Summarize(node, 0, outermost, limit))
	}
	return summaries
}

// show writes a difference on one line.
func show(d *Difference) string {
	if d == nil {
		return "none"
	}
	text := fmt.Sprint([]string{"", "operation", "size", "dtype", "missing", "unanswered"}[d.Kind], " ", d.Number)
	if d.Members != nil {
		text += " of " + display.RankSet(d.Members).String()
	}
	if d.Certain {
		text += " certain"
	}
	if d.Blocking {
		text += " blocking"
	}
	for _, side := range d.Sides {
		fields := fmt.Sprintln(display.RankSet(side.Ranks), side.Operation, side.Tensors, strings.TrimPrefix(side.Location, "train.py"))
		text += " | " + strings.Join(strings.Fields(fields), " ")
	}
	if d.Unknown != nil {
		text += " | unknown " + display.RankSet(d.Unknown).String()
	}
	if u := d.Batches; u != nil {
		text += fmt.Sprintf(" | %v drew %d, %v drew %d", u.More, u.MoreCount, u.Fewer, u.FewerCount)
	}
	if d.Earlier != nil {
		text += " | earlier " + show(d.Earlier)
	}
	return text
}
