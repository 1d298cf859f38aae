package deadline

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRunWaitsForTheLimitAndNoLonger(t *testing.T) {
	for work, want := range map[time.Duration]bool{0: true, 999 * time.Millisecond: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			result, inTime := Run(time.Second, func() bool { time.Sleep(work); return true })
			if result != want || inTime != want || time.Since(began) != min(work, time.Second) {
				t.Errorf("%v of work: got %v, %v after %v", work, result, inTime, time.Since(began))
			}
			time.Sleep(work)
		})
	}
}
