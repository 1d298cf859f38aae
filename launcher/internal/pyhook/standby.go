package pyhook

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func (h *Hook) importsFile(localRank int) string {
	return filepath.Join(h.dir, fmt.Sprintf("imports.%d", localRank))
}

// ImportsVariable makes a rank list its imports. It is for a rank that is itself a Python interpreter.
func (h *Hook) ImportsVariable(localRank int) string {
	return "MUSTER_IMPORTS=" + h.importsFile(localRank)
}

// LastImport returns when a rank last imported a library. That it did proves that its command line loads the hook, and
// so that a standby with the same line will wait instead of running the script.
func (h *Hook) LastImport(localRank int) (time.Time, bool) {
	listing, err := os.Stat(h.importsFile(localRank))
	if err != nil || !h.installed() {
		return time.Time{}, false
	}
	return listing.ModTime(), true
}

// ForgetImports empties a rank's list before a cold start.
func (h *Hook) ForgetImports(localRank int) {
	_ = os.Remove(h.importsFile(localRank)) // there is none before the first attempt
}

// Line is the connection to one standby.
type Line struct {
	ours   *os.File
	theirs *os.File
}

// NewLine opens a connection.
func NewLine() (*Line, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open a socket pair: %w", err)
	}
	_ = unix.SetNonblock(ends[0], true) // cannot fail on an open descriptor
	return &Line{ours: os.NewFile(uintptr(ends[0]), "standby"), theirs: os.NewFile(uintptr(ends[1]), "standby")}, nil
}

// ChildEnd returns the descriptor to give to the standby, and the variables that make it wait there.
func (l *Line) ChildEnd() (fd int, variables []string) {
	fd = int(l.theirs.Fd())
	return fd, []string{"MUSTER_STANDBY=warm", fmt.Sprintf("MUSTER_STANDBY_LINE=%d", fd)}
}

// Dismiss gives a standby until the deadline to remove its temporary files. The caller must then kill it, and Close.
func (l *Line) Dismiss(deadline time.Time) {
	_ = l.theirs.Close()
	if raw, err := l.ours.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
		_ = l.ours.SetDeadline(deadline)
		_, _ = io.Copy(io.Discard, l.ours) // until the standby hangs up too
	}
}

// Close hangs up. A standby that has not been released exits without running its script.
func (l *Line) Close() {
	_ = l.ours.Close()
	_ = l.theirs.Close()
}

// Call sends the variables that have changed, and waits until ctx ends for the standby's answer: whether it would start
// warm, and if it could not import everything, why. The standby runs none of its script before Release. After an error
// it may be stuck, so the caller must kill it.
func (l *Line) Call(ctx context.Context, variables []string) (warm bool, why string, err error) {
	_ = l.theirs.Close() // or the read below would not see the standby die
	defer context.AfterFunc(ctx, func() { _ = l.ours.SetDeadline(time.Now()) })()
	var answer string
	if _, err = l.ours.WriteString(strings.Join(variables, "\x00") + "\x00\x00"); err == nil {
		answer, err = bufio.NewReader(l.ours).ReadString('\n')
	}
	if err != nil {
		return false, "", fmt.Errorf("the standby did not answer: %w", cmp.Or(ctx.Err(), err))
	}
	state, why, _ := strings.Cut(strings.TrimSpace(answer), " ")
	return state == "warm", why, nil
}

// Release lets a standby that has answered run its script, and closes the line. It never blocks, as the standby has read
// all that was sent before.
func (l *Line) Release() error {
	defer l.Close()
	raw, err := l.ours.SyscallConn()
	if err != nil {
		return err
	}
	// Control ignores the deadline, which Call's context may have set just after the answer came.
	var sent error
	err = raw.Control(func(fd uintptr) { sent = unix.Send(int(fd), []byte{'\n'}, unix.MSG_NOSIGNAL) })
	return cmp.Or(err, sent)
}
