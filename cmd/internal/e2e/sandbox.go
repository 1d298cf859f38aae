package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const (
	sandboxVariable   = "E2E_SANDBOX"
	withUserNamespace = "user"
)

// Sandbox runs the calling test again with a /dev/shm, System V objects and PIDs of its own, so that what a job leaves
// can be counted and cannot outlive the test. It returns true in there, and false outside once that run has ended:
//
//	if !e2e.Sandbox(t) {
//		return
//	}
func Sandbox(t *testing.T) bool {
	t.Helper()
	if os.Getenv(sandboxVariable) != "" {
		Check(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
		Check(t, syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""))
		MountShm(t, "1g")
		return true
	}
	out, err := sandboxed(t).CombinedOutput()
	var exit *exec.ExitError
	switch {
	case errors.As(err, &exit):
		t.Fatalf("in the sandbox:\n%s", out)
	case err != nil:
		Lack(t, fmt.Sprintf("root or user namespaces (%v)", err))
	case bytes.Contains(out, []byte("--- SKIP: "+t.Name()+" ")):
		t.Skipf("%s", out)
	case !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatalf("the sandbox did not run the test:\n%s", out)
	}
	t.Logf("%s", out)
	return false
}

func sandboxed(t *testing.T) *exec.Cmd {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	// The shell stays as PID 1 and reaps orphans. When it exits, the kernel kills whatever is left.
	args := []string{"-c", `"$@"; exit $?`, "-", os.Args[0], "-test.v", "-test.run=" + strings.Join(levels, "/")}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.timeout" || f.Name == "test.short" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd, mode := exec.Command("sh", args...), "root"
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC}
	if os.Geteuid() != 0 {
		mode = withUserNamespace
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	cmd.Env = append(os.Environ(), sandboxVariable+"="+mode, raceOptions)
	return cmd
}

// MountShm gives the sandbox a new, empty /dev/shm of a size such as "64m".
func MountShm(t testing.TB, size string) {
	t.Helper()
	needSandbox(t)
	Check(t, syscall.Mount("shm", "/dev/shm", "tmpfs", 0, "mode=1777,size="+size))
}

func needSandbox(t testing.TB) {
	t.Helper()
	if os.Getenv(sandboxVariable) == "" {
		t.Fatal("this works only inside e2e.Sandbox")
	}
}

// State returns a process's state as ps shows it, or 0 if there is no such process.
func State(pid int) byte {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if end := bytes.LastIndex(stat, []byte(") ")); err == nil && end >= 0 {
		return stat[end+2]
	}
	return 0
}

// Alive reports whether any thread of a process has yet to end. A dying process is alive: it loses its command line
// and its program first, and its main thread may be a zombie while the others still hold its files and locks.
func Alive(pid int) bool {
	if state := State(pid); state != 'Z' {
		return state != 0 && state != 'X'
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // none if it has just been reaped
	return len(threads) > 1
}

// Processes maps each living process of the sandbox, but for the test and its shell, to its command line. That is never
// empty: a process that has none is shown by its name in brackets.
func Processes(t testing.TB) map[int]string {
	t.Helper()
	needSandbox(t)
	folders, err := filepath.Glob("/proc/[0-9]*")
	Check(t, err)
	living := make(map[int]string)
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if pid != 1 && pid != os.Getpid() && Alive(pid) {
			line, _ := os.ReadFile(folder + "/cmdline") // empty in an exec or an exit
			name, _ := os.ReadFile(folder + "/comm")
			living[pid] = cmp.Or(strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " ")), "["+strings.TrimSpace(string(name))+"]")
		}
	}
	return living
}

// IPCObjects lists the names in the sandbox's /dev/shm, then its System V segments as "sysv:ID".
func IPCObjects(t testing.TB) []string {
	t.Helper()
	needSandbox(t)
	entries, err := os.ReadDir("/dev/shm")
	Check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	table, err := os.ReadFile("/proc/sysvipc/shm")
	Check(t, err)
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		names = append(names, "sysv:"+strings.Fields(row)[1])
	}
	return names
}

// AssertClean fails the test if any process or IPC object is left in the sandbox.
func AssertClean(t testing.TB) {
	t.Helper()
	if left := Processes(t); len(left) > 0 {
		t.Errorf("processes survive: %v", left)
	}
	if left := IPCObjects(t); len(left) > 0 {
		t.Errorf("objects leaked: %v", left)
	}
}
