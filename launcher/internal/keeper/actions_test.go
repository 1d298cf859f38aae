package keeper

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestSignalsKeepTheirOrderBehindAStuckOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, stuck, sent := &keeper{signalled: make(chan struct{})}, make(chan struct{}), make(chan string, 2)
		defer close(stuck)
		close(k.signalled)
		k.signalInOrder(signalLimit, func() { <-stuck })
		k.signalInOrder(jobSignalLimit, func() { time.Sleep(3 * signalLimit); sent <- "suspend" })
		k.signalInOrder(jobSignalLimit, func() { sent <- "resume" })
		if got := []string{<-sent, <-sent}; !slices.Equal(got, []string{"suspend", "resume"}) {
			t.Errorf("got %v", got)
		}
	})
}
