package diagnose

import (
	"strings"
	"syscall"
	"time"

	"muster/launcher/internal/display"
)

// launcherSummary reads how the ranks ended from what torchrun and srun print. Their facts are kept; torchrun's choice
// of a root cause is only noted, since it goes by the order in which it noticed the exits.
type launcherSummary struct {
	seen   bool // torchrun spoke
	forced bool // it had to use SIGKILL
	// ends and hosts are by global rank, and tasks by srun's task.
	ends, tasks map[int]fate
	hosts       map[int]string
	// firstRank is the global rank of local rank 0.
	firstRank int
	blamed    *int

	// The entry that is being read.
	inEntry, inRootCause bool
	host                 string
	rank                 int
	noticedAt            time.Duration
}

// read reports whether the line was a launcher's account of an exit, and so no error in itself.
func (s *launcherSummary) read(text string, at time.Duration) bool {
	if s.ends == nil {
		s.ends, s.tasks, s.hosts = map[int]fate{}, map[int]fate{}, map[int]string{}
	}
	text = strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(text, "srun: error: "):
		s.readTasks(fold(text), at)
		return strings.Contains(text, ": task") && !strings.Contains(text, "Out Of Memory")
	case strings.Contains(text, "failed (exitcode: "):
		s.seen, s.noticedAt = true, at
		return false
	case strings.Contains(text, "forcefully exiting via"):
		s.forced = true
		return true
	case strings.HasPrefix(text, "Root Cause ("):
		s.inRootCause = true
		return true
	}
	key, value, _ := strings.Cut(text, ": ")
	switch strings.TrimSpace(key) {
	case "time":
		s.inEntry = true
	case "host":
		s.host = display.Clip(value, 100)
	case "rank":
		rank, _, ok := cutNumber(value)
		local, labelled := numberAfter(value, "(local_rank: ")
		if s.inEntry = ok && labelled && rank < maxLogRank; s.inEntry {
			s.rank, s.firstRank = rank, max(0, rank-local)
		}
	case "exitcode":
		if !s.inEntry {
			return false
		}
		s.seen, s.ends[s.rank], s.hosts[s.rank] = true, s.fateOf(value, at), s.host
		if s.inRootCause && s.blamed == nil {
			s.blamed = new(s.rank)
		}
		s.inEntry, s.inRootCause = false, false
	case "traceback":
		return strings.HasPrefix(value, "Signal ")
	default:
		return false
	}
	return true
}

func (s *launcherSummary) fateOf(exitCode string, at time.Duration) fate {
	digits, signalled := strings.CutPrefix(exitCode, "-")
	number, _, _ := cutNumber(digits)
	f := fate{end: end{Exited: true, Code: number}, exitAt: at, stoppedAt: never, oneStream: true}
	if signalled {
		f.Code, f.Signal = 0, syscall.Signal(number&0x7f)
	}
	// torchrun stops the rest with SIGTERM, then SIGKILL, and lists them among the failures.
	f.Stopped = !s.inRootCause && (f.Signal == syscall.SIGTERM || f.Signal == syscall.SIGKILL && s.forced)
	if s.inRootCause && s.noticedAt > 0 {
		f.exitAt = s.noticedAt
	}
	return f
}

// readTasks reads "srun: error: node7: tasks 0-2,5: exited with exit code 1".
func (s *launcherSummary) readTasks(text string, at time.Duration) {
	_, rest, _ := strings.Cut(text, ": task")
	list, reason, _ := strings.Cut(strings.TrimLeft(rest, "s "), ": ")
	f := fate{end: end{Exited: true, Code: 1}, exitAt: at, stoppedAt: never, oneStream: true}
	if code, ok := numberAfter(reason, "exit code "); ok {
		f.Code = code
	}
	for signal := syscall.SIGHUP; signal <= syscall.SIGTERM; signal++ {
		if strings.HasPrefix(reason, signal.String()) {
			f.Code, f.Signal, f.Stopped = 0, signal, signal == syscall.SIGTERM
		}
	}
	for run := range strings.SplitSeq(list, ",") {
		first, rest, ok := cutNumber(run)
		last, _, _ := cutNumber(strings.TrimPrefix(rest, "-"))
		for task := first; ok && task <= max(first, last) && task < maxLogRank; task++ {
			s.tasks[task] = f
		}
	}
}
