package keeper

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// A maker of shared memory is looked up by its PID, which may be before any list of the job has shown its ancestors.
func TestTheChildOfASparedProcessIsNoMemberAtFirstSight(t *testing.T) {
	board := filepath.Join(t.TempDir(), "board.sh")
	if err := os.WriteFile(board, []byte("sleep 600 & echo $!; wait"), 0o644); err != nil {
		t.Fatal(err)
	}
	rank := exec.Command("sh", "-c", `sh "$0" & wait`, board)
	rank.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := rank.StdoutPipe()
	if err != nil || rank.Start() != nil {
		t.Fatal("cannot start the rank", err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-rank.Process.Pid, syscall.SIGKILL)
		_ = rank.Wait() // it reports the signal
	})
	var child int
	if _, err := fmt.Fscan(output, &child); err != nil {
		t.Fatal(err)
	}
	for spare, want := range map[string]bool{"board.sh": false, "other.sh": true} {
		f := newFamily("test", []string{spare})
		f.addRank(rank.Process.Pid, 0)
		if _, member := f.makers().Find(child); member != want {
			t.Errorf("with --spare %s, membership is %v", spare, member)
		}
	}
}
