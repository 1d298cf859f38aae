package diagnose

import (
	"slices"
	"strings"
	"syscall"
	"time"
)

// readTraceback reads a traceback that did not come through the output, and so is whole.
func (s *scanner) readTraceback(text string, at time.Duration) []*event {
	var file scanner
	for _, l := range linesOf(Rank{Stderr: []Chunk{{At: at, Data: []byte(text)}}}) {
		file.read(noLabels(), l)
	}
	events := file.events()
	for _, e := range events {
		e.lines, e.work = s.lines, s.work
	}
	return events
}

func (e *event) final() *failure { return e.errors[len(e.errors)-1] }

// withRaised puts the exceptions that the hook has recorded in the place of their printed copies, which other output can
// garble, and adds the rank's own if it was not printed here.
func (s *scanner) withRaised(events []*event, e *Evidence, rank *Rank, f fate) []*event {
	if e.Worker != nil {
		all := slices.Clone(events)
		events = slices.DeleteFunc(events, func(printed *event) bool { return isAnothers(printed, all, e.Worker, rank, f) })
	}
	for _, dump := range rank.Raised {
		read := s.readTraceback(dump.Text, dump.At)
		if len(read) == 0 || read[0].final().exception == "" {
			continue
		}
		raised := read[0]
		// Behind a shell, the rank's Python is known by the shell's end following its own.
		own := dump.PID == rank.PID || dump.Topmost && f.failed() && f.Code == 1 && f.exitAt-dump.At < reportDelay && rank.isLastToRaise(dump)
		switch printed := printedCopy(events, raised); {
		case printed != nil && (own || printed.uncaught):
			printed.errors = raised.errors
			if own && printed.stdout { // a busy standard output is read late
				printed.at = min(printed.at, dump.At)
			}
			raised = printed
		case own:
			events = append(events, raised)
		}
		if own {
			raised.voice, raised.uncaught, raised.handled, raised.proven = fatal, true, false, true
		}
	}
	return events
}

func (r *Rank) isLastToRaise(dump Dump) bool {
	return !slices.ContainsFunc(r.Raised, func(other Dump) bool { return other.Topmost && other.At > dump.At })
}

// printedCopy returns the event nearest in time that ends with the same line as a recorded exception.
func printedCopy(events []*event, raised *event) (nearest *event) {
	for _, e := range events {
		distance := (e.at - raised.at).Abs()
		if !e.proven && e.final().headline == raised.final().headline && distance < reportDelay &&
			(nearest == nil || distance < (nearest.at-raised.at).Abs()) {
			nearest = e
		}
	}
	return nearest
}

// isAnothers reports whether an error without a label, in output that ranks share, is not to be taken for this rank's.
func isAnothers(printed *event, all []*event, worker, rank *Rank, f fate) bool {
	name, level := printed.final().exception, printed.root().level()
	fromPeer := level >= ambiguousCollective && level <= peerUnreachable
	recordedBy := func(r *Rank) bool {
		return name != "" && slices.ContainsFunc(r.Raised, func(d Dump) bool {
			copies := func(e *event) bool { return e.final().exception != "" && strings.Contains(d.Text, e.final().headline) }
			// Tracebacks that are printed at once can garble each other's last lines.
			return copies(printed) || printed.uncaught && strings.Contains(d.Text, "\n"+name) && (printed.at-d.At).Abs() < chainGap && !slices.ContainsFunc(all, copies)
		})
	}
	own := slices.IndexFunc(rank.Raised, func(d Dump) bool { return d.PID == rank.PID })
	switch {
	case printed.who.rank != unknown || printed.who.local != unknown:
		return false
	case own >= 0:
		return name != "" && printed.voice == fatal && (printed.uncaught || recordedBy(worker) || printed.at > rank.Raised[own].At)
	case recordedBy(rank):
		return false
	case recordedBy(worker):
		return true
	case f.failed() && (f.Code != 1 || f.Assumed):
		// No exception ended it. Its launcher can end the one that did raise before that has told muster.
		return printed.uncaught || fromPeer && (name != "" || f.Signal != syscall.SIGABRT)
	}
	return false
}
