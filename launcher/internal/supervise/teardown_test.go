package supervise

import (
	"slices"
	"syscall"
	"testing"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/rendezvous"
)

func TestAfterAFailure(t *testing.T) {
	waits := func(wait diagnose.Wait) func(*world) { return answers(Assess, Assessed{Wait: wait}) }
	tookStacks := func(w *world) bool { return started(w, TakeStacks) == 1 }
	busyDeaf := deaf.with(func(p *program) { p.computes = true })
	checkRules(t, map[string]rule{
		"the others end at once":           {ranks(crasher, idler), nil, "failed 1 at 10s; idler SIGTERM at 10s", "", nil},
		"the dead rank's children too":     {ranks(crasher.above(idler.detached())), nil, "failed 1 at 10s; idler SIGTERM at 10s", "", nil},
		"a handler gets its time":          {ranks(crasher, saver), nil, "failed 1 at 15s; saver SIGTERM at 10s", "", nil},
		"but no more than the grace":       {ranks(crasher, saver.saving(never)), nil, "failed 1 at 40s; saver SIGTERM at 10s; saver SIGKILL at 40s", "", nil},
		"an idle ignorer is killed early":  {ranks(crasher, deaf), nil, "failed 1 at 12s; deaf SIGKILL at 12s", "", nil},
		"a busy one is not":                {ranks(crasher, busyDeaf), nil, "failed 1 at 40s; deaf SIGKILL at 40s", "", nil},
		"nor one whose child saves":        {ranks(crasher, deaf.above(saver)), nil, "failed 1 at 17s; deaf SIGKILL at 17s; saver SIGTERM at 10s", "", nil},
		"nor any under --shutdown-timeout": {ranks(crasher, deaf), func(w *world) { w.config.FullGrace = true }, "failed 1 at 40s; deaf SIGKILL at 40s", "", nil},
		"trackers go last":                 {ranks(crasher.above(tracker), saver), nil, "failed 1 at 16s; tracker SIGKILL at 16s; saver SIGTERM at 10s", "", nil},
		"the culprit may speak":            {ranks(crasher, idler), waits(diagnose.WaitCulprit), "failed 1 at 15s; idler SIGTERM at 15s", "", tookStacks},
		"and may exit by itself":           {ranks(crasher, idler), waits(diagnose.WaitExit), "failed 1 at 13s; idler SIGTERM at 13s", "", nil},
		"a process stuck in a driver is given up": {
			ranks(crasher, deaf.with(func(p *program) { p.stuck = true })), nil, "failed 1 at 45s; deaf SIGKILL at 12s", "",
			func(w *world) bool { return len(actionsOf[Record](w)[0].Survivors) == 1 },
		},
		"a knock-on failure is raised as such": {
			ranks(crasher), answers(Assess, Assessed{KnockOnOnly: true}), "failed 1 at 10s", "",
			func(w *world) bool { return slices.Equal(actionsOf[Raise](w), []Raise{{rendezvous.Suspect}}) },
		},
		"an orphan's failure ends nothing": {
			ranks(brief.above(crasher.lasting(20*second)), trainer), nil, "succeeded 0 at 1m40s", "",
			func(w *world) bool { return len(w.evidence[0].Orphans) == 1 && w.evidence[0].Orphans[0].Rank == 0 },
		},
		"nor does a helper's death": {
			ranks(trainer), func(w *world) { w.post(5*second, HelperKilled{}) }, "succeeded 0 at 1m40s", "",
			func(w *world) bool { return len(w.evidence[0].HelperKills) == 1 },
		},
	})
}

func TestNewsFromOtherNodes(t *testing.T) {
	news := func(kind rendezvous.Kind) func(*world) { return func(w *world) { w.news(10*second, kind) } }
	prompted := func(w *world) bool { return w.evidence[0].Prompted }
	checkRules(t, map[string]rule{
		"a failure":                       {ranks(idler), news(rendezvous.Failure), "failed 1 at 10s; idler SIGTERM at 10s", "", prompted},
		"a knock-on failure waits":        {ranks(idler), news(rendezvous.Suspect), "failed 1 at 15s; idler SIGTERM at 15s", "", prompted},
		"for a culprit here":              {ranks(crasher.lasting(12 * second)), news(rendezvous.Suspect), "failed 1 at 12s", "", func(w *world) bool { return !prompted(w) }},
		"or for a success":                {ranks(brief.lasting(12 * second)), news(rendezvous.Suspect), "succeeded 0 at 12s", "", nil},
		"a hang takes the stacks":         {ranks(idler), news(rendezvous.Hang), "failed 1 at 10s; idler SIGTERM at 10s", "", func(w *world) bool { return started(w, TakeStacks) == 1 }},
		"a newcomer leaves the full time": {ranks(deaf), news(rendezvous.Grow), "failed 1 at 40s; deaf SIGKILL at 40s", "", nil},
		"news that precedes the launch": {
			ranks(idler), all(news(rendezvous.Lost), func(w *world) { w.latency[Spawn] = 20 * second }), "failed 1 at 20s; idler SIGTERM at 20s", "", nil,
		},
		"a stop passes its signal on": {
			ranks(saver), func(w *world) {
				w.post(10*second, rendezvous.Event{Alarm: rendezvous.Alarm{Kind: rendezvous.Stop, Signal: syscall.SIGINT}})
			}, "failed 1 at 15s; saver SIGINT at 10s", "", nil,
		},
	})
}

func TestLingering(t *testing.T) {
	upload := saver.with(func(p *program) { p.name = "upload" })
	awaitsReply := program{name: "upload", connected: true, lasts: 25 * second}
	checkRules(t, map[string]rule{
		"nothing is left":                     {ranks(brief), nil, "succeeded 0 at 10s", "", nil},
		"an idle process is stopped":          {ranks(brief.above(idler)), nil, "succeeded 0 at 12s; idler SIGTERM at 12s", "stopping 1 process", nil},
		"a working one may finish":            {ranks(brief.above(upload.lasting(25 * second))), nil, "succeeded 0 at 25s", "", nil},
		"as may one that awaits a reply":      {ranks(brief.above(awaitsReply)), nil, "succeeded 0 at 25s", "", nil},
		"and the shell that goes on after it": {ranks(brief.above(shell.lasting(26 * second).above(awaitsReply))), nil, "succeeded 0 at 26s", "", nil},
		"a tracker is not waited for":         {ranks(brief.above(tracker)), nil, "succeeded 0 at 11s; tracker SIGKILL at 11s", "", nil},
		"the grace follows --linger":          {ranks(brief.above(upload.saving(29 * second))), nil, "succeeded 0 at 1m9s; upload SIGTERM at 40s", "stopping", nil},
		"and a stop":                          {ranks(brief.above(upload.saving(29 * second))), signalAt(35*second, syscall.SIGINT), "succeeded 0 at 1m4s; upload SIGINT at 35s", "stopping", nil},
		"a pause uses none of the linger":     {ranks(brief.above(awaitsReply)), func(w *world) { w.pause(11*second, never) }, "succeeded 0 at 25s", "", nil},
	})
}
