package launcher

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/display"
	"muster/launcher/internal/output"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/report"
)

// rescue finishes the work of a keeper that died. Its ranks died with it, and their orphans came to the front.
func (f *front) rescue(status syscall.WaitStatus) int {
	left := func() []proc.Process {
		for range proc.Reap(func(int) {}) {
		}
		if f.shared {
			return proc.Marked(marker(f.id))
		}
		return f.tree.Members(func(int) bool { return false })
	}
	var cleaned cleanedRun
	store, err := report.OpenStore()
	if err == nil {
		cleaned, err = recoverOwnRun(journalDir(store), f.id, left())
	}
	killed, survivors := proc.KillAll(left) // there may have been no journal
	left()                                  // reaps the last of them
	if err == nil && len(cleaned.Killed)+len(cleaned.Removed)+len(cleaned.Kept) == 0 {
		cleaned, err = recoverOwnRun(journalDir(store), f.id, nil) // gVisor frees a dead process's lock late
	}
	attempt := report.Attempt{Start: f.start, End: time.Now(), Stopped: namesOf(killed), Survivors: describe(survivors), Shm: cleaned.Result}
	for _, stray := range cleaned.Killed {
		attempt.Stopped = append(attempt.Stopped, stray.Name)
	}
	if err != nil {
		attempt.Errors = []error{err}
	}

	run := newRun(f.config, f.id, f.start)
	run.Add(attempt)
	run.Outcome, run.ExitCode = report.Failed, exitBroken
	run.Error = fmt.Sprintf("muster's keeper process exited with status %d, so the job was ended", status.ExitStatus())
	if status.Signaled() {
		run.Error = fmt.Sprintf("muster's keeper process died of %s, so the job was ended", display.SignalName(status.Signal()))
	}
	console := output.NewConsole(unix.Stdout, unix.Stderr)
	console.Close(context.Background(), patienceAfterFailure, publish(f.config, run, store, console))
	return exitBroken
}
