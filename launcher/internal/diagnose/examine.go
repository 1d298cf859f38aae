package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/launcher/internal/display"
)

const (
	maxFindingsBytes = 30 << 10
	maxQuote         = 400
	noMember         = 255
	maxKinds         = 200 // and a few more that say only how a rank stands
)

// Examine reduces one node's evidence to its findings. In a job of several nodes they are under 32 KiB as JSON.
func Examine(e Evidence) Findings {
	f := Findings{Node: e.Node, Host: e.Host, Solo: e.Solo, Prompted: e.Prompted, Stall: e.Stall, RanksElsewhere: e.RanksElsewhere,
		Calls: summarizeCalls(&e), Renumbered: e.Renumbered, NCCLStatus: e.NCCLStatus, Steps: e.Steps, LostLoss: e.LostLoss, StorePort: e.StorePort}
	f.Prompts = e.Prompts[:min(len(e.Prompts), mostPrompts)]
	if e.Worker != nil {
		f.Worker = new(fateOf(&e, e.Worker).end)
	}
	if len(e.Ranks) == 0 {
		return f
	}
	inquiries := inquireAll(&e)
	zero, workedAt := e.Teardown, time.Duration(0)
	for i := range inquiries {
		if at := inquiries[i].at; e.Teardown == 0 && at != never {
			zero = max(zero, at)
		}
		workedAt = max(workedAt, inquiries[i].workedAt)
	}
	// Often only one rank prints, and its progress is that of all.
	for i := range inquiries {
		q := &inquiries[i]
		q.workedAt = cmp.Or(q.workedAt, min(workedAt, q.at))
	}
	f.Alarms, f.Links = alarms(e.Health, inquiries), examineLinks(&e, workedAt)
	ranks := make([]rankKind, len(inquiries))
	for i := range inquiries {
		q := &inquiries[i]
		q.measure(&e, q.rank.LocalRank)
		stack := q.stackAtStall(e.Dir)
		ranks[i] = rankKind{q.kind(q.rank.Rank, zero, e.Dir, q.lastLines), stack}
		ranks[i].Frozen = slices.ContainsFunc(q.rank.Blocked, func(b Blocked) bool { return b.Stopped })
		ranks[i].Stuck = len(q.rank.Blocked) > 0 && !ranks[i].Frozen
		ranks[i].Busy = busyIn(q.rank)
	}
	slices.SortFunc(ranks, func(a, b rankKind) int {
		return cmp.Or(cmp.Compare(b.Blame, a.Blame), cmp.Compare(b.Lead, a.Lead), cmp.Compare(a.First, b.First))
	})
	f.fill(ranks, maxKinds, maxKinds)
	if e.WorldSize > len(e.Ranks) {
		for room := 16; room >= 0 && f.size() > maxFindingsBytes; room = room/2 - 1 {
			f.fill(ranks, 2*room+2, room+1)
		}
	}
	return f
}

// rankKind is the kind of a single rank, before alike ones are folded.
type rankKind struct {
	kind
	stack stack
}

func (a *account) kind(rank int, zero time.Duration, dir string, lastLines []string) kind {
	k := kind{First: rank, Blame: a.blame, End: a.end, Class: a.class, Says: a.says, Likely: a.uncertain, Absent: a.notInTheCall,
		Store: a.aboutStore, Joining: a.aboutStore && passesThrough(a.stack, "_create_c10d_store", "rendezvous_handler"),
		Missing: missingRanks(a.message), Call: display.Clip(collectiveIn(a.stack), 60)}
	if a.at != never {
		k.Lead, k.Delay = zero-a.at, a.delay
	}
	k.Detail = detail{Error: display.Clip(a.quote, maxQuote), GPU: a.gpu, Evidence: a.evidence, LastLines: lastLines, Rule: a.rule}
	if a.blame >= ownError && a.leakWarning {
		k.Detail.Evidence = append(slices.Clip(a.evidence), "the warning about leaked semaphores or shared memory is a symptom of the death, not its cause")
	}
	k.Detail.Advice, k.Detail.OwnAdvice = slices.Concat(a.tips, a.advice), a.advice != nil || a.tipsSuffice
	if own, ok := ownFrame(a.stack); ok {
		k.Detail.Location, k.Detail.Function = own.location(dir), display.Clip(own.function, 80)
	}
	return k
}

func warnsOfLeaks(text string) bool {
	return containsAny(text, "leaked semaphore", "leaked shared_memory")
}

// missingRanks reads the ranks that a barrier names as missing.
func missingRanks(message string) []int {
	list, _, found := strings.Cut(message, " failed to pass monitoredbarrier")
	if !found {
		return nil
	}
	var ranks []int
	for word := range strings.FieldsSeq(list[max(0, strings.LastIndex(list, "rank")):]) {
		if rank, _, ok := cutNumber(word); ok && len(ranks) < 16 {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// fill folds ranks, which are sorted by their claim, into about maxKinds kinds, of which the first keep their details.
func (f *Findings) fill(ranks []rankKind, maxKinds, maxDetails int) {
	first, last := ranks[0].First, ranks[0].First
	for _, r := range ranks {
		first, last = min(first, r.First), max(last, r.First)
	}
	f.FirstRank, f.Members, f.Kinds, f.Stacks = first, slices.Repeat([]byte{noMember}, last-first+1), nil, nil
	indices := map[string]int{}
	for _, r := range ranks {
		key := r.key()
		if _, known := indices[key]; !known && len(f.Kinds) >= maxKinds {
			r = r.coarse()
			key = r.key()
		}
		index, known := indices[key]
		if !known {
			index, indices[key] = len(f.Kinds), len(f.Kinds)
			if index >= maxDetails {
				r.Detail = detail{}
			}
			r.Stack = f.addStack(r.stack, index < maxDetails)
			f.Kinds = append(f.Kinds, r.kind)
		}
		if k := &f.Kinds[index]; r.Delay > 0 { // the first of a kind to be read need not be the first to fail
			k.Delay = max(k.Delay, r.Lead+r.Delay-k.Lead)
		}
		f.Members[r.First-first] = byte(index)
	}
}

func (r rankKind) key() string {
	return fmt.Sprint(r.Blame, r.End, r.Class, r.Says, r.Absent, r.Frozen, r.Stuck, r.busyKey(), r.Detail.Location, r.Call, r.stack.ID)
}

// coarse keeps only what blame needs, which leaves fewer than 50 possible kinds.
func (r rankKind) coarse() rankKind {
	end := end{Exited: r.End.Exited, Stopped: r.End.Stopped}
	if r.End.failed() {
		end.Code = 1
	}
	return rankKind{kind: kind{First: r.First, Blame: r.Blame, End: end, Lead: r.Lead, Delay: r.Delay}}
}

func (f *Findings) addStack(s stack, whole bool) int {
	if s.ID == 0 {
		return 0
	}
	if known := slices.IndexFunc(f.Stacks, func(other stack) bool { return other.ID == s.ID }); known >= 0 {
		return known + 1
	}
	if !whole {
		s.Frames = s.Frames[:1]
	}
	f.Stacks = append(f.Stacks, s)
	return len(f.Stacks)
}

func (f *Findings) size() int {
	encoded, _ := json.Marshal(f) // plain data always encodes
	return len(encoded)
}
