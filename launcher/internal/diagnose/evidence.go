package diagnose

import (
	"syscall"
	"time"

	"muster/health"
	"muster/launcher/internal/collective"
	"muster/launcher/internal/inner"
	"muster/launcher/internal/training"
)

// Evidence is what one node recorded of one attempt. Every time in it counts from the start of the attempt on this
// node's monotonic clock. This package only reads it.
type Evidence struct {
	Host      string
	Node      int
	Dir       string // the job's working directory
	Solo      bool
	WorldSize int
	Launch    Launch
	Rules     []Rule
	Ranks     []Rank
	Orphans   []Orphan
	// Health must have been watched from the start of the attempt, as its seconds are compared with the other times.
	Health health.Record
	// HelperKills are the times at which a standby or the GPU probe died of a SIGKILL that muster did not send.
	HelperKills []time.Duration

	// Teardown is when muster began to stop the ranks, or zero if it has not.
	Teardown time.Duration
	// Prompted says that news from another node began the teardown, and not a failure on this one.
	Prompted bool
	// StorePort is zero but on the node of rank 0.
	StorePort StorePort
	// Prompts are in order of arrival.
	Prompts []Prompt
	// Stall is set if the attempt stood still to its end, or stands still now.
	Stall *Stall

	// FindsRanks says that the job may start ranks of its own, below muster's only worker. [Expand] then reads
	// Processes, and Living: the parent of each process that ran when the teardown began, or that runs now.
	FindsRanks bool
	Processes  []inner.Process
	Living     map[int]int
	// Worker is set by Expand, and RanksElsewhere if the job has more ranks than are on this machine.
	Worker         *Rank
	RanksElsewhere int

	// Calls are the flight recorders. CallsUntil is the teardown on their clock, or zero.
	Calls      []collective.Dump
	CallsUntil int64
	// Renumbered says that a process has another rank in PyTorch than its worker has in muster.
	Renumbered bool
	// NCCLStatus is what NCCL's RAS service said of a stall.
	NCCLStatus []string
	// Steps is the digest of a [training.Tracker]. LostLoss is set if a loss that stays NaN fails the job.
	Steps    []byte
	LostLoss *LostLoss
}

// Launch is how muster started the job, as far as advice depends on it.
type Launch struct {
	// Python is the command's program, if that is an interpreter.
	Python          string
	PassedLocalRank bool
	// Wrapped says that the command starts the ranks itself, so that muster cannot give them arguments.
	Wrapped bool
	// GPUs are the entries of the workers' CUDA_VISIBLE_DEVICES, which is inherited unless ChoseGPUs.
	GPUs                       []string
	ChoseGPUs, AskedForIndices bool
	// BacksOff says that --oom-backoff is on.
	BacksOff bool
}

// LostLoss is a loss that stays NaN or infinite, with the first line that showed it.
type LostLoss struct {
	Finding training.Finding `json:"finding"`
	Line    string           `json:"line"`
}

// Rank is the evidence of one worker, and of the children that share its streams.
type Rank struct {
	Rank, LocalRank int
	PID             int
	// Stdout and Stderr are the tails of the streams, which may start in the middle of a line.
	Stdout, Stderr []Chunk
	// Exit is nil while the rank runs.
	Exit *Exit
	// Sent lists the signals that muster sent to end the rank; leave out those that only ask for a stack.
	Sent []SentSignal
	// LauncherSignal is when a launcher in the job first signalled it, or zero.
	LauncherSignal time.Duration
	// Raised are the tracebacks of the exceptions that ended its Python processes.
	Raised []Dump
	// ErrorFile is the JSON that torch's @record wrote.
	ErrorFile []byte
	// Crashes are faulthandler's dumps of processes that died, and Stacks those of processes that lived on.
	Crashes, Stacks []Dump
	Blocked         []Blocked
	// Busy lists the processes that were at work during a stall, in ways that do not count as progress.
	Busy []Busy
}

// Chunk is one read from a stream, escape codes and all.
type Chunk struct {
	At   time.Duration
	Data []byte
	// Delay is how long before At it may have been written, where the stream was not read at once.
	Delay time.Duration
}

// Exit is how a process ended.
type Exit struct {
	At     time.Duration
	Status syscall.WaitStatus
	// Late says that another process reaped it, perhaps some seconds after its death. Assumed says that nobody told
	// its status: it is 0 if Python shut down with no sign of a failure, and else 1.
	Late, Assumed bool
}

// SentSignal is a signal that muster sent.
type SentSignal struct {
	At     time.Duration
	Signal syscall.Signal
}

// Dump is faulthandler's output for a rank or one of its descendants. Parent and Command may be unknown.
type Dump struct {
	PID, Parent int
	Command     string
	Text        string
	// At is when a crash or an exception was written, or zero if that is unknown.
	At time.Duration
	// Topmost says, of one that raised, that no Python of the job is above it.
	Topmost bool
	// Python is the sys.executable of one that raised.
	Python string
}

// Blocked is a process of a rank that cannot run.
type Blocked struct {
	PID     int
	Command string
	// Stopped is true for state T, and false for an uninterruptible wait (state D).
	Stopped bool
	// Channel is the kernel function that it waits in, if /proc/PID/wchan gives one.
	Channel string
}

// Busy is what a process did while the job stood still. At least one of its figures is not zero.
type Busy struct {
	PID     int    `json:"pid"`
	Command string `json:"command"`
	// Cores is its CPU time over the time of the stall; zero below a tenth.
	Cores float64 `json:"cores,omitempty"`
	// NetworkBytes is what it sent to and received from outside this node's part of the job; zero for a trickle.
	NetworkBytes int64 `json:"network_bytes,omitempty"`
	// Outside says that it is beside the job's own ranks, and only listed with one of them.
	Outside bool `json:"outside,omitempty"`
}

// Orphan is a descendant that outlived its parent, and that muster reaped.
type Orphan struct {
	PID     int
	Rank    int // the global rank that it came from, or -1
	Command string
	Exit    Exit
}

// Stall is a time without progress.
type Stall struct {
	For time.Duration `json:"for_ns"`
	// Ended says that muster ended the attempt for it, here or at another node's word.
	Ended bool `json:"ended,omitempty"`
}

// LostNode is a node that sent no findings because it died or was cut off.
type LostNode struct {
	Node  int
	Host  string
	Ranks []int
	// Reason, if known, is a phrase such as "its connection closed" or "no keep-alive for 15s".
	Reason string
}
