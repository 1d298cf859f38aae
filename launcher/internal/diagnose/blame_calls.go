package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"muster/launcher/internal/collective"
	"muster/launcher/internal/training"
)

// withCalls brings the flight recorders to bear on a ruling, which may be nil. It returns the ruling that stands, and the
// calls to show with it.
func (j *job) withCalls(r *ruling, d *collective.Difference) (*ruling, *CallTable) {
	if r != nil && r.Class == CollectiveMismatch {
		d = j.withAborted(d)
	}
	// A rank that fails for a reason of its own stays away from the next call, or makes another as it cleans up.
	ownFault := r != nil && (r.Class == NodeLost || r.Class == NaNLoss || j.all[0].Blame >= ownError && r.Class != ExitCode ||
		j.all[0].Blame >= failedSilently)
	switch {
	case ownFault:
		return r, nil
	case d == nil || d.Kind == collective.Unanswered || differ(d) && !d.Blocking && r != nil:
		return r, j.callsInTracebacks(r)
	case r == nil:
		return nil, j.tableOf(d)
	case differ(d) || d.Batches != nil || j.mostFinishedWithout(d):
		if handled := ownExceptions(d); waitsInHandler(handled) {
			return j.raisedAndWaits(r, handled), j.tableOf(d)
		}
		return j.mismatch(r, d), j.tableOf(d)
	case r.Class != Hang && r.Class != CollectiveTimeout && r.Class != ExitCode:
		return r, nil
	}
	absent, handled := j.membersOf(absentRanks(d)), ownExceptions(d)
	// Those who stay away may only wait for it elsewhere, as the stages of a pipeline do in recv.
	if waitsInHandler(handled) && len(absent) > 0 && !slices.ContainsFunc(absent, func(m member) bool { return m.stack.Waiting == "" }) {
		return j.raisedAndWaits(r, handled), j.tableOf(d)
	}
	r.Evidence = append(r.Evidence, describeHandled(handled)...)
	switch {
	case len(r.culprits) == 0:
		j.blameAbsent(r, absent.where(func(m member) bool { return m.stack.Waiting == "" && m.Blame == noError }))
	case !slices.ContainsFunc(absent, func(m member) bool { return m.rank == r.culprits[0].rank }):
		return r, nil
	}
	return r, j.tableOf(d)
}

// differ reports whether ranks made unlike calls, as against some making none.
func differ(d *collective.Difference) bool {
	return d.Kind == collective.Operation || d.Kind == collective.Size || d.Kind == collective.DType
}

func absentRanks(d *collective.Difference) (ranks []int) {
	for _, side := range d.Sides {
		if side.Operation == "" {
			ranks = append(ranks, side.Ranks...)
		}
	}
	return ranks
}

// membersOf is empty where the recorders number the ranks in another way than muster does.
func (j *job) membersOf(ranks []int) members {
	if slices.ContainsFunc(j.nodes, func(f Findings) bool { return f.Renumbered }) {
		return nil
	}
	sorted := slices.Sorted(slices.Values(ranks))
	found := j.all.where(func(m member) bool { _, in := slices.BinarySearch(sorted, m.rank); return in })
	slices.SortFunc(found, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	return found
}

// mostFinishedWithout reports whether a few ranks wait in a call that most have finished without.
func (j *job) mostFinishedWithout(d *collective.Difference) bool {
	absent := absentRanks(d)
	finished := j.membersOf(absent).where(func(m member) bool { return m.End.finished() && !m.End.Assumed })
	return d.Sides[0].Operation != "" && len(finished) == len(absent) && len(absent) > len(d.Sides[0].Ranks)
}

// blameAbsent names the ranks that never reached a call, where their stacks did not set them apart.
func (j *job) blameAbsent(r *ruling, absent members) {
	if len(absent) == 0 {
		return
	}
	found := about(absent[0], r.Class)
	r.culprits, r.note, r.Certain = absent, "never joined the call", false
	r.Location, r.Function, r.LastLines = found.Location, found.Function, found.LastLines
	r.Summary, r.Advice = j.sentence(absent, "held up the others", true), []string{stragglerAdvice(absent[0])}
}

// mismatch replaces a ruling on what were only the effects. The exit status stays that ruling's.
func (j *job) mismatch(effects *ruling, d *collective.Difference) *ruling {
	odd := d.Sides[0]
	says, evidence, advice := describeDifference(d)
	r := &ruling{culprits: j.membersOf(odd.Ranks), note: says, status: j.exitStatus(effects), Cause: Cause{
		Class: CollectiveMismatch, Rank: new(odd.Ranks[0]), Location: odd.Location, Function: odd.Function, Certain: d.Certain,
		Evidence: evidence, Advice: advice,
	}}
	if r.Summary = subjectOf(odd.Ranks, !d.Certain) + says; len(r.culprits) == len(odd.Ranks) {
		r.Summary = j.sentence(r.culprits, says, !d.Certain)
	}
	r.Evidence = append(r.Evidence, j.aftermath(effects)...)
	return r
}

func (j *job) aftermath(effects *ruling) []string {
	if j.stall != nil {
		return []string{j.stillness()}
	} else if effects.Error != "" {
		return []string{"that led to: " + effects.Error}
	}
	return nil
}

func subjectOf(ranks RankSet, likely bool) string {
	subject := "rank " + ranks.String()
	if len(ranks) > 1 {
		subject = "ranks " + ranks.String()
	}
	if len(subject) > 30 {
		subject = fmt.Sprintf("%d ranks", len(ranks))
	}
	if likely {
		return subject + " probably "
	}
	return subject + " "
}

// describeDifference returns what the first side did, as a predicate.
func describeDifference(d *collective.Difference) (says string, evidence, advice []string) {
	odd := d.Sides[0]
	switch b := d.Batches; {
	case b != nil:
		says = "had fewer batches than the others"
		if slices.Contains(b.More, odd.Ranks[0]) {
			says = "had more batches than the others"
		}
		fact := fmt.Sprintf("%sran out after batch %d, and %swent on to batch %d", subjectOf(b.Fewer, false), b.FewerCount, subjectOf(b.More, false), b.MoreCount)
		return says, []string{fact}, []string{
			"give every rank the same number of batches, as DistributedSampler does; or train inside DDP's model.join()"}
	case d.Kind == collective.Size:
		return "gave " + odd.Operation + " another size than the others did", nil, []string{
			"pad the tensor to one size on every rank, or use all_gather_object; if the call is DDP's, build the same model on each"}
	case d.Kind == collective.DType:
		return "gave " + odd.Operation + " another dtype than the others did", nil, []string{
			"give the tensor an explicit dtype: torch.tensor(0) holds integers, and torch.tensor(0.0) floats"}
	case odd.Operation == "":
		return "never made a collective call that the others did", nil, []string{"every rank must make the same calls in the same order"}
	case odd.Within != "":
		return "made a collective call that the others did not", nil, []string{
			"every rank must run the same forward and backward passes: skip a batch on all ranks or none, and evaluate alone with model.module"}
	}
	return "made a collective call that the others did not", nil, []string{
		"move the call out of the branch that only some ranks take, or have every rank take it"}
}

// mismatchFinding is for a difference that did not end the job.
func mismatchFinding(d *collective.Difference) training.Finding {
	if handled := ownExceptions(d); waitsInHandler(handled) && !d.Sides[0].Finished {
		text := subjectOf(handled[0].Ranks, true) + "waited for the others in a handler of " + quoteHandled(handled[0])
		return training.Finding{Kind: training.CollectiveMismatch, Text: text, Advice: []string{noCallsInHandlers}}
	}
	says, _, advice := describeDifference(d)
	f := training.Finding{Kind: training.CollectiveMismatch, Text: subjectOf(d.Sides[0].Ranks, !d.Certain) + says, Advice: advice}
	if d.Certain {
		f.Rank = new(d.Sides[0].Ranks[0])
	}
	if location := d.Sides[0].Location; location != "" {
		f.Text += ", at " + location
	}
	if d.Sides[0].Finished {
		f.Text += ", so its result was garbage"
	}
	return f
}
