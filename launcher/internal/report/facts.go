package report

import (
	"fmt"
	"slices"
	"strings"

	"muster/health"
	"muster/launcher/internal/diagnose"
)

// weight decides which facts stay when the screen is full.
type weight int

const (
	aside weight = iota
	useful
	important
	vital
)

// fact is one labelled statement. The facts of a report are the same in every form that shows them.
type fact struct {
	Label, Text string
	weight      weight
}

// listed makes a fact of each text: the first has the given weight, and later ones have less.
func listed(label string, texts []string, heaviest weight) []fact {
	var facts []fact
	for _, text := range texts {
		if text != "" {
			facts = append(facts, fact{label, text, max(aside, heaviest-weight(len(facts)))})
		}
	}
	return facts
}

func single(label, text string, weight weight) []fact { return listed(label, []string{text}, weight) }

// causeFacts say where and why the run failed. The gauges go between the evidence and the advice. They
// leave out the places that the given sides of the table of calls have.
func (r *Report) causeFacts(gauges []fact, sides []diagnose.CallSide) []fact {
	c := r.Cause
	if c == nil {
		return nil
	}
	where := place(c.Location, c.Function)
	if slices.ContainsFunc(sides, func(side diagnose.CallSide) bool { return side.Location == c.Location }) {
		where = ""
	}
	if gpu := r.causeGPU(); gpu != nil {
		where = join(", ", where, "on "+gpuName(*gpu))
	}
	return slices.Concat(
		single("cause", r.causeBehindError(), vital),
		single("where", where, vital),
		single("error", c.Error, vital),
		listed("why", c.Evidence, important),
		listed("stacks", mapped(r.untoldStacks(sides), standing), important),
		gauges,
		listed("try", c.Advice, vital),
	)
}

// untoldStacks are those whose place neither the evidence nor a side of the table of calls gives.
func (r *Report) untoldStacks(sides []diagnose.CallSide) []diagnose.StackGroup {
	var evidence string
	if r.Cause != nil {
		evidence = strings.Join(r.Cause.Evidence, "\n")
	}
	return slices.DeleteFunc(slices.Clone(r.Stacks), func(stack diagnose.StackGroup) bool {
		same := func(side diagnose.CallSide) bool {
			return side.Location == stack.Location && slices.Equal(side.Ranks, stack.Ranks)
		}
		return stack.Location != "" && (strings.Contains(evidence, stack.Location) || slices.ContainsFunc(sides, same))
	})
}

// stoodFacts say where up to so many groups of ranks stood in a job that was stopped before anything failed.
func (r *Report) stoodFacts(sides []diagnose.CallSide, most int) []fact {
	if r.Cause != nil || r.Outcome == Succeeded {
		return nil
	}
	stacks := r.untoldStacks(sides)
	facts := mapped(first(stacks, most), func(stack diagnose.StackGroup) fact { return fact{"stacks", standing(stack), vital} })
	if rest := len(stacks) - len(facts); rest > 0 {
		facts = append(facts, fact{"stacks", "and " + count(rest, "other place", "other places"), vital})
	}
	return facts
}

// causeBehindError is the job's own failure where muster's has taken the headline.
func (r *Report) causeBehindError() string {
	if r.Error == "" {
		return ""
	}
	return r.Cause.Summary
}

func (r *Report) causeGPU() *health.GPURecord {
	for i, gpu := range r.GPUs {
		if r.Cause != nil && r.Cause.GPU != "" && gpu.UUID == r.Cause.GPU {
			return &r.GPUs[i]
		}
	}
	return nil
}

// checkFacts are the findings that refused the run, then the rest.
func (r *Report) checkFacts() []fact {
	var facts []fact
	refusals := r.refusals()
	for i, refusal := range refusals {
		// Eight GPUs with one fault share one fix, and must not crowd it out.
		problem := important
		if i == 0 || refusals[i-1].Fix != refusal.Fix {
			problem = vital
		}
		facts = append(facts, single("problem", refusal.Text, problem)...)
		if i == len(refusals)-1 || refusals[i+1].Fix != refusal.Fix {
			facts = append(facts, single("try", refusal.Fix, vital)...)
		}
	}
	for _, check := range r.Checks {
		if check.Severity != health.Failure {
			facts = append(facts, single("warning", check.String(), useful)...)
		}
	}
	return facts
}

// restartFacts tell what became of the job's arguments, and what ended the attempts before the last.
func (r *Report) restartFacts() []fact {
	return append(single("changed", changedSince(r.Attempts), vital), earlierFacts(r.Attempts)...)
}

// changedSince names the latest change, and the first attempt that ran with it.
func changedSince(tries []Try) string {
	for i, try := range slices.Backward(tries) {
		if try.Changed == "" || i > 0 && tries[i-1].Changed == try.Changed {
			continue
		}
		text := fmt.Sprintf("%s, since attempt %d", try.Changed, try.Number)
		if i > 0 && tries[i-1].Number != try.Number-1 { // a long run's middle attempts are not kept
			text += " or earlier"
		}
		return text
	}
	return ""
}

// earlierFacts have the latest first, and one for attempts in a row that ended alike. The first failure outlasts
// the others, since it may be why they failed.
func earlierFacts(tries []Try) []fact {
	const most = 3
	var facts []fact
	var from, previous Try
	for _, try := range first(tries, max(0, len(tries)-1)) {
		if try.Cause == nil {
			continue
		}
		if previous.Cause != nil && previous.Number == try.Number-1 && previous.Cause.Summary == try.Cause.Summary {
			facts[len(facts)-1].Text = fmt.Sprintf("attempts %d-%d: %s", from.Number, try.Number, try.Cause.Summary)
		} else {
			from, facts = try, append(facts, fact{"earlier", fmt.Sprintf("attempt %d: %s", try.Number, try.Cause.Summary), aside})
		}
		previous = try
	}
	if len(facts) == 0 {
		return nil
	}
	facts[0].weight = useful
	facts = slices.Delete(facts, 1, max(1, len(facts)-most+1))
	slices.Reverse(facts)
	return facts
}

// aftermathFacts are what the user should know whatever the outcome: what is still there, and how the GPUs fared.
func (r *Report) aftermathFacts() []fact {
	left := r.Left
	var facts []fact
	if r.Outcome == Succeeded && len(r.Reclaimed.ProcessNames) > 0 {
		facts = single("stopped", "left running by the job: "+strings.Join(r.Reclaimed.ProcessNames, ", "), useful)
	}
	named := func(p Process) string { return fmt.Sprintf("%d (%s)", p.PID, p.Name) }
	if len(r.Spared) > 0 {
		facts = append(facts, fact{"spared", "still running: " + strings.Join(mapped(r.Spared, named), ", "), useful})
	}
	if left.ProcessCount > 0 {
		names := mapped(left.Processes, named)
		text := count(left.ProcessCount, "process", "processes") + " outlived SIGKILL: " + strings.Join(names, ", ")
		facts = append(facts, fact{"alive", text, vital})
	}
	if left.ObjectCount > 0 {
		names := mapped(first(left.Objects, 10), func(o Object) string { return o.Name + " (" + health.FormatBytes(o.Bytes) + ")" })
		if left.ObjectCount > len(names) {
			names = append(names, ellipsis)
		}
		facts = append(facts, fact{"kept", count(left.ObjectCount, "object", "objects") + ": " + strings.Join(names, ", "), useful})
	}
	var troubles []string
	for _, gpu := range r.GPUs {
		if trouble := gpuTrouble(gpu); trouble != "" {
			troubles = append(troubles, fmt.Sprintf("GPU %d: %s", gpu.Index, trouble))
		}
	}
	return slices.Concat(facts, listed("clean-up", left.Errors, important), listed("health", troubles, important))
}

func gpuTrouble(gpu health.GPURecord) string {
	var troubles []string
	if gpu.Lost {
		troubles = append(troubles, "stopped answering the driver")
	}
	if gpu.VRAMReturned != nil && !*gpu.VRAMReturned {
		troubles = append(troubles, health.FormatBytes(gpu.UnreturnedBytes)+" of the job's memory did not come back")
	}
	for _, xid := range gpu.Xids {
		troubles = append(troubles, fmt.Sprintf("Xid %d (%s)", xid.Code, xid.Meaning))
	}
	if gpu.UncorrectedECC != nil {
		troubles = append(troubles, countAny(int(*gpu.UncorrectedECC), "uncorrected ECC error", "uncorrected ECC errors"))
	}
	if len(gpu.Throttling) > 0 {
		troubles = append(troubles, fmt.Sprintf("throttled for %s (%s)", lasting(gpu.ThrottledSeconds), strings.Join(gpu.Throttling, ", ")))
	}
	return join("; ", troubles...)
}

// runFacts say what ran where.
func (r *Report) runFacts() []fact {
	if r.LogFile != "" {
		return append(single("log", r.LogFile, aside), listed("note", r.LogNotes, aside)...)
	}
	host := r.Host
	if r.Nodes > 1 {
		host += fmt.Sprintf(", node %d of %d", r.Node, r.Nodes)
	}
	var variables []string
	for name, value := range r.Variables {
		variables = append(variables, name+"="+value)
	}
	slices.Sort(variables)
	return slices.Concat(
		single("command", commandLine(r.Command), aside),
		single("folder", r.Dir, aside),
		single("host", host, aside),
		single("started", r.Start.Format("2006-01-02 15:04:05 -0700"), aside),
		single("status", fmt.Sprint(r.ExitCode), aside),
		single("launch", commandLine(variables), aside),
		single("logs", r.lastTry().LogDir, aside),
		single("run", join(", muster ", r.ID, r.Muster), aside),
		r.originFacts(),
	)
}

func (r *Report) lastTry() Try {
	if len(r.Attempts) == 0 {
		return Try{}
	}
	return r.Attempts[len(r.Attempts)-1]
}

func (r *Report) blames(classes ...diagnose.Class) bool {
	return r.Cause != nil && slices.Contains(classes, r.Cause.Class)
}
