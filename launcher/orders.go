package launcher

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/rendezvous"
)

const (
	// echoWindow is how close two signals must be to be one: timeout, sudo and others pass on what the group also got.
	echoWindow = 100 * time.Millisecond
	// graceWithoutFront is short, since whoever sent SIGKILL wants the job gone, and thinks that it is.
	graceWithoutFront = 2 * time.Second
)

// stopRequest is the first signal that asked muster to stop.
type stopRequest struct {
	signal syscall.Signal
	at     time.Time
	// relayDue says that it came straight to the keeper, so that the front's copy is no second request.
	relayDue bool
}

// obey acts on a signal that the front got.
func (k *keeper) obey(order syscall.Signal) {
	a := k.attempt
	if order == syscall.SIGTSTP || order == syscall.SIGCONT {
		k.suspended = order == syscall.SIGTSTP
	}
	switch {
	case k.stop.relayDue && order == k.stop.signal:
		k.stop.relayDue = false
	case order == syscall.SIGKILL || slices.Contains(k.config.stopSignals(), order):
		k.requestStop(order)
	case a == nil:
	case order == syscall.SIGTSTP:
		a.suspend()
	case order == syscall.SIGCONT:
		a.resume()
	case order == syscall.SIGWINCH:
		for stream := range a.streams() {
			stream.Resize()
		}
		signalAll(k.family.members(), order)
	default:
		k.passOn(order)
	}
}

func (k *keeper) requestStop(number syscall.Signal) {
	if k.stop.signal != 0 && number != syscall.SIGKILL && time.Since(k.stop.at) < echoWindow {
		return
	}
	if k.stop.signal == 0 {
		k.stop = stopRequest{signal: number, at: time.Now()}
		k.events.record("muster got " + display.SignalName(number))
		if k.job != nil {
			k.job.Stop(number)
		}
	}
	if k.attempt != nil {
		k.attempt.stopFor(number)
	}
	k.abandon()
}

// passOn gives a signal to the topmost processes that handle it. It would kill the others, such as a shell around the
// script, and a forked data loader would run its parent's handler.
func (k *keeper) passOn(number syscall.Signal) {
	members := k.family.members()
	handlers := slices.DeleteFunc(slices.Clone(members), func(p proc.Process) bool {
		disposition := proc.DispositionOf(p.PID, number)
		return disposition == proc.Default || disposition == proc.Ignored || disposition == proc.Unknown && !k.family.isRank(p.PID)
	})
	below := descendantsOf(handlers, members)
	handlers = slices.DeleteFunc(handlers, func(p proc.Process) bool { return below[p.PID] })
	if signalAll(handlers, number); len(handlers) == 0 {
		k.events.notice(fmt.Sprintf("got %s, which no process of the job handles; the job goes on", display.SignalName(number)))
	}
}

// hear acts on news from the other nodes.
func (k *keeper) hear(event rendezvous.Event) {
	switch {
	case event.Kind == rendezvous.Over:
		k.over = true
		if k.recovery.preparing {
			k.abandon()
		}
	case k.attempt != nil:
		k.attempt.hear(event)
	case k.recovery.meeting:
		// The round has formed, and its news has overtaken it on the way to the loop.
		k.recovery.early = append(k.recovery.early, event)
	}
}
