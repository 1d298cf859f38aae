package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"muster/launcher/internal/display"
)

// maxLogRank bounds the ranks that a log may name, and with them the memory that reading it takes.
const maxLogRank = 1 << 16

// logReader gathers from one run in a file what a live job's evidence would hold.
type logReader struct {
	scanner
	summary launcherSummary
	// clock stands in for the time of arrival: it counts lines.
	clock time.Duration
	// ranks maps the labels of srun and torchrun to the rank that PyTorch's own label gave beside them.
	ranks    map[speaker]int
	last     map[speaker]*lastLines
	lastLine line
	// ranksPerTask is one more than the highest local rank in a label.
	ranksPerTask int
	// taskLines counts the lines that start like srun's. byTask is set, for the verdict, if those are srun's.
	taskLines int
	byTask    bool
	// hostLabels are the names that pdsh puts before each line, and hosts the one that each rank had.
	hostLabels map[string]bool
	hosts      map[int]string
}

// lastLines is a ring of a speaker's latest lines.
type lastLines struct {
	lines [maxLastLines]line
	count int
}

// ReadLog diagnoses a plain log, such as Slurm's output of a torchrun job, in memory that does not grow with its length.
// The verdict has no cause if the log shows no failure, and lists only the ranks that the log speaks of. If the run that
// counts is one that muster summed up itself, it has only that summary.
func ReadLog(text io.Reader, rules ...Rule) (Verdict, error) {
	log := newOwnRuns(newRulebook(rules))
	lines := splitter{emit: func(l line) { log.readLine(l.text) }}
	buffer := make([]byte, 64<<10)
	for {
		n, err := text.Read(buffer)
		lines.write(Chunk{Data: buffer[:n]})
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Verdict{}, fmt.Errorf("cannot read the log: %w", err)
		}
	}
	lines.flush()
	return log.verdict(), nil
}

func newLogReader(rules rulebook) *logReader {
	return &logReader{scanner: scanner{inFile: true, rules: rules}, ranks: map[speaker]int{}, last: map[speaker]*lastLines{},
		hostLabels: map[string]bool{}, hosts: map[int]string{}}
}

// readLine takes a line as it stands in the file, where several ranks may have written to it.
func (g *logReader) readLine(text string) {
	host, text := g.cutHost(withoutStamp(withoutColourCodes(text)))
	who, body := cutLabels(text)
	for {
		at, next, rest := nextLabel(body)
		if at < 0 {
			break
		}
		// Tools that collect logs put their own time or host before the labels.
		if who.rank != unknown || who.local != unknown || showsError(body[:at]) {
			g.readPart(who, host, body[:at])
		}
		if next.local != unknown {
			who.local = next.local
		}
		who.rank, who.process, body = next.rank, cmp.Or(next.process, who.process), rest
	}
	// Slurm writes into the middle of the job's lines.
	if at := strings.Index(body, "slurmstepd"); at > 0 && containsAny(body[at:], ": error: ") {
		g.readPart(who, host, body[:at])
		who, body = speaker{task: who.task, local: unknown, rank: unknown}, body[at:]
	}
	// A paste that has lost its line breaks has the exception behind the last frame.
	if frame := strings.LastIndex(body, `File "`); frame >= 0 && !strings.Contains(body, `\n`) {
		if _, raised := findException(body[frame:]); raised != "" {
			g.readPart(who, host, body[:len(body)-len(raised)])
			body = raised
		}
	}
	g.readPart(who, host, body)
}

// readPart takes what one speaker wrote of a line.
func (g *logReader) readPart(who speaker, host, body string) {
	g.clock++
	if max(who.rank, who.local, who.task) >= maxLogRank {
		who = noLabels()
	}
	if who.task != unknown {
		g.taskLines++
	}
	g.ranksPerTask = max(g.ranksPerTask, who.local+1)
	if g.summary.read(body, who.task, host, g.clock) {
		return
	}
	if outer := (speaker{task: who.task, local: who.local, rank: unknown}); who.rank != unknown && who.local != unknown {
		if len(g.ranks) < maxLogRank {
			g.ranks[outer] = who.rank
		}
	}
	// ProcessGroupNCCL named the rank in its messages before PyTorch labelled lines.
	if who.rank == unknown && strings.Contains(body, "ProcessGroupNCCL") {
		if rank, ok := numberAfter(body, "[Rank "); ok && rank < maxLogRank {
			who.rank = rank
		}
	}
	if host != "" && who.rank != unknown {
		g.hosts[who.rank] = host
	}
	who.process = host + who.process
	l := line{at: g.clock, text: undoubled(body)}
	g.read(who, l)
	g.lastLine = l
	who.process = ""
	ring := g.last[who]
	if ring == nil && len(g.last) < maxSources {
		ring = &lastLines{}
		g.last[who] = ring
	}
	if ring != nil {
		l.text = display.Clip(l.text, 240)
		ring.lines[ring.count%maxLastLines], ring.count = l, ring.count+1
	}
}

// rankOf resolves labels to a global rank, or unknown.
func (g *logReader) rankOf(who speaker) int {
	if who.rank != unknown {
		return who.rank
	}
	if rank, ok := g.ranks[speaker{task: who.task, local: who.local, rank: unknown}]; ok {
		return rank
	}
	switch {
	case who.task != unknown && who.local != unknown:
		return min(who.task*g.ranksPerTask+who.local, maxLogRank)
	case who.local != unknown:
		return g.summary.firstRank + who.local
	case g.summary.seen, g.ranksPerTask > 0, !g.byTask:
		return unknown // the task is a whole node, or an item of a numbered list
	}
	return who.task
}
