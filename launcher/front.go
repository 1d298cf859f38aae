package launcher

import (
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/config"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/keeper"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/report"
)

// exitWait is how long a keeper that has finished gets to exit.
const exitWait = time.Second

// front stands for the job towards the shell or the scheduler. It relays signals, and outlasts the keeper, since the
// kernel kills everything in a container once its first process exits. Package cfront does the same in C.
type front struct {
	config *Config
	id     string
	start  time.Time
	tree   *proc.Tree
	// shared says that not every descendant is the job's: this process had children before, or is a container's init.
	shared bool
	keeper int
	// line takes the configuration to the keeper, and then one byte for each signal.
	// The keeper writes the exit status when it has finished, and each end sees the other's death as the end of the stream.
	line           *os.File
	signals, exits <-chan os.Signal
}

func runAsFront(settings *Config) (status int, err error) {
	f := &front{config: settings, id: report.NewID(), start: time.Now(), shared: os.Getpid() == 1 || proc.HasChildren()}
	defer saveTerminal()()
	f.tree = proc.Adopt(config.Marker(f.id))
	// This also ignores again what Go has begun to handle, for the keeper to inherit.
	f.signals, f.exits = proc.Listen(config.HandledSignals(settings)), proc.ListenForExits()
	if err := f.startKeeper(); err != nil {
		return exit.Broken, err
	}
	return f.watch(), nil
}

// watch returns the status to exit with.
func (f *front) watch() int {
	defer time.AfterFunc(proc.StartupTime, proc.UnmapProgram).Stop()
	var (
		said, status = f.awaitStatus(), -1
		stuck        <-chan time.Time
		// The time left is counted in ticks, so that a pause of everything uses none of it.
		ticks <-chan time.Time
		left  = stopLimit(f.config)
	)
	for {
		select {
		case received := <-f.signals:
			number := received.(syscall.Signal)
			if ticks == nil && slices.Contains(config.StopSignals(f.config), number) {
				ticks = time.Tick(time.Second)
			}
			f.relay(number)
		case <-ticks:
			if left -= time.Second; left < 0 {
				_ = unix.Kill(f.keeper, syscall.SIGKILL) // it is an unreaped child, so the PID is still its own
			}
		case status = <-said:
			if said = nil; status >= 0 {
				stuck = time.After(exitWait)
			}
		case <-stuck:
			return status
		case <-f.exits:
			if death, died := f.reap(); died {
				if said != nil {
					status = <-said
				}
				if status < 0 {
					return keeper.Rescue(keeper.Dead{Config: f.config, RunID: f.id, Start: f.start, PID: f.keeper, Front: os.Getpid(), Death: death, Orphans: f.orphans})
				}
				return status
			}
		}
	}
}

func (f *front) startKeeper() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open a socket pair: %w", err)
	}
	f.line = os.NewFile(uintptr(ends[0]), "keeper")
	f.keeper, err = proc.Spawn(proc.Spec{
		Path:     "/proc/self/exe",
		Args:     []string{proc.KeeperName, f.id, strconv.Itoa(ends[1])},
		Env:      os.Environ(),
		Files:    []uintptr{0, 1, 2},
		Extra:    ends[1],
		Outlives: true,
	})
	_ = unix.Close(ends[1])
	if err != nil {
		return fmt.Errorf("cannot start the keeper process: %w", err)
	}
	_ = gob.NewEncoder(f.line).Encode(f.config) // fails only if the keeper is dead, which the reaper will see
	return nil
}

// awaitStatus delivers the status that the keeper finished with, or -1 if it died before.
func (f *front) awaitStatus() <-chan int {
	said := make(chan int, 1)
	go func() {
		var status [1]byte
		if n, _ := f.line.Read(status[:]); n == 1 {
			said <- int(status[0])
		} else {
			said <- -1
		}
	}()
	return said
}

func (f *front) relay(number syscall.Signal) {
	if number == syscall.SIGTSTP && os.Getpid() == 1 {
		return // an init cannot stop, so nothing would resume the job
	}
	_, _ = f.line.Write([]byte{byte(number)}) // as above
	_ = unix.Kill(f.keeper, syscall.SIGCONT)  // someone may have stopped it
	if number == syscall.SIGTSTP {
		// Go cannot hand SIGTSTP back to the kernel's default once it has caught it.
		_ = unix.Kill(os.Getpid(), syscall.SIGSTOP)
	}
}

// reap collects every child that has ended, and says how the keeper did if it is among them.
func (f *front) reap() (death syscall.WaitStatus, died bool) {
	for pid, status := range proc.Reap(func(int) {}) {
		if pid == f.keeper {
			death, died = status, true
		}
	}
	return death, died
}

func (f *front) orphans() []proc.Process {
	if f.reap(); f.shared {
		return nil
	}
	return f.tree.Members(proc.None)
}
