package keeper

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"muster/launcher/internal/deadline"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/output"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/supervise"
)

// evidence adds the output, the measurements and what earlier tasks have found to the machine's part.
func (n node) evidence() diagnose.Evidence {
	e, a := n.view.Evidence, n.attempt
	e.Host, e.Dir, e.Solo, e.Health, e.Ranks = n.run.Host, n.run.Dir, n.solo, n.monitor.Record(), slices.Clone(e.Ranks)
	e.Launch, e.Rules = n.launch(), n.config.Rules
	for local := range e.Ranks {
		r := &e.Ranks[local]
		r.Stdout, r.Stderr = chunksSince(a.start, a.streams[local][output.Stdout]), chunksSince(a.start, a.streams[local][output.Stderr])
		r.Stacks, r.Blocked = a.inspection.stacks[local], a.inspection.blocked[local]
		// A time limit or a peer's timeout may have killed the rank before the teardown could look at it.
		if e.Stall != nil && len(r.Stacks)+len(r.Blocked) == 0 {
			r.Stacks, r.Blocked = a.stallInspection.stacks[local], a.stallInspection.blocked[local]
		}
		if a.errorFiles != nil {
			r.ErrorFile = a.errorFiles[local]
		}
	}
	return e
}

func (n node) launch() diagnose.Launch {
	const visible = "CUDA_VISIBLE_DEVICES"
	l := diagnose.Launch{
		PassedLocalRank: n.passesLocalRank(), Wrapped: n.command.Launcher() != "" || n.config.Resources.Solo,
		AskedForIndices: n.config.Resources.GPUIDs == "index", BacksOff: n.config.OOMBackoff != "",
	}
	if n.command.IsPython() {
		l.Python = n.command.Path
	}
	for _, planned := range n.plan.Ranks {
		for _, entry := range planned.Env {
			if list, found := strings.CutPrefix(entry, visible+"="); found {
				l.GPUs, l.ChoseGPUs = append(l.GPUs, strings.Split(list, ",")...), true
			}
		}
	}
	if !l.ChoseGPUs {
		l.GPUs = strings.FieldsFunc(os.Getenv(visible), func(r rune) bool { return r == ',' })
	}
	return l
}

func chunksSince(start time.Time, stream *output.Stream) []diagnose.Chunk {
	var chunks []diagnose.Chunk
	for _, chunk := range stream.Tail() {
		chunks = append(chunks, diagnose.Chunk{At: chunk.At.Sub(start), Data: chunk.Data, Delay: chunk.Delay})
	}
	return chunks
}

func (n node) readChannels(context.Context) outcome {
	if n.hook == nil {
		return outcome{}
	}
	processes := n.hook.Processes(n.attempt.start)
	return keep(func(n *node) { n.attempt.processes, n.run.Versions = processes, n.run.Versions.Learn(processes) })
}

func (n node) findError(context.Context) outcome {
	_, _, fatal := diagnose.FatalError(n.evidence())
	return outcome{event: supervise.Searched{Fatal: fatal}}
}

// answerQuestion sends this node's findings on a job that stands still but runs on.
func (n node) answerQuestion(context.Context) outcome {
	n.monitor.SampleNow()
	found := n.inspectCalls(false)
	n.attempt.stallInspection = found                                 // in this task's copy, for the reply
	n.attempt.errorFiles, _ = deadline.Run(time.Second, n.errorFiles) // a stalled disk may be why the job stands still
	n.attempt.processes, n.attempt.living = n.readProcesses(time.Second), parentsOf(n.family.members())
	n.job.Reply(encodeFindings(n.wholeEvidence()))
	return keep(func(n *node) { n.attempt.stallInspection = found })
}

// assessment is the last answer to Assess, which holds until a rank prints or exits.
type assessment struct {
	supervise.Assessed
	printed int64
	exits   int
}

func (n node) assess(context.Context) outcome {
	last, now := n.attempt.assessment, assessment{exits: len(n.view.Evidence.Ranks) - n.view.RanksAlive}
	if last.exits == 0 {
		n.monitor.SampleNow()
	}
	for stream := range n.attempt.allStreams() {
		total, _ := stream.Latest(0)
		now.printed += total
	}
	if now.printed == last.printed && now.exits == last.exits {
		return outcome{event: last.Assessed}
	}
	e := n.evidence()
	now.Wait, now.KnockOnOnly = diagnose.Awaits(e), n.attempt.round.Nodes > 1 && diagnose.Examine(e).KnockOnOnly()
	return outcome{event: now.Assessed, keep: func(n *node) { n.attempt.assessment = now }}
}

func (n node) awaitVRAM(ctx context.Context) outcome {
	n.monitor.Finish(ctx)
	return outcome{}
}

func (n node) examine(context.Context) outcome {
	if len(n.attempt.streams) > 0 {
		n.observeSteps()
		n.steps.finish()
		if n.view.Result == rendezvous.Succeeded {
			n.failsOnLoss()
		}
	}
	end, e := time.Now(), n.wholeEvidence()
	shared := sharedFindings{findingsOf(e), reached{n.reach()}}
	findings, _ := json.Marshal(shared) // plain data
	if len(findings) > rendezvous.MaxFindings && n.attempt.round.Nodes > 1 {
		shared.Reach.Counters = nil // or the other nodes would get no findings at all
		findings, _ = json.Marshal(shared)
	}
	return keep(func(n *node) { n.attempt.end, n.attempt.evidence, n.attempt.findings = end, e, findings })
}

func findingsOf(e diagnose.Evidence) diagnose.Findings {
	return diagnose.FitAdvice(diagnose.Examine(e), e)
}

func encodeFindings(e diagnose.Evidence) []byte {
	findings, _ := json.Marshal(findingsOf(e)) // plain data
	return findings
}
