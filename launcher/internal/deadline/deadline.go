// Package deadline bounds the wait for a call that cannot be cancelled, such as one on a file system that has stalled.
package deadline

import "time"

// Run returns the result of work, or false once the limit has passed. The work is then left to finish unseen.
func Run[T any](limit time.Duration, work func() T) (result T, inTime bool) {
	done := make(chan T, 1)
	go func() { done <- work() }()
	// A pause of this process holds the work up too. It uses up only one step, however long it is.
	const steps = 5
	for range steps {
		select {
		case result = <-done:
			return result, true
		case <-time.After(limit / steps):
		}
	}
	return result, false
}

// Do is Run for work that has no result.
func Do(limit time.Duration, work func()) (inTime bool) {
	_, inTime = Run(limit, func() bool { work(); return true })
	return inTime
}
