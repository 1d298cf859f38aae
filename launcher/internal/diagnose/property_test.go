package diagnose

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The same cases run every time, unless -rapid.seed asks for others.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// rewrite changes the bytes of every chunk of a job.
func rewrite(e *Evidence, change func(rank int, chunk Chunk) []Chunk) {
	for i := range e.Ranks {
		for _, stream := range []*[]Chunk{&e.Ranks[i].Stdout, &e.Ranks[i].Stderr} {
			var changed []Chunk
			for _, chunk := range *stream {
				changed = append(changed, change(i, chunk)...)
			}
			*stream = changed
		}
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	stories := loadStories(t)
	rapid.Check(t, func(t *rapid.T) {
		e := rapid.SampledFrom(stories).Draw(t, "story").play()
		want, size := diagnose(e), rapid.IntRange(1, 200).Draw(t, "size")
		rewrite(&e, func(_ int, chunk Chunk) (pieces []Chunk) {
			for piece := range slices.Chunk(chunk.Data, size) {
				pieces = append(pieces, Chunk{At: chunk.At, Data: piece})
			}
			return pieces
		})
		if got := diagnose(e); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got.Cause, want.Cause)
		}
	})
}

func TestLabelsColourAndLineEndsChangeNothing(t *testing.T) {
	stories := loadStories(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		label := rapid.SampledFrom([]string{"", "[rank%d]: ", "[default%d]:", "%2d: ", "[1,%d]<stderr>:", "(Worker pid=%d) "}).Draw(t, "label")
		colour := rapid.SampledFrom([]string{"", "\x1b[1;31m", "\x1b]8;;file:///x\x1b\\", "\x1b[2K\x1b(B"}).Draw(t, "colour")
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\x1b[0m\n", " \n"}).Draw(t, "ending")
		e := s.play()
		rewrite(&e, func(rank int, chunk Chunk) []Chunk {
			var text []byte
			for l := range bytes.Lines(chunk.Data) {
				if label != "" && bytes.HasSuffix(l, []byte("\n")) && !bytes.Contains(l, []byte("\r")) {
					text = fmt.Appendf(text, label, rank)
				}
				text = append(append(text, colour...), bytes.ReplaceAll(l, []byte("\n"), []byte(ending))...)
			}
			return []Chunk{{At: chunk.At, Data: text}}
		})
		s.check(t, diagnose(e))
	})
}

func TestEarlierTroubleChangesNothing(t *testing.T) {
	stories := loadStories(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		e := s.play()
		for i := range e.Ranks {
			trouble := rapid.SampledFrom(stories).Draw(t, "trouble").until(time.Minute).Ranks
			var text []byte
			for _, chunk := range rapid.SampledFrom(trouble).Draw(t, "rank").Stderr {
				text = append(text, chunk.Data...)
			}
			// The tail may start anywhere in it.
			text = append(text[rapid.IntRange(0, len(text)).Draw(t, "cut"):], '\n')
			rank := &e.Ranks[i]
			rank.Stderr = slices.Insert(rank.Stderr, 0, Chunk{At: 0, Data: text})
			rank.Stdout = slices.Insert(rank.Stdout, 0, Chunk{At: 500 * time.Millisecond, Data: bytes.Repeat([]byte("step 7 loss 2.5\n"), 10)})
		}
		s.check(t, diagnose(e))
	})
}

func TestWhatTheStopSignalCausesChangesNothing(t *testing.T) {
	stories := loadStories(t)
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		e := s.play()
		noise := expand("@top") + rapid.SampledFrom([]string{
			"KeyboardInterrupt", "SystemExit: 143", "RuntimeError: DataLoader worker (pid 7) is killed by signal: Terminated.",
			"RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer", "RuntimeError: received SIGTERM",
			"torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15",
		}).Draw(t, "noise") + "\n"
		at := e.Teardown + time.Millisecond
		exit := rapid.SampledFrom([]*Exit{exited(at+1, 0), exited(at+1, 1), exited(at+1, 143), killed(at+1, syscall.SIGKILL), killed(at+1, syscall.SIGABRT)}).Draw(t, "exit")
		for i := range e.Ranks {
			if rank := &e.Ranks[i]; len(rank.Sent) > 0 {
				rank.Stderr, rank.Exit = append(rank.Stderr, Chunk{At: at, Data: []byte(noise)}), exit
			}
		}
		s.check(t, diagnose(e))
	})
}

func TestBlameFollowsTheRank(t *testing.T) {
	// Rank 0 is special in these, or a message names a rank by number.
	stories := slices.DeleteFunc(loadStories(t), func(s story) bool { return containsAny(s.Name, "rank-0", "monitored") })
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		places := make([]int, len(s.Ranks))
		for i := range places {
			places[i] = i
		}
		places = rapid.Permutation(places).Draw(t, "places")
		moved := slices.Clone(s.Ranks)
		for from, to := range places {
			moved[to] = s.Ranks[from]
		}
		if s.Ranks = moved; s.Expect.Rank != nil {
			s.Expect.Rank = &places[*s.Expect.Rank]
		}
		s.check(t, diagnose(s.play()))
	})
}

func TestAVictimMayExitAtAnyTime(t *testing.T) {
	stories := slices.DeleteFunc(loadWordings(t), func(s story) bool { return len(s.Ranks) == 1 })
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		s.Ranks = slices.Clone(s.Ranks)
		for i := range 2 {
			s.Ranks[i].Steps = slices.Insert(slices.Clone(s.Ranks[i].Steps), 0, step{Sleep: rapid.Float64Range(0, 4).Draw(t, "delay")})
		}
		s.check(t, diagnose(s.play()))
	})
}

// shift moves a node's clock.
func shift(e *Evidence, by time.Duration) {
	rewrite(e, func(_ int, chunk Chunk) []Chunk { return []Chunk{{At: chunk.At + by, Data: chunk.Data}} })
	e.Teardown += by
	for i := range e.Ranks {
		rank := &e.Ranks[i]
		rank.Exit = &Exit{At: rank.Exit.At + by, Status: rank.Exit.Status}
		if len(rank.Sent) > 0 {
			rank.Sent = []SentSignal{{rank.Sent[0].At + by, rank.Sent[0].Signal}}
		}
	}
}

func overTheWire(t fataler, f Findings) (received Findings) {
	t.Helper()
	encoded, err := json.Marshal(f)
	if err == nil {
		err = json.Unmarshal(encoded, &received)
	}
	if err != nil || len(encoded) >= 32<<10 {
		t.Fatalf("%d bytes of findings: %v", len(encoded), err)
	}
	return received
}

func TestNodesAgreeWhateverTheirClocksAndOrder(t *testing.T) {
	stories := slices.DeleteFunc(loadStories(t), func(s story) bool { return s.Expect.Class == "none" })
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(stories).Draw(t, "story")
		whole := s.play()
		var nodes []Findings
		for ranks := range slices.Chunk(whole.Ranks, rapid.IntRange(1, 2).Draw(t, "ranks per node")) {
			node := whole
			node.Node, node.Host, node.Ranks = len(nodes), fmt.Sprint("node-", len(nodes)), ranks
			shift(&node, time.Duration(rapid.IntRange(0, 100).Draw(t, "seconds"))*time.Second)
			nodes = append(nodes, overTheWire(t, Examine(node)))
		}
		want := Conclude(nodes, nil)
		s.check(t, want)
		if got := Conclude(rapid.Permutation(nodes).Draw(t, "order"), nil); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got.Cause, want.Cause)
		}
	})
}

func FuzzAnyOutputGivesAPlainVerdict(f *testing.F) {
	for _, s := range loadScripts(f) {
		for _, rank := range s.play().Ranks {
			for _, chunk := range rank.Stderr {
				f.Add(chunk.Data, uint16(1<<8))
			}
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, status uint16) {
		dumps := []Dump{{PID: 2, Text: string(text)}}
		fromLog, _ := ReadLog(bytes.NewReader(text))
		live := diagnose(Evidence{WorldSize: 1, Ranks: []Rank{{Stderr: []Chunk{{At: 1, Data: text}}, ErrorFile: text, Crashes: dumps, Stacks: dumps,
			Exit: &Exit{At: 2, Status: syscall.WaitStatus(status)}}}})
		for _, c := range []*Cause{fromLog.Cause, live.Cause} {
			if c == nil {
				continue
			}
			all := strings.Join(slices.Concat([]string{c.Summary, c.Error, c.Location}, c.Evidence, c.Advice, c.LastLines), "")
			if c.Class == "" || c.Summary == "" || !utf8.ValidString(all) || strings.ContainsFunc(all, unicode.IsControl) {
				t.Fatalf("%#v", c)
			}
		}
	})
}

func FuzzAnyFindingsGiveAVerdict(f *testing.F) {
	for _, s := range loadScripts(f)[:30] {
		encoded, _ := json.Marshal(Examine(s.play()))
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var findings Findings
		if json.Unmarshal(encoded, &findings) != nil {
			return
		}
		if v := Conclude([]Findings{findings}, nil); (v.Cause == nil) != (v.ExitStatus == 0) {
			t.Fatalf("status %d with the cause %+v", v.ExitStatus, v.Cause)
		}
	})
}
