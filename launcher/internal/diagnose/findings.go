package diagnose

import (
	"slices"
	"time"
)

// Findings is one node's part of a diagnosis. It is made by [Examine], travels as JSON and is read by [Conclude].
type Findings struct {
	Node     int    `json:"node"`
	Host     string `json:"host"`
	Solo     bool   `json:"solo,omitempty"`
	Prompted bool   `json:"prompted,omitempty"`
	Stall    *Stall `json:"stall,omitempty"`
	// Members holds an index in Kinds for each rank from FirstRank on. An index past their end marks a gap.
	FirstRank int     `json:"first_rank"`
	Members   []byte  `json:"members"`
	Kinds     []kind  `json:"kinds"`
	Stacks    []stack `json:"stacks,omitempty"`
	// Alarms are faults that were measured on the node, whichever rank they touched.
	Alarms []string `json:"alarms,omitempty"`
	// Links is nil on a node without InfiniBand or RoCE.
	Links *links `json:"links,omitempty"`

	// Worker is the end of muster's only worker, where the members are the ranks below it.
	Worker         *end `json:"worker,omitempty"`
	RanksElsewhere int  `json:"ranks_elsewhere,omitempty"`
	// Calls is a summary of the flight recorders. The rest is as in the Evidence.
	Calls      []byte    `json:"calls,omitempty"`
	Renumbered bool      `json:"renumbered,omitempty"`
	NCCLStatus []string  `json:"nccl_status,omitempty"`
	Steps      []byte    `json:"steps,omitempty"`
	LostLoss   *LostLoss `json:"lost_loss,omitempty"`
	StorePort  StorePort `json:"store_port,omitzero"`
	Prompts    []Prompt  `json:"prompts,omitempty"`
	// BacksOff is that of the Launch.
	BacksOff bool `json:"backs_off,omitempty"`
}

// kind describes the ranks of one node that fared alike, by the first of them to do so.
type kind struct {
	First int       `json:"first"`
	Blame blameRank `json:"standing,omitempty"`
	End   end       `json:"end"`
	// Lead is how long before the node's teardown the rank failed or finished. Teardown reaches all nodes within a
	// second, so leads can be compared where clocks cannot.
	Lead time.Duration `json:"lead,omitempty"`
	// Delay is how much greater the lead may be, as the error was read late.
	Delay  time.Duration `json:"delay,omitempty"`
	Class  Class         `json:"class,omitempty"`
	Says   string        `json:"says,omitempty"`
	Likely bool          `json:"likely,omitempty"`
	Absent bool          `json:"absent,omitempty"`
	Store  bool          `json:"store,omitempty"`
	// Joining says that its error came from PyTorch's own rendezvous.
	Joining bool `json:"joining,omitempty"`
	// Call is the collective call that its error came from, if it did.
	Call string `json:"call,omitempty"`
	// Missing lists ranks that its error names as not having come.
	Missing []int `json:"missing,omitempty"`
	// Stack is one more than an index in the node's Stacks.
	Stack int `json:"stack,omitempty"`
	// Frozen and Stuck say that one of its processes was in state T or D.
	Frozen bool `json:"frozen,omitempty"`
	Stuck  bool `json:"stuck,omitempty"`
	// Busy are those of its processes that were at work in a stall.
	Busy   []busyProcess `json:"busy,omitempty"`
	Detail detail        `json:"detail,omitzero"`
}

// detail is what the report shows of a rank that turns out to be the culprit.
type detail struct {
	Error     string   `json:"error,omitempty"`
	Location  string   `json:"location,omitempty"`
	Function  string   `json:"function,omitempty"`
	GPU       string   `json:"gpu,omitempty"`
	Evidence  []string `json:"evidence,omitempty"`
	Advice    []string `json:"advice,omitempty"`
	LastLines []string `json:"last_lines,omitempty"`
	// OwnAdvice leaves out the advice for the whole class.
	OwnAdvice bool `json:"own_advice,omitempty"`
	// Rule is the one that its node has for the error.
	Rule *Rule `json:"rule,omitempty"`
}

// KnockOnOnly reports whether the node saw ranks fail, but none for a reason of its own. The culprit may then be on
// another node, and may not have spoken yet.
func (f Findings) KnockOnOnly() bool {
	return slices.ContainsFunc(f.Kinds, func(k kind) bool { return k.End.failed() }) &&
		!slices.ContainsFunc(f.Kinds, func(k kind) bool { return k.Blame >= failedSilently })
}
