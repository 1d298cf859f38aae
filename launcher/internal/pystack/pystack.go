// Package pystack reads the stacks of a CPython process from its memory. It neither stops nor signals the process and
// runs no code in it, so the process cannot tell, and may hold the GIL or be stopped.
package pystack

import (
	"errors"
	"strings"
	"time"
)

const (
	mostThreads = 1 << 14
	// Threads other than the main one are left out past these limits.
	mostShown, largestDump = 100, 256 << 10
)

// Read returns the stacks of a process as faulthandler prints them: the innermost frame first, the main thread last.
//
// It reads nothing after the deadline. One read can still block, if the kernel has to fetch the page from a stalled file
// system or a driver holds the process's memory lock.
func Read(pid int, deadline time.Time) (string, error) {
	p, err := findInterpreter(memory{pid: pid, deadline: deadline})
	if err != nil {
		return "", err
	}
	threads, err := p.threads()
	if err != nil {
		return "", err
	}
	last := len(threads) - 1
	main, err := p.stack(threads[last])
	if err != nil {
		return "", err // a dump without it would pass another thread off as the main one
	}
	var others strings.Builder
	for _, thread := range threads[:min(last, mostShown)] {
		if stack, err := p.stack(thread); err == nil && others.Len()+len(stack) < largestDump {
			others.WriteString(stack + "\n")
		}
	}
	return others.String() + main, nil
}

// threads lists the interpreter's threads, newest first. A thread that ends during a walk can cut the list short, so
// two walks have to end in the same one.
func (p *interpreter) threads() ([]uint64, error) {
	var oldest uint64
	for range mostWalks {
		p.err = nil
		var threads []uint64
		for thread := p.u64(p.address + p.firstThread); thread != 0; thread = p.u64(thread + p.threadNext) {
			p.require(len(threads) < mostThreads && p.u64(thread+p.threadInterpreter) == p.address)
			threads = append(threads, thread)
		}
		if !p.require(len(threads) > 0) {
			continue
		}
		if threads[len(threads)-1] == oldest {
			return threads, nil
		}
		oldest = threads[len(threads)-1]
	}
	return nil, errors.Join(errUnsteady, p.err)
}
