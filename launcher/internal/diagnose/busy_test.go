package diagnose

import (
	"strings"
	"testing"
	"time"
)

func TestABusyJobIsNoCertainHang(t *testing.T) {
	reduce := dumpAt(50, "distributed/distributed_c10d.py all_reduce")
	backward := dumpAt(70, "autograd/graph.py _engine_run_backward", "_tensor.py backward")
	item, own := dumpAt(80), dumpAt(90)
	// A PID of 0 stands for the rank's own.
	cpu, network, child := Busy{Command: "python", Cores: 1}, Busy{Command: "python", NetworkBytes: 3 << 20}, Busy{PID: 7, Command: "\x1b[2Jxz", Cores: 2}
	for name, c := range map[string]struct {
		dumps   []string
		busy    map[int]Busy
		rank    int
		certain bool
		first   string // of the evidence
	}{
		"computing":                  {[]string{own}, map[int]Busy{0: cpu}, 0, false, "process 100 (python) used 1.0 cores throughout"},
		"downloading with no stack":  {[]string{""}, map[int]Busy{0: network}, 0, false, "process 100 (python) moved 3 MiB over the network"},
		"alone in backward":          {[]string{backward}, map[int]Busy{0: cpu}, 0, false, "used 1.0 cores"},
		"all in backward":            {[]string{backward, backward}, map[int]Busy{0: cpu, 1: cpu}, unknown, false, "used 1.0 cores"},
		"one of two at one line":     {[]string{own, own}, map[int]Busy{1: network}, unknown, false, "process 101"},
		"the straggler":              {[]string{reduce, own}, map[int]Busy{0: cpu, 1: cpu}, 1, false, "process 101"},
		"a waiting rank's child":     {[]string{reduce, own}, map[int]Busy{0: child}, 1, false, "process 7 (xz) used 2.0 cores"},
		"a collective that moves":    {[]string{reduce, reduce}, map[int]Busy{0: network}, unknown, false, "over the network"},
		"all spin in a collective":   {[]string{reduce, reduce}, map[int]Busy{0: cpu, 1: cpu}, unknown, true, "nothing made progress"},
		"the others spin":            {[]string{reduce, own, backward}, map[int]Busy{0: cpu, 2: cpu}, 1, true, "nothing made progress"},
		"the others spin at a value": {[]string{item, item, own}, map[int]Busy{0: cpu, 1: cpu}, 2, false, "nothing made progress"},
	} {
		t.Run(name, func(t *testing.T) {
			e := stalled(c.dumps...)
			var nodes []Findings
			for i := range e.Ranks {
				if b, ok := c.busy[i]; ok {
					if b.PID == 0 {
						b.PID = e.Ranks[i].PID
					}
					e.Ranks[i].Busy = []Busy{b}
				}
				node := e
				node.Node, node.Ranks = i, e.Ranks[i:i+1]
				nodes = append(nodes, overTheWire(t, Examine(node)))
			}
			for _, v := range []Verdict{diagnose(e), Conclude(nodes, nil)} {
				expect(t, v, Hang, c.rank)
				expectCertainty(t, v, c.certain)
				busy := c.first != "nothing made progress"
				if got := v.Cause; !strings.Contains(got.Evidence[0], c.first) || strings.Contains(got.Summary, "was busy") != busy ||
					strings.Contains(got.Advice[0], "MUSTER_HEARTBEAT_FILE") != busy {
					t.Errorf("got %+v", got)
				}
			}
		})
	}
}

func TestBusyRanksMayNotNeedTheOneThatLeft(t *testing.T) {
	e := stalled(dumpAt(90), dumpAt(90), "")
	e.Ranks[2] = Rank{Rank: 2, Exit: exited(time.Second, 0)}
	e.Ranks[0].Busy = []Busy{{PID: 100, Command: "python", Cores: 1}}
	v := diagnose(e)
	expect(t, v, ExitCode, 2, "in rank 0, process 100 (python) used")
	expectCertainty(t, v, false)
}
