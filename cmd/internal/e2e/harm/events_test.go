package harm_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestLateEventsReachTheReport(t *testing.T) {
	t.Parallel()
	for name, signals := range map[string][]syscall.Signal{"alike": {syscall.SIGUSR2}, "by turns": {syscall.SIGUSR1, syscall.SIGUSR2}} {
		sandboxed(t, "after events "+name, func(t *testing.T, job *e2e.Job) {
			launch := job.Start(words("--report report.json steps.py mark=up rest")...)
			awaitFile(t, job, launch, "up")
			// The job handles neither signal, so each is an event.
			for i := range 220 {
				launch.Signal(signals[i%len(signals)])
				e2e.Await(t, "a notice", func() bool { return launch.Ended() || strings.Count(launch.Output(), "got SIGUSR") > i })
			}
			launch.Signal(syscall.SIGTERM)
			launch.Wait().Expect(143)
			var report struct{ Events []struct{ Text string } }
			job.Decode("report.json", &report)
			if events := fmt.Sprint(report.Events); !strings.Contains(events, "got SIGUSR") || !strings.Contains(events, "got SIGTERM") {
				t.Errorf("the first event or the last is not among %s", events)
			}
		})
	}
}
