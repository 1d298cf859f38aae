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
			survives := m.catches(p) || p.Signals.Ignored.Has(r.signal) || m.drains(p)
			for _, pipe := range []uint64{p.Pipes.Stdout, p.Pipes.Stderr} {
				// A pipe stays noted, as a handler may first restore the default.
				if _, noted := r.pipeSeen[pipe]; pipe != 0 && (noted || survives) {
					r.pipeSeen[pipe], added = m.now, added || !noted
				}
			}
		}
	}
}

// drains reports whether a process that the signal would kill is left to read a noted pipe to its end.
func (m *Machine) drains(p proc.Process) bool {
	seen, noted := m.attempt.relay.pipeSeen[p.Pipes.Stdin]
	return noted && m.now.Sub(seen) < drainTime && !m.catches(p) && !p.Signals.Handles(syscall.SIGTERM)
}
