package deadrun

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"muster/launcher/internal/config"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/report"
	"muster/shm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deadRun leaves the journal of a run whose keeper was this process, and returns its marker.
func deadRun(t *testing.T, parent string, groups []string, spare ...string) string {
	id := report.NewID()
	shm.Watch(shm.Config{
		Root: t.TempDir(), JournalDir: JournalDir(parent), RunID: id, Marker: config.Marker(id), Spare: spare, ControlGroups: groups,
		Warn: func(err error) { t.Log(err) },
		Tree: shm.Tree{ // a member that is left keeps the journal
			Members: func() []shm.Process { return []shm.Process{{PID: os.Getpid(), Start: 1}} },
			Find:    func(int) (shm.Process, bool) { return shm.Process{}, false },
		},
	}).Close()
	return config.Marker(id)
}

// start runs a script with the marker in $M. In it, $HOLD is code for a shell that prints its PID and then waits.
func start(t *testing.T, marker, script string) proc.ID {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	input, release, err := os.Pipe()
	check(t, err)
	defer input.Close()
	command := exec.Command("bash", "-c", script)
	command.Dir, command.ExtraFiles, command.SysProcAttr = t.TempDir(), []*os.File{input}, &syscall.SysProcAttr{Setsid: true}
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "M=" + marker, "HOLD=echo $$; read -u 3"}
	output, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	t.Cleanup(func() { _, _ = release.Close(), command.Wait() })
	var pid int
	_, err = fmt.Fscan(bufio.NewReader(output), &pid)
	check(t, err)
	process, _ := proc.Read(pid)
	return process.ID
}

const orphan = `exec env $M bash -c "$HOLD"`

func TestWhoIsAStray(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		stray  bool
	}{
		"an orphan":                 {orphan, true},
		"its child with no marker":  {`export $M; exec bash -c 'env -i $BASH -c "$HOLD"; :'`, true},
		"a process of another run":  {`exec env ${M}0 bash -c "$HOLD"`, false},
		"a job of sbatch or at":     {`env $M bash -c "$HOLD"; :`, false},
		"a child of that job":       {`env $M bash -c 'bash -c "$HOLD"; :'; :`, false},
		"a rank of a live run":      {`export $M; exec -a muster-keeper bash -c 'bash -c "$HOLD"; :'`, false},
		"the script around its run": {`export $M; exec bash -c 'setsid bash -c "exec -a muster-keeper bash -c \"echo $$; read -u 3\""; :'`, false},
		"a window of screen":        {`export $M; ln -s $BASH screen; exec ./screen -c 'bash -c "$HOLD"; :'`, false},
		"one that --spare names":    {`export $M; ln -s $BASH board; exec ./board -c "$HOLD"`, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			process := start(t, deadRun(t, dir, proc.ControlGroups(os.Getpid()), "board"), test.script)
			cleanups, err := RecoverAll(false, dir)
			check(t, err)
			listed := len(cleanups) == 1 && slices.ContainsFunc(cleanups[0].Killed, func(p proc.Process) bool { return p.ID == process })
			if process.Alive() == test.stray || listed != test.stray {
				t.Errorf("alive is %v after %+v", process.Alive(), cleanups)
			}
			if left, _ := os.ReadDir(JournalDir(dir)); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestADryRunAndAnEmptyNameChangeNothing(t *testing.T) {
	dir := t.TempDir()
	process := start(t, deadRun(t, dir, nil), orphan)
	for _, working := range []string{dir, filepath.Join(dir, "journals")} {
		t.Chdir(working)
		if cleanups, err := RecoverAll(false, "", ""); len(cleanups) > 0 || err != nil {
			t.Errorf("in %s: got %+v, %v", working, cleanups, err)
		}
	}
	for range 2 {
		if cleanups, err := RecoverAll(true, dir, dir); len(cleanups) != 1 || err != nil || !process.Alive() {
			t.Errorf("got %+v, %v", cleanups, err)
		}
	}
}

func TestAFrontWithNoJournalKnowsItsOrphans(t *testing.T) {
	marker := config.Marker(report.NewID())
	own := start(t, marker, orphan)
	start(t, marker, `env $M bash -c "$HOLD"; :`)
	if got := NewStrays(marker, []int{os.Getpid(), 1}, nil, nil, nil).List(); len(got) != 1 || got[0].ID != own {
		t.Errorf("got %+v, want %v", got, own)
	}
}

func TestAMarkerCountsOnlyWithinTheRunsControlGroups(t *testing.T) {
	run := []string{"1:cpu:/", "0::/slurm/job_1"}
	for group, want := range map[string]bool{"0::/slurm/job_1": true, "0::/slurm/job_1/step": true, "0::/slurm/job_12": false, "0::/slurm": false} {
		if inControlGroups([]string{"1:cpu:/a", group}, run) != want {
			t.Errorf("%s: got %v", group, !want)
		}
	}
	if !inControlGroups(nil, run) || !inControlGroups(run, nil) {
		t.Error("groups that are unknown ruled a process out")
	}
}
