package launcher

import (
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"

	"muster/health"
	"muster/launcher/internal/display"
)

// announce says in one line what runs where, and heads off the likely slips.
func (a *attempt) announce() {
	k, count := a.k, len(a.plan.Ranks)
	if k.config.Quiet {
		return
	}
	line := fmt.Sprintf("muster: run %s: %s of %s", k.id, english.Plural(count, "worker", ""), display.Quote(a.command.Name))
	if k.solo {
		line = fmt.Sprintf("muster: run %s: %s, solo", k.id, display.Quote(a.command.Name))
	}
	if a.plan.Where != "" {
		line += " on " + a.plan.Where
	}
	if a.round.Nodes > 1 {
		line += fmt.Sprintf(", as node %d of %d with %d ranks in all", a.round.Node, a.round.Nodes, a.round.WorldSize)
	}
	if a.limitsThreads() {
		line += ", OMP_NUM_THREADS=1"
	}
	if a.logs.dir != "" {
		line += ", logs in " + display.Quote(k.logs.dir)
	}
	switch {
	case count > 1 && a.command.IsLauncher():
		line += fmt.Sprintf("; each %s starts workers of its own, so try --solo", a.command.Name)
	case a.plan.Hint != "":
		line += "; " + a.plan.Hint
	case count == 1 && a.plan.Where == "" && a.plan.VisibleGPUs > 1 && !a.command.IsLauncher() && !k.config.Resources.Solo:
		line += fmt.Sprintf("; this machine has %d GPUs, so try --gpus all for a worker on each", a.plan.VisibleGPUs)
	}
	k.console.Say(line)
}

// showPlan is all of a dry run.
func (k *keeper) showPlan(plan health.Plan) {
	var text strings.Builder
	for local, planned := range plan.Ranks {
		name := fmt.Sprintf("local rank %d", local)
		if k.solo {
			name = "solo"
		}
		fmt.Fprintf(&text, "%s: %s\n  %s\n", name, planned, display.ShellWords(k.command.Args(local)))
	}
	_, _ = os.Stdout.WriteString(text.String()) // there is no job to protect from a slow reader
}
