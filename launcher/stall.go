package launcher

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/progress"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
)

const (
	// stallAfterError is how soon a stall is reported when it follows a fatal error.
	stallAfterError = 15 * time.Second
	// Progress is sampled ten times within the shortest limit, but no faster or slower than this.
	shortestSampling, longestSampling = 100 * time.Millisecond, 5 * time.Second
	// maxInspections bounds how often a job that runs on is asked for its stacks, which can crash a busy Python.
	maxInspections = 3
	// lastOutputSize is how much of the end of each stream is searched for a step counter.
	lastOutputSize = 512
)

// stallWatch notices that the job stands still. Since often only one rank prints, it acts on the whole job's progress,
// which comes back from the rendezvous, and never on this node's alone.
type stallWatch struct {
	a        *attempt
	observer *observer
	// limits are the times of stillness that matter. Only passing one is news to other nodes.
	limits   []time.Duration
	interval time.Duration
	next     time.Time // zero while a sample is being taken
	// excused says that the job was suspended since the last sample.
	excused bool

	last reading
	// searched and fatal say that this stall's output was searched for a fatal error, and whether it had one.
	searched, fatal bool
	reported, hung  bool
	inspections     int
	inspection      inspection
}

func newStallWatch(a *attempt) stallWatch {
	k := a.k
	w := stallWatch{a: a, interval: longestSampling, last: reading{worked: a.start}}
	w.observer = &observer{family: k.family, hook: k.hook, heartbeat: k.heartbeatFile(), meter: progress.NewMeter(a.start)}
	if a.round.Attempt > 0 {
		w.observer.staleBeat = w.observer.lastBeat()
	}
	for _, limit := range []time.Duration{k.config.StallWarning, k.config.HangTimeout, k.config.StartupTimeout} {
		if limit > 0 {
			w.limits, w.interval = append(w.limits, limit), min(w.interval, max(limit/10, shortestSampling))
		}
	}
	w.limits = slices.Sorted(slices.Values(append(w.limits, stallAfterError)))
	w.next = a.start.Add(w.interval)
	return w
}

// sampleIfDue returns when to call it again.
func (w *stallWatch) sampleIfDue() time.Time {
	if w.next.IsZero() || time.Now().Before(w.next) {
		return w.next
	}
	a := w.a
	sample := progress.Sample{Excused: w.excused || a.k.console.Congested()}
	for stream := range a.streams() {
		total, text := stream.Latest(lastOutputSize)
		sample.Printed, sample.LastOutput = sample.Printed+total, append(sample.LastOutput, text)
	}
	w.next, w.excused = time.Time{}, len(a.suspended) > 0
	go func() {
		result := w.observer.sample(sample)
		a.k.posted <- func() { w.publish(result) }
	}()
	return w.next
}

func (w *stallWatch) publish(now reading) {
	a := w.a
	if a.ending != nil {
		return
	}
	w.last, w.next = now, time.Now().Add(w.interval)
	a.k.gauges.worked.Store(&now.worked)
	news := rendezvous.Progress{Printed: now.printed}
	for _, limit := range w.limits {
		if now.still >= limit {
			news.Still = limit
		}
	}
	if news.Still < stallAfterError {
		w.searched, w.fatal = false, false
	} else if !w.searched {
		w.searched = true
		_, _, w.fatal = diagnose.FatalError(a.evidence())
	}
	news.Fatal = w.fatal
	a.k.job.Report(news)
}

func (w *stallWatch) hear(event rendezvous.Event) {
	switch event.Kind {
	case rendezvous.Progressed:
		w.judge(event.Progress)
	case rendezvous.Question:
		w.answer()
	case rendezvous.Answer:
		var verdict diagnose.Verdict
		if json.Unmarshal(event.Verdict, &verdict) == nil {
			w.tell(verdict)
		}
	}
}

func (w *stallWatch) judge(job rendezvous.Progress) {
	k := w.a.k
	limit := k.config.HangTimeout
	if !job.Printed {
		limit = cmp.Or(k.config.StartupTimeout, limit)
	}
	warning := k.config.StallWarning
	if job.Fatal {
		warning = min(warning, stallAfterError)
	}
	switch {
	case !w.a.failure.at.IsZero():
	case limit > 0 && job.Still >= limit:
		w.hung = true
		k.job.Raise(rendezvous.Hang)
		w.a.end(ending{result: rendezvous.Failed, stacks: true})
	case warning > 0 && job.Still >= warning:
		if !w.reported {
			w.reported = true
			k.job.Ask()
		}
	case job.Still == 0 && w.reported:
		w.reported, w.inspection = false, inspection{}
		k.events.notice("the job is making progress again")
	}
}

// answer sends this node's findings on a job that stands still but runs on.
func (w *stallWatch) answer() {
	k := w.a.k
	w.reported = true
	w.inspections++
	k.monitor.SampleNow()
	evidence, inspect := w.a.evidence(), w.inspections <= maxInspections
	go func() {
		var found inspection
		if inspect {
			found = w.observer.inspect(false)
		}
		k.posted <- func() {
			if w.reported && w.a.ending == nil {
				w.inspection = found
			}
		}
		k.job.Reply(examine(w.a.addFiles(found.addTo(evidence))))
	}()
}

func (w *stallWatch) tell(verdict diagnose.Verdict) {
	k := w.a.k
	headline := fmt.Sprintf("no progress for %v", time.Since(w.last.worked).Round(time.Second))
	var details []string
	if cause := verdict.Cause; cause != nil {
		headline += ": " + cause.Summary
		if cause.Error != "" {
			details = append(details, cause.Error)
		}
		if len(verdict.Stacks) == 0 || cause.Error != "" {
			details = append(details, cause.Evidence[:min(len(cause.Evidence), 3)]...)
		}
	}
	details = append(details, describeStacks(verdict.Stacks, 0)...)
	advice := "the job runs on; Ctrl-C ends it, and --hang-timeout would do so by itself"
	if k.config.HangTimeout > 0 {
		advice = fmt.Sprintf("the job runs on until it has stood still for %v", k.config.HangTimeout)
	}
	k.console.Say("muster: warning: " + strings.Join(slices.Concat([]string{headline}, details, []string{advice}), "\n  "))
	k.events.add(report.Stall, headline)
}

// evidence describes the stall that the attempt is in, or ended in.
func (w *stallWatch) evidence() *diagnose.Stall {
	if !w.hung && !w.reported {
		return nil
	}
	until := time.Now()
	if w.a.ending != nil {
		until = w.a.ending.at
	}
	return &diagnose.Stall{For: until.Sub(w.last.worked), Ended: w.hung}
}

// describeStacks gives a line to each group of ranks, and up to the given number of its frames below that.
func describeStacks(groups []diagnose.StackGroup, frames int) []string {
	const mostGroups = 8
	var lines []string
	for i, group := range groups {
		if i == mostGroups && frames == 0 {
			return append(lines, "and more: see muster status --stacks")
		}
		line := fmt.Sprintf("%s %s", english.PluralWord(len(group.Ranks), "rank", ""), group.Ranks)
		if group.Location != "" {
			line += fmt.Sprintf(" at %s in %s", group.Location, group.Function)
		}
		switch {
		case group.Straggler:
			line += ", not where the others wait"
		case group.Waiting != "":
			line += ", waiting in " + group.Waiting
		}
		lines = append(lines, line)
		shown := slices.DeleteFunc(slices.Clone(group.Frames), func(frame string) bool { return strings.HasPrefix(frame, "<frozen importlib") })
		for _, frame := range shown[:min(frames, len(shown))] {
			lines = append(lines, "  "+frame)
		}
	}
	return lines
}
