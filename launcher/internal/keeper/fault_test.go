package keeper

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/rendezvous"
)

func faultOf(cause diagnose.Cause, ranks ...diagnose.RankVerdict) rendezvous.Fault {
	encoded, _ := json.Marshal(diagnose.Verdict{Cause: &cause, Ranks: ranks})
	return classify(encoded)
}

func TestOnlySomeClassesCountAgainstANode(t *testing.T) {
	for kind, classes := range map[rendezvous.FaultKind][]diagnose.Class{
		rendezvous.HardwareFault:     {diagnose.GPUHardware},
		rendezvous.PossibleNodeFault: {diagnose.NativeCrash, diagnose.CUDAError, diagnose.Hang, diagnose.CollectiveTimeout, diagnose.Network},
		rendezvous.JobFault: {
			diagnose.PythonException, diagnose.Usage, diagnose.CUDAOOM, diagnose.HostOOM, diagnose.Killed, diagnose.ExitCode, diagnose.NaNLoss,
			diagnose.CollectiveMismatch, diagnose.NodeLost, diagnose.ShmExhausted,
		},
	} {
		for _, class := range classes {
			if sure, unsure := faultOf(diagnose.Cause{Class: class, Certain: true}), faultOf(diagnose.Cause{Class: class}); sure.Kind != kind || unsure.Kind != min(kind, rendezvous.PossibleNodeFault) {
				t.Errorf("%s is of the kind %d, and if uncertain of %d", class, sure.Kind, unsure.Kind)
			}
		}
	}
	fault := faultOf(diagnose.Cause{Rank: new(3)}, diagnose.RankVerdict{Rank: 0, Role: diagnose.KnockOn},
		diagnose.RankVerdict{Rank: 2, Role: diagnose.Culprit}, diagnose.RankVerdict{Rank: 3, Role: diagnose.Culprit})
	if !slices.Equal(fault.Ranks, []int{3, 2}) {
		t.Errorf("the culprits are %v", fault.Ranks)
	}
}

func TestWhichFailuresAreAlike(t *testing.T) {
	first := diagnose.Cause{Class: diagnose.PythonException, Rank: new(0), Location: "train.py:8", Error: "KeyError: 'labels'"}
	for name, c := range map[string]struct {
		change func(*diagnose.Cause)
		alike  bool
	}{
		"another rank":      {func(c *diagnose.Cause) { c.Rank = new(5) }, true},
		"another message":   {func(c *diagnose.Cause) { c.Error = "KeyError: 'image 17'" }, true},
		"another exception": {func(c *diagnose.Cause) { c.Error = "OSError: 'labels'" }, false},
		"another line":      {func(c *diagnose.Cause) { c.Location = "train.py:9" }, false},
		"another class":     {func(c *diagnose.Cause) { c.Class = diagnose.DiskFull }, false},
	} {
		second := first
		if c.change(&second); (faultOf(first).Likeness == faultOf(second).Likeness) != c.alike {
			t.Errorf("%s: want alike to be %v", name, c.alike)
		}
	}
}

func TestTheLastPrintedStepIsRead(t *testing.T) {
	for output, want := range map[string][2]int64{
		"step 9 loss 0.5\nstep 10 loss 0.4\n":                     {0, 10},
		"Epoch [3/90] Iter [70/900]":                              {3, 70},
		"Epoch: [3][  70/5005]\tTime 0.4":                         {3, 0},
		"{'loss': 0.3, 'global_step': 1200, 'epoch': 2.4}":        {2, 1200},
		" 12%|██        | 120/1000 [00:31<03:50,  3.81it/s]":      {0, 120},
		"Epoch 4:  40%|████      | 40/100 [00:04<00:06]":          {4, 40},
		" iteration      500/   10000 | consumed samples: 128000": {0, 500},
		"step=70\n    if step == 300:\nKeyError: 'labels'":        {0, 70},
		"step 70 | step time: 31 | max_steps=900 | batch size 64": {0, 70},
		"footstep 3, step 99999999999999999999":                   {},
	} {
		if got := printedReach([]byte(output)); [2]int64{got.Epoch, got.Step} != want {
			t.Errorf("%q: got %+v, want %v", output, got, want)
		}
	}
}

func TestARiseInAnyCounterIsProgressButNotInATimingOrLoss(t *testing.T) {
	const bar = "100%|██████████| 50/50 [00:01<00:00, 41.3it/s]"
	// Each # is 19 in one attempt and 39 in the next. A NUL parts the two streams.
	for output, further := range map[string]bool{
		"step # loss 0.5 time/step 0.25s":                           true,
		"step # ms/step 250":                                        true,
		"step # | tokens_per_step 4096":                             true,
		"step # | last_step 4096":                                   true,
		"step 1,0# loss 0.5":                                        true,
		"train/step #\x00" + bar:                                    true,
		"\x1b[32mstep\x1b[0m #\x00eval: " + bar:                     true,
		"train epoch 1 step #\neval epoch 1 step 50":                true,
		"Iter [#/900]\nIter [50/50]":                                true,
		"{'loss': '3.4', 'epoch': '0.#'}":                           true,
		" 2%|▏  | #/900 [00:01<00:09]\r" + bar:                      true,
		" 2%|▏  | #/50 [00:01<00:09]\nWriting model shards: " + bar: true,

		"step 7 loss 0.# time/step #.25s":        false,
		"step 7 ms/step # tokens_per_step #":     false,
		"step 7, time per step: #":               false,
		"step 7 (data 3 ms, step # ms) iter #ms": false,
		"step 7 | batch 1.#":                     false,
		"12:00:# run-#f pid=# loss -0.# step 7":  false,
		"loss 0.#: " + bar:                       false,
		"Epoch 2: 14%|█ | 7/50 [00:#<00:09, train_loss_step=#.0, acc_epoch=0.#]": false,
	} {
		reachAt := func(number string) (reach rendezvous.Reach) {
			for stream := range strings.SplitSeq(strings.ReplaceAll(output, "#", number), "\x00") {
				reach = reach.Join(printedReach([]byte(stream)))
			}
			return reach
		}
		if reachAt("39").Beyond(reachAt("19")) != further || reachAt("19").Beyond(reachAt("39")) {
			t.Errorf("%q: got %+v, then %+v", output, reachAt("19"), reachAt("39"))
		}
	}
	if printedReach([]byte(bar + "step 7")).Beyond(printedReach([]byte(bar + "\nstep 7"))) {
		t.Error("a line that follows a bar is taken for another counter")
	}
}
