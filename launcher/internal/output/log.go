package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// longestMatchedLine bounds what a filter holds of one line; a longer one is matched in pieces.
const longestMatchedLine = 64 << 10

// logPatience is the longest wait at the end for a disk that takes nothing.
const logPatience = 4 * time.Second

// Log is a file that is written in the background. A failure costs one warning and the rest of the file.
type Log struct{ queue *queue }

// OpenLog creates or empties a file.
func (c *Console) OpenLog(path string) *Log {
	failed := func(err error) {
		c.logFailed.Do(func() {
			c.Say(fmt.Sprintf("muster: warning: cannot write the log %q (%v); the job goes on, and its logs are incomplete", path, err))
		})
	}
	q := newQueue(func() (int, error) {
		return unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_CLOEXEC, 0o666)
	}, failed)
	q.update(func() { q.dropping = func() { failed(errors.New("its disk has stalled")) } })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logs[q] = true
	go func() {
		<-q.done
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.logs, q)
	}()
	return &Log{q}
}

// Close closes the file once what is queued has been written.
func (l *Log) Close() { l.queue.close() }

func (c *Console) finishLogs(ctx context.Context, patience time.Duration) (lost int) {
	c.mu.Lock()
	logs := slices.Collect(maps.Keys(c.logs))
	c.mu.Unlock()
	for _, q := range logs {
		if lost += q.finish(ctx, patience); lost > 0 {
			patience = 0 // they share a disk, so one wait is enough
		}
	}
	return lost
}

// Filter copies the lines that contain any of its words to a log, which several streams may share.
type Filter struct {
	Words []string
	Log   *Log
}

// lineMatcher applies a Filter to one stream.
type lineMatcher struct {
	*Filter
	prefix []byte
	line   []byte
}

func (m *lineMatcher) write(data []byte) {
	for len(data) > 0 {
		end := bytes.IndexAny(data, "\r\n")
		if end < 0 {
			if m.line = append(m.line, data...); len(m.line) >= longestMatchedLine {
				m.endLine()
			}
			return
		}
		m.line, data = append(m.line, data[:end]...), data[end+1:]
		m.endLine()
	}
}

func (m *lineMatcher) endLine() {
	matches := func(word string) bool { return bytes.Contains(m.line, []byte(word)) }
	if len(m.line) > 0 && slices.ContainsFunc(m.Words, matches) {
		m.Log.queue.add(m.prefix, m.line, []byte("\n"))
	}
	m.line = m.line[:0]
}
