package output

import (
	"bytes"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTailKeepsTheEndAndNeverDatesItEarly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept := tail{size: rapid.IntRange(bytesPerStamp, 1024).Draw(t, "size")}
		var all []byte
		var arrivals []time.Time
		now := time.Unix(1, 0)
		for _, data := range rapid.SliceOf(rapid.SliceOfN(rapid.Byte(), 1, 1500)).Draw(t, "reads") {
			now = now.Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "pause")) * time.Millisecond)
			kept.add(now, 0, data)
			all = append(all, data...)
			for range data {
				arrivals = append(arrivals, now)
			}
		}
		want := all[max(0, len(all)-kept.size):]
		var got []byte
		chunks := kept.chunks()
		kept.add(now, 0, make([]byte, kept.size)) // must not show in them
		for _, chunk := range chunks {
			got = append(got, chunk.Data...)
			borrowed := chunk.At.Equal(chunks[0].At) // text that lost its own stamp has the oldest one left
			if last := arrivals[len(all)-len(want)+len(got)-1]; last.Sub(chunk.At) >= stampResolution || chunk.At.After(last) && !borrowed {
				t.Fatalf("a chunk that ended at %v is stamped %v", last, chunk.At)
			}
		}
		if !bytes.Equal(got, want) || len(kept.stamps) > kept.size/bytesPerStamp {
			t.Fatalf("got %q in %d stamps, want %q", got, len(kept.stamps), want)
		}
	})
}
