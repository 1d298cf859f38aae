package keeper

import (
	"fmt"
	"time"

	"muster/health"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/output"
	"muster/launcher/internal/status"
)

func (n node) gauges() health.JobGauges {
	return health.JobGauges{RanksAlive: n.view.RanksAlive, Restarts: n.run.Restarts, SinceProgress: n.view.SinceProgress}
}

// status answers "muster status".
func (n node) status(stacks bool) status.Job {
	job := status.Job{
		ID: n.run.ID, Name: n.command.Name, Dir: n.run.Dir, State: n.view.Activity, Seconds: time.Since(n.run.Start).Seconds(),
		Restarts: n.run.Restarts, StillSeconds: n.view.SinceProgress.Seconds(),
	}
	if !n.view.HasProcesses {
		return job
	}
	for local, r := range n.view.Evidence.Ranks {
		job.Ranks = append(job.Ranks, describeRank(r, n.attempt.streams[local]))
	}
	for _, p := range n.family.members() {
		if local, _ := n.family.rankOf(p.PID); local >= 0 && local < len(job.Ranks) {
			r := &job.Ranks[local]
			r.Processes, r.ResidentBytes = r.Processes+1, r.ResidentBytes+int64(p.Resident)
			if blocked := map[byte]string{'T': "stopped", 'D': "uninterruptible"}[p.State]; p.PID == r.PID && blocked != "" {
				r.State = blocked
			}
		}
	}
	vram := make(map[int]int64)
	for _, gpu := range n.monitor.Current().GPUs {
		for local, bytes := range gpu.RankBytes {
			vram[local] += bytes
		}
	}
	for local := range job.Ranks {
		if bytes, seen := vram[local]; seen {
			job.Ranks[local].VRAMBytes = &bytes
		}
	}
	if stacks {
		n.attempt.inspection = n.inspect(true)
		job.Stacks = concludeFrom([][]byte{encodeFindings(n.evidence())}, nil).Stacks
	}
	return job
}

func describeRank(r diagnose.Rank, streams [2]*output.Stream) status.Rank {
	described := status.Rank{Rank: r.Rank, PID: r.PID, State: "running"}
	switch {
	case r.Exit == nil:
	case r.Exit.Status.Signaled():
		described.State = display.SignalName(r.Exit.Status.Signal())
	default:
		described.State = fmt.Sprintf("exit %d", r.Exit.Status.ExitStatus())
	}
	last := streams[output.Stdout].LastRead()
	if other := streams[output.Stderr].LastRead(); other.After(last) {
		last = other
	}
	if !last.IsZero() {
		described.QuietSeconds = new(time.Since(last).Seconds())
	}
	return described
}
