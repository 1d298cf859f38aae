package proc

import (
	"os"
	"os/signal"
	"syscall"
)

// Listen subscribes to signals. One that was ignored at the start stays so, for the job too.
func Listen(signals []syscall.Signal) chan os.Signal {
	received := make(chan os.Signal, 2*len(signals))
	var wanted []os.Signal
	for _, number := range signals {
		if StaysIgnored(number) {
			signal.Ignore(number)
		} else {
			wanted = append(wanted, number)
		}
	}
	if len(wanted) > 0 { // an empty list would subscribe to every signal
		signal.Notify(received, wanted...)
	}
	return received
}

// StaysIgnored reports whether muster leaves a signal ignored, as it inherited it.
func StaysIgnored(number syscall.Signal) bool {
	return ignoredAtStart(number) && number != syscall.SIGCONT
}

// ListenForExits has a channel of its own, so that a storm of exits cannot crowd out another signal.
func ListenForExits() <-chan os.Signal {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	return exits
}
