package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	ownStart = "muster: run 444eedd2: 3 workers of b.py, OMP_NUM_THREADS=1\n"
	ownSteps = "step 1 loss 0.7\nstep 2 loss 0.6\nstep 3 loss 0.5\nstep 4 loss 0.4\n"
	hungEnd  = `muster: failed after 12s: rank 1 probably made a collective call that the others
        did not

  output   Traceback (most recent call last):
             File "/srv/job/b.py", line 12, in train
           FileNotFoundError: [Errno 2] No such file or directory: 'cache.bin'

  rank 1      SIGTERM  cause: stood still
  reclaimed 3 processes · full report: muster report 444eedd2
`
	hungHeadline = "failed after 12s: rank 1 probably made a collective call that the others did not"
	hungRun      = ownStart + ownSteps + hungEnd
	goodEnd      = "muster: succeeded after 3.1s\n        trained 4 steps at 60 ms\n"
	goodRun      = ownStart + valueError + goodEnd
	stoppedEnd   = "muster: stopped by SIGTERM after 1h 00m\n\n  ranks 0-2  SIGTERM  stopped\n"
)

func labelled(text string, label func(line int) string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, label(len(lines))+line)
	}
	return lines
}

func TestASummaryOfMusterIsQuotedBehindAnyLabel(t *testing.T) {
	want := readLog(t, strings.NewReader(hungRun)).Own
	if want == nil || want.Headline != hungHeadline || want.RunID != "444eedd2" || len(want.Lines) != 5 {
		t.Fatalf("got %+v", want)
	}
	for _, label := range []string{" 3: ", "node7: ", "[pod/trainer-0/main] ", "trainer-1  | ", "[1,0]<stderr>:",
		"2027-01-01T01:22:NN.000000000Z ", "Jan 01 01:22:NN node7 train[12]: "} {
		lines := labelled(hungRun, func(line int) string { return strings.Replace(label, "NN", fmt.Sprint(10+line), 1) })
		v := readLog(t, strings.NewReader(strings.Join(lines, "")))
		if v.Cause != nil || v.Own == nil || v.Own.Headline != want.Headline || !slices.Equal(v.Own.Lines, want.Lines) {
			t.Errorf("%q: got %+v and %+v", label, v.Cause, v.Own)
		}
	}
}

func TestSummariesOfNodesMayInterleave(t *testing.T) {
	lines := labelled(hungRun, func(int) string { return "" })
	var log strings.Builder
	for _, line := range lines {
		log.WriteString("0: " + line + "1: " + strings.ReplaceAll(line, "444eedd2", "555eedd2"))
	}
	if v := readLog(t, strings.NewReader(log.String())); v.Own == nil || v.Own.Headline != hungHeadline || v.Own.RunID != "555eedd2" || len(v.Own.Lines) != 5 {
		t.Errorf("got %+v and %+v", v.Cause, v.Own)
	}
}

func TestWhichRunOfMusterCounts(t *testing.T) {
	const (
		timeLimit = "slurmstepd: error: *** JOB 42 ON node7 CANCELLED AT 2027-01-01T01:22:11 DUE TO TIME LIMIT ***\n"
		srunExit  = "srun: error: node7: task 0: Exited with exit code 124\n"
	)
	for name, c := range map[string]struct {
		log, says string
		later     bool
	}{
		"a success with a traceback":   {goodRun, "succeeded after 3.1s", false},
		"srun's word of the exit":      {hungRun + srunExit, hungHeadline, false},
		"a next command that fails":    {hungRun + keyError, hungHeadline, false},
		"another node that is stopped": {hungRun + stoppedEnd, hungHeadline, false},
		"a success, then a failure":    {goodRun + hungRun, hungHeadline, false},
		"a failure, then a success":    {hungRun + goodRun, hungHeadline, true},
		"a failure, then no end":       {hungRun + ownStart + ownSteps, hungHeadline, true},
		"a success, then no end":       {goodRun + ownStart + ownSteps, "", false},
		"two quiet failures":           {"muster: failed after 2s: rank 0 raised KeyError\n" + hungEnd, hungHeadline, false},
		"a later run with no summary":  {hungRun + ownStart + keyError, "a process raised KeyError", false},
		"a later run without muster":   {hungRun + ownSteps + keyError, "a process raised KeyError", false},
		"an error after a success":     {goodRun + keyError, "a process raised KeyError", false},
		"an error before a success":    {keyError + goodRun, "a process raised KeyError", true},
		"a stop":                       {ownStart + stoppedEnd + srunExit, "stopped by SIGTERM after 1h 00m", false},
		"a stop that Slurm explains":   {ownStart + timeLimit + stoppedEnd + stoppedEnd + srunExit, "cancelled by Slurm", false},
		"a refusal":                    {"muster: refused to start: 1 check failed\n", "refused to start: 1 check failed", false},
		"an error that quotes one":     {strings.Replace(valueError, "no answer", "muster: failed after 2s", 1), "a process raised ValueError", false},
	} {
		v, says, later := readLog(t, strings.NewReader(c.log)), "", false
		if v.Own != nil {
			says, later = v.Own.Headline, v.Own.Note != ""
		} else if v.Cause != nil {
			says, later = v.Cause.Summary, slices.Contains(v.Cause.Evidence, laterRunNote)
		}
		if !strings.Contains(says, c.says) || c.says == "" && says != "" || later != c.later {
			t.Errorf("%s: got %q, and a later run is %v", name, says, later)
		}
	}
}

func TestASummaryConfirmsOnlyTheCauseThatItNames(t *testing.T) {
	const same = "muster: failed after 2s: rank 1 raised KeyError\n\n  where    train.py:7 in <module>\n  error    KeyError: 'labels'\n"
	for name, c := range map[string]struct {
		old, new           string
		confirmed, certain bool
	}{
		"the same":          {"", "", true, true},
		"with a doubt":      {"raised KeyError", "raised KeyError, and probably failed first", true, false},
		"another failure":   {"raised KeyError", "held up the others", false, false},
		"another message":   {"'labels'", "'ckpt'", false, false},
		"wrapped":           {" 'labels'", "\n           'labels'", true, true},
		"a shorter message": {" 'labels'", "", false, false},
		"another file":      {"train.py", "rain.py", false, false},
		"another line":      {"train.py:7", "train.py:8", false, false},
		"a success":         {"failed after 2s", "succeeded after 2s", false, false},
	} {
		cause := readLog(t, strings.NewReader(ownStart+keyError+strings.Replace(same, c.old, c.new, 1))).Own.Confirmed().Cause
		if (cause != nil) != c.confirmed || cause != nil && cause.Certain != c.certain {
			t.Errorf("%s: got %+v", name, cause)
		}
	}
}
