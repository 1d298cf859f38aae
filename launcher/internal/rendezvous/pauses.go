package rendezvous

import "time"

// pauses is what a member knows of the times when it did not run.
type pauses struct {
	total time.Duration
	// recent is the longest whose effects may still show, which they do for the keep-alive time after the last.
	recent time.Duration
	last   time.Time
}

// update returns the length of the pause that has just ended, if any has.
func (p *pauses) update(total time.Duration, now time.Time, silence time.Duration) time.Duration {
	if now.Sub(p.last) >= silence {
		p.recent = 0
	}
	pause := total - p.total
	if pause > 0 {
		p.total, p.recent, p.last = total, max(p.recent, pause), now
	}
	return pause
}

func stoodStill(pause time.Duration) string {
	return "launcher stood still for " + pause.Round(time.Second/10).String()
}
