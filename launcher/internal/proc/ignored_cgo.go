//go:build cgo

package proc

/*
#include <signal.h>

static unsigned long long ignored;

// The Go runtime replaces most inherited dispositions, so they are read before it starts.
__attribute__((constructor)) static void note_ignored(void) {
	for (int number = 1; number < 32; number++) {
		struct sigaction action;
		if (sigaction(number, 0, &action) == 0 && action.sa_handler == SIG_IGN) ignored |= 1ULL << number;
	}
}

static int was_ignored(int number) { return number < 32 && ignored >> number & 1; }
*/
import "C"

import "syscall"

// ignoredAtStart reports whether this program inherited a signal as ignored, as it does SIGHUP under nohup.
func ignoredAtStart(number syscall.Signal) bool { return C.was_ignored(C.int(number)) != 0 }
