package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"muster/health"
	"muster/launcher/internal/diagnose"
)

// Headline says how the run ended and why, such as "failed after 14m 02s: rank 2 ran out of GPU memory".
func (r *Report) Headline() string {
	text := string(r.Outcome)
	switch {
	case len(r.LogSummary) > 0:
		return r.LogSummary[0]
	case r.LogFile != "" && r.Cause == nil:
		return "found no failure in " + r.LogFile
	case r.Outcome == Refused && len(r.Attempts) > 0:
		text = "refused to restart"
	case r.Outcome == Refused:
		text = "refused to start"
	case r.Outcome == Stopped && r.StopSignal != "":
		text += " by " + r.StopSignal
	}
	if len(r.Attempts) > 0 {
		text += " after " + duration(r.End.Sub(r.Start))
	}
	if r.Restarts > 0 {
		text += " and " + count(r.Restarts, "restart", "restarts")
	}
	if reason := r.reason(); reason != "" {
		text += ": " + reason
	}
	return text
}

func (r *Report) reason() string {
	switch {
	case r.Error != "":
		return r.Error
	case r.Outcome == Refused && len(r.refusals()) > 0:
		return count(len(r.refusals()), "check", "checks") + " failed"
	case r.Cause != nil:
		return r.Cause.Summary
	}
	return ""
}

func (r *Report) refusals() []health.Finding {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(f health.Finding) bool { return f.Severity != health.Failure })
}

// String lists what is not zero: "9 processes, 6 semaphores, 3 segments (1.2 GiB)".
func (c Reclaimed) String() string {
	text := join(", ", countAny(c.Processes, "process", "processes"),
		countAny(c.Semaphores, "semaphore", "semaphores"), countAny(c.Segments, "segment", "segments"))
	if c.Segments > 0 && c.Bytes > 0 {
		text += " (" + health.FormatBytes(c.Bytes) + ")"
	}
	return join(", ", text, countAny(c.Folders, "temporary folder", "temporary folders"))
}

func place(location, function string) string {
	if location == "" {
		return ""
	}
	return join(" in ", location, function)
}

func ending(e diagnose.Ending) string {
	switch {
	case e.Signal != nil:
		return *e.Signal
	case e.ExitCode != nil:
		return "exit " + strconv.Itoa(*e.ExitCode)
	}
	return "unknown"
}

func part(role diagnose.Role, note string) string {
	if role == diagnose.Culprit {
		return join(": ", "cause", note)
	}
	return join(": ", string(role), note)
}

func rankNames(ranks diagnose.RankSet) string {
	if len(ranks) == 1 {
		return "rank " + ranks.String()
	}
	return "ranks " + ranks.String()
}

func standing(stack diagnose.StackGroup) string {
	at := place(stack.Location, stack.Function)
	if at == "" && len(stack.Frames) > 0 {
		at = stack.Frames[0]
	}
	if stack.Waiting != "" {
		at = join(", ", "waiting in "+stack.Waiting, at)
	}
	// Every other rank of a large job would leave no room for the place.
	return join(": ", fit(rankNames(stack.Ranks), textColumns/2), at)
}

func gpuName(gpu health.GPURecord) string {
	about := gpu.Name
	if gpu.TotalBytes != nil {
		about = join(", ", about, health.FormatBytes(*gpu.TotalBytes))
	}
	if about == "" {
		return fmt.Sprintf("GPU %d", gpu.Index)
	}
	return fmt.Sprintf("GPU %d (%s)", gpu.Index, about)
}

// peak is empty where nothing was measured.
func peak(usage health.Usage) string {
	switch {
	case usage.PeakUsedBytes == nil:
		return ""
	case usage.TotalBytes == nil:
		return "peak " + health.FormatBytes(*usage.PeakUsedBytes)
	}
	return "peak " + health.FormatBytes(*usage.PeakUsedBytes) + " of " + health.FormatBytes(*usage.TotalBytes)
}

func duration(d time.Duration) string {
	whole := int64(d.Round(time.Second) / time.Second)
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case whole < 10:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case whole < 60:
		return fmt.Sprintf("%ds", whole)
	case whole < 3600:
		return fmt.Sprintf("%dm %02ds", whole/60, whole%60)
	case whole < 86400:
		return fmt.Sprintf("%dh %02dm", whole/3600, whole/60%60)
	}
	return fmt.Sprintf("%dd %02dh", whole/86400, whole/3600%24)
}

func lasting(seconds float64) string { return duration(time.Duration(seconds * float64(time.Second))) }

// clock writes a moment of an attempt as 1:02:03.456, with no hours where there are none.
func clock(seconds float64) string {
	ms := int64(max(0, seconds)*1000 + 0.5)
	if ms >= 3600_000 {
		return fmt.Sprintf("%d:%02d:%02d.%03d", ms/3600_000, ms/60_000%60, ms/1000%60, ms%1000)
	}
	return fmt.Sprintf("%02d:%02d.%03d", ms/60_000, ms/1000%60, ms%1000)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func countAny(n int, one, many string) string {
	if n == 0 {
		return ""
	}
	return count(n, one, many)
}

// join leaves out the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// commandLine quotes a command as a shell would need it.
func commandLine(command []string) string {
	return strings.Join(mapped(command, func(argument string) string {
		bare := func(b byte) bool { return isNameByte(b) || strings.IndexByte("/=:,+@%*", b) >= 0 }
		if argument != "" && skip(argument, 0, bare) == len(argument) {
			return argument
		}
		return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}), " ")
}
