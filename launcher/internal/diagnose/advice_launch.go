package diagnose

import (
	"slices"
	"strings"

	"muster/launcher/internal/display"
)

// The advice of the signs, for a job of which only the output is known.
const (
	acceptLocalRank          = "read LOCAL_RANK from the environment, or accept both --local-rank and --local_rank"
	passLocalRank            = "add --pass-local-rank before the script, and it gets --local-rank=N as from torch.distributed.launch"
	passUnderscoredLocalRank = "add --pass-local-rank, and have the script accept --local-rank as well as --local_rank"
	installModule            = "install the module for the Python that the job runs, or activate the right environment"
	numberGPUs               = "add --gpu-ids index: the job needs numbers in CUDA_VISIBLE_DEVICES, and got UUIDs"
)

// mostFitted keeps the findings within their size. The culprit is among the first kinds.
const mostFitted = 4

// FitAdvice corrects the advice in a node's findings by how the job was started, which the output does not show.
func FitAdvice(f Findings, e Evidence) Findings {
	f.Kinds, f.BacksOff = slices.Clone(f.Kinds), e.Launch.BacksOff
	for i, k := range f.Kinds[:min(len(f.Kinds), mostFitted)] {
		at := slices.IndexFunc(e.Ranks, func(r Rank) bool { return r.Rank == k.First })
		if at < 0 || k.Detail.Error == "" {
			continue
		}
		raised := raisedWith(k.Detail, e.Ranks[at])
		advice := slices.DeleteFunc(slices.Clone(k.Detail.Advice), func(tip string) bool { return tip == numberGPUs })
		switch {
		case readsUUIDAsNumber(raised.Text, k.Detail.Error, e.Launch.GPUs):
			advice = slices.Insert(advice, 0, e.Launch.gpuAdvice(k.Detail.Error, e.Solo))
		case lacksLocalRank(raised.Text, k.Detail.Error):
			advice = slices.Insert(advice, 0, passLocalRank)
		}
		for j, tip := range advice {
			advice[j] = e.Launch.fit(tip, raised.Python, e.Worker != nil)
		}
		f.Kinds[i].Detail.Advice = slices.DeleteFunc(advice, func(tip string) bool { return tip == "" })
	}
	return f
}

// raisedWith returns the hook's record of an error, or else the lines that were printed with it.
func raisedWith(d detail, r Rank) Dump {
	const enough = 200 // the error may have been cut after that
	for _, dump := range r.Raised {
		if strings.Contains(dump.Text, d.Error[:min(len(d.Error), enough)]) {
			return dump
		}
	}
	return Dump{Text: strings.Join(d.LastLines, "\n")}
}

// fit returns nothing for advice that cannot help. ownRanks says that the ranks are not muster's workers.
func (l Launch) fit(tip, python string, ownRanks bool) string {
	wantsLocalRank := tip == passLocalRank || tip == passUnderscoredLocalRank
	switch {
	case tip == installModule && python != "":
		return "install the module for the Python that ran, " + display.Clip(python, 240) + ", or activate the right environment"
	case tip == installModule && l.Python != "":
		return "install the module for the job's Python, or activate the right environment; muster started " + display.Clip(l.Python, 240)
	case wantsLocalRank && (l.Wrapped || ownRanks):
		return "the job's own launcher must pass the local rank, or the script must read LOCAL_RANK from the environment"
	case tip == passUnderscoredLocalRank && l.PassedLocalRank:
		return "it was given --local-rank, and takes only --local_rank: have it accept both"
	case wantsLocalRank && l.PassedLocalRank:
		return ""
	case tip == acceptLocalRank && l.PassedLocalRank:
		return "drop --pass-local-rank if the script reads LOCAL_RANK; else have it accept both --local-rank and --local_rank"
	}
	return tip
}

func (l Launch) gpuAdvice(message string, solo bool) string {
	switch {
	case strings.HasPrefix(strings.ToUpper(refusedNumber(message)), "M"):
		return "the job needs numbers in CUDA_VISIBLE_DEVICES, and a MIG instance has none: run on whole GPUs with --gpu-ids index, or make it accept UUIDs"
	case l.ChoseGPUs && l.AskedForIndices:
		return "the job needs numbers in CUDA_VISIBLE_DEVICES: see what else puts UUIDs there"
	case l.ChoseGPUs || len(l.GPUs) == 0:
		return numberGPUs
	case solo || l.Wrapped:
		return "add --solo --gpus all --gpu-ids index: the job needs numbers in CUDA_VISIBLE_DEVICES, and inherited UUIDs"
	}
	return "add --gpus all --gpu-ids index: the job needs numbers in CUDA_VISIBLE_DEVICES, and inherited UUIDs"
}

// refusedNumber returns the text that int() or argparse could not read as a number.
func refusedNumber(message string) string {
	for _, lead := range []string{"invalid literal for int() with base 10: '", "invalid int value: '"} {
		if _, rest, found := strings.Cut(message, lead); found {
			text, _, _ := strings.Cut(rest, "'")
			return text
		}
	}
	return ""
}

// readsUUIDAsNumber tells a GPU's UUID, or its start, from a name such as gpu-node7.
func readsUUIDAsNumber(traceback, message string, gpus []string) bool {
	const prefix, firstGroup = len("GPU-"), 8
	text, _, _ := strings.Cut(refusedNumber(message), ",")
	folded := strings.ToLower(text)
	given := slices.ContainsFunc(gpus, func(gpu string) bool { return strings.HasPrefix(strings.ToLower(gpu), folded) })
	if len(text) <= prefix {
		return text != "" && given && strings.Contains(traceback, "CUDA_VISIBLE_DEVICES")
	}
	if !strings.HasPrefix(folded, "gpu-") && !strings.HasPrefix(folded, "mig-") {
		return false
	}
	id := strings.TrimPrefix(folded[prefix:], "gpu-")
	digits := len(id) - len(strings.TrimLeft(id, "0123456789abcdef"))
	return given || digits == firstGroup || digits == len(id) && digits >= firstGroup/2 && text[:prefix] != folded[:prefix]
}

// lacksLocalRank is true where a script chose its GPU by an argument that kept its default, None or -1.
func lacksLocalRank(traceback, message string) bool {
	return containsAny(traceback, "args.local_rank)", "args.local_rank}") && containsAny(strings.ReplaceAll(message, ": ", ":"),
		"or an integer, but got:None", "Device index must not be negative", "Invalid device string:'cuda:None'", "Invalid device string:'cuda:-1'")
}
