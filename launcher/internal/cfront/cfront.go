// Package cfront is a front in C, which runs before the Go runtime and exits without starting it. A second
// runtime would add a third to the CPU time of a launch.
//
// It starts the keeper at once, and that reads the flags in its place. The line between them carries:
//
//	front   the size of its arguments, and those, each ended by a zero
//	keeper  orders and the job, if the arguments make one; until then the front passes stops on with kill
//	front   a zero, without which no job starts, as under Ctrl-Z; then one byte for each signal
//	keeper  the exit status
//
// It must behave as the front in package launcher does, which serves wherever this one cannot.
package cfront

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/config"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/proc"
)

// ordersHead comes before the job, and is read by watch.c.
type ordersHead struct {
	Relayed, Stops       proc.SignalSet
	StopSeconds, JobSize uint64
}

// Job is what the front needs if the keeper dies.
type Job struct {
	Config *config.Config
	Start  time.Time
}

// Front is the keeper's view of this front.
type Front struct {
	RunID string
	Line  *os.File
	// hasJob is set once the front's death is no longer a reason to just exit.
	hasJob      atomic.Bool
	orphanWatch *time.Timer
}

// Attach is for this front's keeper, and makes os.Args the front's. Until HandOver, the keeper exits if the front dies.
func Attach(runID string, line *os.File) *Front {
	var err error
	if os.Args, err = readArguments(line); err != nil {
		os.Exit(exit.Broken)
	}
	f := &Front{RunID: runID, Line: line}
	f.orphanWatch = time.AfterFunc(proc.StartupTime, f.exitIfOrphaned)
	return f
}

func readArguments(line io.Reader) ([]string, error) {
	var size uint64
	if err := binary.Read(line, binary.NativeEndian, &size); err != nil {
		return nil, err
	}
	text := make([]byte, size)
	_, err := io.ReadFull(line, text)
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00"), err
}

// exitIfOrphaned is for a keeper that waits for a stalled file of defaults. It takes a thread, so it starts late.
func (f *Front) exitIfOrphaned() {
	for hangUp := []unix.PollFd{{Fd: int32(f.Line.Fd())}}; hangUp[0].Revents == 0; {
		_, _ = unix.Poll(hangUp, -1) // a signal interrupts it
	}
	if !f.hasJob.Load() {
		os.Exit(exit.Broken)
	}
}

// Orders tell the front to relay the job's signals, and to kill the keeper if a stop takes longer than the limit.
func Orders(job Job, stopLimit time.Duration) ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(job); err != nil {
		return nil, err
	}
	head, err := binary.Append(nil, binary.NativeEndian, ordersHead{
		Relayed: setOf(config.HandledSignals(job.Config)), Stops: setOf(config.StopSignals(job.Config)),
		StopSeconds: uint64(stopLimit / time.Second), JobSize: uint64(encoded.Len()),
	})
	return append(head, encoded.Bytes()...), err
}

// HandOver gives the front its orders, once the caller handles the job's signals. It fails if the front has died.
func (f *Front) HandOver(orders []byte) (err error) {
	f.hasJob.Store(true)
	f.orphanWatch.Stop()
	if _, err = f.Line.Write(orders); err == nil {
		_, err = f.Line.Read(make([]byte, 1))
	}
	return err
}

func setOf(signals []syscall.Signal) proc.SignalSet {
	return proc.SetOf(slices.DeleteFunc(signals, proc.StaysIgnored)...)
}

// DeadKeeper is one that died in mid-job, and has been reaped.
type DeadKeeper struct {
	Job
	PID   int
	RunID string
	Death syscall.WaitStatus
}

// Died reports whether this process is the child that such a front starts to clean up after its keeper.
func Died() (keeper DeadKeeper, died bool) {
	keeper, job := deadKeeper()
	if len(job) == 0 {
		return keeper, false
	}
	keeper.Config = new(config.Config)
	_ = gob.NewDecoder(bytes.NewReader(job)).Decode(&keeper.Job) // this very program wrote it, and it came whole
	return keeper, true
}
