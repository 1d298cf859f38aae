package collective

import (
	"slices"
	"strings"

	"muster/launcher/internal/display"
)

// Exception is one that a process was handling, in an except or finally block or the like.
type Exception struct {
	// Error is such as "KeyError: 'labels'".
	Error string
	// Place is where it was raised.
	Place
}

// Name is that of its class.
func (e Exception) Name() string {
	name, _, _ := strings.Cut(e.Error, ":")
	return name
}

// Handled is ranks of one side that handle the same class of exception from the same line. The message is the first's.
type Handled struct {
	Ranks []int
	Exception
	// InCall says that the handler made the call. It is false for ranks that never made it, and where another rank made
	// it while handling nothing.
	InCall bool
}

// recordedError is from muster_handled.py. First and Last are when it was seen, in monotonic milliseconds.
type recordedError struct {
	Error       string
	Frames      []Frame
	First, Last int64
}

// dropUnrelatedError forgets an exception that the teardown may have caused, or that was not seen after the last call.
func (r *recording) dropUnrelatedError(untilMillis int64) {
	if e := r.Handled; e != nil && (untilMillis != 0 && e.First > untilMillis ||
		len(r.calls) > 0 && r.Since+r.calls[len(r.calls)-1].millis > e.Last) {
		r.Handled = nil
	}
}

func (e Exception) plain() Exception {
	e.Within = ""
	for _, text := range []*string{&e.Error, &e.Location, &e.Function} {
		if *text = display.Plain(*text); len(*text) > textLimit+len("…") {
			*text = display.Clip(*text, textLimit)
		}
	}
	return e
}

// handledBy leaves out an exception that is handled on two sides, as it cannot be what parted them.
func handledBy(sides []Side, processes map[int]*process) []Handled {
	type origin struct{ name, location string }
	type seen struct{ side, index int }
	var all []Handled
	origins, shared := map[origin]seen{}, map[origin]bool{}
	for i, side := range sides {
		inCall := side.Operation != "" && !slices.ContainsFunc(side.Ranks, func(rank int) bool {
			return processes[rank] != nil && processes[rank].Handled == nil
		})
		for _, rank := range side.Ranks {
			p := processes[rank]
			if p == nil || p.Handled == nil {
				continue
			}
			e := p.Handled.plain()
			key := origin{e.Name(), e.Location}
			if _, known := origins[key]; !known {
				origins[key], all = seen{i, len(all)}, append(all, Handled{Exception: e, InCall: inCall})
			}
			first := origins[key]
			all[first.index].Ranks, shared[key] = append(all[first.index].Ranks, rank), shared[key] || first.side != i
		}
	}
	return slices.DeleteFunc(all, func(h Handled) bool { return shared[origin{h.Name(), h.Location}] })
}
