package host

import (
	"fmt"
	"testing"
)

func TestAKilledProcessIsDyingUntilItsLastThreadEnds(t *testing.T) {
	for _, c := range []struct {
		state            string
		threads, pending int
		want             bool
	}{
		{"S (sleeping)", 1, 0, false},
		{"T (stopped)", 1, 0x4000, false},
		{"R (running)", 1, 0x100, true},
		{"D (disk sleep)", 1, 0x4100, true},
		{"Z (zombie)", 2, 0x100, true},
		{"Z (zombie)", 1, 0x100, false},
	} {
		status := fmt.Appendf(nil, "Name:\tpython\nState:\t%s\nThreads:\t%d\nSigPnd:\t%016x\nShdPnd:\t%016x\n", c.state, c.threads, 0, c.pending)
		if isDying(status) != c.want {
			t.Errorf("%+v is misjudged", c)
		}
	}
}
