package e2e

import "testing"

func TestStallBlocksUntilReleased(t *testing.T) {
	if !Sandbox(t) {
		return
	}
	job := NewJob(t)
	job.Write("home/file", "kept")
	job.Unprivileged = true
	release := Stall(t, job.Path("home"))
	reader := job.Launch(job.Command("cat", "home/file"))
	Await(t, "the reader to block", func() bool { return reader.Ended() || State(reader.PID) == 'D' })
	if reader.Ended() {
		t.Fatalf("the reader did not block: %s", reader.Output())
	}
	release()
	reader.Wait()
	if got := job.Read("home/file"); got != "kept" {
		t.Errorf("after the release the file holds %q", got)
	}
}
