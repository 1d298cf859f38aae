package awake

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

func TestOnlyRunningTimeCounts(t *testing.T) {
	ticks := func(total time.Duration) []time.Duration {
		return slices.Repeat([]time.Duration{tick}, int(total/tick))
	}
	pause := []time.Duration{time.Hour}
	for name, c := range map[string]struct {
		gaps          []time.Duration
		shown, paused time.Duration
	}{
		"no pause":                    {ticks(time.Minute), time.Minute, 0},
		"a late tick":                 {[]time.Duration{2 * tick}, 2 * tick, 0},
		"a pause":                     {slices.Concat(ticks(time.Second), pause), time.Second, time.Hour},
		"the peers' time to continue": {slices.Concat(pause, ticks(resumeSkew)), 0, time.Hour},
		"running on":                  {slices.Concat(pause, ticks(resumeSkew+time.Second)), time.Second, time.Hour},
		"two pauses hold it once":     {slices.Concat(pause, pause, ticks(resumeSkew+time.Second)), time.Second, 2 * time.Hour},
	} {
		var s state
		for _, gap := range c.gaps {
			s = s.advance(s.real.Add(gap))
		}
		if shown := s.shown.Sub(time.Time{}); shown != c.shown || s.paused != c.paused {
			t.Errorf("%s: %v shown and %v paused, want %v and %v", name, shown, s.paused, c.shown, c.paused)
		}
	}
}

func TestATimeoutEndsOnEveryClock(t *testing.T) {
	over, cancel := context.WithCancel(t.Context())
	cancel()
	for _, clock := range []*Clock{nil, Start(t.Context()), Start(over)} {
		ctx, cancel := clock.WithTimeout(t.Context(), time.Millisecond)
		<-ctx.Done()
		cancel()
		if cause := context.Cause(ctx); !errors.Is(cause, context.DeadlineExceeded) {
			t.Errorf("the cause is %v", cause)
		}
	}
}
