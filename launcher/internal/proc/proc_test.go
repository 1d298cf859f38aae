package proc

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// start runs a script that prints a line once it is ready, and ends all of its processes after the test.
func start(t *testing.T, tree *Tree, script string) (pid int) {
	t.Helper()
	runtime.LockOSThread()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	pid, err = Spawn(Spec{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH"), tree.marker},
		Files: []uintptr{0, writer.Fd(), 2},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		KillAll(func() []Process { return Adopt("").Members(None) })
		for range Reap(func(int) {}) {
		}
	})
	if _, err := bufio.NewReader(reader).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestEveryKindOfKernelFindsTheWholeTree(t *testing.T) {
	marker := fmt.Sprintf("PROC_TEST=%d", os.Getpid())
	full := Adopt(marker)
	leader := start(t, full, "sleep 600 & (setsid sleep 600 &); echo; exec sleep 600")
	helper := start(t, &Tree{marker: "OTHER=1"}, "sleep 600 & echo; wait")
	isHelper := func(pid int) bool { return pid == helper }
	for name, tree := range map[string]*Tree{
		"with every feature":    full,
		"without child lists":   {root: full.root, marker: marker, adoptsOrphans: true},
		"without the subreaper": {root: full.root, marker: marker},
	} {
		members := tree.Members(isHelper)
		if len(members) != 3 || members[2].PID != leader || tree.Empty(isHelper) {
			t.Errorf("%s: got %+v, want the leader %d and two newer ones", name, members, leader)
		}
		for _, member := range members {
			if line := tree.Find(member.PID); line == nil || line[0].ID != member.ID {
				t.Errorf("%s: did not find %+v", name, member)
			}
		}
		if tree.Find(os.Getppid()) != nil {
			t.Errorf("%s: claims the test's own parent", name)
		}
	}
}

func TestAReusedPIDIsNotSignalled(t *testing.T) {
	process, _ := Read(start(t, Adopt("A=1"), "trap '' TERM; trap : USR1; echo; kill -STOP $$"))
	earlier := ID{PID: process.PID, Start: process.Start - 1}
	if err := earlier.Signal(syscall.SIGKILL); err != nil || earlier.Alive() {
		t.Fatal(err, earlier.Alive())
	}
	if got := ReadSignals(process.PID); !got.Ignored.Has(syscall.SIGTERM) || !got.Handles(syscall.SIGUSR1) || got.Handles(syscall.SIGUSR2) {
		t.Errorf("signals %+v", got)
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(process.PID, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Errorf("status %v, %v; want it to have lived to stop itself", status, err)
	}
}

func TestStatSurvivesAnyProcessName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z ()\n0-9]{0,15}`).Draw(t, "name")
		stat := "7 (" + name + ") S 3 4 5 34816 -1 " + strings.Repeat("0 ", 5) + "10 20 0 0 0 0 2 0 99 0 1 0\n"
		want := Process{ID: ID{7, 99}, Name: name, State: 'S', Parent: 3, Group: 4, Session: 5, Terminal: 34816, Ticks: 30, Threads: 2, Resident: uint64(os.Getpagesize())}
		if got, ok := parseStat(7, []byte(stat)); !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
		parseStat(7, []byte(stat[:rapid.IntRange(0, len(stat)).Draw(t, "cut")])) // must not panic
	})
}

func TestLineageEndsAtAReusedPID(t *testing.T) {
	process := func(pid, parent int, start uint64) Process { return Process{ID: ID{pid, start}, Parent: parent} }
	lineage := NewLineage([]Process{process(2, 1, 10), process(3, 2, 10), process(4, 3, 11), process(5, 4, 9), process(6, 7, 1), process(7, 6, 1)})
	for pid, want := range map[int]int{2: 2, 4: 2, 5: 5} {
		if got := lineage.Top(lineage[pid]).PID; got != want {
			t.Errorf("the top of %d is %d, want %d", pid, got, want)
		}
	}
	if _, found := lineage.Nearest(lineage[6], func(p Process) bool { return p.PID == 2 }); found {
		t.Error("a cycle led to a stranger")
	}
}

func TestFreezeReturnsOnlyWhatItStoppedAndKillAllEndsAll(t *testing.T) {
	tree := Adopt("A=1")
	stopped := start(t, tree, "echo; kill -STOP $$")
	must(syscall.Wait4(stopped, nil, syscall.WUNTRACED, nil))
	running := start(t, tree, "sleep 600 & echo; wait")
	list := func() []Process { return tree.Members(None) }
	if frozen := Freeze(list); len(frozen) != 2 || frozen[0].PID != running {
		t.Errorf("froze %+v, want %d and then its child", frozen, running)
	}
	must(syscall.Wait4(running, nil, syscall.WUNTRACED, nil))
	if killed, survivors := KillAll(list); len(killed) != 3 || len(survivors)+len(list()) > 0 {
		t.Errorf("killed %+v, and left %+v", killed, survivors)
	}
}
