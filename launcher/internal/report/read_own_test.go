package report

import (
	"strings"
	"testing"
)

func TestALogWithItsOwnSummary(t *testing.T) {
	failed := must(readText(savedReport()))
	log := failedLog + failed.Summary(Style{Color: true, Kept: true})
	r := must(readText(log))
	if r.Outcome != Failed || r.ExitCode == 0 || r.Cause != nil || r.ID != failed.ID || r.Headline() != failed.Headline() {
		t.Fatalf("got %+v", r)
	}
	for _, text := range []string{r.Details(Style{}), string(must(r.JSON())), string(must(r.HTML()))} {
		if !strings.Contains(text, "train.py:88") || !strings.Contains(text, "muster report "+failed.ID) || strings.Contains(text, "café") {
			t.Errorf("got %s", text)
		}
	}

	store := Store{Dir: t.TempDir()}
	if store.Complete(r) != r {
		t.Error("it found a record in an empty store")
	}
	check(t, store.Save(failed))
	success := Build(runOf(Succeeded, Attempt{})).Summary(Style{})
	kept := store.Complete(must(readText(log + "muster: run 0000000a: 1 worker of a.py\n" + success)))
	if kept.ExitCode != failed.ExitCode || kept.Cause == nil || !strings.Contains(kept.Cause.Evidence[0], "a later run") {
		t.Errorf("got %+v", kept)
	}
	if r := must(readText(failedLog + success)); r.Outcome != Succeeded || r.ExitCode != 0 {
		t.Errorf("got %+v", r)
	}
}
