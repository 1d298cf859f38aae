package display

import (
	"cmp"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// SignalName is such as "SIGTERM", or "signal 47" for one that has no name.
func SignalName(signal syscall.Signal) string {
	return cmp.Or(unix.SignalName(signal), "signal "+strconv.Itoa(int(signal)))
}
