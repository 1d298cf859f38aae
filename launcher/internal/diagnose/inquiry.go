package diagnose

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"muster/launcher/internal/display"
)

const mostInquirers = 4

// inquiry is one rank's account, with the output that it rests on.
type inquiry struct {
	account
	rank      *Rank
	lastLines []string
	// anyError says that the rank failed, or showed an error of any kind.
	anyError bool
}

// inquireAll uses several cores, as a teardown waits for it.
func inquireAll(e *Evidence) []inquiry {
	inquiries := make([]inquiry, len(e.Ranks))
	workers := min(len(e.Ranks), mostInquirers)
	var all sync.WaitGroup
	for first := range workers {
		all.Go(func() {
			for i := first; i < len(e.Ranks); i += workers {
				inquiries[i] = inquire(e, &e.Ranks[i])
			}
		})
	}
	all.Wait()
	return inquiries
}

// inquireAsDated takes the times of a rank's output for exact.
func inquireAsDated(e *Evidence, rank *Rank) inquiry {
	f := fateOf(e, rank)
	s, lines := scanOutput(e, rank, f)
	lastAt := time.Duration(0)
	if len(lines) > 0 {
		lastAt = min(lines[len(lines)-1].at, f.stoppedAt-1)
	}
	events := s.withRaised(s.events(), e, rank, f)
	if !slices.ContainsFunc(events, func(e *event) bool { return e.uncaught }) {
		events = append(events, s.recorded(rank.ErrorFile, lastAt)...)
	}
	deaths, earlier := s.deadChildren(e, rank, f, lastAt, cmp.Or(troubleAt(events, f, e.Stall), s.lastWork.at))
	events = append(events, deaths...)
	slices.SortStableFunc(events, byOrder)

	q := inquiry{account: s.accountOf(events, f), rank: rank, lastLines: lastLinesOf(lines, f.stoppedAt), anyError: f.failed() || len(events) > 0}
	s.applyRules(&q.account, anySpeaker)
	q.leakWarning = slices.ContainsFunc(q.lastLines, warnsOfLeaks)
	if e.Worker != nil && f.failed() { // what follows is its launcher's
		q.lastLines = lastLinesOf(lines, f.exitAt+1)
	}
	q.workedAt = s.workBefore(lines, min(q.at, f.stoppedAt))
	q.struck = q.whenStruck(lines, events)
	if earlier != "" {
		q.evidence = append(q.evidence, "well before that, "+earlier)
	}
	if q.signal != 0 || q.stack == nil && q.failed() {
		q.placeCrash()
	}
	if q.signal == syscall.SIGBUS && q.touchedShm() {
		q.reclass(ShmExhausted, "ran out of shared memory and died of SIGBUS", true)
	}
	if q.core {
		q.evidence = append(q.evidence, "the kernel dumped its core")
	}
	return q
}

// touchedShm reports whether the rank's last words or its stack show it at work in /dev/shm.
func (q *inquiry) touchedShm() bool {
	return passesThrough(libraryEnd(q.stack), "shared_memory.py", "share_memory_", "_share_fd_cpu_", "_share_filename_cpu_") ||
		slices.ContainsFunc(q.lastLines[max(0, len(q.lastLines)-3):], func(l string) bool { return strings.Contains(l, "/dev/shm/") }) ||
		slices.ContainsFunc(q.lastLines, func(l string) bool { return containsAny(l, "ncclShmOpen", "ncclShmSetup") })
}

// lastLinesOf returns the end of the output before a time, with only the last of a bar's redraws.
func lastLinesOf(lines []line, before time.Duration) []string {
	var last []string
	redrawn := false
	for _, l := range slices.Backward(lines) {
		bar := barEnd(l.text) > 0
		if l.at < before && (!bar || !redrawn) {
			last, redrawn = append(last, display.Clip(l.text, 240)), bar
		}
		if len(last) == maxLastLines {
			break
		}
	}
	slices.Reverse(last)
	return last
}

// recorded reads the exception that @record saved, for a rank whose stderr went elsewhere.
func (s *scanner) recorded(errorFile []byte, at time.Duration) []*event {
	if len(errorFile) == 0 {
		return nil
	}
	var short struct{ Message string }
	var long struct {
		Message struct {
			Message   string
			ExtraInfo struct {
				Stack string `json:"py_callstack"`
			}
		}
	}
	text := ""
	if json.Unmarshal(errorFile, &long) == nil {
		if text = long.Message.ExtraInfo.Stack; !strings.Contains(text, "Traceback") {
			text = "Traceback (most recent call last):\n" + long.Message.Message
		}
	} else if json.Unmarshal(errorFile, &short) == nil {
		text = "Traceback (most recent call last):\n" + short.Message
	}
	events := s.readTraceback(text, at)
	for _, e := range events {
		e.uncaught, e.undated = e.voice == fatal, true
	}
	return events
}

// troubleAt is when a rank's failure first showed: in its last words, its end or a stall. It is 0 if that is not
// known, as in a stall that goes on.
func troubleAt(events []*event, f fate, stall *Stall) time.Duration {
	at := min(f.exitAt, f.stoppedAt)
	if last := lastWords(events); last != nil {
		at = min(at, last.at)
	}
	if stall != nil {
		at = min(at, f.stillFrom)
	}
	if at == never {
		return 0
	}
	return at
}

// deadChildren turns the crash dumps and wait statuses of a rank's descendants into events. A death long before the
// trouble is none, and the last of those is described in earlier.
func (s *scanner) deadChildren(e *Evidence, rank *Rank, f fate, lastAt, trouble time.Duration) (events []*event, earlier string) {
	add := func(at time.Duration, death *failure) {
		if at != 0 && at < trouble-reportDelay {
			earlier = display.Clip(death.headline, 160)
			return
		}
		events = append(events, &event{line: line{at: cmp.Or(at, lastAt)}, undated: at == 0, voice: side,
			errors: []*failure{death}, lines: s.lines, work: s.work})
	}
	// The children of an innocent rank can crash while they are being stopped.
	if f.failed() || e.Stall != nil {
		for _, dump := range rank.Crashes {
			if crash := crashOf(dump); crash != nil && dump.PID != rank.PID && f.fatalSignal() == 0 {
				add(dump.At, crash)
			}
		}
	}
	for _, orphan := range e.Orphans {
		exit := orphan.Exit
		if !exit.Status.Signaled() || orphan.Rank != rank.Rank && len(e.Ranks) > 1 || f.fatalSignal() != 0 && f.failed() {
			continue
		}
		sign := signalSign(exit.Status.Signal())
		killedInRun := sign.signal == syscall.SIGKILL && exit.At < f.exitAt && (e.Teardown == 0 || exit.At < e.Teardown)
		if exit.At >= s.lastWork.at && (killedInRun || sign.class == NativeCrash) {
			headline := "its child " + display.Clip(display.Plain(orphan.Command), 80) + " died of " + display.SignalName(sign.signal)
			add(exit.At, &failure{headline: headline, quote: headline, sign: &sign, signedAt: 1})
		}
	}
	return events, earlier
}

// placeCrash takes the Python line from the dump of the process that crashed, which is deeper than a parent's report.
func (q *inquiry) placeCrash() {
	for _, dump := range q.rank.Crashes {
		crash := crashOf(dump)
		if crash == nil || dump.At != 0 && dump.At < q.workedAt-reportDelay {
			continue
		}
		crash.classify()
		if _, ok := ownFrame(crash.stack); ok && (q.signal == 0 || crash.sign != nil && crash.sign.signal == q.signal) {
			q.stack = crash.stack
			if q.quote == "" {
				q.quote = crash.headline
			}
			if dump.PID == q.rank.PID {
				return
			}
		}
	}
}
