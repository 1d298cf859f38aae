package scratch

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func openIn(t *testing.T, userDir, id string) *Folder {
	f := &Folder{Path: filepath.Join(userDir, runPrefix+id)}
	f.Heartbeat = heartbeatOf(f.Path)
	check(t, makePrivate(userDir))
	check(t, f.create())
	t.Cleanup(f.Remove)
	return f
}

func TestOpenMakesAPrivateFolderWhereCleanFindsIt(t *testing.T) {
	f, err := Open("test")
	check(t, err)
	if checkPrivate(f.Path) != nil || filepath.Dir(f.Path) != FindUserDir() || !exists(f.Heartbeat) {
		t.Errorf("got %s, and %s for this user", f.Path, FindUserDir())
	}
	if f.Remove(); f.Restore() || exists(f.Path) || exists(f.Heartbeat) {
		t.Error("it outlived its removal")
	}
}

func TestALinkOrAnOpenFolderIsNotPrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, makePrivate("own"))
	check(t, os.Symlink("own", "link"))
	check(t, makePrivate("open"))
	check(t, os.Chmod("open", 0o777))
	if makePrivate("link") == nil || makePrivate("open") == nil {
		t.Error("one was taken")
	}
}

func TestSweepRemovesOnlyDeadRuns(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "user")
	live, dead := openIn(t, dir, "live"), openIn(t, dir, "dead")
	check(t, dead.lock.Close())
	t.Chdir(dir)
	check(t, os.MkdirAll("runs/1", 0o700)) // the state folder may be the same
	check(t, os.Symlink("runs", runPrefix+"link"))
	if Sweep(""); !exists(dead.Path) {
		t.Error("no folder was taken for the working one")
	}
	Sweep(dir)
	for path, want := range map[string]bool{live.Path: true, live.Heartbeat: true, runPrefix + "link/1": true, dead.Path: false, dead.Heartbeat: false} {
		if exists(path) != want {
			t.Errorf("%s: exists is %v", path, !want)
		}
	}
}

func TestWhatIsDeletedComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "user")
	f := openIn(t, dir, "a")
	for _, path := range []string{dir, f.Path, f.Heartbeat} {
		check(t, os.RemoveAll(path))
		restored := f.Restore()
		if Sweep(dir); !restored || !exists(f.Path) || !exists(f.Heartbeat) || !f.LastBeat().IsZero() {
			t.Errorf("not after the loss of %s", path)
		}
	}
}

func TestABeatLastsUntilItIsForgotten(t *testing.T) {
	f, at := openIn(t, filepath.Join(t.TempDir(), "user"), "a"), time.Unix(1e9, 0)
	check(t, os.Chtimes(f.Heartbeat, at, at))
	if !f.Restore() || !f.LastBeat().Equal(at) {
		t.Errorf("got %v", f.LastBeat())
	}
	if f.ForgetBeat(); !f.LastBeat().IsZero() || !exists(f.Heartbeat) {
		t.Errorf("then %v", f.LastBeat())
	}
}
