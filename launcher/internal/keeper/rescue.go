package keeper

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"muster/launcher/internal/config"
	"muster/launcher/internal/deadline"
	"muster/launcher/internal/deadrun"
	"muster/launcher/internal/display"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
	"muster/launcher/internal/scratch"
	"muster/launcher/internal/supervise"
	"muster/shm"
)

// rescueLimit is the wait for each step that uses a disk.
const rescueLimit = 2 * time.Second

// Dead is a keeper that died in mid-job, and has been reaped.
type Dead struct {
	Config     *config.Config
	RunID      string
	Start      time.Time
	PID, Front int
	Death      syscall.WaitStatus
	// Orphans lists the processes that are certain to be the job's.
	Orphans func() []proc.Process
}

// Rescue finishes, for the front, the work of a dead keeper. Its ranks died with it.
func Rescue(dead Dead) int {
	settings, id, orphans := dead.Config, dead.RunID, dead.Orphans
	n := newNode(settings, id, dead.Start)
	awaitHelpers(dead.PID, orphans)
	n.run.Dir, _ = deadline.Run(rescueLimit, func() string { dir, _ := os.Getwd(); return dir })
	n.store, n.keepsRecord = deadline.Run(rescueLimit, func() report.Store { store, _ := report.OpenStore(); return store })
	if n.store.Dir != "" { // the keeper's lock is gone, and the run must not pass for dead before its record is saved
		if folder, _ := deadline.Run(rescueLimit, func() *report.Folder { folder, _ := n.store.Begin(id); return folder }); folder != nil {
			defer folder.Close()
		}
	}
	local, _ := deadline.Run(rescueLimit, scratch.FindUserDir)

	attempt, parents := report.Attempt{Start: dead.Start}, []string{n.store.Dir, local}
	resume := func() (found bool) {
		var journal *shm.Journal
		journal, parents = findJournal(id, parents)
		if journal != nil {
			cleanup, err := deadrun.RecoverOwn(journal, orphans())
			if attempt.Stopped, attempt.Shm = append(attempt.Stopped, cleanup.Killed...), cleanup.Result; err != nil {
				attempt.Errors = []error{err}
			}
		}
		return journal != nil
	}
	resumed := resume()
	killed, survivors := proc.KillAll(deadrun.NewStrays(config.Marker(id), []int{dead.Front, 1}, proc.ControlGroups(os.Getpid()), settings.Spare, orphans()).List)
	if !resumed {
		resume() // gVisor frees a dead process's lock late
	}
	_, n.run.Spared = (&proc.Sparer{Names: settings.Spare}).Split(orphans())
	deadline.Do(rescueLimit, func() { scratch.Sweep(local) })
	attempt.End, attempt.Stopped, attempt.Survivors = time.Now(), slices.Concat(attempt.Stopped, killed), survivors
	n.run.Add(attempt)

	how := fmt.Sprintf("exited with status %d", dead.Death.ExitStatus())
	if dead.Death.Signaled() {
		how = "died of " + display.SignalName(dead.Death.Signal())
	}
	n.view.Outcome = supervise.Outcome{Outcome: report.Failed, ExitCode: exit.Broken, Error: "muster's keeper process " + how + ", so the job was ended"}
	for _, step := range []work{node.buildReport, node.writeReports, node.saveRecord} {
		copied := n
		if result, _ := deadline.Run(rescueLimit, func() outcome { return step(copied, context.Background()) }); result.keep != nil {
			result.keep(&n)
		}
	}
	// The other nodes of a job tell of this one's loss.
	if cluster, _, err := rendezvous.Resolve(settings.Rendezvous, os.Getenv); err == nil && cluster.MaxNodes == 1 {
		n.notifier = n.newNotifier()
	}
	n.flush(context.Background())
	n.leave(context.Background())
	return exit.Broken
}

// findJournal returns, if it finds none, the folders that answered.
func findJournal(id string, parents []string) (journal *shm.Journal, answered []string) {
	for _, parent := range parents {
		journals, inTime := deadline.Run(rescueLimit, func() []*shm.Journal {
			journals, _ := shm.DeadJournals(deadrun.JournalDir(parent), id) // the job's processes are ended in any case
			return journals
		})
		if len(journals) > 0 {
			return journals[0], nil
		}
		if inTime {
			answered = append(answered, parent)
		}
	}
	return nil, answered
}

// awaitHelpers lets the GPU probe and the runners of shell commands end, so that they are not taken for the job's
// orphans. Only they share the keeper's session.
func awaitHelpers(keeper int, orphans func() []proc.Process) {
	isHelper := func(p proc.Process) bool { return p.Session == keeper }
	for began := time.Now(); slices.ContainsFunc(orphans(), isHelper) && time.Since(began) < rescueLimit; {
		time.Sleep(10 * time.Millisecond)
	}
}
