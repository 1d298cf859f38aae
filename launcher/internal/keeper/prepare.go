package keeper

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"sync"

	"muster/health"
	"muster/launcher/internal/command"
	"muster/launcher/internal/config"
	"muster/launcher/internal/pyhook"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
	"muster/launcher/internal/supervise"
)

// resolve finds whatever is wrong with the command line before anything starts.
func (n node) resolve(context.Context) outcome {
	n.run.Dir, _ = os.Getwd() // the report does without
	err := n.withOrigins(n.resolveFlags())
	return outcome{event: supervise.Resolved{Command: n.command, Err: err}, keep: func(to *node) {
		to.run.Dir, to.cluster, to.notices, to.command, to.solo = n.run.Dir, n.cluster, n.notices, n.command, n.solo
	}}
}

func (n *node) resolveFlags() (err error) {
	c := n.config
	if err := c.Resources.Validate(); err != nil {
		return supervise.UsageError{Err: err}
	}
	options := c.Rendezvous
	options.Grace, options.Command = config.LongestGrace(c), c.Command
	options.Evict, options.GiveUpAfter = c.Evict, c.GiveUpAfter
	options.Notifies = c.Notify.Command != "" || c.Notify.URL != ""
	if n.cluster, n.notices, err = rendezvous.Resolve(options, os.Getenv); err != nil {
		return supervise.UsageError{Err: err}
	}
	if n.command, err = command.Resolve(c.Command, config.FormOf(c)); err != nil {
		return err
	}
	n.solo = c.Resources.Solo || n.command.Prefixed && !c.Workers
	if n.solo && c.Store == config.StoreLauncher {
		n.notices = append(n.notices, "--store launcher has no effect on a solo command, which gets no MASTER_PORT from muster; ask for workers with --nproc-per-node")
	}
	if c.OOMBackoff != "" {
		if _, _, err := n.command.Halve(c.OOMBackoff, 0); err != nil {
			return supervise.UsageError{Err: err}
		}
	}
	return nil
}

func (n node) checkReportPaths(context.Context) outcome {
	var bad []string
	var first error
	for _, path := range []string{n.config.Report, n.config.ReportHTML} {
		if path == "" {
			continue
		}
		if err := report.CheckWritable(path); err != nil {
			bad, first = append(bad, path), cmp.Or[error](first, supervise.UsageError{Err: err})
		}
	}
	return outcome{err: first, keep: func(n *node) { n.badPaths = bad }}
}

func (n node) openMonitor(context.Context) outcome {
	resources := n.config.Resources
	resources.Solo, resources.DescriptorsPerRank, resources.LastRun = n.solo, descriptorsPerRank(n.config), n.lastRun
	if n.cluster.MaxNodes == 1 && !n.solo {
		resources.MasterPort, _ = strconv.Atoi(n.config.Rendezvous.MasterPort) // none if it was not given
	}
	monitor := health.New(resources, health.Hooks{
		Notify: n.notice, RankOf: func(pid int) (int, bool) { return n.family.lookUpOwnRanks()(pid) },
		Job: func() health.JobGauges { return n.latest().gauges() }, RunCheck: n.runHealthCheck,
	})
	store := n.newTorchStore()
	return keep(func(n *node) { n.monitor, n.torchStore = monitor, store })
}

func descriptorsPerRank(c *config.Config) int {
	count := 2 // its pipes
	if captures(&c.Output) {
		count += 2
	}
	if c.WarmRestart {
		count += 6 // both ends of a standby's pipes and line
	}
	return count
}

func (n node) check(ctx context.Context) outcome {
	n.endTorchStore()
	plan, err := n.monitor.Prepare(ctx)
	n.showCheckOutput(plan.Findings)
	if err == nil {
		for _, finding := range plan.Findings {
			n.console.Say("muster: warning: " + finding.String())
		}
	}
	if repeated, found := n.repeatedJob(plan); found && n.launches == 0 {
		plan.Findings = slices.Insert(plan.Findings, 0, repeated)
	}
	if n.hook != nil && len(plan.Indices) > 0 {
		for local := range plan.Ranks {
			plan.Ranks[local].Env = append(plan.Ranks[local].Env, pyhook.GPUIndicesVariable(plan.Indices, plan.MixedModels))
		}
	}
	if n.config.Resources.DryRun && ctx.Err() == nil {
		n.showPlan(plan)
	}
	fresh := slices.DeleteFunc(slices.Clone(plan.Findings), func(f health.Finding) bool { return slices.Contains(n.run.Findings, f) }) // a spare checks again
	return outcome{err: err, keep: func(n *node) { n.plan, n.run.Findings = plan, append(n.run.Findings, fresh...) }}
}

func (n node) meet(ctx context.Context) outcome {
	n.endTorchStore() // an evicted node may have skipped its pre-checks
	round, err := n.job.Meet(ctx, rendezvous.Offer{
		Workers: len(n.plan.Ranks), Backoffs: n.view.Halvings, Summary: n.plan.Fabric, Repaired: n.repaired(), Unfit: n.view.Unfit,
	})
	if err != nil {
		return outcome{event: supervise.Met{Err: err}}
	}
	n.announceEvictions(round)
	if n.config.Stdin >= round.WorldSize && round.Attempt == 0 {
		n.warn("--stdin %d names no rank of this job of %d, so none reads standard input", n.config.Stdin, round.WorldSize)
	}
	if shown := n.config.Output.Shown; len(shown) > 0 && slices.Min(shown) >= len(n.plan.Ranks) && round.Nodes == 1 && round.Attempt == 0 {
		n.warn("--local-ranks-filter names no rank of this job of %d, so no rank's output is shown", round.WorldSize)
	}
	next := attempt{round: round, command: n.commandFor(n.plan)}
	if round.Backoffs > 0 && n.config.OOMBackoff != "" {
		next.command, next.changed, _ = next.command.Halve(n.config.OOMBackoff, round.Backoffs) // checked before the start
	}
	return outcome{event: supervise.Met{Round: round}, keep: func(n *node) { n.attempt = next }}
}

func (n node) passesLocalRank() bool { return n.config.PassLocalRank && !n.solo }

// commandFor passes the value of LOCAL_RANK, and not torchrun's macro, since scripts choose their GPU by it.
func (n node) commandFor(plan health.Plan) command.Command {
	if !n.passesLocalRank() {
		return n.command
	}
	values := make([]int, len(plan.Ranks))
	for local, planned := range plan.Ranks {
		values[local] = planned.LocalRank
	}
	return n.command.PassLocalRank(values)
}

// leave gives the other nodes the time to get this one's last word, and the notices the time to arrive.
func (n node) leave(ctx context.Context) outcome {
	var leaving sync.WaitGroup
	if n.job != nil {
		leaving.Go(func() { n.job.Close(ctx) })
	}
	n.tellOfEnd(ctx, &leaving)
	leaving.Wait()
	return outcome{}
}
