package diagnose

import (
	"cmp"
	"slices"
	"syscall"
	"time"
)

const (
	// Two streams are read apart, so lines that arrive this close together may have been written in either order.
	streamSkew = 50 * time.Millisecond
	// Output that arrives this close to the exit may have lain in a buffer since before the error.
	exitFlush = 100 * time.Millisecond
	// This many other lines after an error are a sign that it did not end the program.
	chatterLines = 25
	// What happens this long after an error is taken to have another cause.
	longAfter = time.Minute
)

func byOrder(a, b *event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.lines, b.lines)) }

// sift parts a rank's errors into those that it got over, those that still stood at its end, and those that came only
// after its launcher had signalled it.
func (s *scanner) sift(events []*event, f fate) (survived, standing, late []*event) {
	if first := slices.IndexFunc(events, func(e *event) bool { return e.at >= f.stoppedAt }); first >= 0 {
		events, late = events[:first], events[first:]
	}
	lastWords := 0 // the scanner's count of work at the last fatal error
	for _, e := range events {
		if e.voice == fatal {
			lastWords = e.work
		}
	}
	for _, e := range events {
		if s.survived(e, f, e.work == lastWords) {
			survived = append(survived, e)
		} else {
			standing = append(standing, e)
		}
	}
	return survived, standing, late
}

// survived reports whether the rank went on after an error. last is true if no fatal error came after more work.
func (s *scanner) survived(e *event, f fate, last bool) bool {
	// Python exits with 1 after an exception, and native code aborts after its last words.
	final := last && e.voice == fatal && f.failed()
	diedOfIt := final && (e.uncaught && f.Code == 1 || e.errors[0].exception == "" && f.fatalSignal() == syscall.SIGABRT)
	worked := s.work - e.work
	if worked > 0 && e.firstWork.at >= f.stoppedAt {
		worked = 0
	}
	switch {
	case e.proven:
		return false
	case worked == 0 && !f.oneStream && s.ranOn(e, f):
		return true
	case worked == 0:
		return e.handled && !diedOfIt && (!final || f.Code != 1 || s.lines-e.lines > recoveryReach)
	case f.oneStream:
		return e.handled || e.work+2 < s.resumed || e.voice != fatal && worked > 2
	case s.lastWork.at-e.at < streamSkew:
		return (e.handled || worked > 1) && !diedOfIt
	}
	return !diedOfIt || f.exitAt-e.firstWork.at > exitFlush
}

// ranOn reports whether a rank outlived an error although none of its later lines reads as progress.
func (s *scanner) ranOn(e *event, f fate) bool {
	root := e.root()
	if e.uncaught || root.explainsLaterErrors() {
		return false
	}
	chatter := s.lines-e.lines > chatterLines
	// A parent can chatter for ever while it waits for a child that failed.
	return f.stillFrom-e.at > longAfter || chatter && (e.voice == logged && (root.exception != "" || root.level() == vagueError) ||
		s.lastAt-e.at > longAfter && (e.voice != side || root.level() == plainException))
}

func (f *failure) explainsLaterErrors() bool { return f.sign != nil && f.sign.causesLaterErrors }
