package diagnose

import (
	"slices"
	"time"
)

// A busy standard output is read on a beat, so each of its chunks was written at some time within its Delay. The
// functions here keep the diagnosis from being certain of what depends on that time.

// inquire reads everything that was recorded of one rank. Output that was read late is judged at both ends of its delay.
func inquire(e *Evidence, rank *Rank) inquiry {
	late := inquireAsDated(e, rank)
	if !late.troubled || !slices.ContainsFunc(rank.Stdout, func(c Chunk) bool { return c.Delay > 0 }) {
		return late
	}
	backdated := *rank
	backdated.Stdout = backdate(rank.Stdout, e.Teardown)
	early := inquireAsDated(e, &backdated)
	if early.blame > late.blame {
		early.rank, early.uncertain = rank, true
		return early
	}
	late.uncertain = late.uncertain || early.blame != late.blame || early.says != late.says
	if late.cause != nil && !late.cause.proven {
		late.delay = max(0, late.at-early.at)
	}
	if e.Worker != nil { // nothing is read at the moment when such a rank ends
		late.lastLines = early.lastLines
	}
	return late
}

// backdate moves each chunk to the start of its delay, but not across the teardown, which begins by reading all output.
func backdate(chunks []Chunk, teardown time.Duration) []Chunk {
	moved := make([]Chunk, len(chunks))
	for i, c := range chunks {
		if moved[i] = (Chunk{At: c.At - c.Delay, Data: c.Data}); teardown > 0 && c.At >= teardown {
			moved[i].At = max(moved[i].At, teardown)
		}
	}
	return moved
}

// mayHaveComeFirst returns the ranks with as strong a claim as the culprits', whose errors were read too late to say
// that they came after.
func (j *job) mayHaveComeFirst(culprits members) members {
	top := culprits[0]
	if top.Class == GPUHardware { // another rank's error does not cause that
		return nil
	}
	return j.all.with(top.Blame).where(func(m member) bool {
		return m.Delay > 0 && m.lead()+m.Delay > top.lead() && !slices.ContainsFunc(culprits, func(c member) bool { return c.rank == m.rank })
	})
}
