package report

import (
	"slices"
	"strings"

	"muster/launcher/internal/diagnose"
)

// fromSummary makes the report of a log that has muster's own summary. That gives no class, so the cause is what
// the output shows, where the two agree.
func fromSummary(file, version string, own *diagnose.OwnSummary, cut bool) *Report {
	r := fromLog(file, version, own.Confirmed())
	r.Outcome, r.ID = Outcome(own.Outcome), own.RunID
	if r.Outcome != Succeeded && r.Cause == nil {
		r.ExitCode = 1 // as for any log that does not show the status
	}
	r.LogSummary = mapped(append([]string{own.Headline}, own.Lines...), func(line string) string {
		return masker{}.clean(strings.TrimPrefix(line, indent))
	})
	if own.Note != "" {
		r.LogNotes = append(r.LogNotes, own.Note)
	}
	if cut {
		r.LogNotes = append(r.LogNotes, cutShort)
	}
	return r
}

// Complete returns the record of the failure whose summary r has from a log. If none is kept, it returns r.
func (s Store) Complete(r *Report) *Report {
	if len(r.LogSummary) == 0 || !isID(r.ID) {
		return r
	}
	kept, err := s.findByID(r.ID)
	if err != nil || kept.Cause == nil {
		return r
	}
	kept.Cause.Evidence = slices.Concat(r.LogNotes, kept.Cause.Evidence)
	return kept
}

// summaryLines are those below the headline of the summary that a log has.
func (r *Report) summaryLines() []string { return r.LogSummary[min(1, len(r.LogSummary)):] }
