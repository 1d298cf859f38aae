package launcher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hashicorp/go-multierror"

	"muster/health"
	"muster/launcher/internal/display"
)

// largestStatus bounds one job's answer.
const largestStatus = 64 << 20

// StatusOptions are the flags of "muster status".
type StatusOptions struct {
	// Run is the start of a run's id. Empty means every job.
	Run          string
	Stacks, JSON bool
}

// Status describes the jobs that this user has running on this machine. One that does not answer hides no other.
func Status(out io.Writer, options StatusOptions) error {
	sockets, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return fmt.Errorf("cannot look for running jobs: %w", err)
	}
	names := slices.DeleteFunc(strings.Fields(string(sockets)), func(word string) bool {
		return !strings.HasPrefix(word, statusPrefix()+options.Run)
	})
	jobs := []jobStatus{}
	var failures *multierror.Error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if job, err := askStatus(name, options.Stacks); err == nil {
			jobs = append(jobs, job)
		} else if errors.Is(err, os.ErrDeadlineExceeded) { // otherwise it has just ended, or is not ours
			failures = multierror.Append(failures, fmt.Errorf("run %s does not answer", display.Quote(strings.TrimPrefix(name, statusPrefix()))))
		}
	}
	slices.SortFunc(jobs, func(a, b jobStatus) int { return cmp.Compare(b.Seconds, a.Seconds) })
	switch {
	case len(jobs) == 0 && failures == nil && options.Run != "":
		return fmt.Errorf("no job %q of yours is running here; muster status lists those that are", options.Run)
	case options.JSON:
		err = json.NewEncoder(out).Encode(jobs)
	case len(jobs) == 0 && failures == nil:
		_, err = fmt.Fprintln(out, "no job of yours is running on this machine")
	default:
		var texts []string
		for _, job := range jobs {
			texts = append(texts, job.text(options.Stacks))
		}
		_, err = io.WriteString(out, strings.Join(texts, "\n"))
	}
	return multierror.Append(failures, err).ErrorOrNil()
}

func askStatus(name string, stacks bool) (job jobStatus, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
	if err != nil {
		return job, err
	}
	defer conn.Close()
	if !sameUser(conn) {
		return job, os.ErrPermission
	}
	question := byte(askState)
	if stacks {
		question = askStacks
	}
	if err = conn.SetDeadline(time.Now().Add(statusPatience)); err == nil {
		_, err = conn.Write([]byte{question})
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, largestStatus)).Decode(&job)
	}
	return job, err
}

func (j jobStatus) text(stacks bool) string {
	const mostFrames = 40
	ago := func(seconds float64) time.Duration { return time.Duration(seconds) * time.Second }
	var text strings.Builder
	fmt.Fprintf(&text, "run %s: %s in %s\n  %s after %v", j.ID, display.Quote(j.Name), display.Quote(j.Dir), j.State, ago(j.Seconds))
	if len(j.Ranks) == 0 {
		return text.String() + "\n"
	}
	fmt.Fprintf(&text, ", restarts %d, last progress %v ago\n", j.Restarts, ago(j.StillSeconds))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  rank\tPID\tstate\tprocesses\tmemory\tVRAM\tlast output")
	for _, r := range j.Ranks {
		vram, quiet := "-", "none yet"
		if r.VRAMBytes != nil {
			vram = health.FormatBytes(*r.VRAMBytes)
		}
		if r.QuietSeconds != nil {
			quiet = fmt.Sprintf("%v ago", ago(*r.QuietSeconds))
		}
		fmt.Fprintf(table, "  %d\t%d\t%s\t%d\t%s\t%s\t%s\n", r.Rank, r.PID, r.State, r.Processes, health.FormatBytes(r.ResidentBytes), vram, quiet)
	}
	_ = table.Flush() // a Builder takes everything
	if stacks && len(j.Stacks) == 0 {
		text.WriteString("  no stacks: the job is not Python, or runs without muster's hook\n")
	}
	for _, line := range describeStacks(j.Stacks, mostFrames) {
		text.WriteString("  " + line + "\n")
	}
	return text.String()
}
