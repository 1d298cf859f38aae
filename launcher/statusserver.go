package launcher

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/output"
)

// statusPatience bounds one exchange with "muster status".
const statusPatience = 15 * time.Second

// The one byte that "muster status" sends.
const (
	askState  = 's'
	askStacks = 'k'
)

// statusPrefix starts the names of a user's status sockets. They are abstract, so they go with the process, however
// that dies. They have no permissions either, so each side checks the other's user.
func statusPrefix() string { return fmt.Sprintf("@muster/%d/", os.Geteuid()) }

// jobStatus is a running job's answer.
type jobStatus struct {
	ID           string                `json:"run_id"`
	Name         string                `json:"name"`
	Dir          string                `json:"directory"`
	State        string                `json:"state"`
	Seconds      float64               `json:"seconds"`
	Restarts     int                   `json:"restarts"`
	StillSeconds float64               `json:"seconds_since_progress"`
	Ranks        []rankStatus          `json:"ranks"`
	Stacks       []diagnose.StackGroup `json:"stacks,omitempty"`
}

type rankStatus struct {
	Rank          int      `json:"rank"`
	PID           int      `json:"pid"`
	State         string   `json:"state"`
	Processes     int      `json:"processes"`
	ResidentBytes int64    `json:"resident_bytes"`
	VRAMBytes     *int64   `json:"vram_bytes"`
	QuietSeconds  *float64 `json:"seconds_since_output"`
}

// serveStatus answers one client at a time, until the keeper exits.
func (k *keeper) serveStatus() {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: statusPrefix() + k.id})
	if err != nil {
		k.events.warn(fmt.Sprintf("muster status will not show this job: %v", err))
		return
	}
	for {
		client, err := listener.AcceptUnix()
		if err != nil {
			time.Sleep(time.Second) // out of descriptors, which may pass
			continue
		}
		var question [1]byte
		if sameUser(client) && client.SetDeadline(time.Now().Add(statusPatience)) == nil {
			if _, err := client.Read(question[:]); err == nil {
				_ = json.NewEncoder(client).Encode(k.status(question[0] == askStacks)) // the client's loss alone
			}
		}
		_ = client.Close()
	}
}

func sameUser(conn *net.UnixConn) (same bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure leaves it false
			peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			same = err == nil && int(peer.Uid) == os.Geteuid()
		})
	}
	return same
}

// status asks the loop for what it knows, and adds what takes time to find out.
func (k *keeper) status(stacks bool) jobStatus {
	var (
		status   jobStatus
		evidence diagnose.Evidence
		observer *observer
	)
	copied := make(chan struct{})
	k.posted <- func() {
		defer close(copied)
		status = jobStatus{ID: k.id, Name: k.command.Name, Dir: k.run.Dir, State: "starting", Seconds: time.Since(k.run.Start).Seconds()}
		if a := k.attempt; a != nil {
			a.describeIn(&status)
			if observer = a.stall.observer; stacks {
				evidence = a.evidence()
			}
		}
	}
	<-copied
	if observer == nil {
		return status
	}
	for _, p := range k.family.members() {
		if local, _ := k.family.rankOf(p.PID); local >= 0 && local < len(status.Ranks) {
			r := &status.Ranks[local]
			r.Processes, r.ResidentBytes = r.Processes+1, r.ResidentBytes+int64(p.Resident)
			if blocked := map[byte]string{'T': "stopped", 'D': "uninterruptible"}[p.State]; p.PID == r.PID && blocked != "" {
				r.State = blocked
			}
		}
	}
	vram := make(map[int]int64)
	for _, gpu := range k.monitor.Current().GPUs {
		for local, bytes := range gpu.RankBytes {
			vram[local] += bytes
		}
	}
	for local := range status.Ranks {
		if bytes, seen := vram[local]; seen {
			status.Ranks[local].VRAMBytes = &bytes
		}
	}
	if stacks {
		status.Stacks = concludeFrom([][]byte{examine(observer.inspect(true).addTo(evidence))}, nil).Stacks
	}
	return status
}

func (a *attempt) describeIn(status *jobStatus) {
	status.Restarts, status.StillSeconds = a.round.Restarts, time.Since(a.stall.last.worked).Seconds()
	switch {
	case a.ending != nil:
		status.State = "ending"
	case len(a.suspended) > 0:
		status.State = "suspended"
	case a.stall.reported:
		status.State = "stalled"
	default:
		status.State = "running"
	}
	for _, r := range a.ranks {
		described := rankStatus{Rank: r.global, PID: r.pid, State: "running"}
		if r.exit != nil {
			if described.State = fmt.Sprintf("exit %d", r.exit.Status.ExitStatus()); r.exit.Status.Signaled() {
				described.State = display.SignalName(r.exit.Status.Signal())
			}
		}
		last := r.streams[output.Stdout].LastRead()
		if other := r.streams[output.Stderr].LastRead(); other.After(last) {
			last = other
		}
		if !last.IsZero() {
			described.QuietSeconds = new(time.Since(last).Seconds())
		}
		status.Ranks = append(status.Ranks, described)
	}
}
