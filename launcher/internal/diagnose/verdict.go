package diagnose

import (
	"muster/launcher/internal/display"
	"muster/launcher/internal/training"
)

// RankSet is global ranks in rising order.
type RankSet = display.RankSet

// Class is the kind of a failure. The values are part of the report's format.
type Class string

// The classes of failure; docs/failures.md describes each.
const (
	CUDAOOM            Class = "cuda-oom"
	HostOOM            Class = "host-oom"
	ShmExhausted       Class = "shm-exhausted"
	FDExhausted        Class = "fd-exhausted"
	DiskFull           Class = "disk-full"
	CUDAIPC            Class = "cuda-ipc"
	CUDAError          Class = "cuda-error"
	GPUHardware        Class = "gpu-hardware"
	GPUSelection       Class = "gpu-selection"
	Driver             Class = "driver"
	PortInUse          Class = "port-in-use"
	Network            Class = "network"
	CollectiveTimeout  Class = "collective-timeout"
	CollectiveMismatch Class = "collective-mismatch"
	NaNLoss            Class = "nan-loss"
	NodeLost           Class = "node-lost"
	NativeCrash        Class = "native-crash"
	Killed             Class = "killed"
	Hang               Class = "hang"
	Usage              Class = "usage"
	PythonException    Class = "python-exception"
	ExitCode           Class = "exit-code"
)

// Role is the part that a rank played.
type Role string

// The roles of a rank.
const (
	Culprit  Role = "culprit"
	KnockOn  Role = "knock-on"
	Stopped  Role = "stopped"
	Finished Role = "finished"
)

// Verdict is the diagnosis of one attempt. Text taken from the job is valid UTF-8 without escape codes or control
// characters, but is otherwise the job's own.
type Verdict struct {
	// Cause is nil if nothing failed: every rank succeeded, or was stopped with no failure before that.
	Cause *Cause `json:"cause"`
	// Ranks holds every rank of the job in order.
	Ranks []RankVerdict `json:"ranks"`
	// Groups folds alike ranks, the culprits first.
	Groups []Group `json:"groups"`
	// Stacks folds equal stacks, the stragglers' first. It is empty if none were taken.
	Stacks []StackGroup `json:"stacks,omitempty"`
	// Calls is the first collective call on which the ranks differ, if one is known.
	Calls *CallTable `json:"calls,omitempty"`
	// Findings are what was wrong without ending the attempt.
	Findings []training.Finding `json:"findings,omitempty"`
	// Inner says that the ranks are those that the job started itself, below muster's only worker.
	Inner bool `json:"inner,omitempty"`
	// ExitStatus is the status that muster should end with; it is 0 if Cause is nil.
	ExitStatus int `json:"exit_status"`
	// Retryable is false if the same command is bound to fail in the same way.
	Retryable bool `json:"retryable"`
	// Own is set, and nothing else, for a log in which muster has given the verdict itself.
	Own *OwnSummary `json:"-"`
}

// Cause says what went wrong.
type Cause struct {
	Class Class `json:"class"`
	// Rank is the culprit's global rank, or nil if no rank can fairly be blamed.
	Rank *int   `json:"rank"`
	Host string `json:"host,omitempty"`
	// Summary is one lower-case clause, such as "rank 2 ran out of GPU memory". It names the host in a job of
	// several nodes, and says "probably" if Certain is false.
	Summary string `json:"summary"`
	// Location is the innermost frame of the user's own code, such as "train.py:88", and Function its function.
	Location string `json:"location"`
	Function string `json:"function,omitempty"`
	// GPU is the UUID of the GPU that the failure concerns, if that is known.
	GPU string `json:"gpu,omitempty"`
	// Error is the line of the job's output that names the cause.
	Error string `json:"error,omitempty"`
	// Evidence and Advice are sentences, the weightiest first, so a short report may cut them from the end.
	Evidence []string `json:"evidence"`
	Advice   []string `json:"advice"`
	Certain  bool     `json:"certain"`
	// LastLines is the end of the culprit's output.
	LastLines []string `json:"last_lines,omitempty"`
}

// Ending is how a rank ended. Both fields are nil if it still ran, or if its end is unknown.
type Ending struct {
	ExitCode *int    `json:"exit_code"`
	Signal   *string `json:"signal"` // a name, such as "SIGTERM"
}

// RankVerdict is the diagnosis of one rank.
type RankVerdict struct {
	Rank int    `json:"rank"`
	Host string `json:"host,omitempty"`
	Ending
	Role Role `json:"role"`
	// Note is a short phrase, such as "connection closed by peer". It does not repeat the role, and may be empty.
	Note string `json:"note,omitempty"`
	// Stack is the main thread's stack, a frame a line and the innermost first.
	Stack string `json:"stack,omitempty"`
}

// Group is ranks that ended alike.
type Group struct {
	Ranks RankSet `json:"ranks"`
	Ending
	Role Role   `json:"role"`
	Note string `json:"note,omitempty"`
}

// StackGroup is ranks whose main threads stand at the same place.
type StackGroup struct {
	Ranks RankSet `json:"ranks"`
	// Location and Function are those of the innermost frame of the user's own code.
	Location string `json:"location,omitempty"`
	Function string `json:"function,omitempty"`
	// Waiting names the collective call that the ranks are in, such as "all_reduce" or "backward", if any.
	Waiting string `json:"waiting,omitempty"`
	// Straggler marks ranks that are not where the others wait.
	Straggler bool `json:"straggler,omitempty"`
	// Frames are such as "train.py:88 in forward", the innermost first.
	Frames []string `json:"frames"`
}

// CallTable shows what each rank did at one collective call.
type CallTable struct {
	// Number counts the calls of the process group from 1. It is 0 where only tracebacks are known.
	Number int64 `json:"number,omitempty"`
	// Group lists the members of the process group, unless that has every rank.
	Group RankSet `json:"group,omitempty"`
	// Sides has the ranks that are at fault first.
	Sides []CallSide `json:"sides"`
}

// CallSide is ranks that did the same.
type CallSide struct {
	Ranks RankSet `json:"ranks"`
	// Operation is such as "all_reduce". It is empty for ranks that never made the call.
	Operation string `json:"operation"`
	// Tensors is such as "[1024, 8] float32", if it is known.
	Tensors string `json:"tensors,omitempty"`
	// Location and Function are those of the user's own code: at the call, or where a rank that never made it stood.
	Location string `json:"location,omitempty"`
	Function string `json:"function,omitempty"`
	// Within is "backward" or the like where a library made the call for the user.
	Within string `json:"within,omitempty"`
}
