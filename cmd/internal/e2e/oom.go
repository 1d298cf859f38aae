package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// CountOOMKills gives a Sandbox a memory control group of plain files. The function that it returns does what the
// kernel's memory killer does: it raises the group's count and sends SIGKILL. A real OOM kill needs a group of its own,
// which few containers allow, and would be counted by the tests that run beside it.
func CountOOMKills(t testing.TB) (kill func(pid int)) {
	t.Helper()
	needSandbox(t)
	mounts, err := os.ReadFile("/proc/self/mounts")
	Check(t, err)
	var counters []string
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		folder, kind, options := fields[1], fields[2], fields[3]
		// A group with no counter is counted in the nearest above it, so one at the top is enough.
		if kind == "cgroup2" || kind == "cgroup" && strings.Contains(options, "memory") {
			Check(t, syscall.Mount("counters", folder, "tmpfs", 0, "mode=755"))
			counters = append(counters, filepath.Join(folder, "memory.events"), filepath.Join(folder, "memory.oom_control"))
		}
	}
	if len(counters) == 0 {
		Lack(t, "a mounted control group")
	}
	kills := 0
	publish := func() {
		for _, counter := range counters {
			Check(t, os.WriteFile(counter+".new", fmt.Appendf(nil, "oom_kill %d\n", kills), 0o644))
			Check(t, os.Rename(counter+".new", counter))
		}
	}
	publish()
	return func(pid int) {
		kills++
		publish()
		Check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}
