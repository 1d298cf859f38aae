// Package proc starts, finds, signals and reaps the processes of a job.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/deadline"
)

// ID names one process for as long as the machine is up. A PID alone does not, as PIDs are reused.
type ID struct {
	PID   int
	Start uint64 // clock ticks from boot to its birth; 0 on kernels that do not tell
}

// Process is what /proc said of a process at one moment.
type Process struct {
	ID
	Parent   int
	Group    int
	Session  int
	Name     string // at most 15 bytes
	State    byte   // as ps shows it
	Threads  int
	Ticks    uint64 // CPU time
	Resident uint64 // bytes

	// These cost further reads, so they are filled in only where they are needed.
	Signals Signals
	Usage   Usage
	Pipes   Pipes
	Tracker bool // see IsTracker
	Keeper  bool // see IsKeeper
	// Sockets has the bytes that each of its connections to the outside has carried: see AddSockets.
	Sockets map[uint32]uint64
}

// Dead reports whether only the exit status is left. A main thread that ended before the others also shows as Z.
func (p Process) Dead() bool {
	return (p.State == 'Z' || p.State == 'X') && p.Threads <= 1
}

// Read looks a process up, zombies included.
func Read(pid int) (Process, bool) {
	stat, err := readProc(pid, "stat")
	if err != nil {
		return Process{}, false
	}
	return parseStat(pid, stat)
}

func parseStat(pid int, stat []byte) (Process, bool) {
	// The name may hold spaces and brackets, so it runs to the last bracket.
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return Process{}, false
	}
	fields := strings.Fields(string(stat[shut+1:]))
	if len(fields) < 22 {
		return Process{}, false
	}
	field := func(number int) uint64 { // numbered as in proc(5)
		value, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return value
	}
	return Process{
		ID:       ID{PID: pid, Start: field(22)},
		Name:     string(stat[open+1 : shut]),
		State:    fields[0][0],
		Parent:   int(field(4)),
		Group:    int(field(5)),
		Session:  int(field(6)),
		Ticks:    field(14) + field(15),
		Threads:  int(field(20)),
		Resident: field(24) * uint64(os.Getpagesize()),
	}, true
}

// All lists every process that this user can see.
func All() []Process {
	var all []Process
	for _, pid := range numbersIn("/proc") {
		if process, ok := Read(pid); ok {
			all = append(all, process)
		}
	}
	return all
}

// Command returns the arguments of a process, or nothing once it has died.
func Command(pid int) []string {
	line := readFromMemory(pid, "cmdline")
	if len(line) == 0 {
		return nil
	}
	return strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
}

// Variable returns the value that a variable had when a process was started.
func Variable(pid int, name string) string {
	for entry := range bytes.SplitSeq(readFromMemory(pid, "environ"), []byte{0}) {
		if value, ok := bytes.CutPrefix(entry, []byte(name+"=")); ok {
			return string(value)
		}
	}
	return ""
}

// Carries reports whether a process was started with the given NAME=value in its environment.
func Carries(pid int, variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	return value != "" && Variable(pid, name) == value
}

// ControlGroups returns a process's line for each hierarchy, such as "0::/user.slice".
func ControlGroups(pid int) []string {
	text, _ := readProc(pid, "cgroup") // empty where the kernel has none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// WaitChannel names the kernel function that a process sleeps in, if the kernel tells.
func WaitChannel(pid int) string {
	if name, err := readProc(pid, "wchan"); err == nil && string(name) != "0" {
		return string(name)
	}
	return ""
}

// CheckProcFS fails if /proc does not describe this PID namespace: its numbers would then aim signals at strangers.
func CheckProcFS() error {
	if self, err := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing or belongs to another PID namespace; mount it here (unshare --mount-proc)")
	}
	return nil
}

// readFromMemory reads a file that needs the process's memory lock, which one that is stuck in a driver may hold.
func readFromMemory(pid int, name string) []byte {
	data, _ := deadline.Run(250*time.Millisecond, func() []byte {
		data, _ := readProc(pid, name) // empty if it is gone, or another user's
		return data
	})
	return data
}

// readProc avoids os.ReadFile, whose extra system calls double the cost of a walk over a tree.
func readProc(pid int, name string) ([]byte, error) {
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/%s", pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, 0, 512)
	for {
		if len(data) == cap(data) {
			data = append(make([]byte, 0, 4*cap(data)), data...)
		}
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			return data, err
		default:
			data = data[:len(data)+n]
		}
	}
}

// readKeys returns the values of the given keys in a /proc file of "key: value" lines.
func readKeys(pid int, name string, base int, keys ...string) ([]uint64, bool) {
	text, err := readProc(pid, name)
	if err != nil {
		return nil, false
	}
	values, found := make([]uint64, len(keys)), 0
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		for i := range keys {
			if string(key) == keys[i] {
				values[i], _ = strconv.ParseUint(string(bytes.TrimSpace(value)), base, 64)
				found++
			}
		}
	}
	return values, found == len(keys)
}

func numbersIn(folder string) []int {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1) // a process that ends midway leaves a partial list, which is still of use
	return numbers(names)
}

func numbers(words []string) []int {
	var parsed []int
	for _, word := range words {
		if number, err := strconv.Atoi(word); err == nil {
			parsed = append(parsed, number)
		}
	}
	return parsed
}
