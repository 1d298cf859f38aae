package supervise

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/health"
	"muster/launcher/internal/command"
	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/rendezvous"
)

func TestWhatKeepsAJobFromStarting(t *testing.T) {
	refused := func(w *world) bool { return len(actionsOf[Refuse](w)) == 1 && started(w, Spawn) == 0 }
	ended := func(reason rendezvous.Reason) func(*world) {
		return answers(Meet, Met{Err: &rendezvous.Ended{Reason: reason, Message: "over", Signal: syscall.SIGTERM}})
	}
	checkRules(t, map[string]rule{
		"a wrong flag": {
			given: answers(Resolve, Resolved{Err: UsageError{errors.New("wrong")}}), want: "failed 2 at 0s", says: "wrong",
			also: func(w *world) bool { return len(actionsOf[Begin](w)) == 0 },
		},
		"a missing command":       {given: answers(Resolve, Resolved{Err: &command.Error{Status: 127}}), want: "failed 127 at 0s", also: refused},
		"a failed pre-check":      {given: answers(Check, Done{Check, &health.Refusal{}}), want: "refused 75 at 0s", also: refused},
		"another node's refusal":  {given: ended(rendezvous.PeerRefused), want: "refused 75 at 0s", says: "over"},
		"another node's stop":     {given: ended(rendezvous.PeerStopped), want: "stopped 143 at 0s", says: "over"},
		"a job that has finished": {given: ended(rendezvous.JobSucceeded), want: "succeeded 0 at 0s", says: "over"},
		"a dry run": {
			given: func(w *world) { w.config.Resources.DryRun = true }, want: "succeeded 0 at 0s",
			also: func(w *world) bool { return started(w, Meet) == 0 },
		},
		"the job's end during the pre-checks": {
			given: all(stalls(Check), ended(rendezvous.JobFailed), func(w *world) { w.news(9*second, rendezvous.Over) }), want: "failed 1 at 9s", says: "over",
		},
		"a rank that cannot start": {
			given: answers(Spawn, Spawned{At: time.Unix(1e9, 0), Err: errors.New("no memory")}), want: "failed 125 at 0s", says: "no memory",
			also: func(w *world) bool { return slices.Equal(actionsOf[Raise](w), []Raise{{rendezvous.Failure}}) },
		},
	})
}

func TestWorkThatStalls(t *testing.T) {
	job := ranks(brief)
	checkRules(t, map[string]rule{
		"the state folder costs one warning, and 3 s at each end": {job, stalls(OpenStore, SaveRecord), "succeeded 0 at 16s", "state folder", nil},
		"the local folder":             {job, stalls(OpenScratch, ResetScratch, RemoveScratch), "succeeded 0 at 19s", "without the Python hook", nil},
		"the log folder":               {job, stalls(OpenLogs), "succeeded 0 at 18s", "log folder", nil},
		"the report's folder":          {job, stalls(CheckReportPaths, WriteReports), "succeeded 0 at 19s", "report could not be written", nil},
		"an error file":                {ranks(crasher), stalls(ReadErrorFiles), "failed 1 at 13s", "error files", nil},
		"a standby":                    {job, all(stalls(TendStandbys, CallStandbys), func(w *world) { w.config.WarmRestart = true }), "succeeded 0 at 18s", "", nil},
		"the command's own file":       {job, stalls(Resolve), "failed 125 at 5m0s", "gave up looking for the command", nil},
		"the pre-checks":               {job, stalls(Check), "failed 125 at 5m0s", "gave up on the pre-checks", nil},
		"the reader, after a failure":  {ranks(crasher), stalls(Flush), "failed 1 at 20s", "", nil},
		"the reader, after a success":  {job, func(w *world) { w.latency[Flush] = time.Hour }, "succeeded 0 at 1h0m10s", "", nil},
		"the diagnosis":                {ranks(crasher, idler), stalls(Assess), "failed 1 at 40s; idler SIGTERM at 40s", "", nil},
		"a stop at the start is heard": {job, all(stalls(OpenStore), signalAt(second/4, syscall.SIGTERM)), "stopped 143 at 2s", "", nil},
		"and shortens the report":      {job, all(stalls(OpenStore, WriteReports), signalAt(second/4, syscall.SIGTERM)), "stopped 143 at 4s", "report could not", nil},
		"a stop at the exit is heard":  {job, all(stalls(Flush), signalAt(20*second, syscall.SIGTERM)), "succeeded 0 at 20s", "", nil},
		"a stop in a meeting is heard": {job, all(stalls(Meet), signalAt(20*second, syscall.SIGINT)), "stopped 130 at 20s", "", nil},
		"a stop spares the reclaim":    {job, all(signalAt(11*second, syscall.SIGTERM), func(w *world) { w.latency[Reclaim] = 9 * second }), "succeeded 0 at 19s", "", nil},
	})
}

func TestRestarts(t *testing.T) {
	failsWith := func(class diagnose.Class) func(*world) { return func(w *world) { w.class = class } }
	halves := func(w *world) {
		w.config.OOMBackoff = "--batch"
		w.command, _ = command.Resolve([]string{"/bin/sh", "--batch", "2"}, command.NoPython)
	}
	pauses := func(want ...time.Duration) func(*world) bool {
		return func(w *world) bool {
			return slices.EqualFunc(actionsOf[Restart](w), want, func(r Restart, pause time.Duration) bool { return r.Pause == pause })
		}
	}
	job := ranks(crasher)
	checkRules(t, map[string]rule{
		"a crash loop slows down":        {job, restarts(4), "failed 1 at 54s", "", pauses(0, second/2, second, 2*second)},
		"a long attempt is no loop":      {ranks(crasher.lasting(70 * second)), restarts(2), "failed 1 at 3m30s", "", pauses(0, 0)},
		"a failure that would repeat":    {job, all(restarts(4), func(w *world) { w.retryable = false }), "failed 1 at 10s", "not restarting", pauses()},
		"a stop during the pause":        {job, all(restarts(9), signalAt(42*second, syscall.SIGTERM)), "stopped 143 at 42s", "", nil},
		"running out of memory halves":   {job, all(restarts(1), halves, failsWith(diagnose.CUDAOOM)), "failed 1 at 20s", "HALVED --batch 2 to --batch 1", nil},
		"but not below one":              {job, all(restarts(2), halves, failsWith(diagnose.HostOOM)), "failed 1 at 31s", "cannot be halved", nil},
		"another failure does not halve": {job, all(restarts(1), halves), "failed 1 at 20s", "", func(w *world) bool { return w.machine.View().Halvings == 0 }},
		"a broken GPU is kept out": {job, all(restarts(1), failsWith(diagnose.GPUHardware)), "failed 1 at 20s", "", func(w *world) bool {
			return slices.Equal(actionsOf[Distrust](w), []Distrust{{0}})
		}},
		"a node that ruled alone exits as all do": {
			job, answers(Rule, Ruled{rendezvous.Ruling{Result: rendezvous.Failed, Unshared: true}, diagnose.Verdict{ExitStatus: 7}}), "failed 125 at 10s", "", nil,
		},
	})
}

func TestExitsBeforeTheLastRankHasStartedKeepTheirTimes(t *testing.T) {
	w := newWorld(crasher.lasting(2*second), crasher.lasting(second), idler)
	w.latency[Spawn] = 3 * second
	w.run()
	if got := w.summary(); !strings.HasPrefix(got, "failed 1 at 3s; idler SIGTERM") {
		t.Fatal(got)
	}
	if r := w.evidence[0].Ranks; r[0].Exit.At != 2*second || r[1].Exit.At != second {
		t.Errorf("the ranks exited at %v and %v", r[0].Exit.At, r[1].Exit.At)
	}
}
