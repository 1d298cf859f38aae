package proc

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Sparer picks out the processes that are to outlive the job that started them, since they go on to serve the user:
// terminal multiplexers, ssh masters, agents, those named by --spare, and all that descends from any of these.
// Its methods may be called from any goroutine.
type Sparer struct {
	Names []string
	// IsRank, if set, marks the processes that are the job itself, whatever their names.
	IsRank func(pid int) bool

	mu sync.Mutex
	// spared remembers each, as the death of its parent takes away what showed it to be one.
	spared map[ID]bool
}

// Split divides a list that holds all living processes of a job, and keeps its order.
func (s *Sparer) Split(processes []Process) (job, spared []Process) {
	lineage, chosen := NewLineage(processes), make(map[int]bool)
	for _, p := range processes {
		if s.Spares(p) {
			chosen[p.PID] = true
		}
	}
	now := make(map[ID]bool)
	for _, p := range processes {
		if len(chosen) == 0 {
			job = processes
			break
		}
		_, below := lineage.Nearest(p, func(ancestor Process) bool { return chosen[ancestor.PID] })
		if chosen[p.PID] || below || chosen[multiplexerOf(lineage.Top(p).PID)] {
			spared, now[p.ID] = append(spared, p), true
		} else {
			job = append(job, p)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spared = now
	return job, spared
}

// Spares judges one process by its name, and by what Split has seen of it.
func (s *Sparer) Spares(p Process) bool {
	s.mu.Lock()
	known := s.spared[p.ID]
	s.mu.Unlock()
	if s.IsRank != nil && s.IsRank(p.PID) {
		return false
	}
	var args []string
	if !known && (len(s.Names) > 0 || p.Name == "ssh") {
		args = Command(p.PID)
	}
	return known || servesUser(p, args) || slices.ContainsFunc(s.Names, func(name string) bool { return isNamed(p, args, name) })
}

// servesUser recognises the usual daemons. One that leads no session runs in the job's foreground, and is part of it.
func servesUser(p Process, args []string) bool {
	if p.PID != p.Session {
		return false
	}
	switch p.Name {
	case "tmux: server", "tmux", "screen", "SCREEN", "ssh-agent", "gpg-agent":
		return true
	case "ssh":
		return slices.ContainsFunc(args, func(arg string) bool {
			bundled := strings.HasPrefix(arg, "-") && strings.Trim(arg[1:], "46ACMNTfnqv") == "" && strings.Contains(arg, "M")
			return bundled || strings.Contains(arg, "[mux]") || strings.Contains(arg, "ControlMaster")
		})
	}
	return false
}

// isNamed takes a name for that of the program, or of the script or module that an interpreter runs.
func isNamed(p Process, args []string, name string) bool {
	if p.Name == name || len(args) > 0 && filepath.Base(args[0]) == name {
		return true
	}
	if len(args) == 0 || !slices.ContainsFunc([]string{"python", "sh", "bash", "node", "perl"}, func(interpreter string) bool {
		return strings.TrimRight(filepath.Base(args[0]), "0123456789.") == interpreter
	}) {
		return false
	}
	script := slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	return script >= 0 && args[script] != "-c" && filepath.Base(args[script+1]) == name
}

// multiplexerOf returns the PID of the tmux or screen in whose window a process was started, or 0. It is the only tie
// left to a program whose window has closed.
func multiplexerOf(pid int) int {
	server, _, _ := strings.Cut(Variable(pid, "STY"), ".")                     // PID.NAME
	if fields := strings.Split(Variable(pid, "TMUX"), ","); len(fields) >= 3 { // SOCKET,PID,SESSION
		server = fields[len(fields)-2]
	}
	number, _ := strconv.Atoi(server)
	return number
}
