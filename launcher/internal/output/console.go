// Package output carries what the ranks print to the console, to log files and into bounded tails for the report.
package output

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Kind tells a rank's two streams apart.
type Kind int

// The streams, in the order of their descriptors.
const (
	Stdout Kind = iota
	Stderr
)

func (k Kind) String() string { return [...]string{"stdout", "stderr"}[k] }

// Console is muster's own standard output and error, and the log files that it fills. Only Close blocks.
type Console struct {
	fds     [2]int
	screens [2]*screen
	own     voice

	mu        sync.Mutex
	logs      map[*queue]bool
	logFailed sync.Once
}

// NewConsole writes to the two descriptors, which may be the same file.
func NewConsole(stdout, stderr int) *Console {
	c := &Console{fds: [2]int{stdout, stderr}, own: voice{rank: -1}, logs: make(map[*queue]bool)}
	c.screens[Stderr] = newScreen(stderr, func(error) {}) // there is nowhere left to say so
	c.screens[Stdout] = c.screens[Stderr]
	if !sameFile(stdout, stderr) {
		c.screens[Stdout] = newScreen(stdout, func(err error) {
			c.Say(fmt.Sprintf("muster: warning: cannot write to standard output (%v); the job goes on without it", err))
		})
	}
	return c
}

func newScreen(fd int, failed func(error)) *screen {
	return &screen{queue: newQueue(func() (int, error) { return fd, nil }, failed), terminal: term.IsTerminal(fd)}
}

func sameFile(a, b int) bool {
	var first, second unix.Stat_t
	return unix.Fstat(a, &first) == nil && unix.Fstat(b, &second) == nil && first.Dev == second.Dev && first.Ino == second.Ino
}

// Terminal reports whether a stream ends at a terminal.
func (c *Console) Terminal(kind Kind) bool { return c.screens[kind].terminal }

// Say writes muster's own words to standard error, on lines of their own.
func (c *Console) Say(text string) {
	if text != "" {
		c.screens[Stderr].show(&c.own, []byte(strings.TrimSuffix(text, "\n")+"\n"))
	}
}

// Hurry lets more output queue up for a slow reader, or returns to the usual amount.
func (c *Console) Hurry(hurry bool) {
	limit := usualBacklog
	if hurry {
		limit = teardownBacklog
	}
	for _, s := range c.screens {
		s.queue.setLimit(limit)
	}
}

// Congested reports whether a slow reader is holding the job back.
func (c *Console) Congested() bool {
	return c.screens[Stdout].queue.full() || c.screens[Stderr].queue.full()
}

// Close delivers what is queued, then the last words. It gives up on a reader that takes nothing for the length of
// patience, and on all of them when ctx ends.
func (c *Console) Close(ctx context.Context, patience time.Duration, lastWords string) {
	if lost := c.finishLogs(ctx, min(patience, logPatience)); lost > 0 {
		c.Say(fmt.Sprintf("muster: warning: the log files lack their last %d bytes: the disk did not take them", lost))
	}
	if c.screens[Stdout] != c.screens[Stderr] {
		if lost := c.screens[Stdout].queue.finish(ctx, patience); lost > 0 {
			c.Say(fmt.Sprintf("muster: warning: nothing read the last %d bytes of standard output", lost))
		}
	}
	c.Say(lastWords)
	if c.screens[Stderr].queue.finish(ctx, patience) > 0 && ctx.Err() != nil {
		// Another reader used the time up, which is no reason to withhold the summary.
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), slowAfter)
		defer cancel()
		c.screens[Stderr].queue.finish(brief, slowAfter)
	}
}
