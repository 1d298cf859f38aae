package output

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestWhenAStreamIsPaced(t *testing.T) {
	type reads struct {
		count, size int
		apart       time.Duration
	}
	chatter := reads{chattyReads, 30, time.Millisecond}
	for name, c := range map[string]struct {
		reads []reads
		want  bool
	}{
		"chatter":                 {[]reads{chatter}, true},
		"ten lines a second":      {[]reads{{1000, 30, 100 * time.Millisecond}}, false},
		"bulk in the chatter":     {[]reads{chatter, {1, bulkRead, 0}, chatter}, false},
		"chatter long after bulk": {[]reads{{1, bulkRead, 0}, {1, 30, bulkPause}, chatter}, true},
	} {
		p, barred, now := pace{allowed: true}, pace{}, time.Unix(1e9, 0)
		for _, r := range c.reads {
			for range r.count {
				now = now.Add(r.apart)
				p.took(now, r.size)
				barred.took(now, r.size)
			}
		}
		if p.on != c.want || barred.on {
			t.Errorf("%s: paced is %v, and %v where that is not allowed", name, p.on, barred.on)
		}
	}
}

// relayRank shows both streams of a rank in one file, and returns the ends that the rank writes to.
func relayRank(t *testing.T, route Route) (c *Console, path string, streams [2]*Stream, ends [2]int) {
	path = t.TempDir() + "/screen"
	screen, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	c = NewConsole(screen, screen)
	for kind := range streams {
		route.Shown, route.TailSize, route.MayPace, route.After = true, 4096, route.MayPace && Kind(kind) == Stdout, streams[Stdout]
		channel, err := c.NewChannel(Kind(kind), route)
		if err != nil {
			t.Fatal(err)
		}
		ends[kind], _ = duplicateFD(channel.theirs)
		t.Cleanup(func() { _ = unix.Close(ends[kind]) })
		streams[kind] = c.Relay(channel, route)
	}
	return c, path, streams, ends
}

func TestAnErrorDoesNotLandInALineThatWasFinishedBeforeIt(t *testing.T) {
	const rounds = 300
	c, path, streams, ends := relayRank(t, Route{Alone: true})
	awaitRead := func(kind Kind, size int) {
		for total := int64(-1); total < int64(size); total, _ = streams[kind].Latest(0) {
			time.Sleep(100 * time.Microsecond)
		}
	}
	for round := range rounds {
		_, _ = unix.Write(ends[Stdout], []byte("a"))
		awaitRead(Stdout, 3*round+1)
		_, _ = unix.Write(ends[Stdout], []byte("b\n"))
		_, _ = unix.Write(ends[Stderr], []byte("E\n"))
		awaitRead(Stderr, 2*round+2)
		awaitRead(Stdout, 3*round+3)
	}
	streams[Stdout].Close()
	streams[Stderr].Close()
	c.Close(t.Context(), time.Minute, "")
	if got, _ := os.ReadFile(path); string(got) != strings.Repeat("ab\nE\n", rounds) {
		t.Errorf("got %q", got)
	}
}

func TestAPacedStreamLosesNothingAndKeepsItsPlaceBeforeTheOther(t *testing.T) {
	c, path, streams, ends := relayRank(t, Route{MayPace: true})
	var want strings.Builder
	var written [2]int64
	write := func(kind Kind) {
		line := fmt.Sprintln(kind, want.Len())
		n, _ := unix.Write(ends[kind], []byte(line))
		want.WriteString(line)
		written[kind] += int64(n)
	}
	awaitRead := func(kind Kind) {
		for total := int64(-1); total < written[kind]; total, _ = streams[kind].Latest(0) {
			time.Sleep(100 * time.Microsecond)
		}
	}
	offPoller := func() bool {
		streams[Stdout].mu.Lock()
		defer streams[Stdout].mu.Unlock()
		return streams[Stdout].file == nil
	}
	for range 2 {
		for !offPoller() {
			write(Stdout)
			awaitRead(Stdout)
		}
		write(Stdout)
		write(Stderr)
		awaitRead(Stderr)
		for offPoller() { // silence ends the pacing
			time.Sleep(time.Millisecond)
		}
	}
	for !offPoller() {
		write(Stdout)
		awaitRead(Stdout)
	}
	writtenAt := time.Now()
	time.Sleep(stampResolution) // so that it gets a stamp of its own
	write(Stdout)
	wroteBy := time.Now()
	streams[Stdout].Close()
	chunks := streams[Stdout].Tail()
	if last := chunks[len(chunks)-1]; chunks[0].Delay != 0 || last.At.Before(writtenAt) || last.At.Add(-last.Delay).After(wroteBy) {
		t.Errorf("written from %v to %v, but the chunks are %v", writtenAt, wroteBy, chunks)
	}
	streams[Stderr].Close()
	c.Close(t.Context(), time.Minute, "")
	if got, _ := os.ReadFile(path); string(got) != want.String() {
		t.Errorf("got:\n%s\nwant:\n%s", got, want.String())
	}
}
