package keeper

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"muster/launcher/internal/display"
	"muster/launcher/internal/rendezvous"
)

const (
	// reachOutputSize is how much of the end of each stream is searched. A step may be printed well before a long traceback.
	reachOutputSize = 32 << 10
	// labelWords tell "eval epoch 1 step 50" from "train epoch 1 step 39".
	labelWords = 3
)

// counterPattern matches "epoch 3", "step: 1,070", "'global_step': 70", "Iter [70/900]" and tqdm's "| 70/900 [".
// Its groups are the name, the number and the total, and then a bar's number and total.
var counterPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:\b|_)(epoch|step|iter|iteration|batch)['"]?[:=]? *[\['"]? *(\d+(?:,\d{3}\b)*(?:\.\d+)?)(?:/ *(\d+))?` +
		`|\| *(\d+)/(\d+) \[`)
})

// ratePattern matches what stands before "step" in "tokens_per_step", "ms/step" and "train_loss_step".
var ratePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[^a-z])(?:per[ _-]|(?:time|loss|ms|s|secs?|seconds|tok|tokens|samples)[/_])$`)
})

// unitPattern matches what follows the number in "step 250ms" and "step 250 ms,", but not in "step 39 ms/step 250".
var unitPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:\w| m?s *(?:[,;|)]|$))`) })

// barPattern matches a tqdm bar to its end. What is printed next follows on the same line, and is no part of it.
var barPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+/\d+ \[[\d:]+<[^\]\r\n]*\]`) })

// reach is how far this node's ranks have got in the attempt.
func (n node) reach() (reach rendezvous.Reach) {
	if n.config.GiveUpAfter == 0 || len(n.attempt.streams) == 0 {
		return reach
	}
	if figures := n.steps.figures(1); figures != nil {
		reach.Steps = figures.Steps
	}
	for stream := range n.attempt.allStreams() {
		total, text := stream.Latest(reachOutputSize)
		if total > int64(len(text)) {
			text = text[bytes.IndexAny(text, "\r\n")+1:] // half a label would pass for a new counter
		}
		reach = reach.Join(printedReach(text))
	}
	return reach
}

// printedReach has the last value of each counter in a job's output.
func printedReach(output []byte) rendezvous.Reach {
	reach := rendezvous.Reach{Counters: map[string]float64{}}
	text := barPattern().ReplaceAllString(string(output), "$0\n")
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		for _, c := range countersIn(display.Plain(line)) {
			sum := sha256.Sum256([]byte(c.label)) // other nodes get it, and the output may hold secrets
			reach.Counters[fmt.Sprintf("%x", sum[:4])] = c.value
			if c.isEpoch {
				reach.Epoch = int64(c.value)
			} else {
				reach.Step = int64(c.value)
			}
		}
	}
	return reach
}

// counter is one printed count. Its label is the last words before the number, and the total.
type counter struct {
	label   string
	value   float64
	isEpoch bool
}

func countersIn(line string) (counters []counter) {
	var words []string
	var read int
	for _, at := range counterPattern().FindAllStringSubmatchIndex(line, -1) {
		group := func(i int) string { return line[max(0, at[2*i]):max(0, at[2*i+1])] }
		name, before := group(1), line[read:max(at[0], at[2])]
		words, read = append(words, plainWords(before+name)...), at[1]
		value, err := strconv.ParseFloat(strings.ReplaceAll(group(2)+group(4), ",", ""), 64)
		if err != nil || value >= 1e15 || name != "" && (ratePattern().MatchString(before) || unitPattern().MatchString(line[read:])) {
			continue
		}
		isEpoch := strings.EqualFold(name, "epoch")
		if !isEpoch && value != math.Floor(value) {
			continue
		}
		if strings.HasSuffix(before, "_") {
			value = math.Floor(value) // "epoch 0.4" counts, and "accuracy_epoch=0.4" does not
		}
		label := fmt.Sprint(words[max(0, len(words)-labelWords):], group(3), group(5))
		counters = append(counters, counter{label, value, isEpoch})
	}
	return counters
}

// plainWords leaves out those with a digit, as times, losses and ids differ from one attempt to the next.
func plainWords(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' }) {
		if strings.ContainsFunc(word, unicode.IsLetter) && !strings.ContainsFunc(word, unicode.IsDigit) {
			words = append(words, word)
		}
	}
	return words
}
