package output

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stalledLog is a FIFO, whose opening blocks until it is read. said returns the console's text once that is closed.
func stalledLog(t *testing.T) (c *Console, log *Log, read, said func() string) {
	t.Chdir(t.TempDir())
	screen, err := os.Create("screen")
	if err != nil || syscall.Mkfifo("log", 0o600) != nil {
		t.Fatal("cannot make the files", err)
	}
	fd, _ := syscall.Dup(int(screen.Fd())) // the console closes it
	_ = screen.Close()
	reader := func(name string) func() string {
		return func() string { text, _ := os.ReadFile(name); return string(text) }
	}
	path, _ := filepath.Abs("log")
	c = NewConsole(fd, fd)
	return c, c.OpenLog(path), reader(path), reader("screen")
}

func TestAStalledLogHoldsNothingUpAndMarksItsGap(t *testing.T) {
	c, log, read, said := stalledLog(t)
	piece := bytes.Repeat([]byte("x"), readSize)
	for range 2 * stalledBacklog / readSize {
		log.queue.awaitRoom()
		log.queue.add(piece)
	}
	log.Close()
	if got := read(); strings.TrimLeft(got, "x") != fmt.Sprintf("\n[muster: %d bytes are left out here, as the disk had stalled]\n", 2*stalledBacklog-strings.Count(got, "x")) {
		t.Errorf("the log has %d bytes, and ends in %q", len(got), strings.TrimLeft(got, "x"))
	}
	if c.Close(t.Context(), time.Hour, ""); strings.Count(said(), "warning") != 1 {
		t.Errorf("said %q", said())
	}
}

func TestABurstIsNoStall(t *testing.T) {
	c, log, read, said := stalledLog(t)
	log.queue.add(make([]byte, stalledBacklog))
	log.queue.update(func() { log.queue.moved = time.Now().Add(time.Hour) }) // however slow this test is
	log.queue.add([]byte("more"))
	log.Close()
	got := read()
	if c.Close(t.Context(), time.Hour, ""); len(got) != stalledBacklog+len("more") || said() != "" {
		t.Errorf("got %d bytes, and %q", len(got), said())
	}
}

func TestTheEndGivesAStalledLogUp(t *testing.T) {
	c, log, read, said := stalledLog(t)
	log.queue.add([]byte("last words"))
	c.Close(t.Context(), time.Millisecond, "")
	if <-c.screens[Stderr].queue.done; !strings.Contains(said(), "lack their last 10 bytes") {
		t.Errorf("said %q", said())
	}
	read()
}
