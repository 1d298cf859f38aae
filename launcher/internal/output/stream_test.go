package output

import (
	"testing"
	"time"
)

func TestAnUnfinishedLineWaitsOnlyWhereOtherTextCanBreakIt(t *testing.T) {
	for name, c := range map[string]struct {
		alone, terminal, streamsMeet bool
		want                         time.Duration
	}{
		"one rank into two files": {alone: true},
		"one rank into one file":  {alone: true, streamsMeet: true, want: holdAlone},
		"one rank on a terminal":  {alone: true, terminal: true, streamsMeet: true, want: holdAlone},
		"ranks on a terminal":     {terminal: true, streamsMeet: true, want: holdOnTerminal},
		"ranks into two files":    {want: holdElsewhere},
	} {
		if got := holdTime(c.alone, c.terminal, c.streamsMeet); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
