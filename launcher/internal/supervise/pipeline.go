package supervise

import (
	"syscall"
	"time"

	"muster/launcher/internal/proc"
)

// drainTime is how long a pipe's reader has to end by itself once the last writer has.
const drainTime = time.Second

// notePipes records the pipes that a process writes to while it shuts down. If the signal killed the reader, as it would
// tee in "python train.py | tee log", the writer's next print would raise an error and break off its checkpoint.
func (m *Machine) notePipes(processes []proc.Process) {
	r := &m.attempt.relay
	for added := true; added; { // a reader may write to the next pipe
		added = false
		for _, p := range processes {
			survives := m.catches(p) || m.ignores(p) || m.drains(p)
			for _, pipe := range []uint64{p.Pipes.Stdout, p.Pipes.Stderr} {
				// A pipe stays noted, as a handler may first restore the default.
				if _, noted := r.pipeSeen[pipe]; pipe != 0 && (noted || survives) {
					r.pipeSeen[pipe], added = m.now, added || !noted
				}
			}
		}
	}
}

// keepsReaderWaiting reports whether only background jobs, this one among them, still write to a pipe that a foreground
// process reads. The shell waits for that reader, so these jobs cannot wait for the shell.
func (m *Machine) keepsReaderWaiting(p proc.Process, lineage proc.Lineage) bool {
	for _, pipe := range []uint64{p.Pipes.Stdout, p.Pipes.Stderr} {
		var read, written bool
		for _, q := range lineage {
			if t := m.attempt.relay.targets[q.ID]; t != nil && !t.background {
				read, written = read || q.Pipes.Stdin == pipe, written || q.Pipes.Stdout == pipe || q.Pipes.Stderr == pipe
			}
		}
		if pipe != 0 && read && !written {
			return true
		}
	}
	return false
}

// drains reports whether a process that the signal would kill is left to read a noted pipe to its end. A background job
// that handles SIGTERM is told, since it may be a trainer that reads its data from the pipe.
func (m *Machine) drains(p proc.Process) bool {
	seen, noted := m.attempt.relay.pipeSeen[p.Pipes.Stdin]
	return noted && m.now.Sub(seen) < drainTime && !m.catches(p) && !p.Signals.Handles(syscall.SIGTERM)
}
