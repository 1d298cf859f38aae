package report

import (
	"fmt"
	"slices"
	"strings"

	"muster/health"
	"muster/launcher/internal/display"
)

// unlimited is more lines than any text of a report takes.
const unlimited = 1000

// Details returns the whole report as text: the summary with nothing cut, then what ran, what happened when, the
// stacks, and the culprit's output.
func (r *Report) Details(style Style) string {
	var out strings.Builder
	out.WriteString(r.head(style, unlimited))
	style.Kept = false
	sides := r.sides(unlimited)
	style.draw(&out,
		r.callTable(true),
		blocksOf(slices.Concat(r.causeFacts(nil, sides), r.stoodFacts(sides, unlimited), r.checkFacts()), unlimited),
		r.groupTable(unlimited),
		blocksOf(r.findingFacts(unlimited), unlimited),
		blocksOf(slices.Concat(r.recoveryFacts(unlimited), r.aftermathFacts()), unlimited),
		r.footer(style, unlimited),
		blocksOf(slices.Concat(r.stepGauge(), r.gauges(true)), unlimited),
		blocksOf(r.runFacts(), unlimited),
	)
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			out.WriteString("\n" + style.paint(bold, display.Plain(title)) + "\n")
		}
		for _, line := range lines {
			out.WriteString(strings.TrimRight(indent+display.Plain(line), " ") + "\n")
		}
	}
	list("muster's summary in the log", r.summaryLines())
	if len(r.Attempts) > 1 {
		list("attempts", slices.Concat(mapped(r.Attempts, r.attemptLines)...))
	}
	list("output of the health check", r.healthCheckOutput())
	list("events", mapped(r.Events, func(e Event) string { return fmt.Sprintf("%s  %s: %s", clock(e.Seconds), e.Kind, e.Text) }))
	list("why each object was kept", mapped(r.Left.Objects, func(o Object) string {
		return fmt.Sprintf("%s (%s): %s", o.Name, health.FormatBytes(o.Bytes), o.Reason)
	}))
	for _, stack := range r.Stacks {
		list("stack of "+rankNames(stack.Ranks), stack.Frames)
	}
	if r.Cause != nil {
		list("last output of the failure", r.Cause.LastLines)
	}
	return out.String()
}

func (r *Report) attemptLines(try Try) []string {
	head := fmt.Sprintf("%-4d %-8s ", try.Number, lasting(try.Seconds))
	lines := []string{head + r.story(try)}
	for _, detail := range r.attemptDetails(try) {
		lines = append(lines, pad("", len(head))+detail)
	}
	return lines
}

// attemptDetails are the place and the error of an attempt, unless the report's own cause has them.
func (r *Report) attemptDetails(try Try) []string {
	if try.Cause == nil || try.Number == r.lastTry().Number && r.Cause != nil {
		return nil
	}
	details := []string{place(try.Cause.Location, try.Cause.Function), try.Cause.Error}
	return slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
}

// healthCheckOutput is what a health check printed, where the text of its finding has only the end.
func (r *Report) healthCheckOutput() (lines []string) {
	for _, check := range r.Checks {
		if check.Output != "" {
			lines = append(lines, strings.Split(check.Output, "\n")...)
		}
	}
	return lines
}

// LastFailureDetails goes with [Run.LastFailure]: the error and the first advice. Their secrets are not masked.
func (r *Run) LastFailureDetails() (lines []string) {
	if cause := r.last.Verdict.Cause; cause != nil {
		for _, f := range slices.Concat(single("error", cause.Error, vital), listed("try", first(cause.Advice, 1), vital)) {
			lines = append(lines, indent+pad(f.Label, labelColumns)+f.Text)
		}
	}
	return lines
}

// story says how an attempt began and ended.
func (r *Report) story(try Try) string {
	how := "ended without a failure"
	if try.Cause != nil {
		how = try.Cause.Summary
	} else if try.Number == r.lastTry().Number {
		how = string(r.Outcome)
	}
	began := try.Changed
	if try.Warm {
		began = join(", ", "warm start", began)
	}
	if began != "" {
		how += " (" + began + ")"
	}
	return how
}
