// Package deadrun finishes the clean-up of runs whose keeper was killed, from their journals.
package deadrun

import (
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/go-multierror"

	"muster/launcher/internal/proc"
	"muster/shm"
)

// Cleanup is the work that one dead run had left.
type Cleanup struct {
	ID     string
	Killed []proc.Process
	shm.Result
}

// Empty reports whether there was none.
func (c Cleanup) Empty() bool { return len(c.Killed)+len(c.Removed)+len(c.Kept) == 0 }

// JournalDir is where journals lie in the state folder, or in the local one that stands in for it.
func JournalDir(parent string) string {
	if parent == "" {
		return ""
	}
	return filepath.Join(parent, "journals")
}

// RecoverAll cleans up after every dead run that has a journal in one of the folders, and returns those that had
// anything left. With none, it costs one reading of each folder.
func RecoverAll(dryRun bool, parents ...string) (cleanups []Cleanup, err error) {
	var failures *multierror.Error
	for i, parent := range parents {
		if i > 0 && parent == parents[0] {
			continue
		}
		journals, err := shm.DeadJournals(JournalDir(parent), "")
		failures = multierror.Append(failures, err)
		for _, journal := range journals {
			cleanup, err := finish(journal, newStrays(journal, nil), dryRun)
			failures = multierror.Append(failures, err)
			if !cleanup.Empty() {
				cleanups = append(cleanups, cleanup)
			}
		}
	}
	return cleanups, failures.ErrorOrNil()
}

// RecoverOwn is for the rescue after a keeper's death. adopted lists the processes that have fallen to the front.
func RecoverOwn(journal *shm.Journal, adopted []proc.Process) (Cleanup, error) {
	return finish(journal, newStrays(journal, adopted), false)
}

// finish ends a dead run's processes, and then removes its objects.
func finish(journal *shm.Journal, strays *Strays, dryRun bool) (Cleanup, error) {
	cleanup := Cleanup{ID: journal.RunID, Killed: strays.List()}
	// A shell that the run left may be the user's own by now.
	if strays.includeSelf() {
		journal.Release()
		return Cleanup{}, fmt.Errorf("run %s was left alone, as this is one of its processes; run `muster clean` from another shell", cleanup.ID)
	}
	watcher := journal.Resume(strays.tree())
	defer watcher.Close()
	var err error
	if dryRun {
		watcher.LastScan()
		cleanup.Result, err = watcher.Preview()
		return cleanup, err
	}
	proc.SignalAll(cleanup.Killed, syscall.SIGSTOP)
	watcher.LastScan()
	var survivors []proc.Process
	var failures *multierror.Error
	cleanup.Killed, survivors = proc.KillAll(strays.List)
	for _, p := range survivors {
		failures = multierror.Append(failures, fmt.Errorf("process %d (%q) of run %s outlived SIGKILL", p.PID, p.Name, cleanup.ID))
	}
	cleanup.Result, err = watcher.Reclaim()
	return cleanup, multierror.Append(failures, err).ErrorOrNil()
}
