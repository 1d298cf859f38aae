package proc

import (
	"fmt"
	"os"
)

// Pipes has the inode of the pipe behind each standard stream, or zero where that is no pipe.
type Pipes struct{ Stdin, Stdout, Stderr uint64 }

// ReadPipes looks a process's pipes up.
func ReadPipes(pid int) Pipes {
	inode := func(fd int) (number uint64) {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)) // empty if it is closed
		_, _ = fmt.Sscanf(target, "pipe:[%d]", &number)
		return number
	}
	return Pipes{inode(0), inode(1), inode(2)}
}
