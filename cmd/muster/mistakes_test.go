package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFirstWordThatNamesNothingMayBeASubcommand(t *testing.T) {
	programs := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("PATH", programs)
	for _, path := range []string{filepath.Join(programs, "stat"), "reports"} {
		if err := os.WriteFile(path, nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for word, want := range map[string]string{
		"stauts": "status", "log": "logs", "Doctor": "doctor", "train": "", "python": "", "./status": "", "--report": "", "report.py": "", "stat": "", "reports": "",
	} {
		if got := meantSubcommand(word); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestASubcommandNamesTheFlagThatItRefuses(t *testing.T) {
	for flag, want := range map[string]string{
		"--tail":    `logs has no flag named "tail"; see muster logs --help`,
		"--folow":   `logs has no flag named "folow"; did you mean --follow?`,
		"--\x1b[2J": `logs has no flag named "\x1b[2J"; see muster logs --help`,
		"--rank":    "--rank needs a value; see muster logs --help",
	} {
		if err := runSubcommand([]string{"logs", flag}); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", flag, err, want)
		}
	}
}
