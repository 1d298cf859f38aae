package keeper

import (
	"context"

	"muster/launcher/internal/supervise"
)

// mostUnfinished bounds the threads that one task can leave stuck. A further instance is left to time out.
const mostUnfinished = 8

// outcome is what a task hands back to the loop.
type outcome struct {
	// keep, if set, stores the task's results.
	keep func(*node)
	// event is for the machine. Without one it gets Done, with err.
	event supervise.Event
	err   error
}

func keep(store func(*node)) outcome { return outcome{keep: store} }

type work func(node, context.Context) outcome

var works = map[supervise.Task]work{
	supervise.Resolve:          node.resolve,
	supervise.CheckReportPaths: node.checkReportPaths,
	supervise.OpenScratch:      node.openScratch,
	supervise.OpenStore:        node.openStore,
	supervise.OpenMonitor:      node.openMonitor,
	supervise.RecoverRuns:      node.recoverRuns,
	supervise.Check:            node.check,
	supervise.Meet:             node.meet,
	supervise.OpenLogs:         node.openLogs,
	supervise.ResetScratch:     node.resetScratch,
	supervise.CheckTempDir:     node.checkTempDir,
	supervise.WatchLeaks:       node.watchLeaks,
	supervise.CallStandbys:     node.callStandbys,
	supervise.Spawn:            node.spawnRanks,
	supervise.TendStandbys:     node.tendStandbys,
	supervise.FindError:        node.findError,
	supervise.AnswerQuestion:   node.answerQuestion,
	supervise.Assess:           node.assess,
	supervise.CatchUp:          node.catchUp,
	supervise.TakeStacks:       node.takeStacks,
	supervise.NoteObjects:      node.noteObjects,
	supervise.Freeze:           node.freeze,
	supervise.CloseOutput:      node.closeOutput,
	supervise.Reclaim:          node.reclaim,
	supervise.AwaitVRAM:        node.awaitVRAM,
	supervise.ReadErrorFiles:   node.readErrorFiles,
	supervise.ReadChannels:     node.readChannels,
	supervise.Examine:          node.examine,
	supervise.Rule:             node.rule,
	supervise.EndHelpers:       node.endHelpers,
	supervise.BuildReport:      node.buildReport,
	supervise.WriteReports:     node.writeReports,
	supervise.CopyErrorFile:    node.copyErrorFile,
	supervise.SaveRecord:       node.saveRecord,
	supervise.CloseLeaks:       node.closeLeaks,
	supervise.Flush:            node.flush,
	supervise.RemoveScratch:    node.removeScratch,
	supervise.Leave:            node.leave,
}

func workOf(s supervise.Start) work {
	if s.Task == supervise.Scan {
		return func(n node, _ context.Context) outcome { return outcome{event: n.scan(s.Detail)} }
	}
	return works[s.Task]
}

// instance is one run of a task.
type instance struct{ cancel context.CancelFunc }

func (k *keeper) start(s supervise.Start) {
	if k.unfinished[s.Task] == mostUnfinished {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	this, n, signalled := &instance{cancel}, k.copyNode(), k.signalled
	k.current[s.Task] = this
	k.unfinished[s.Task]++
	go func() {
		defer cancel()
		if s.Task == supervise.Scan || s.Task == supervise.Freeze {
			<-signalled
		}
		result := workOf(s)(n, ctx)
		n.posted <- func(k *keeper) supervise.Event { return k.finish(s.Task, this, result) }
	}()
}

func (k *keeper) finish(task supervise.Task, finished *instance, result outcome) supervise.Event {
	k.unfinished[task]--
	if k.current[task] != finished {
		return supervise.Tick{}
	}
	delete(k.current, task)
	if result.keep != nil {
		result.keep(&k.node)
	}
	if result.event == nil {
		return supervise.Done{Task: task, Err: result.err}
	}
	return result.event
}

func (k *keeper) cancel(task supervise.Task) {
	if running := k.current[task]; running != nil {
		running.cancel()
	}
}
