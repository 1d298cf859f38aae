package report

import (
	"os"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/display"
)

const (
	terminationLog = "/dev/termination-log"
	// The kubelet reads this much from the end of the file, which would lose the cause.
	longestTermination = 4096
)

// WriteTerminationLog leaves the summary where "kubectl describe pod" shows it. The kubelet makes that file, so
// where there is none nothing is written.
func (r *Report) WriteTerminationLog() error { return r.writeTermination(terminationLog) }

func (r *Report) writeTermination(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|unix.O_NONBLOCK, 0)
	if os.IsNotExist(err) {
		return nil
	}
	if err == nil {
		err = writeAndClose(file, []byte(display.Clip(r.Summary(Style{}), longestTermination-len(ellipsis))))
	}
	return explain(path, err)
}
