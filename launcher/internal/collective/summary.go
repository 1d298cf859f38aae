package collective

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// summary is one node's part. It travels as two deflated lines of JSON, with the signatures on the first.
type summary struct {
	Processes  []process
	Signatures []signature `json:"-"`
	Groups     []*group
}

type process struct {
	Job  int64
	Rank int
	// Rings and Whole are as in a recording, but empty where a call's absence proves nothing.
	Rings, Whole    []string
	Training, Other Batches
	Handled         *Exception `json:",omitempty"`
}

// group is the calls that one process group made through one backend.
type group struct {
	Job        int64
	Ring, Name string
	Members    members
	// Unaligned means that one number may stand for different calls on different ranks.
	Unaligned bool
	Tracks    []*track

	lastMillis int64
}

func (g *group) key() string {
	return fmt.Sprintf("%d %q %q %v", g.Job, g.Ring, g.Name, g.Members)
}

// inflatedLimit bounds what a damaged summary can cost its reader.
func inflatedLimit(deflated int) int { return 64<<10 + 16*deflated }

func (s *summary) encode() []byte {
	// Strings, integers and lists cannot fail to be written.
	signatures, _ := json.Marshal(s.Signatures)
	rest, _ := json.Marshal(s)
	text := slices.Concat(signatures, []byte("\n"), rest)
	var out bytes.Buffer
	// Huffman codes alone shrink no text below an eighth, so the reader accepts the second try.
	for _, level := range []int{flate.DefaultCompression, flate.HuffmanOnly} {
		out.Reset()
		writer, _ := flate.NewWriter(&out, level)
		_, _ = writer.Write(text)
		_ = writer.Close()
		if len(text) <= inflatedLimit(out.Len()) {
			break
		}
	}
	return out.Bytes()
}

// decoder keeps its buffers between summaries, and gives equal signatures one address.
type decoder struct {
	inflater   io.ReadCloser
	text       bytes.Buffer
	signatures map[signature]*signature
	// lines has the signatures of each first line. Most nodes send the same.
	lines map[string][]*signature
}

func newDecoder() *decoder {
	return &decoder{
		inflater:   flate.NewReader(bytes.NewReader(nil)),
		signatures: map[signature]*signature{},
		lines:      map[string][]*signature{},
	}
}

// decode returns nil for a summary that is damaged.
func (d *decoder) decode(data []byte) *summary {
	_ = d.inflater.(flate.Resetter).Reset(bytes.NewReader(data), nil)
	d.text.Reset()
	if _, err := d.text.ReadFrom(io.LimitReader(d.inflater, int64(inflatedLimit(len(data))))); err != nil {
		return nil
	}
	line, rest, _ := bytes.Cut(d.text.Bytes(), []byte("\n"))
	signatures := d.decodeSignatures(line)
	var s summary
	if json.Unmarshal(rest, &s) != nil || !s.valid(len(signatures)) {
		return nil
	}
	for _, g := range s.Groups {
		for _, t := range g.Tracks {
			t.signatures = signatures
		}
	}
	return &s
}

func (d *decoder) decodeSignatures(line []byte) []*signature {
	if signatures, known := d.lines[string(line)]; known {
		return signatures
	}
	var raws []signature
	if json.Unmarshal(line, &raws) != nil {
		return nil
	}
	signatures := make([]*signature, len(raws))
	for i, raw := range raws {
		if d.signatures[raw] == nil {
			d.signatures[raw] = new(raw.plain())
		}
		signatures[i] = d.signatures[raw]
	}
	d.lines[string(line)] = signatures
	return signatures
}

type processKey struct {
	job  int64
	rank int
}

func (s *summary) valid(signatures int) bool {
	processes, groups := map[processKey]bool{}, map[string]bool{}
	for _, p := range s.Processes {
		processes[processKey{p.Job, p.Rank}] = true
	}
	for _, g := range s.Groups {
		if g == nil || !g.Members.valid() || groups[g.key()] {
			return false
		}
		groups[g.key()] = true
		seen := map[int]bool{}
		for _, t := range g.Tracks {
			if t == nil || !t.valid(signatures) {
				return false
			}
			for _, rank := range t.Ranks {
				if seen[rank] || !g.Members.contains(rank) || !processes[processKey{g.Job, rank}] {
					return false
				}
				seen[rank] = true
			}
		}
	}
	return true
}
