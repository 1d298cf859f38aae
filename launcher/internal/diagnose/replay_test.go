package diagnose

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/display"
)

// story is a failure to act out, and its right diagnosis.
type story struct {
	Name   string
	Ranks  []struct{ Steps []step }
	Expect struct {
		Class Class
		// Rank is nil if any may be named, unless the story is blameless: then none may.
		Rank      *int
		Blameless bool
		// Advice lists what the advice must say, or, after a !, must not. "none" stands for no advice at all.
		Advice []string
	}
}

type step struct {
	Sleep          float64
	Stdout, Stderr string
	Exit           *int
	Signal         string
	Hang           bool
}

func loadStories(t testing.TB) []story {
	t.Helper()
	paths, err := filepath.Glob("testdata/replay/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no stories: %v", err)
	}
	stories := make([]story, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &stories[i])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return slices.Concat(stories, loadScripts(t), loadWordings(t))
}

func exited(at time.Duration, code int) *Exit {
	return &Exit{At: at, Status: syscall.WaitStatus(code << 8)}
}

func killed(at time.Duration, signal syscall.Signal) *Exit {
	return &Exit{At: at, Status: syscall.WaitStatus(signal)}
}

// until is the evidence of a story that has run undisturbed up to a time.
func (s story) until(now time.Duration) Evidence {
	e := Evidence{Host: "node-a", Dir: "/srv/job", WorldSize: len(s.Ranks)}
	for i, actor := range s.Ranks {
		rank, at := Rank{Rank: i, LocalRank: i, PID: 100 + i}, time.Second
		for _, step := range slices.Concat(actor.Steps, []step{{Exit: new(0)}}) {
			at += time.Duration(step.Sleep*float64(time.Second)) + 100*time.Microsecond
			switch {
			case step.Hang:
				at += time.Hour
			case at > now || rank.Exit != nil:
			case step.Stdout != "":
				rank.Stdout = append(rank.Stdout, Chunk{At: at, Data: []byte(step.Stdout)})
			case step.Stderr != "":
				rank.Stderr = append(rank.Stderr, Chunk{At: at, Data: []byte(step.Stderr)})
			case step.Exit != nil:
				rank.Exit = exited(at, *step.Exit)
			case step.Signal != "":
				rank.Exit = killed(at, unix.SignalNum(step.Signal))
			}
		}
		e.Ranks = append(e.Ranks, rank)
	}
	return e
}

// play acts a story out under a launcher that waits as Awaits says, and then stops the rest.
func (s story) play() Evidence {
	var exits []time.Duration
	failure := never
	for _, rank := range s.until(time.Minute).Ranks {
		if rank.Exit != nil {
			exits = append(exits, rank.Exit.At)
			if rank.Exit.Status != 0 {
				failure = min(failure, rank.Exit.At)
			}
		}
	}
	if failure == never {
		return s.until(time.Minute)
	}
	slices.Sort(exits)
	teardown := failure + 5*time.Second
	for _, at := range exits {
		if at >= failure && at < teardown && Awaits(s.until(at)) == WaitNone {
			teardown = at + time.Microsecond
		}
	}
	e := s.until(teardown)
	e.Teardown = teardown
	for i := range e.Ranks {
		if rank := &e.Ranks[i]; rank.Exit == nil {
			rank.Sent, rank.Exit = []SentSignal{{teardown, syscall.SIGTERM}}, killed(teardown+time.Millisecond, syscall.SIGTERM)
		}
	}
	return e
}

func diagnose(e Evidence) Verdict { return Conclude([]Findings{Examine(e)}, nil) }

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func (s story) check(t fataler, v Verdict) {
	t.Helper()
	want := s.Expect
	if v.Cause == nil {
		if want.Class != "none" {
			t.Fatalf("%s: no cause, want %s", s.Name, want.Class)
		}
		return
	}
	got := v.Cause
	wrongRank := want.Blameless && got.Rank != nil || want.Rank != nil && (got.Rank == nil || *got.Rank != *want.Rank)
	if got.Class != want.Class || wrongRank {
		wanted, _ := json.Marshal(want)
		t.Fatalf("%s: got %s (%s; %s), want %s", s.Name, got.Class, got.Summary, got.Error, wanted)
	}
}

func checkAdvice(t fataler, advice, wanted []string) {
	t.Helper()
	text := cmp.Or(strings.Join(advice, "\n"), "none")
	for _, want := range wanted {
		if words, banned := strings.CutPrefix(want, "!"); strings.Contains(text, words) == banned || want == "none" && text != want {
			t.Fatalf("got the advice %q, want %s", advice, want)
		}
	}
}

func TestStoriesGetTheirCauseAndCulprit(t *testing.T) {
	for _, s := range loadStories(t) {
		t.Run(s.Name, func(t *testing.T) {
			v := diagnose(s.play())
			s.check(t, v)
			if v.Cause != nil {
				checkAdvice(t, v.Cause.Advice, s.Expect.Advice)
				t.Log(v.Cause.Summary, "|", v.Cause.Location, "|", display.Clip(v.Cause.Error, 70), "|", v.Cause.Evidence, v.ExitStatus)
			}
		})
	}
}
