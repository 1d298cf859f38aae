package rendezvous

import (
	"cmp"
	"maps"
	"slices"
)

// maxCounters keeps a Reach at about a kilobyte.
const maxCounters = 32

// Reach is how far an attempt got. What is not known is zero.
type Reach struct {
	// Steps counts those of this attempt alone, so it starts again from zero after a checkpoint.
	Steps int64 `json:"steps,omitempty"`
	// Epoch and Step are the last that the job printed, which go on from a checkpoint. A node of an older release knows no Counters.
	Epoch int64 `json:"epoch,omitempty"`
	Step  int64 `json:"step,omitempty"`
	// Counters has the last value of each counter that the job printed, so that one that stands still hides no other.
	Counters map[string]float64 `json:"counters,omitempty"`
}

// Join takes the furthest by each measure. Of too many counters it keeps the highest.
func (r Reach) Join(other Reach) Reach {
	if other.printedBeyond(r) {
		r.Epoch, r.Step = other.Epoch, other.Step
	}
	r.Steps = max(r.Steps, other.Steps)
	counters := map[string]float64{}
	maps.Copy(counters, r.Counters)
	for key, value := range other.Counters {
		counters[key] = max(counters[key], value)
	}
	keys := slices.SortedFunc(maps.Keys(counters), func(a, b string) int {
		return cmp.Or(cmp.Compare(counters[b], counters[a]), cmp.Compare(a, b))
	})
	for _, key := range keys[min(len(keys), maxCounters):] {
		delete(counters, key)
	}
	r.Counters = nil
	if len(counters) > 0 {
		r.Counters = counters
	}
	return r
}

// Beyond reports whether any measure is higher than the other's.
func (r Reach) Beyond(other Reach) bool {
	for key, value := range r.Counters {
		if value > other.Counters[key] {
			return true
		}
	}
	return r.Steps > other.Steps || r.printedBeyond(other)
}

func (r Reach) printedBeyond(other Reach) bool {
	return cmp.Or(cmp.Compare(r.Epoch, other.Epoch), cmp.Compare(r.Step, other.Step)) > 0
}

// crashLoop is the attempts in a row that have failed alike, each without getting further than the one before.
type crashLoop struct {
	Attempts int    `json:"attempts"`
	Likeness string `json:"likeness"`
	Reach    Reach  `json:"reach,omitzero"`
	// Backoffs tells apart attempts whose batch sizes differ.
	Backoffs int `json:"backoffs,omitempty"`
}

// after takes the zero Fault for an attempt that did not fail.
func (c crashLoop) after(fault Fault, backoffs int) crashLoop {
	if fault.Likeness == "" {
		return crashLoop{}
	}
	next := crashLoop{1, fault.Likeness, fault.Reach, backoffs}
	if next.Likeness == c.Likeness && backoffs == c.Backoffs && !fault.Reach.Beyond(c.Reach) {
		next.Attempts += c.Attempts
	}
	return next
}

func (h Hooks) classify(verdict []byte) Fault {
	if h.Classify == nil {
		return Fault{}
	}
	return h.Classify(verdict)
}

func (c crashLoop) hopeless(limit int) bool { return limit > 0 && c.Attempts >= limit }
