package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/launcher/internal/display"
)

const (
	// togetherTime is how far apart the tracebacks of ranks that raise at once can arrive on a busy machine.
	togetherTime    = 250 * time.Millisecond
	mostOtherErrors = 2
)

// ruling is the cause of a failure with the ranks that are to blame for it, the named one first.
type ruling struct {
	Cause
	culprits members
	// note replaces the culprits' own notes.
	note string
	// witness gives the exit status where there is no culprit.
	witness end
	// status, if set, is the exit status whatever the culprit's was.
	status int
	// ownAdvice leaves out the advice for the whole class.
	ownAdvice bool
	// rule is the team's rule for the error.
	rule *Rule
}

// decide finds the cause. It returns nil if nothing failed.
func (j *job) decide() *ruling {
	if len(j.lost) > 0 && !j.failedBeforeLoss() {
		return j.nodeLost()
	}
	if r := j.lostLoss(); r != nil {
		return r
	}
	failed := slices.ContainsFunc(j.all, func(m member) bool { return m.End.failed() })
	// A rank of the job's own can outlast its exception, and a launcher that gives up on it.
	failed = failed || j.worker != nil && j.worker.failed()
	if !failed && (j.stall == nil || len(j.living()) == 0) {
		return nil
	}
	top := j.all[0]
	// A GPU's fault causes errors on the GPUs that it talks to, and these may be printed first.
	if broken := j.all.where(func(m member) bool { return m.Class == GPUHardware }); top.Class == CUDAError && len(broken) > 0 {
		top = broken[0]
	}
	// A rank that knows which link failed says more than one that has only NCCL's return code.
	if cut := j.all.with(couldNotConnect); top.Blame == failedInCollective && len(cut) > 0 && !cut[0].Store &&
		(top.Class == Network || top.Class == CollectiveTimeout) {
		top = cut[0]
	}
	leavers := j.all.where(func(m member) bool { return m.Blame == noError && m.End.finished() })
	waiters := j.all.with(timedOut)
	if top.Blame == couldNotConnect {
		if r := j.unservedStore(j.all.with(couldNotConnect)); r != nil {
			return r
		}
	}
	switch {
	case top.Blame == ownError && top.Class == PythonException && !top.End.Exited && len(leavers) > 0 && len(j.all.with(lostPeer)) > 0:
		return j.leftEarly(leavers, j.all.with(lostPeer))
	case top.Blame >= ownError:
		return j.ownFailure(top)
	case top.Blame == failedInCollective && len(waiters) > 0 && (waiters[0].lead() > top.lead() || top.Class == CollectiveTimeout || top.Class == CUDAOOM):
		return j.timeout(waiters, leavers)
	case top.Blame >= couldNotConnect && top.Class == Network && len(leavers) > 0:
		return j.leftEarly(leavers, j.all.with(top.Blame))
	case top.Blame >= couldNotConnect && (top.Class == Network || top.Class == CollectiveTimeout):
		return j.unreachable(j.all.with(top.Blame))
	case top.Blame == failedInCollective:
		return j.ownFailure(top)
	case top.Blame == timedOut && !j.brokeBefore(top):
		return j.timeout(waiters, leavers)
	case top.Blame == timedOut, top.Blame == lostPeer:
		return j.onlyKnockOns(j.all.with(lostPeer), leavers)
	}
	return j.hang(leavers)
}

// brokeBefore reports whether NCCL had lost a connection before a rank timed out, so that no rank need have stayed away.
func (j *job) brokeBefore(waiter member) bool {
	return slices.ContainsFunc(j.all.with(lostPeer), func(m member) bool {
		return m.lead() > waiter.lead() && containsAny(m.Detail.Error, "NCCL error", "ncclRemoteError", "closed by remote peer")
	})
}

// failedBeforeLoss reports whether a rank failed for a reason that the loss of a node does not explain.
func (j *job) failedBeforeLoss() bool {
	if len(j.all) == 0 || j.all[0].Blame != ownFatalError {
		return false
	}
	return j.all[0].lead() >= 0 || !j.all[0].node.Prompted
}

func (j *job) nodeLost() *ruling {
	r := &ruling{Cause: Cause{Class: NodeLost, Host: j.lost[0].Host, Certain: true}}
	r.Summary = fmt.Sprintf("node %d (%s) was lost", j.lost[0].Node, j.lost[0].Host)
	if j.lost[0].Node < 0 {
		r.Summary = fmt.Sprintf("the evicted node that hosts the job's store (%s) was lost", j.lost[0].Host)
		r.Evidence = []string{j.lost[0].Reason}
		return r
	}
	if len(j.lost) > 1 {
		r.Summary = fmt.Sprintf("%d nodes were lost, among them node %d (%s)", len(j.lost), j.lost[0].Node, j.lost[0].Host)
	}
	for _, node := range j.lost[:min(len(j.lost), 4)] {
		fact := fmt.Sprintf("%s had ranks %s", node.Host, RankSet(slices.Sorted(slices.Values(node.Ranks))))
		if len(node.Ranks) == 1 {
			fact = strings.Replace(fact, " had ranks ", " had rank ", 1)
		}
		if node.Reason != "" {
			fact += ": " + node.Reason
		}
		r.Evidence = append(r.Evidence, fact)
	}
	return r
}

// lostLoss rules on a job that --on-nan has ended, unless a rank had failed by then.
func (j *job) lostLoss() *ruling {
	index := slices.IndexFunc(j.nodes, func(f Findings) bool { return f.LostLoss != nil })
	if index < 0 || len(j.all) == 0 || j.all[0].Blame == ownFatalError && j.all[0].End.failed() && j.all[0].lead() >= 0 {
		return nil
	}
	lost := j.nodes[index].LostLoss
	return &ruling{status: 1, Cause: Cause{
		Class: NaNLoss, Rank: lost.Finding.Rank, Summary: lost.Finding.Text, Error: lost.Line, Advice: lost.Finding.Advice, Certain: true,
	}}
}

// about starts a ruling from what one rank showed.
func about(m member, class Class) *ruling {
	d := m.Detail
	r := &ruling{witness: m.End, rule: d.Rule, ownAdvice: d.OwnAdvice && class == m.Class, Cause: Cause{Class: class, Location: d.Location, Function: d.Function, GPU: d.GPU, Error: d.Error,
		Evidence: slices.Clone(d.Evidence), Advice: slices.Clone(d.Advice), LastLines: d.LastLines, Certain: !m.Likely}}
	if r.Location == "" {
		r.Location, r.Function = m.stack.Location, m.stack.Function
	}
	return r
}

// quoteFrom shows the error of another rank than the one that is blamed.
func (r *ruling) quoteFrom(m member) { r.Error, r.rule = m.Detail.Error, m.Detail.Rule }

func (j *job) ownFailure(top member) *ruling {
	r := about(top, top.Class)
	r.culprits = append(members{top}, j.all.where(func(m member) bool {
		return m.rank != top.rank && m.Blame >= min(top.Blame, ownError) && m.failedLike(top)
	})...)
	r.Summary = j.sentence(r.culprits, top.Says, top.Likely)
	j.addOtherErrors(r)
	if len(r.culprits.ranks()) > 1 {
		r.Evidence = append(r.Evidence, "the details are those of "+j.name(members{top}))
	}
	switch {
	case j.stall != nil && !top.End.failed():
		if top.node.Solo {
			r.Summary += ", and then stood still"
		} else {
			r.Summary += ", and the job then stood still"
		}
		r.Evidence = append(r.Evidence, j.stillness())
	case top.Class == ExitCode && top.Detail.Error == "":
		r.Evidence = append(r.Evidence, "it printed no error that muster knows; its last lines may say why")
	case (!top.End.Exited || top.End.Stopped) && !j.fromLog:
		r.Evidence = append(r.Evidence, "it was still running after the error, and had to be stopped")
	}
	r.Advice = append(j.fileOnSomeNodes(top), r.Advice...)
	return r
}

// addOtherErrors quotes the ranks that failed in another way than the culprits. Where ranks agree to fail, as over a
// flag that they all_reduce, the one that knows why may well be the last to raise.
func (j *job) addOtherErrors(r *ruling) {
	top, rivals := r.culprits[0], j.mayHaveComeFirst(r.culprits)
	blamed := r.culprits.ranks()
	others := slices.Concat(rivals, j.all.with(ownFatalError).where(func(m member) bool {
		_, isBlamed := slices.BinarySearch(blamed, m.rank)
		return !isBlamed && m.rank != top.rank && m.Says != "" && (m.rank != unknown || m.Class != top.Class)
	}))
	for shown := 0; shown < mostOtherErrors && len(others) > 0; shown++ {
		other, lead := others[0], "besides, "
		alike := j.all.with(other.Blame).where(other.failedLike)
		died := slices.ContainsFunc(alike, func(m member) bool { return m.End.failed() })
		switch {
		case slices.ContainsFunc(rivals, other.failedLike):
			lead = "perhaps before that, "
			r.doubt(", and probably failed first")
		case failedTogether(top, other):
			lead = "at about the same time, "
			r.doubt(", and probably failed first")
		case !j.fromLog && top.End.Stopped && top.Class != GPUHardware && died: // a traceback can be printed and survived
			r.doubt(", and probably failed first")
		}
		r.Evidence = append(r.Evidence, lead+j.sentence(alike, other.Says, other.Likely)+other.placeAndError())
		others = slices.DeleteFunc(others, other.failedLike)
	}
}

// failedTogether reports whether two errors are too close for their order to say which is the cause. No other rank's
// error causes a death by signal or a hardware fault. The other rank gets the earliest time that its node
// allows. A log has no times, so all errors of a run are close.
func failedTogether(top, other member) bool {
	return top.End.fatalSignal() == 0 && top.Class != GPUHardware && top.lead()-other.Lead < togetherTime
}

func (m member) failedLike(other member) bool {
	return m.Class == other.Class && m.Says == other.Says && (m.Detail.Location == other.Detail.Location || m.Class != PythonException)
}

// placeAndError continues a sentence about a rank, as in " at train.py:7: no such shard".
func (m member) placeAndError() (text string) {
	if m.Detail.Location != "" {
		text = " at " + m.Detail.Location
	}
	name := strings.TrimPrefix(m.Says, "raised ")
	if message := strings.TrimPrefix(m.Detail.Error, name+": "); message != "" && message != name {
		text += ": " + display.Clip(message, 160)
	}
	return text
}

// doubt takes back a ruling's certainty, and ends its summary with words that say so.
func (r *ruling) doubt(words string) {
	if r.Certain && len(r.culprits) > 0 && !strings.Contains(r.Summary, "probably") {
		r.Summary += words
	}
	r.Certain = false
}

// fileOnSomeNodes has advice if a file was missed only on other nodes than that of rank 0, which often writes or reads one
// alone. A node that did not miss it may only have been slower, so the advice supposes.
func (j *job) fileOnSomeNodes(top member) []string {
	missed := func(m member) bool {
		return m.Class == PythonException && containsAny(m.Detail.Error, "FileNotFoundError", "No such file or directory")
	}
	if !j.spread || !missed(top) {
		return nil
	}
	lacks := map[string]bool{}
	for _, m := range j.all.where(missed) {
		lacks[m.node.Host] = true
	}
	spared := j.all.where(func(m member) bool { return m.node.Host != "" && !lacks[m.node.Host] })
	if lacks[""] || len(spared) == 0 || slices.ContainsFunc(j.all, func(m member) bool { return m.rank == 0 && lacks[m.node.Host] }) {
		return nil
	}
	first := slices.MinFunc(spared, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	return []string{first.node.Host + " did not report the file missing: if it is on that node's own disk, put it on shared storage, or on every node"}
}
