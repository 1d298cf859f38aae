package proc

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Tree finds the processes of one job. Its methods may be called from any goroutine.
type Tree struct {
	root int
	// marker is a NAME=value that the job's processes inherit. It stands in for ancestry where orphans escape.
	marker        string
	adoptsOrphans bool
	listsChildren bool
}

// Adopt makes this process the parent of its descendants' orphans, where the kernel can, and returns its tree.
func Adopt(marker string) *Tree {
	root := os.Getpid()
	_, err := readProc(root, fmt.Sprintf("task/%d/children", root))
	return &Tree{
		root:          root,
		marker:        marker,
		adoptsOrphans: unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil,
		listsChildren: err == nil,
	}
}

// TreeOf returns the tree of another process that has asked to adopt orphans. Only Members and Find work on that.
// This process asks the same, to learn what the kernel has granted the other.
func TreeOf(root int, marker string) *Tree {
	tree := Adopt(marker)
	tree.root = root
	return tree
}

// Members lists the living descendants, newest first, without the excepted children and all that is below them.
func (t *Tree) Members(except func(pid int) bool) []Process {
	if t.adoptsOrphans && t.root == os.Getpid() && !HasChildren() {
		return nil
	}
	if t.adoptsOrphans && t.listsChildren {
		return livingNewestFirst(t.walk(except))
	}
	return livingNewestFirst(scan(except, func(p Process) bool {
		return p.Parent == t.root || !t.adoptsOrphans && p.PID != t.root && Carries(p.PID, t.marker)
	}))
}

// None is the except argument that leaves no child out.
func None(int) bool { return false }

// Empty reports whether nothing but the excepted children is left, not even a zombie.
func (t *Tree) Empty(except func(pid int) bool) bool {
	if !t.adoptsOrphans {
		return len(t.Members(except)) == 0
	}
	if !HasChildren() {
		return true
	}
	// Every descendant has an ancestor among the children, and they cannot leave the list unless they are reaped.
	var children []int
	if t.listsChildren {
		children = childrenOf(t.root, threadsOf(t.root))
	} else {
		for _, p := range All() {
			if p.Parent == t.root {
				children = append(children, p.PID)
			}
		}
	}
	return !slices.ContainsFunc(children, func(pid int) bool { return !except(pid) })
}

// Find returns a member, dead or alive, followed by its ancestors in the tree. It returns nil for any other process.
func (t *Tree) Find(pid int) (line []Process) {
	member, exists := Read(pid)
	if !exists {
		return nil
	}
	for line = []Process{member}; line[len(line)-1].PID != t.root; {
		top := &line[len(line)-1]
		if top.Parent == t.root {
			return line
		}
		if parent, alive := Read(top.Parent); alive && parent.Start <= top.Start {
			line = append(line, parent)
			continue
		}
		// The parent may have died just now, and then the orphan has a new one.
		again, alive := Read(top.PID)
		if !alive || again.Parent == top.Parent {
			break
		}
		*top = again
	}
	if !t.adoptsOrphans && Carries(pid, t.marker) {
		return line[:1]
	}
	return nil
}

func (t *Tree) walk(except func(pid int) bool) []Process {
	var found []Process
	seen := make(map[int]bool)
	var visit func(parent int, threads []int)
	visit = func(parent int, threads []int) {
		for _, pid := range childrenOf(parent, threads) {
			if seen[pid] || parent == t.root && except(pid) {
				continue
			}
			// A different parent means that the child was orphaned, or that its PID is a stranger's by now.
			child, ok := Read(pid)
			if !ok || child.Parent != parent {
				continue
			}
			seen[pid] = true
			found = append(found, child)
			if child.Threads > 1 {
				visit(pid, threadsOf(pid))
			} else {
				visit(pid, []int{pid})
			}
		}
	}
	// The second pass meets those that were orphaned during the first.
	threads := threadsOf(t.root)
	visit(t.root, threads)
	if len(found) > 0 {
		visit(t.root, threads)
	}
	return found
}

func childrenOf(pid int, threads []int) []int {
	var children []int
	for _, thread := range threads {
		children = append(children, readNumbers(pid, fmt.Sprintf("task/%d/children", thread))...)
	}
	return children
}

// scan reads every process, and returns the chosen ones with their descendants.
func scan(except func(pid int) bool, chosen func(Process) bool) []Process {
	children := make(map[int][]Process)
	var found []Process
	for _, p := range All() {
		switch {
		case except(p.PID):
		case !except(p.Parent) && chosen(p):
			found = append(found, p)
		default:
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

func livingNewestFirst(processes []Process) []Process {
	processes = slices.DeleteFunc(processes, Process.Dead)
	slices.SortFunc(processes, func(a, b Process) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.PID, a.PID))
	})
	return processes
}
