package launcher

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/progress"
	"muster/launcher/internal/pyhook"
)

// inspectPatience bounds the taking of stacks.
const inspectPatience = 10 * time.Second

// observer looks at the job's processes and files. Any of that can block, so it runs beside the loop.
type observer struct {
	family    *family
	hook      *pyhook.Hook
	heartbeat string
	// staleBeat is the time that an earlier attempt left on the heartbeat file.
	staleBeat time.Time

	mu    sync.Mutex
	meter *progress.Meter
}

// reading is what the meter says after a sample.
type reading struct {
	still   time.Duration
	worked  time.Time
	printed bool
}

func (k *keeper) heartbeatFile() string {
	if k.scratch == "" {
		return ""
	}
	return filepath.Join(k.scratch, "heartbeat")
}

func (o *observer) lastBeat() time.Time {
	if info, err := os.Stat(o.heartbeat); err == nil && !info.ModTime().Equal(o.staleBeat) {
		return info.ModTime()
	}
	return time.Time{}
}

// sample completes what the loop knows with what only /proc and the heartbeat tell.
func (o *observer) sample(s progress.Sample) reading {
	o.mu.Lock()
	defer o.mu.Unlock()
	s.At, s.Heartbeat = time.Now(), o.lastBeat()
	s.Processes = o.countIO()
	o.meter.Observe(s)
	if o.hook != nil {
		o.hook.Sweep()
	}
	return reading{still: o.meter.Still(), worked: o.meter.Worked(), printed: o.meter.Printed()}
}

func (o *observer) countIO() (processes []progress.Process) {
	for _, p := range o.family.members() {
		counted := progress.Process{
			ID: p.ID, Parent: p.Parent, IsRank: o.family.isRank(p.PID), CPU: p.CPUTime(), Resident: p.Resident, Threads: p.Threads,
		}
		var known, mainKnown bool
		counted.All, known = p.IO()
		if counted.Main, mainKnown = p.MainThreadIO(); !known || !mainKnown {
			if !p.Alive() {
				continue
			}
			counted.Blind, counted.FileChanged = true, p.LastFileChange()
		}
		processes = append(processes, counted)
	}
	return processes
}

// inspection is where the processes of each local rank stand.
type inspection struct {
	stacks  map[int][]diagnose.Dump
	blocked map[int][]diagnose.Blocked
}

// inspect takes the stacks once, and notes the processes that cannot run.
func (o *observer) inspect(maySignal bool) inspection {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := inspection{stacks: make(map[int][]diagnose.Dump), blocked: make(map[int][]diagnose.Blocked)}
	members := slices.DeleteFunc(o.family.members(), func(p proc.Process) bool { return p.State != 'D' && p.IsTracker() })
	for _, p := range members {
		if p.State != 'T' && p.State != 't' && p.State != 'D' {
			continue
		}
		if local, _ := o.family.rankOf(p.PID); local >= 0 {
			blocked := diagnose.Blocked{PID: p.PID, Command: p.Name, Stopped: p.State != 'D', Channel: proc.WaitChannel(p.PID)}
			found.blocked[local] = append(found.blocked[local], blocked)
		}
	}
	for _, dump := range o.hook.Stacks(members, maySignal) {
		if dump.LocalRank, _ = o.family.rankOf(dump.PID); dump.LocalRank < 0 {
			continue
		}
		p := members[slices.IndexFunc(members, func(p proc.Process) bool { return p.PID == dump.PID })]
		found.stacks[dump.LocalRank] = append(found.stacks[dump.LocalRank],
			diagnose.Dump{PID: p.PID, Parent: p.Parent, Command: strings.Join(proc.Command(p.PID), " "), Text: dump.Text})
	}
	o.meter.Rebase(o.countIO())
	return found
}

func (i inspection) addTo(e diagnose.Evidence) diagnose.Evidence {
	for local := range e.Ranks {
		e.Ranks[local].Stacks, e.Ranks[local].Blocked = i.stacks[local], i.blocked[local]
	}
	return e
}
