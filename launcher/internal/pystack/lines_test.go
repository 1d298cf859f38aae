package pystack

import (
	"encoding/json"
	"os/exec"
	"testing"

	"pgregory.net/rapid"

	"muster/launcher/internal/pythons"
)

func TestEveryInstructionHasTheLineThatPythonGivesIt(t *testing.T) {
	pythons.Each(t, func(t *testing.T, python string) {
		printed, err := exec.Command(python, "testdata/tables.py").Output()
		check(t, err)
		var codes []struct {
			Minor, First int
			Table        []byte
			Lines        []int
		}
		check(t, json.Unmarshal(printed, &codes))
		for _, code := range codes {
			for i, want := range code.Lines {
				if got, ok := lineAt(code.Minor, code.Table, code.First, 2*i); ok && got != want || !ok && want != 0 {
					t.Fatalf("instruction %d of the code at line %d: got %d, %v, want %d", i, code.First, got, ok, want)
				}
			}
		}
	})
}

// A table that is cut short, or is no table at all, must not crash the keeper.
func TestLinesEndWithTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		minor, table := rapid.IntRange(8, 14).Draw(t, "minor"), rapid.SliceOf(rapid.Byte()).Draw(t, "table")
		offset := rapid.IntRange(-2, 300*len(table)).Draw(t, "offset")
		if _, ok := lineAt(minor, table, 1, offset); ok && (offset < 0 || minor >= 10 && offset >= 255*len(table)) {
			t.Fatal("got a line for an instruction that the table cannot cover")
		}
	})
}
