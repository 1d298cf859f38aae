package supervise

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/launcher/internal/proc"
)

const second = time.Second

var (
	idler   = program{name: "idler"}
	trainer = program{name: "trainer", works: never, lasts: 100 * second}
	crasher = program{name: "crasher", works: never, lasts: 10 * second, status: exitCode(1)}
	brief   = program{name: "brief", lasts: 10 * second}
	saver   = program{name: "saver", works: never, catches: stops, saves: 5 * second}
	deaf    = program{name: "deaf", ignores: proc.SetOf(syscall.SIGTERM)}
	tracker = program{name: "tracker", tracker: true, ignores: proc.SetOf(syscall.SIGTERM, syscall.SIGINT)}
	// torchrun starts each worker in a session of its own, and passes a stop on.
	torchrun   = program{name: "torchrun", catches: stops, forwards: true, waits: true}
	timeout    = program{name: "timeout", catches: stops, forwards: true, continues: true, waits: true, ownGroup: true}
	shell      = program{name: "shell"}
	trap       = program{name: "trap", catches: stops, waits: true}
	background = program{name: "background", ignores: proc.SetOf(syscall.SIGINT)}
)

func (p program) above(children ...program) program {
	p.children = children
	return p
}

func (p program) detached() program { return p.with(func(p *program) { p.ownSession = true }) }

func (p program) piped(in, out uint64) program {
	return p.with(func(p *program) { p.pipes = proc.Pipes{Stdin: in, Stdout: out} })
}

func (p program) saving(length time.Duration) program {
	return p.with(func(p *program) { p.saves = length })
}

func (p program) lasting(length time.Duration) program {
	return p.with(func(p *program) { p.lasts = length })
}

// rule is one row of a table: a job, what happens to it, and the world's summary afterwards.
type rule struct {
	ranks []program
	given func(*world)
	want  string
	// says must be said exactly once. Without it nothing may be, but for the notes on a long wait.
	says string
	also func(*world) bool
}

func ranks(programs ...program) []program { return programs }

func checkRules(t *testing.T, rules map[string]rule) {
	for name, r := range rules {
		t.Run(name, func(t *testing.T) {
			w := newWorld(r.ranks...)
			if r.given != nil {
				r.given(w)
			}
			if !w.run() {
				t.Fatalf("it never ends, and is %s", w.machine.State())
			}
			if got := w.summary(); got != r.want {
				t.Errorf("got  %s\nwant %s", got, r.want)
			}
			said := w.said()
			if r.says != "" && strings.Count(said, r.says) != 1 || r.says == "" && strings.Count(said, "waiting up to") < len(strings.FieldsFunc(said, isNewline)) {
				t.Errorf("it said %q, want %q", said, r.says)
			}
			if r.also != nil && !r.also(w) {
				t.Errorf("the row's own check fails after %+v\nwith the evidence %+v", w.log, w.evidence)
			}
		})
	}
}

func isNewline(r rune) bool { return r == '\n' }

func started(w *world, task Task) (count int) {
	for _, s := range actionsOf[Start](w) {
		if s.Task == task {
			count++
		}
	}
	return count
}

func signalAt(at time.Duration, signal syscall.Signal) func(*world) {
	return func(w *world) { w.signalMuster(at, signal) }
}

// forksAt has the first rank start a child.
func forksAt(at time.Duration, child program) func(*world) {
	return func(w *world) { w.at(at, func() { w.fork(child, firstPID, firstPID, firstPID) }) }
}

func stalls(tasks ...Task) func(*world) {
	return func(w *world) {
		for _, task := range tasks {
			w.latency[task] = never
		}
	}
}

func answers(task Task, event Event) func(*world) {
	return func(w *world) { w.answers[task] = event }
}

func restarts(count int) func(*world) {
	return func(w *world) { w.config.Rendezvous.MaxRestarts = count }
}

func all(changes ...func(*world)) func(*world) {
	return func(w *world) {
		for _, change := range changes {
			change(w)
		}
	}
}
