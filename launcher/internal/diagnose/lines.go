package diagnose

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"muster/launcher/internal/display"
)

// A longer line loses its middle. Both ends matter: launchers put the exit code after the whole command.
const maxLineBytes = 8 << 10

// line is one line of output, or one redraw of a progress bar, as plain text.
type line struct {
	at, delay time.Duration // as in its last Chunk
	stdout    bool
	text      string
}

func (l line) withText(text string) line {
	l.text = text
	return l
}

// splitter cuts a stream into lines.
type splitter struct {
	emit    func(line)
	pending []byte
	// origin is when and on which stream the pending text came.
	origin line
}

func (s *splitter) write(chunk Chunk) {
	for data := chunk.Data; len(data) > 0; {
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			end = len(data)
		}
		piece, rest := data[:end], data[end:]
		for {
			before, after, redrawn := bytes.Cut(piece, []byte{'\r'})
			s.add(chunk, before)
			if !redrawn {
				break
			}
			s.flush()
			piece = after
		}
		if len(rest) == 0 {
			return
		}
		s.flush()
		data = rest[1:]
	}
}

func (s *splitter) add(from Chunk, piece []byte) {
	if len(piece) == 0 {
		return
	}
	s.origin.at, s.origin.delay, s.pending = from.At, from.Delay, append(s.pending, piece...)
	if len(s.pending) > maxLineBytes {
		s.pending = append(s.pending[:maxLineBytes/2], s.pending[len(s.pending)-maxLineBytes/2:]...)
	}
}

// flush emits the pending line unless it is blank. A bar that left the cursor at its end is parted from what follows.
func (s *splitter) flush() {
	text := strings.TrimRight(display.Plain(string(s.pending)), " ")
	s.pending = s.pending[:0]
	if end := barEnd(text); end > 0 && end < len(text) {
		s.emit(s.origin.withText(text[:end]))
		text = text[end:]
	}
	if text != "" {
		s.emit(s.origin.withText(text))
	}
}

// barEnd returns where a tqdm bar ends in text, or 0.
func barEnd(text string) int {
	bar := strings.Index(text, "%|")
	if bar < 0 {
		bar = strings.Index(text, "it [")
	}
	if bar < 0 {
		return 0
	}
	if end := strings.IndexByte(text[bar:], ']'); end >= 0 {
		return bar + end + 1
	}
	return 0
}

// linesOf merges a rank's streams in order of arrival.
func linesOf(rank Rank) []line {
	var lines []line
	for i, chunks := range [][]Chunk{rank.Stdout, rank.Stderr} {
		var own []line
		stream := splitter{emit: func(l line) { own = append(own, l) }, origin: line{stdout: i == 0}}
		for _, chunk := range chunks {
			stream.write(chunk)
		}
		stream.flush()
		lines = append(lines, withoutPolling(own)...)
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.at, b.at) })
	return lines
}
