// Package awake measures only the time in which this process ran. While it was stopped it could not hear its peers,
// so that time is no evidence against them.
package awake

import (
	"context"
	"sync"
	"time"
)

const (
	// tick is how often the clock is read. A gap of more than twice that is a pause.
	tick = 250 * time.Millisecond
	// resumeSkew is how much later than this process its peers may be continued.
	resumeSkew = 2 * time.Second
)

// Clock stands still during a pause of this process, and for a moment after it. A nil Clock shows ordinary time.
type Clock struct {
	mu      sync.Mutex
	state   state
	stopped bool
}

type state struct {
	real, shown time.Time // at the last reading
	// hold is how much longer the clock stands still, and paused the length of all pauses so far.
	hold, paused time.Duration
}

func (s state) advance(real time.Time) state {
	gap := real.Sub(s.real)
	s.real = real
	if gap > 2*tick {
		s.hold, s.paused = resumeSkew, s.paused+gap
		return s
	}
	held := min(gap, s.hold)
	s.shown, s.hold = s.shown.Add(gap-held), s.hold-held
	return s
}

// Start returns a clock that notices pauses until ctx ends.
func Start(ctx context.Context) *Clock {
	now := time.Now()
	c := &Clock{state: state{real: now, shown: now}}
	go func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.read()
			case <-ctx.Done():
				c.mu.Lock()
				defer c.mu.Unlock()
				c.stopped = true
				return
			}
		}
	}()
	return c
}

func (c *Clock) read() state {
	if c == nil {
		return state{shown: time.Now()}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return state{shown: c.state.shown.Add(time.Since(c.state.real)), paused: c.state.paused}
	}
	c.state = c.state.advance(time.Now())
	return c.state
}

// Now is the time on this clock. Compare it only with others from the same.
func (c *Clock) Now() time.Time { return c.read().shown }

// Paused is the total length of the pauses so far.
func (c *Clock) Paused() time.Duration { return c.read().paused }

// Until is how long to sleep for the clock to reach the deadline, unless a pause comes first. It is 0 once it has.
func (c *Clock) Until(deadline time.Time) time.Duration {
	s := c.read()
	if left := deadline.Sub(s.shown); left > 0 {
		return left + s.hold
	}
	return 0
}

// WithTimeout returns a context that ends after the timeout on this clock, with the cause [context.DeadlineExceeded].
func (c *Clock) WithTimeout(parent context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	deadline := c.Now().Add(timeout)
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for left := c.Until(deadline); left > 0; left = c.Until(deadline) {
			select {
			case <-time.After(left):
			case <-ctx.Done():
				return
			}
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, func() { cancel(nil) }
}
