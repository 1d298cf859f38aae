// Package exit is the table of muster's own exit statuses. Any other status is the culprit's.
package exit

import "syscall"

// The statuses. From 124 on they follow timeout(1) and the shell.
const (
	Failed    = 1
	Usage     = 2
	Refused   = 75 // EX_TEMPFAIL: a pre-check failed, here or on another node
	Hung      = 124
	Broken    = 125 // muster itself failed, or lost another node
	CannotRun = 126
	NotFound  = 127
)

// BySignal is the status that stands for a signal.
func BySignal(signal syscall.Signal) int { return 128 + int(signal) }
