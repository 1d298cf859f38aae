// Package reports tests the exit report's forms, "muster report" and the examples through the built binary.
package reports

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"muster/cmd/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const traceback = `Traceback (most recent call last):
  File "train.py", line 12, in main
    step()
ValueError: the labels are out of range
`

// fail runs a job whose rank 1 prints the text and fails, and returns the id that its summary points to.
func fail(t *testing.T, job *e2e.Job, text string, flags ...string) string {
	t.Helper()
	job.Write("last-words", text)
	script := `[ $RANK = 1 ] || exec sleep 600; cat last-words >&2; exit 3`
	result := job.Run(append(flags, "--nproc-per-node", "2", "sh", "-c", script)...).Expect(3)
	pointer := regexp.MustCompile(`full report: muster report (\w+)\n$`).FindStringSubmatch(result.Stderr)
	if pointer == nil {
		t.Fatalf("the summary does not end with its run:\n%s", result.Stderr)
	}
	return pointer[1]
}

func TestReportShowsAnyKeptRun(t *testing.T) {
	job := e2e.NewJob(t)
	job.Run("report").Expect(1, "no run is on record")
	id := fail(t, job, traceback, "--report", "first.json")
	job.Run("echo", "second").Expect(0)

	job.Run("report").Expect(0, "succeeded", "echo second")
	for _, name := range []string{id, id[:6], "first.json"} {
		job.Run("report", name).Expect(0, "failed", "train.py:12", "the labels are out of range")
	}
	for _, args := range [][]string{{"report", id, "--json"}, {"report", "--json", id}, {"report", "first.json", "--json"}} {
		if got := job.Run(args...).Expect(0).Stdout; got != job.Read("first.json") {
			t.Errorf("%v differs from --report:\n%s", args, got)
		}
	}
	job.Run("report", id, "--html", "page.html").Expect(0)
	if !strings.Contains(job.Read("page.html"), "train.py:12") {
		t.Error("the page lacks the location")
	}

	if rows := strings.Split(job.Run("report", "--list").Expect(0).Stdout, "\n"); len(rows) != 4 ||
		!strings.Contains(rows[1], "echo second") || !strings.HasPrefix(rows[2], id) || !strings.Contains(rows[2], "python-exception") {
		t.Errorf("the list is %q", rows)
	}
	var listing []struct {
		ID string `json:"run_id"`
	}
	e2e.Check(t, json.Unmarshal([]byte(job.Run("report", "--list", "--json").Expect(0).Stdout), &listing))
	if len(listing) != 2 || listing[1].ID != id {
		t.Errorf("the list is %v", listing)
	}
}

func TestReportDiagnosesALog(t *testing.T) {
	job := e2e.NewJob(t)
	job.Write("slurm-1.out", `{"version": 2, "outcome": "ok", "exit_code": 0}`+"\n"+traceback)
	job.Run("report", "slurm-1.out").Expect(0, "ValueError: the labels are out of range", "train.py:12")

	piped := job.Command(e2e.Binary(), "report", "-", "--json")
	piped.Stdin = strings.NewReader(traceback)
	job.Launch(piped).Wait().Expect(0, `"class": "python-exception"`)

	job.Write("healthy.out", "step 1\nstep 2\n")
	job.Run("report", "healthy.out").Expect(0, "found no failure")
}

func TestReportOfMustersOwnOutputGivesItsVerdict(t *testing.T) {
	job := e2e.NewJob(t)
	result := job.Run("--report", "saved.json", "sh", "-c", "exit 3").Expect(3)
	job.Write("slurm-1.out", result.Stderr)
	if got := job.Run("report", "slurm-1.out", "--json").Expect(0).Stdout; got != job.Read("saved.json") {
		t.Errorf("with its record, it opens as:\n%s", got)
	}
	job.Write("elsewhere.out", regexp.MustCompile(`muster report \w+`).ReplaceAllString(result.Stderr, "muster report 00000000"))
	job.Run("report", "elsewhere.out").Expect(0, "exited with code 3", "muster report 00000000")
}

func TestReportOpensWhatWasCompressedOrPasted(t *testing.T) {
	job := e2e.NewJob(t)
	fail(t, job, traceback, "--report", "saved.json")
	saved := job.Read("saved.json")
	job.Write("issue.md", "It failed again:\r\n\r\n```json\r\n"+saved+"```\r\n")
	job.Write("cut.log", traceback)
	job.Launch(job.Command("sh", "-c", "gzip saved.json cut.log && truncate -s -8 cut.log.gz")).Wait().Expect(0)
	for _, name := range []string{"saved.json.gz", "issue.md"} {
		if got := job.Run("report", name, "--json").Expect(0).Stdout; got != saved {
			t.Errorf("%s opens as:\n%s", name, got)
		}
	}
	job.Run("report", "cut.log.gz").Expect(0, "train.py:12", "cut short")
}

func TestReportRefusesBadInputInOneLine(t *testing.T) {
	job := e2e.NewJob(t)
	fail(t, job, traceback, "--report", "whole.json")
	job.Write("cut.json", job.Read("whole.json")[:300])
	job.Write("newer.json", `{"version": 99, "outcome": "failed", "restarts": "one"}`)
	e2e.Check(t, os.Mkdir(job.Path("folder"), 0o755))
	for _, c := range []struct {
		args   string
		status int
		text   string
	}{
		{"no-such-run", 1, "--list"},
		{"cut.json", 1, "damaged"},
		{"newer.json", 1, "newer muster"},
		{"folder", 1, "is a directory"},
		{"--html missing/page.html", 1, "create its folder"},
		{"whole.json --html whole.json", 1, "overwrite"},
		{"whole.json cut.json", 2, "one run or file"},
		{"--list whole.json", 2, "--list"},
		{"whole.json --jsno", 2, "jsno"},
		{"whole.json --html", 2, "html"},
	} {
		result := job.Run(strings.Fields("report "+c.args)...).Expect(c.status, c.text)
		if result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
			t.Errorf("report %s printed:\n%s%s", c.args, result.Stdout, result.Stderr)
		}
	}
}

func TestAForgottenNameOverwritesNothing(t *testing.T) {
	job := e2e.NewJob(t)
	job.Write("train.py", "pass\n")
	const log = "<frozen runpy>:128: RuntimeWarning\n" + traceback
	job.Write("job.log", log)
	job.Run("--report", "train.py", "true").Expect(2, "would overwrite the script")
	job.Run("--report", "train.py", "no-such-command") // either mistake may be named
	job.Run("--report", "missing/r.json", "--report-html", "train.py", "true").Expect(2)
	job.Run("true").Expect(0)
	job.Run("report", "--html", "job.log").Expect(1, "would overwrite")
	if job.Read("train.py") != "pass\n" || job.Read("job.log") != log {
		t.Error("a file has changed")
	}
	job.Run("report", "--html", "page").Expect(0)
	job.Run("report", "--html", "page").Expect(0)
}
