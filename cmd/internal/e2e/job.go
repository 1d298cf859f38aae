package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// Nobody is the user and group of an unprivileged Job.
	Nobody = 65534
	// Patience bounds every wait. It is no measure of speed: tests must pass on a loaded machine.
	Patience    = 4 * time.Minute
	raceOptions = "GORACE=atexit_sleep_ms=0 halt_on_error=1"
)

// Job is a folder to run muster in. The folder is also its home and its temporary directory.
type Job struct {
	t            testing.TB
	Dir          string
	Env          []string // NAME=value, on top of the test's own environment
	Unprivileged bool     // run as Nobody, which needs root
	Muster       string   // what Start runs
}

// NewJob makes a folder that holds a copy of each given file.
func NewJob(t testing.TB, files ...string) *Job {
	t.Helper()
	// The path of t.TempDir is closed to other users, and too long for the sockets that Python puts in it.
	dir, err := os.MkdirTemp("", "job")
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Check(t, os.Chmod(dir, 0o777))
	job := &Job{t: t, Dir: dir, Muster: Binary()}
	for _, file := range files {
		content, err := os.ReadFile(file)
		Check(t, err)
		job.Write(filepath.Base(file), string(content))
	}
	return job
}

// Path is the absolute path of a name in the folder.
func (j *Job) Path(name string) string { return filepath.Join(j.Dir, name) }

// Write makes a file in the folder, and the folders above it.
func (j *Job) Write(name, content string) {
	j.t.Helper()
	Check(j.t, os.MkdirAll(filepath.Dir(j.Path(name)), 0o755))
	Check(j.t, os.WriteFile(j.Path(name), []byte(content), 0o644))
}

// Read returns a file of the folder, which must exist.
func (j *Job) Read(name string) string {
	j.t.Helper()
	content, err := os.ReadFile(j.Path(name))
	Check(j.t, err)
	return string(content)
}

// Glob lists the names in the folder that match a pattern.
func (j *Job) Glob(pattern string) []string {
	j.t.Helper()
	paths, err := filepath.Glob(j.Path(pattern))
	Check(j.t, err)
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, j.Dir+"/")
	}
	return paths
}

// AwaitFiles waits until at least count names match a pattern.
func (j *Job) AwaitFiles(pattern string, count int) {
	j.t.Helper()
	Await(j.t, strconv.Itoa(count)+" of "+pattern, func() bool { return len(j.Glob(pattern)) >= count })
}

// AwaitPID waits for a file that holds a number, and returns that.
func (j *Job) AwaitPID(name string) (pid int) {
	j.t.Helper()
	Await(j.t, "a PID in "+name, func() bool {
		content, _ := os.ReadFile(j.Path(name)) // not there yet
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	return pid
}

// Command prepares any program to run in the folder, in a session of its own.
func (j *Job) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = j.Dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"XDG_", "MUSTER_", "PET_", "SLURM_", "KUBERNETES_", "OMP_NUM_THREADS="},
			func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	cmd.Env = append(append(cmd.Env, "HOME="+j.Dir, "TMPDIR="+j.Dir, raceOptions), j.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if j.Unprivileged {
		NeedRoot(j.t)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: Nobody, Gid: Nobody}
	}
	return cmd
}

// Start starts muster.
func (j *Job) Start(args ...string) *Launch {
	j.t.Helper()
	return j.Launch(j.Command(j.Muster, args...))
}

// Run runs muster to its end.
func (j *Job) Run(args ...string) Result {
	j.t.Helper()
	return j.Start(args...).Wait()
}

// Await waits for something that another process brings about.
func Await(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
