package launcher

import (
	"fmt"
	"os"
	"sync"
	"time"

	"muster/health"
	"muster/launcher/internal/cfront"
	"muster/launcher/internal/config"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/keeper"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/shell"
)

// keeperBackstop is far past the sum of the keeper's own deadlines after a stop, less the grace.
const keeperBackstop = 5 * time.Minute

// cFront is set in a keeper that runs the program's main function in its front's place. Only the muster command has one.
var cFront *cfront.Front

// ServeChild must be the first call of a program that uses Run. In a process that Run started as one of its helpers,
// it does that helper's work and exits. It returns only where the rest of main is to run.
func ServeChild() {
	health.ServeProbe()
	shell.Serve()
	if dead, died := cfront.Died(); died {
		os.Exit(rescueForParent(dead))
	}
	if start, is := proc.StartedAsKeeper(); is {
		line := keeper.Prepare(start.Line)
		if !start.ReadsFlags {
			os.Exit(keeper.Serve(start.RunID, line))
		}
		cFront = cfront.Attach(start.RunID, line)
	}
}

func rescueForParent(dead cfront.DeadKeeper) int {
	proc.Listen(config.HandledSignals(dead.Config)) // so that none ends the rescue
	front := os.Getppid()
	tree := proc.TreeOf(front, config.Marker(dead.RunID))
	orphans := func() []proc.Process {
		if front == 1 { // not every descendant of an init is the job's
			return nil
		}
		return tree.Members(func(pid int) bool { return pid == os.Getpid() })
	}
	return keeper.Rescue(keeper.Dead{Config: dead.Config, RunID: dead.RunID, Start: dead.Start, PID: dead.PID, Front: front, Death: dead.Death, Orphans: orphans})
}

// Run runs a job to its end, and returns the status to exit with. It takes over the process's signals and children, so
// a program calls it once, and exits afterwards.
func Run(settings Config) int {
	run := runAsFront
	if cFront != nil {
		run = runAsKeeper
	}
	status, err := exit.Broken, proc.CheckProcFS()
	if err == nil {
		status, err = run(&settings)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "muster: %v\n", err)
	}
	return status
}

func runAsKeeper(settings *Config) (status int, err error) {
	var (
		signals <-chan os.Signal
		orders  []byte
		both    sync.WaitGroup // each takes about half a millisecond
	)
	both.Go(func() { signals = proc.Listen(config.HandledSignals(settings)) })
	both.Go(func() {
		orders, err = cfront.Orders(cfront.Job{Config: settings, Start: time.Now()}, stopLimit(settings))
	})
	if both.Wait(); err == nil {
		err = cFront.HandOver(orders)
	}
	if err != nil {
		return exit.Broken, fmt.Errorf("cannot hand the job to muster's first process: %w", err)
	}
	return keeper.Run(settings, cFront.RunID, cFront.Line, cFront.Line, signals), nil
}

// stopLimit is the time from a stop until the front kills the keeper.
func stopLimit(settings *Config) time.Duration { return config.LongestGrace(settings) + keeperBackstop }
