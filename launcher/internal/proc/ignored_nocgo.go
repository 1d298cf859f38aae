//go:build !cgo

package proc

import (
	"os/signal"
	"syscall"
)

// ignoredAtStart reports whether this program inherited a signal as ignored, as it does SIGHUP under nohup.
// The Go runtime keeps that fact for SIGHUP and SIGINT only.
func ignoredAtStart(number syscall.Signal) bool { return signal.Ignored(number) }
