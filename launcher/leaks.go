package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"muster/launcher/internal/display"
	"muster/launcher/internal/report"
	"muster/shm"
)

const (
	shmRoot = "/dev/shm"
	// reclaimPatience allows for a temporary folder on a slow file system.
	reclaimPatience = 30 * time.Second
)

func (k *keeper) watchLeaks() {
	journals := ""
	if k.store.Dir != "" {
		journals = journalDir(k.store)
	}
	k.leaks = shm.Watch(shm.Config{
		Root:       shmRoot,
		TempDir:    os.TempDir(),
		Policy:     k.config.ShmPolicy,
		Keep:       k.config.ShmKeep,
		JournalDir: journals,
		RunID:      k.id,
		Marker:     marker(k.id),
		Tree:       k.family.makers(),
		Warn:       func(err error) { k.events.warn(err.Error()) },
	})
}

type reclaimed struct {
	shm.Result
	err error
}

// reclaim removes what the job's dead processes left.
func (k *keeper) reclaim() reclaimed {
	result, done := beside(k, func() reclaimed {
		result, err := k.leaks.Reclaim()
		return reclaimed{result, err}
	}).await(k, reclaimPatience)
	if !done {
		result.err = errors.New("reclaiming shared memory did not finish in time; run muster clean")
	}
	return result
}

// recoverEarlierRuns finishes the work of launches that were killed outright, before their leftovers fail a pre-check.
func (k *keeper) recoverEarlierRuns() {
	beside(k, func() bool {
		runs, err := recoverRuns(journalDir(k.store), false)
		for _, run := range runs {
			if len(run.Killed)+len(run.Removed) > 0 {
				found := report.Reclaimed{Processes: len(run.Killed), Semaphores: run.Semaphores, Segments: run.Segments, Bytes: run.Bytes}
				k.events.notice(fmt.Sprintf("reclaimed %s that the killed run %s left", cmp.Or(found.String(), "folders"), display.Quote(run.ID)))
			}
		}
		if err != nil {
			k.events.warn(fmt.Sprintf("cannot clean up after an earlier run (%v); see muster clean", err))
		}
		return true
	}).await(k, reclaimPatience)
}
