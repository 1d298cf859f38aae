package output

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readSize = 256 << 10
	// usualPipe is a new pipe's size. A read that finds it full shows a flood.
	usualPipe = 64 << 10
	// An unfinished line waits this long for its end before it is shown, and so exposed to being broken in two.
	holdOnTerminal, holdElsewhere = 30 * time.Millisecond, 200 * time.Millisecond
	// longLine is the length past which a line that is still growing is taken for data, not for a prompt.
	longLine = 4096
	// largestPipe bounds a widened pipe, and so a catch-up: a process that is still alive can refill its pipe for ever.
	largestPipe   = 1 << 20
	errorInterval = 250 * time.Millisecond
)

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// Route says where one stream of a rank goes, beside its tail.
type Route struct {
	Rank    int
	Shown   bool // on the console
	Alone   bool // no other rank is shown, so there is no need to wait for the end of a line
	Prefix  string
	LogPath string
	Filter  *Filter
	// Keep, if set, is called once, for the Copy to fill.
	Keep func(Recent) Copy
	// OnError, if set, is called when the stream mentions an error, a few times a second at most. It must not block.
	OnError func()
	// MayPace lets a pipe that carries many small writes be read only 20 times a second. After is the same rank's
	// stream for which that may hold.
	MayPace bool
	After   *Stream
	// TailSize is how many bytes are kept. Four times as much of an unfinished line is held back at most.
	TailSize int
	// FloodPipeSize is the size that a flooded pipe may be given.
	FloodPipeSize int
}

// Stream relays one Channel. Its methods do not block, and may be called from any goroutine.
type Stream struct {
	console  *Console
	after    *Stream
	screen   *screen
	log      *Log
	matcher  *lineMatcher
	kept     Copy
	holdTime time.Duration
	queues   []*queue
	onError  func()

	mu      sync.Mutex
	channel Channel
	file    *os.File // nil while it is read on the beat
	pace    pace
	voice   voice
	// shown counts the reasons to show the stream: its route, and each Reveal.
	shown     int
	tail      tail
	held      []byte
	heldSince time.Time
	lastError time.Time
	widenTo   int // zero once the pipe has been widened
	ended     bool
}

// Relay starts to copy from a channel whose child end has been handed to a process.
func (c *Console) Relay(channel *Channel, route Route) *Stream {
	_ = unix.Close(channel.theirs)
	_, _ = unix.FcntlInt(uintptr(channel.ours), unix.F_SETFL, unix.O_NONBLOCK) // cannot fail on an open descriptor
	s := &Stream{
		console: c,
		screen:  c.screens[channel.kind],
		onError: route.OnError,
		after:   route.After,
		pace:    pace{allowed: route.MayPace && !channel.terminal},
		channel: *channel,
		file:    os.NewFile(uintptr(channel.ours), channel.kind.String()),
		voice:   voice{rank: route.Rank, prefix: []byte(route.Prefix)},
		tail:    tail{size: route.TailSize},
		widenTo: min(route.FloodPipeSize, largestPipe),
	}
	if route.Shown {
		s.shown = 1
		switch {
		case route.Alone:
		case s.screen.terminal:
			s.holdTime = holdOnTerminal
		default:
			s.holdTime = holdElsewhere
		}
	}
	if route.LogPath != "" {
		s.log = c.OpenLog(route.LogPath)
		s.queues = append(s.queues, s.log.queue)
	}
	if route.Filter != nil {
		s.matcher = &lineMatcher{Filter: route.Filter, prefix: s.voice.prefix}
		s.queues = append(s.queues, route.Filter.Log.queue)
	}
	if route.Keep != nil {
		s.kept = route.Keep(recent{&s.mu, &s.tail})
	}
	go s.run()
	return s
}

// run alone replaces s.file, and so may read that field without the lock.
func (s *Stream) run() {
	for s.readPromptly() {
		s.readOnBeat()
	}
	_ = s.file.Close() // Close may have done so
}

// readPromptly returns at the end of the stream, or with true once it is to be paced.
func (s *Stream) readPromptly() (paced bool) {
	raw, err := s.file.SyscallConn()
	for more := err == nil; more && !paced; {
		s.awaitRoom()
		err := raw.Read(func(uintptr) (done bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.readOnce() == 0 && !s.ended {
				_ = s.file.SetReadDeadline(s.showHeldIfDue()) // fails only once the file is closed
				return false
			}
			more, paced = !s.ended, s.pace.on && !s.ended
			return true
		})
		if err != nil {
			more = errors.Is(err, os.ErrDeadlineExceeded) && s.file.SetReadDeadline(time.Time{}) == nil
		}
	}
	return paced
}

func (s *Stream) awaitRoom() {
	if s.isShown() {
		s.screen.queue.awaitRoom()
	}
	for _, q := range s.queues {
		q.awaitRoom()
	}
}

// readOnce passes on what the channel holds, up to readSize, and returns how much that was.
func (s *Stream) readOnce() int {
	if s.ended {
		return 0
	}
	buffer := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buffer)
	unreadSince := s.pace.lookedAt
	if s.file == nil {
		s.pace.lookedAt = time.Now()
	}
	n, err := unix.Read(s.channel.ours, buffer[:])
	if n <= 0 {
		if !errors.Is(err, unix.EAGAIN) { // a terminal ends with EIO
			s.end()
		}
		return 0
	}
	if n >= usualPipe && s.widenTo > 0 {
		widen(s.channel.ours, s.widenTo)
		s.widenTo = 0
	}
	if s.after != nil {
		s.after.catchUpBefore(s)
	}
	now, data := time.Now(), buffer[:n]
	s.pace.took(now, n)
	var delay time.Duration
	if s.file == nil {
		delay = now.Sub(unreadSince)
	}
	s.tail.add(now, delay, data)
	if s.onError != nil && now.Sub(s.lastError) >= errorInterval && bytes.Contains(data, []byte("Error")) {
		s.lastError = now
		s.onError()
	}
	if s.kept != nil {
		s.kept.Add(now, data)
	}
	if s.log != nil {
		s.log.queue.add(data)
	}
	if s.matcher != nil {
		s.matcher.write(data)
	}
	if s.shown > 0 {
		s.showLines(now, data)
	}
	return n
}

// showLines shows the finished lines and holds the rest back.
func (s *Stream) showLines(now time.Time, data []byte) {
	end := bytes.LastIndexByte(data, '\n') + 1
	overlong := end == 0 && len(s.held)+len(data) > 4*s.tail.size
	if s.holdTime == 0 || overlong || end == 0 && s.screen.continues(&s.voice) {
		end = len(data)
	}
	if end > 0 {
		s.screen.show(&s.voice, s.held, data[:end])
		s.held = s.held[:0]
	}
	if len(s.held) == 0 || len(s.held) > longLine && bytes.IndexByte(data, '\r') < 0 {
		s.heldSince = now
	}
	s.held = append(s.held, data[end:]...)
}

// showHeldIfDue returns when to call it again, or the zero time.
func (s *Stream) showHeldIfDue() time.Time {
	if len(s.held) == 0 {
		return time.Time{}
	}
	if due := s.heldSince.Add(s.holdTime); time.Now().Before(due) {
		return due
	}
	s.screen.show(&s.voice, s.held)
	s.held = nil
	return time.Time{}
}

func (s *Stream) end() {
	if s.ended {
		return
	}
	s.ended = true
	s.screen.show(&s.voice, s.held)
	s.screen.retire(&s.voice)
	s.held = nil
	if s.kept != nil {
		s.kept.End()
	}
	if s.log != nil {
		s.log.Close()
	}
	if s.matcher != nil {
		s.matcher.endLine()
	}
}

// CatchUp takes in what has been written so far, however slow the console's reader is.
func (s *Stream) CatchUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for taken, n := 0, 1; n > 0 && taken <= largestPipe; taken += n {
		n = s.readOnce()
	}
}

// Reveal shows what is written from now on, whatever the route says, until conceal is called. Both catch up first.
func (s *Stream) Reveal() (conceal func()) {
	change := func(by int) {
		s.CatchUp()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.shown += by
	}
	change(1)
	return func() { change(-1) }
}

func (s *Stream) isShown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown > 0
}

// Close catches up and stops. It does not wait for the end of the stream, which a survivor could hold off for ever.
func (s *Stream) Close() {
	s.CatchUp()
	s.mu.Lock()
	s.end()
	file := s.file
	s.mu.Unlock()
	_ = file.Close() // the relay has closed it already if the stream ended by itself, and will if it is paced
}

// Resize passes the console's size on to a pseudo-terminal.
func (s *Stream) Resize() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel.terminal && !s.ended {
		s.console.copySize(s.channel.kind, s.channel.ours, string(s.voice.prefix))
	}
}

// Tail returns the stream's last bytes, which may begin in the middle of a line. The caller must not change them.
func (s *Stream) Tail() []Chunk {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tail.chunks()
}

// Latest returns how many bytes the stream has carried, and a copy of at most n of the last.
func (s *Stream) Latest(n int) (total int64, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tail.total, s.tail.last(n)
}

// LastRead returns when the stream last carried something, or the zero time.
func (s *Stream) LastRead() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tail.stamps) == 0 {
		return time.Time{}
	}
	return s.tail.stamps[len(s.tail.stamps)-1].at
}
