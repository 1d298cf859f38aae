// Package collective compares the ranks' flight recorders, to find the call at which they went different ways.
//
// Each node makes a summary of its ranks' dumps with Summarize, and Compare reads the summaries of all nodes.
// The package uses no clock, file or goroutine.
package collective

// Frame is one line of a Python stack.
type Frame struct {
	File     string
	Line     int
	Function string
}

// Place is where the user's own code made a call. Within is "backward" or the like where a library made it.
type Place struct{ Location, Function, Within string }

// Batches is how far a rank got in a loader. Ended means that the loader raised StopIteration.
type Batches struct {
	Drawn int64
	Ended bool
	// LastEnd is how many had been drawn when it last did so, or 0.
	LastEnd int64
}

// Dump is the flight recorders of one process.
type Dump struct {
	Rank int
	// JSON is from encode in muster_calls.py.
	JSON []byte
	// Current means that the process made no call after this dump. Otherwise a call's absence proves nothing.
	Current bool
	// Training is summed over epochs. Other is summed over the other loaders since the last step.
	Training, Other Batches
}

// Kind is the way in which the ranks differ.
type Kind int

const (
	// Operation means different operations under one number, or ranks that wait for each other in two groups.
	Operation Kind = iota + 1
	// Size means different numbers of elements.
	Size
	// DType means different types of element.
	DType
	// Missing means that some ranks made the call and others provably never reached it. In a job that was
	// still running, they may only have been a little behind.
	Missing
	// Unanswered means that the dumps agree, but that some members have none. Its one side has the last call.
	Unanswered
)

// Difference is one call of one process group, and what each rank did at it.
type Difference struct {
	Kind Kind
	// Number counts the group's calls from 1. Where the sides wait in two groups, it is the first side's.
	Number int64
	// Members is nil for the default group.
	Members []int
	// Sides has the odd side first.
	Sides []Side
	// Unknown lists the members whose dumps, if they have any, do not say what they did at this call.
	Unknown []int
	// Certain means that the first side is a clear minority.
	Certain bool
	// Blocking means that the call can explain why the job stands still or failed: it is unfinished on some rank,
	// among the last few of some rank, or shortly before such a call. Otherwise it is only a finding.
	Blocking bool
	// Batches is set when the difference amounts to unequal numbers of batches.
	Batches *Unequal
	// Handled has the exceptions that set some ranks apart in a call that blocks, in the order of their sides.
	Handled []Handled
	// Earlier is a difference in operation, size or dtype that the job survived. Only Missing has one.
	Earlier *Difference
}

// Side is ranks that did the same.
type Side struct {
	Ranks []int
	// Operation is such as "all_reduce". It is empty for ranks that never made the call.
	Operation string
	// Tensors is such as "[1024, 8] float32".
	Tensors  string
	Elements int64
	Place
	// Finished means that the call is retired on all of them. gloo also retires a call that failed.
	Finished bool
}

// Unequal says that the loaders of some ranks ended while those of others gave more.
type Unequal struct {
	More, Fewer           []int
	MoreCount, FewerCount int64
}
