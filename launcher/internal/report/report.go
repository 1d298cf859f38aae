// Package report turns what a run recorded into its exit report, shows that as text, JSON or a page, and keeps it
// in the user's store of run records.
//
// [Build] masks secrets and bounds the size, once. A report can also come from a file that anyone may have written,
// so every form neutralises all text again as it shows it.
package report

import (
	"time"

	"muster/health"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/training"
)

// formatVersion rises only for a change that an older reader would misread. Keys are added without it.
const formatVersion = 1

// Outcome is how a run ended.
type Outcome string

// The outcomes of a run.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Stopped   Outcome = "stopped"
	Refused   Outcome = "refused"
	// unknown is the outcome of a plain log that shows no failure.
	unknown Outcome = "unknown"
)

// Report is the exit report of one node. docs/json.md describes each key; none may be withdrawn or changed.
type Report struct {
	Version  int             `json:"version"`
	Outcome  Outcome         `json:"outcome"`
	ExitCode int             `json:"exit_code"`
	Restarts int             `json:"restarts"`
	Cause    *diagnose.Cause `json:"cause"`

	StopSignal string           `json:"stop_signal,omitempty"`
	Error      string           `json:"error,omitempty"`
	Checks     []health.Finding `json:"checks,omitempty"`
	// LastSeen marks the report of a run that was killed together with muster. All of it is from that moment.
	LastSeen *diagnose.LastSeen `json:"last_seen,omitempty"`

	ID string `json:"run_id,omitempty"`
	Labels
	LogFile string `json:"log_file,omitempty"`
	// LogSummary is the summary that muster had printed in LogFile, the headline first.
	LogSummary []string          `json:"log_summary,omitempty"`
	LogNotes   []string          `json:"log_notes,omitempty"`
	Muster     string            `json:"muster_version"`
	Host       string            `json:"host,omitempty"`
	Node       int               `json:"node_rank"`
	Nodes      int               `json:"nodes"`
	Dir        string            `json:"directory,omitempty"`
	Command    []string          `json:"command"`
	Variables  map[string]string `json:"variables,omitempty"`
	Start      time.Time         `json:"start,omitzero"` // hides the Start of the Record below
	End        time.Time         `json:"end,omitzero"`

	Git      *Git     `json:"git,omitempty"`
	Versions Versions `json:"versions,omitzero"`

	Reclaimed Reclaimed `json:"reclaimed"`
	Left      Left      `json:"left,omitzero"`
	Spared    []Process `json:"spared,omitempty"`
	Attempts  []Try     `json:"attempts"`
	// GaveUpAfter is the number of attempts in a crash loop, if --give-up-after ended it.
	GaveUpAfter int `json:"gave_up_after,omitempty"`
	BadNodes

	Training *training.Figures  `json:"training"`
	Findings []training.Finding `json:"findings"`

	// The rest is of the last attempt, and counts its seconds from that attempt's start.
	Groups []diagnose.Group      `json:"groups"`
	Stacks []diagnose.StackGroup `json:"stacks,omitempty"`
	Calls  *diagnose.CallTable   `json:"calls,omitempty"`
	Events []Event               `json:"events,omitempty"`
	health.Record
	Ranks []Rank `json:"ranks"`
}

// Reclaimed is what muster stopped and removed.
type Reclaimed struct {
	Processes    int      `json:"processes"`
	Semaphores   int      `json:"semaphores"`
	Segments     int      `json:"segments"`
	Folders      int      `json:"folders"`
	Bytes        int64    `json:"bytes"`
	ProcessNames []string `json:"process_names,omitempty"`
}

// Left is what stays after the run. Each list is cut to its first entries, so each has its count.
type Left struct {
	ObjectCount  int       `json:"object_count"`
	Objects      []Object  `json:"objects,omitempty"`
	ProcessCount int       `json:"process_count"`
	Processes    []Process `json:"processes,omitempty"`
	ErrorCount   int       `json:"error_count"`
	Errors       []string  `json:"errors,omitempty"`
}

// Object is a semaphore, segment or temporary folder that muster did not remove.
type Object struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Bytes  int64  `json:"bytes"`
	Reason string `json:"reason"`
}

// Process is how the format lists a process that is still running.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// Try is the outline of one attempt.
type Try struct {
	Number        int             `json:"number"`
	Start         time.Time       `json:"start"`
	Seconds       float64         `json:"seconds"`
	Warm          bool            `json:"warm"`
	Changed       string          `json:"changed_argument,omitempty"`
	LogDir        string          `json:"log_dir,omitempty"`
	Cause         *diagnose.Cause `json:"cause"`
	PeakVRAMBytes *int64          `json:"peak_vram_bytes"`
	PeakShmBytes  *int64          `json:"peak_shm_bytes"`
}

// EventKind is the kind of an Event.
type EventKind string

// The kinds of event. Starts, exits and the signals that muster sent are read from the evidence.
const (
	Stall   EventKind = "stall"
	Warning EventKind = "warning"
	Finding EventKind = "finding"
	Notice  EventKind = "notice" // anything else, such as a signal that muster got or a node that joined
)

// Event is something that happened to the job as a whole.
type Event struct {
	Seconds float64   `json:"seconds"`
	Kind    EventKind `json:"kind"`
	Text    string    `json:"text"`
}

// Rank is one worker of the job, on any node.
type Rank struct {
	diagnose.RankVerdict
	// The rest is known only of this node's ranks.
	LocalRank   *int         `json:"local_rank,omitempty"`
	PID         int          `json:"pid,omitempty"`
	GPUs        []string     `json:"gpus,omitempty"`
	ExitSeconds *float64     `json:"exit_seconds,omitempty"`
	SignalsSent []SentSignal `json:"signals_sent,omitempty"`
	Output      []Line       `json:"output,omitempty"`
}

// SentSignal is a signal that muster sent to end a rank.
type SentSignal struct {
	Seconds float64 `json:"seconds"`
	Signal  string  `json:"signal"`
}

// Line is a line of a rank's output, as a terminal would have left it.
type Line struct {
	Seconds float64 `json:"seconds"`
	Stream  string  `json:"stream"`
	Text    string  `json:"text"`
}
