package output

import (
	"slices"
	"time"
)

const (
	// Reads that follow each other this closely share a time stamp.
	stampResolution = 2 * time.Millisecond
	// bytesPerStamp sets how many stamps a tail keeps. Past that, its oldest text takes the oldest stamp left.
	bytesPerStamp = 64
)

// Chunk is output that arrived at one time.
type Chunk struct {
	At   time.Time
	Data []byte
	// Delay is how long before At it may have been written. It is zero unless the stream was read on the beat.
	Delay time.Duration
}

type stamp struct {
	offset int64 // in the whole stream
	at     time.Time
	delay  time.Duration
}

// tail keeps the last bytes of a stream in a ring, which grows only as far as it is needed.
type tail struct {
	size   int
	ring   []byte
	total  int64
	stamps []stamp
	// lent says that chunks refer to the ring, so it must be copied before it is written to.
	lent bool
}

func (t *tail) add(at time.Time, delay time.Duration, data []byte) {
	if n := len(t.stamps); n == 0 || at.Sub(t.stamps[n-1].at) >= stampResolution {
		t.stamps = append(t.stamps, stamp{t.total, at, delay})
	}
	if t.lent {
		t.ring, t.lent = slices.Clone(t.ring), false
	}
	for len(data) > 0 {
		n := min(len(data), t.size-len(t.ring))
		if n > 0 {
			t.ring = append(t.ring, data[:n]...)
		} else {
			n = copy(t.ring[t.total%int64(t.size):], data)
		}
		t.total, data = t.total+int64(n), data[n:]
	}
	for len(t.stamps) > 1 && (t.stamps[1].offset <= t.oldest() || len(t.stamps) > t.size/bytesPerStamp) {
		t.stamps = t.stamps[1:]
	}
}

func (t *tail) oldest() int64 { return t.total - int64(len(t.ring)) }

// last returns a copy of at most n final bytes.
func (t *tail) last(n int) []byte {
	n = min(n, len(t.ring))
	start := int((t.total - int64(n)) % int64(t.size))
	text := append(make([]byte, 0, n), t.ring[start:min(start+n, len(t.ring))]...)
	return append(text, t.ring[:n-len(text)]...)
}

// chunks copies nothing, as a teardown asks for every tail twice and most no longer change.
func (t *tail) chunks() []Chunk {
	t.lent = true
	return t.chunksFrom(t.oldest())
}

// lastChunks is last, cut where the time changes.
func (t *tail) lastChunks(n int) []Chunk {
	chunks := t.chunksFrom(max(t.oldest(), t.total-int64(n)))
	for i := range chunks {
		chunks[i].Data = slices.Clone(chunks[i].Data)
	}
	return chunks
}

// chunksFrom cuts the ring from an offset on, where the time changes and where it wraps.
func (t *tail) chunksFrom(from int64) (chunks []Chunk) {
	for i, s := range t.stamps {
		to := t.total
		if i+1 < len(t.stamps) {
			to = t.stamps[i+1].offset
		}
		for from < to {
			start := int(from % int64(t.size))
			end := min(start+int(to-from), len(t.ring))
			chunks, from = append(chunks, Chunk{At: s.at, Data: t.ring[start:end:end], Delay: s.delay}), from+int64(end-start)
		}
	}
	return chunks
}
