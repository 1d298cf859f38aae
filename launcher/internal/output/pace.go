package output

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Waking for each line of a job that prints hundreds a second would cost it several percent of a core. Such a stream
// is read on a beat instead.
const (
	// beat is also that of package shm, so that one wake-up serves both.
	beat = 50 * time.Millisecond
	// A stream is paced after chattyReads small reads within chattySpan. Pacing sooner would cost less, but would
	// reorder the lines of ranks that print in turn, and slow a job whose lines are answered.
	chattyReads, chattySpan = 40, time.Second
	// A read of bulkRead shows that the job could fill its pipe within a beat. The stream is then not paced for bulkPause.
	bulkRead, bulkPause = 16 << 10, time.Minute
)

// pace decides whether a stream is read on the beat.
type pace struct {
	allowed, on bool
	reads       int
	since       time.Time
	notBefore   time.Time
	lookedAt    time.Time // when the stream was last read on the beat, or left the poller
}

// took counts a read.
func (p *pace) took(now time.Time, size int) {
	if now.Sub(p.since) > chattySpan {
		p.reads, p.since = 0, now
	}
	if p.reads++; size >= bulkRead {
		p.on, p.notBefore = false, now.Add(bulkPause)
	} else if p.reads >= chattyReads && p.allowed && now.After(p.notBefore) {
		p.on = true
	}
}

// beatPassed ends the pacing of a stream that has fallen silent.
func (p *pace) beatPassed(size int) {
	if size == 0 {
		p.on, p.reads = false, 0
	}
}

func untilBeat() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // without it the beat is only not shared
	return beat - time.Duration(now.Nano())%beat
}

// readOnBeat returns when the stream is no longer paced. Meanwhile its descriptor is out of Go's poller, where every
// write would wake a thread.
func (s *Stream) readOnBeat() {
	if !s.leavePoller() {
		return
	}
	for paced, total := true, int64(0); paced; {
		time.Sleep(untilBeat())
		s.awaitRoom()
		s.mu.Lock()
		s.readOnce()
		s.pace.beatPassed(int(s.tail.total - total)) // a catch-up may have taken the text
		s.showHeldIfDue()
		if total, paced = s.tail.total, s.pace.on && !s.ended; !paced {
			s.file = os.NewFile(uintptr(s.channel.ours), s.channel.kind.String())
		}
		s.mu.Unlock()
	}
}

func (s *Stream) leavePoller() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false
	}
	fd, err := duplicateFD(s.channel.ours)
	if err != nil {
		s.pace = pace{}
		return false
	}
	_ = s.file.Close() // nothing was written
	s.file, s.channel.ours, s.pace.lookedAt = nil, fd, time.Now()
	widen(fd, s.tail.size)
	return true
}

// catchUpBefore keeps what a rank wrote to this stream ahead of what it then wrote to its other one. That matters where
// this one is read late, or where the other would land in a line that Python's print writes in pieces. The caller
// holds the other's lock.
func (s *Stream) catchUpBefore(other *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The other stream has waited for room on a screen only if it is shown there.
	sharesLine := s.holdTime == 0 && other.shown > 0 && s.screen == other.screen && s.screen.continues(&s.voice)
	if s.pace.on || sharesLine {
		s.readOnce()
	}
}
