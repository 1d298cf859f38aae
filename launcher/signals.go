package launcher

import (
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
)

// stopSignals lists the signals that end the job, in the order of torchrun's default.
func (c *Config) stopSignals() []syscall.Signal {
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT}
	for _, extra := range c.StopSignals {
		if !slices.Contains(signals, extra) {
			signals = append(signals, extra)
		}
	}
	return signals
}

func (c *Config) stopSignalNames() string {
	var names []string
	for _, stop := range c.stopSignals() {
		names = append(names, display.SignalName(stop))
	}
	return strings.Join(names, ",")
}

// listen subscribes to the signals that muster acts on. One that was ignored at the start stays so, for the job too.
func (c *Config) listen() <-chan os.Signal {
	var wanted []os.Signal
	for _, number := range append(c.stopSignals(), syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH) {
		if proc.IgnoredAtStart(number) && number != syscall.SIGCONT {
			signal.Ignore(number)
		} else {
			wanted = append(wanted, number)
		}
	}
	received := make(chan os.Signal, 2*len(wanted))
	signal.Notify(received, wanted...)
	return received
}

// listenForExits has a channel of its own, so that a storm of exits cannot crowd out another signal.
func listenForExits() <-chan os.Signal {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	return exits
}
