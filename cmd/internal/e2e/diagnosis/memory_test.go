package diagnosis

import (
	"strings"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestOnlyAnOOMKillAtTheDeathExplainsIt(t *testing.T) {
	const victim = `sh -c 'echo $$ > victim; exec sleep 600'`
	for name, c := range map[string]struct {
		script, class, text string
	}{
		"the rank":       {"exec " + victim, "host-oom", "rose by 1"},
		"behind a shell": {victim + "; exit $?", "host-oom", "rose by 1"},
		// The time between the two deaths is what is tested.
		"an earlier one": {"(" + victim + "; true) 2> /dev/null; sleep 8; kill -9 $$", "killed", "earlier"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !e2e.Sandbox(t) {
				return
			}
			oomKill := e2e.CountOOMKills(t)
			job := e2e.NewJob(t)
			launch := job.Start("--report", "report.json", "sh", "-c", c.script)
			oomKill(job.AwaitPID("victim"))
			launch.Wait().Expect(137, c.text)
			if cause := job.Report("report.json").Cause; !cause.Blames(c.class, 0) || strings.Contains(cause.Summary, "probably") {
				t.Errorf("got %+v", cause)
			}
		})
	}
}
