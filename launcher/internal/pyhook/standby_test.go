package pyhook_test

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/pyhook"
)

// openLine returns a line and the end that a standby would have.
func openLine(t *testing.T) (*pyhook.Line, *os.File) {
	t.Helper()
	line, err := pyhook.NewLine()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(line.Close)
	fd, _ := line.ChildEnd()
	if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		t.Fatal(err)
	}
	standby := os.NewFile(uintptr(fd), "standby")
	t.Cleanup(func() { _ = standby.Close() })
	return line, standby
}

func TestReleaseOutlivesTheContextOfTheCall(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	_, _ = standby.WriteString("warm in part\n")
	ctx, cancel := context.WithCancel(t.Context())
	warm, why, err := line.Call(ctx, []string{"A=1", "B="})
	cancel()
	if !warm || why != "in part" || err != nil {
		t.Fatalf("got %v, %q, %v", warm, why, err)
	}
	if err := line.Release(); err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(standby); string(got) != "A=1\x00B=\x00\x00\n" {
		t.Errorf("the standby got %q", got)
	}
}

func TestCallEndsWithItsContext(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = standby.Read(make([]byte, 1))
		cancel()
	}()
	if _, _, err := line.Call(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCallEndsWithItsStandby(t *testing.T) {
	t.Parallel()
	line, standby := openLine(t)
	_ = standby.Close()
	if _, _, err := line.Call(t.Context(), nil); err == nil {
		t.Error("a dead standby has answered")
	}
}
