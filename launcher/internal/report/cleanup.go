package report

import (
	"slices"

	"github.com/hashicorp/go-multierror"

	"muster/launcher/internal/proc"
	"muster/shm"
)

func (c *Reclaimed) add(a Attempt) {
	c.Processes += len(a.Stopped)
	c.Semaphores += a.Shm.Semaphores
	c.Segments += a.Shm.Segments
	c.Folders += a.Shm.Folders
	c.Bytes += a.Shm.Bytes
	c.ProcessNames = nil // those of the last attempt, as after a success they are news
	for _, p := range a.Stopped {
		if len(c.ProcessNames) < longestList && !slices.Contains(c.ProcessNames, p.Name) {
			c.ProcessNames = append(c.ProcessNames, p.Name)
		}
	}
}

func (l *Left) add(a Attempt) {
	// Each reclaim lists all that is kept, also from earlier attempts.
	l.ObjectCount = len(a.Shm.Kept) + a.Shm.Unlisted
	l.Objects = mapped(first(a.Shm.Kept, longestList), func(o shm.Object) Object { return Object{o.Name, string(o.Kind), o.Bytes, o.Reason} })
	l.ProcessCount += len(a.Survivors)
	l.Processes = append(l.Processes, mapped(first(a.Survivors, longestList-len(l.Processes)), listedProcess)...)
	failures := multierror.Append(nil, a.Errors...).Errors // one for each step, also where they came joined
	l.ErrorCount += len(failures)
	l.Errors = append(l.Errors, mapped(first(failures, longestList-len(l.Errors)), error.Error)...)
}

func listedProcess(p proc.Process) Process { return Process{p.PID, p.Name} }
