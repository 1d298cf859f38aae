package pyhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"muster/launcher/internal/proc"
)

// Each Python process appends to a file of its own, its channel. A write to it never waits for muster, and outlasts
// the process.
//
// A record is the byte 0x1e, a JSON object with a "kind", and a newline, all in one write. The reader skips kinds that
// it does not know, and records that a full disk cut short. What stands between records is faulthandler's, which writes
// from a signal handler and cannot frame its text, but escapes control characters.
const (
	channelVersion = 1
	recordStart    = "\x1e"
	// channelPrefix, the local rank and the PID name the file.
	channelPrefix  = "process."
	largestChannel = 4 << 20
	// manyChannels is the count past which the files of dead processes are worth removing.
	manyChannels = 64
)

type channel struct {
	localRank, pid int
	path           string
}

// record has the fields of every kind.
type record struct {
	Kind string
	// "start" opens the records of one interpreter. After an exec, a file has a second one.
	Version, FD int
	// "stacks" says that this signal makes the process write its stacks.
	Signal int
}

// contents is what a process has written so far.
type contents struct {
	file   os.FileInfo // nil if there is none
	fd     int         // the process's descriptor for the file
	signal syscall.Signal
	text   string // faulthandler's
}

func (h *Hook) channels() []channel {
	entries, _ := os.ReadDir(h.dir) // without the folder there are none
	var channels []channel
	for _, entry := range entries {
		c := channel{path: filepath.Join(h.dir, entry.Name())}
		if _, err := fmt.Sscanf(entry.Name(), channelPrefix+"%d.%d", &c.localRank, &c.pid); err == nil {
			channels = append(channels, c)
		}
	}
	return channels
}

func (c channel) read() contents {
	file, err := os.OpenFile(c.path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return contents{}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return contents{}
	}
	data, _ := io.ReadAll(io.LimitReader(file, largestChannel)) // a part is still of use
	found := parseChannel(data)
	found.file = info
	return found
}

func parseChannel(data []byte) (found contents) {
	var text strings.Builder
	before, data, _ := bytes.Cut(data, []byte(recordStart))
	text.Write(before)
	known := false
	for part := range bytes.SplitSeq(data, []byte(recordStart)) {
		line, after, _ := bytes.Cut(part, []byte("\n"))
		text.Write(after)
		var r record
		switch {
		case json.Unmarshal(line, &r) != nil:
		case r.Kind == "start":
			known, found.fd, found.signal = r.Version == channelVersion, r.FD, 0
		case r.Kind == "stacks" && known:
			found.signal = syscall.Signal(r.Signal)
		}
	}
	found.text = text.String()
	return found
}

// crash returns what the process wrote as it died of a fatal signal, if it did.
func (c channel) crash() (dump Dump, crashed bool) {
	found := c.read()
	start := strings.Index(found.text, "Fatal Python error")
	if start < 0 {
		return Dump{}, false
	}
	return Dump{c.localRank, c.pid, found.text[start:min(len(found.text), start+largestDump)], found.file.ModTime()}, true
}

// Crashes returns what processes wrote as they died of a fatal signal.
func (h *Hook) Crashes() []Dump {
	var dumps []Dump
	for _, c := range h.channels() {
		if dump, crashed := c.crash(); crashed {
			dumps = append(dumps, dump)
		}
	}
	return dumps
}

// Sweep keeps the folder small under a job that forks new data loaders for ever. It leaves crashes.
func (h *Hook) Sweep() {
	if channels := h.channels(); len(channels) > manyChannels {
		removeDead(channels, func(c channel) bool { _, crashed := c.crash(); return !crashed })
	}
}

// Forget removes all that dead processes wrote, so that the next attempt is not blamed for it.
func (h *Hook) Forget() { removeDead(h.channels(), func(channel) bool { return true }) }

func removeDead(channels []channel, unwanted func(channel) bool) {
	for _, c := range channels {
		if _, alive := proc.Read(c.pid); !alive && unwanted(c) {
			_ = os.Remove(c.path) // it goes with the folder at the latest
		}
	}
}
