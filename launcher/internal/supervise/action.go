package supervise

import (
	"syscall"
	"time"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
)

// Action is one of the types in this file. Those that touch processes take effect in order, and before a later Scan.
type Action any

// Start begins a task.
type Start struct {
	Task   Task
	Detail Detail // for Scan
}

// Detail is what a Scan reads beyond each process's state and signals. Trackers covers the keepers of other runs too.
type Detail struct{ Progress, Usage, Sockets, Pipes, Trackers bool }

// Cancel asks a task to answer now.
type Cancel struct{ Task Task }

// Abandon cancels a task, and discards its answer.
type Abandon struct{ Task Task }

// Send signals a process.
type Send struct {
	To     proc.ID
	Signal syscall.Signal
}

// Suspend stops every process of the job, and Resume continues those.
type (
	Suspend struct{}
	Resume  struct{}
)

// Resize passes the terminal's new size on to the job.
type Resize struct{}

// Say adds to the report's events, and unless Quiet tells the user at once.
type Say struct {
	Kind  report.EventKind
	Text  string
	Quiet bool
	// Details are further lines for the user alone.
	Details []string
}

// These call the method of the same name on the [rendezvous.Job].
type (
	Raise  struct{ Alarm rendezvous.Kind }
	Stop   struct{ Signal syscall.Signal }
	Report struct{ Progress rendezvous.Progress }
	Ask    struct{}
	Refuse struct{ Reason string }
)

// Begin says that the command line is right, so the run gets a record, joins the other nodes and shows in "muster status".
type Begin struct{}

// Record adds the attempt that has just been ruled on to the report.
type Record struct {
	Verdict diagnose.Verdict
	// Stopped are the processes that had to be ended, and Survivors those that outlived SIGKILL.
	Stopped, Survivors []proc.Process
}

// Restart announces a restart.
type Restart struct {
	Number int
	Pause  time.Duration
}

// Distrust keeps a local rank's GPUs out of the next attempt.
type Distrust struct{ LocalRank int }
