package host

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// Dying lists the processes that were sent SIGKILL and have not finished exiting.
func Dying() (pids []int) {
	entries, _ := os.ReadDir("/proc") // without /proc, none is known
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && isDying(read("/proc", entry.Name()+"/status")) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// isDying relies on SIGKILL staying in the set of signals pending for the whole process until that is reaped.
func isDying(status []byte) bool {
	_, rest, _ := bytes.Cut(status, []byte("\nShdPnd:\t"))
	mask, _, _ := bytes.Cut(rest, []byte("\n"))
	pending, _ := strconv.ParseUint(string(mask), 16, 64)
	// The main thread can be a zombie while another still frees the memory.
	threads := field(status, "Threads:")
	ended := bytes.Contains(status, []byte("\nState:\tZ")) && (threads == nil || *threads <= 1)
	return pending&(1<<(syscall.SIGKILL-1)) != 0 && !ended
}
