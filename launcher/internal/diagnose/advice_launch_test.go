package diagnose

import (
	"strings"
	"testing"
	"time"
)

func TestAdviceFitsTheLaunch(t *testing.T) {
	raises := func(source, message string) string {
		return "Traceback (most recent call last):\n  File \"/srv/job/train.py\", line 7, in <module>\n    " + source + "\n" + message + "\n"
	}
	notInt := func(text string) string {
		return raises("int(x)", "ValueError: invalid literal for int() with base 10: '"+text+"'")
	}
	const uuid, required = "GPU-52a3a85d-3c55-ca3a-a955-82c69ed360fc", "train.py: error: the following arguments are required: "
	chosen, passed := Launch{GPUs: []string{uuid}, ChoseGPUs: true}, Launch{PassedLocalRank: true}
	noModule := raises("import x", "ModuleNotFoundError: No module named 'x'")
	noDevice := raises("torch.cuda.set_device(args.local_rank)", "ValueError: Expected a torch.device with a specified index or an integer, but got:None")
	for name, c := range map[string]struct {
		launch         Launch
		output, python string
		want, never    string
	}{
		"a UUID":                 {Launch{}, notInt(uuid), "", "add --gpu-ids index", ""},
		"in lower case":          {Launch{}, notInt(strings.ToLower(uuid)), "", "add --gpu-ids index", ""},
		"cut short":              {Launch{}, notInt("GPU-52a3"), "", "add --gpu-ids index", ""},
		"both":                   {chosen, notInt("gpu-52"), "", "add --gpu-ids index", ""},
		"its first letter":       {chosen, strings.Replace(notInt("G"), "int(x)", `int(environ["CUDA_VISIBLE_DEVICES"][0])`, 1), "", "add --gpu-ids index", ""},
		"as an argument":         {chosen, "train.py: error: argument --gpu: invalid int value: '" + uuid + "'\n", "", "add --gpu-ids index", ""},
		"inherited":              {Launch{GPUs: []string{uuid}}, notInt(uuid), "", "add --gpus all --gpu-ids index", ""},
		"of a MIG instance":      {chosen, notInt("MIG-" + uuid + "/1/0"), "", "whole GPUs with --gpu-ids index", ""},
		"despite the flag":       {Launch{ChoseGPUs: true, AskedForIndices: true}, notInt(uuid), "", "what else", "--gpu-ids"},
		"a host's name":          {chosen, notInt("gpu-a100-07"), "", "", "--gpu-ids"},
		"a unit":                 {chosen, notInt("G"), "", "", "--gpu-ids"},
		"a required rank":        {Launch{}, required + "--data, --local_rank/--local-rank\n", "", "add --pass-local-rank before", ""},
		"with an underscore":     {Launch{}, required + "--local_rank\n", "", "add --pass-local-rank, and", ""},
		"that was passed":        {passed, required + "--local_rank\n", "", "accept both", "--pass-local-rank"},
		"behind a launcher":      {Launch{Wrapped: true}, required + "--local-rank\n", "", "own launcher", "--pass-local-rank"},
		"another argument":       {Launch{}, required + "--local-rank-file\n", "", "", "--pass-local-rank"},
		"an unwanted rank":       {passed, "train.py: error: unrecognized arguments: --local-rank=0\n", "", "drop --pass-local-rank", ""},
		"a rank left at None":    {Launch{}, noDevice, "", "add --pass-local-rank", ""},
		"though it was passed":   {passed, noDevice, "", "", "--pass-local-rank"},
		"a missing module":       {Launch{Python: "/shims/python"}, noModule, "/venv/bin/python", "that ran, /venv/bin/python,", "shims"},
		"without the hook":       {Launch{Python: "/shims/python"}, noModule, "", "muster started /shims/python", ""},
		"nor a known executable": {Launch{}, noModule, "", installModule, ""},
	} {
		rank := Rank{PID: 10, Exit: exited(2*time.Second, 1), Stderr: []Chunk{{At: time.Second, Data: []byte(c.output)}}}
		if c.python != "" {
			rank.Raised = []Dump{{PID: 10, Text: c.output, At: time.Second, Python: c.python}}
		}
		e := Evidence{Dir: "/srv/job", WorldSize: 1, Launch: c.launch, Ranks: []Rank{rank}}
		advice := strings.Join(Conclude([]Findings{FitAdvice(Examine(e), e)}, nil).Cause.Advice, "\n")
		if !strings.Contains(advice, c.want) || c.never != "" && strings.Contains(advice, c.never) {
			t.Errorf("%s: got %q, want %q and no %q", name, advice, c.want, c.never)
		}
	}
}
