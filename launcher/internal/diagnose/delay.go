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
	if !late.anyError || !slices.ContainsFunc(rank.Stdout, func(c Chunk) bool { return c.Delay > 0 }) {
		return late
	}
	backdated := *rank
	backdated.Stdout = backdate(rank, e.Teardown)
	early := inquireAsDated(e, &backdated)
	if early.blame > late.blame {
		early.rank, early.uncertain = rank, true
		return early
	}
	differs := early.blame != late.blame || early.says != late.says
	if differs && !late.diedOfItsOwnSignal() { // a wait status is certain, whatever was printed before it
		late.uncertain = true
	}
	if late.cause != nil && !late.cause.proven {
		late.delay = max(0, late.at-early.at)
	}
	if e.Worker != nil { // an inner rank's exit does not make muster read, so its last lines can be stamped after it
		late.lastLines = early.lastLines
	}
	return late
}

func (q *inquiry) diedOfItsOwnSignal() bool {
	return q.failed() && q.signal != 0 && q.signal == q.fatalSignal()
}

// backdate moves each chunk of standard output to the start of its delay. Its pipe is drained at each read of standard
// error and before the teardown, so no chunk moves across those.
func backdate(rank *Rank, teardown time.Duration) []Chunk {
	moved, stderr := make([]Chunk, len(rank.Stdout)), rank.Stderr
	var floor time.Duration
	for i, c := range rank.Stdout {
		for ; len(stderr) > 0 && stderr[0].At < c.At; stderr = stderr[1:] {
			floor = max(floor, stderr[0].At+1) // at equal times, standard output sorts first
		}
		if c.At >= teardown {
			floor = max(floor, teardown)
		}
		moved[i] = Chunk{At: max(c.At-c.Delay, floor), Data: c.Data}
	}
	return moved
}

// mayHaveComeFirst returns the ranks with as strong a claim as the culprits', whose errors were read too late to say
// that they came after.
func (j *job) mayHaveComeFirst(culprits members) members {
	top := culprits[0]
	if top.Class == GPUHardware { // another rank's error does not cause a hardware fault
		return nil
	}
	return j.all.with(top.Blame).where(func(m member) bool {
		return m.Delay > 0 && m.lead()+m.Delay > top.lead() && !slices.ContainsFunc(culprits, func(c member) bool { return c.rank == m.rank })
	})
}
