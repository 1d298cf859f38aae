package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"muster/health/internal/driver"
)

const (
	// vramAlarm is the share above which VRAM is about to run out. PyTorch's
	// allocator keeps what it has freed, so healthy jobs run close to the limit.
	vramAlarm = 0.95
	// maxXidCodes bounds the distinct Xids that are kept for a GPU.
	maxXidCodes = 32
)

// gpuLog gathers one GPURecord.
type gpuLog struct {
	// now is the latest measurement, shares and rankBytes its split.
	now       card
	shares    *Shares
	rankBytes map[int]int64
	seconds   float64

	record    GPURecord
	vram      gauge
	rankPeaks map[int]int64
	// The ECC counters when they were first read.
	corrected, uncorrected *int64
	// stalls counts the samples in a row in which a call did not return.
	stalls int
	// expected means that it is some rank's only GPU, and touched that the job seems to have used it.
	expected, touched bool
}

func newGPULogs(l layout) (logs []*gpuLog) {
	for _, c := range l.job {
		record := GPURecord{UUID: c.UUID, Index: c.Index, Name: c.Name, LocalRanks: l.ranksOn(c)}
		expected := slices.ContainsFunc(record.LocalRanks, func(rank int) bool { return len(l.ranks[rank]) == 1 })
		logs = append(logs, &gpuLog{now: c, record: record, rankPeaks: map[int]int64{}, expected: expected, touched: l.certain})
	}
	return logs
}

// add takes in a measurement. The first may be from before the job.
func (g *gpuLog) add(seconds float64, c card, owners *owners, beforeJob bool) {
	r := &g.record
	r.UUID, r.Name = cmp.Or(r.UUID, c.UUID), cmp.Or(r.Name, c.Name)
	g.shares, g.rankBytes = owners.split(c)
	switch {
	case c.Memory == nil:
	case beforeJob:
		g.vram.begin(c.Memory.Total, c.Memory.Used())
		r.AtStart, r.AtPeak = g.shares, g.shares
	case g.vram.add(seconds, c.Memory.Total, c.Memory.Used()):
		r.AtPeak = g.shares
	}
	if g.shares != nil {
		r.JobPeakBytes = new(max(orZero(r.JobPeakBytes), g.shares.JobBytes))
		if 2*g.shares.NeighbourBytes >= orZero(r.AtPeak).NeighbourBytes {
			r.NeighboursLeftSeconds = 0
		} else if r.NeighboursLeftSeconds == 0 {
			r.NeighboursLeftSeconds = milliseconds(seconds)
		}
	}
	for rank, bytes := range g.rankBytes {
		g.rankPeaks[rank] = max(g.rankPeaks[rank], bytes)
	}
	// In a container, a rank may show only under its PID on the host.
	g.touched = g.touched || slices.ContainsFunc(c.Processes, owners.ofJob) || g.expected && orZero(g.shares).UnknownBytes > 0
	if c.Celsius != nil {
		r.PeakCelsius = new(max(orZero(r.PeakCelsius), *c.Celsius))
	}
	if reasons := throttling(c.Throttle); len(reasons) > 0 && !beforeJob {
		r.Throttling = slices.Compact(slices.Sorted(slices.Values(append(reasons, r.Throttling...))))
		r.ThrottledSeconds += seconds - g.seconds
	}
	countErrors(&r.CorrectedECC, &g.corrected, c.CorrectedECC)
	known := orZero(r.UncorrectedECC)
	countErrors(&r.UncorrectedECC, &g.uncorrected, c.UncorrectedECC)
	if orZero(r.UncorrectedECC) > known {
		r.UncorrectedECCSeconds = milliseconds(seconds)
	}
	if c.Lost {
		r.Lost, r.LostSeconds = true, milliseconds(seconds)
	}
	if g.stalls++; !c.Stalled {
		g.stalls = 0
	}
	g.now, g.seconds = c, seconds
}

func countErrors(rise, first **int64, now *int64) {
	if *first == nil {
		*first = now
	}
	if now != nil {
		*rise = since(*first, now)
	}
}

// throttling names the slowdowns worth knowing of. Idling and the power cap are normal.
func throttling(reasons uint64) (names []string) {
	const hardware, thermal, powerBrake = 0x8, 0x20 | 0x40, 0x80
	if reasons&thermal != 0 {
		names = append(names, "heat")
	}
	if reasons&powerBrake != 0 {
		names = append(names, "power brake")
	}
	if reasons&hardware != 0 && names == nil {
		names = append(names, "hardware slowdown")
	}
	return names
}

func (g *gpuLog) addXid(seconds float64, event driver.Event) {
	slice := g.now.Slice
	if event.Index != g.now.Index || slice != nil && event.GPUInstance >= 0 && event.GPUInstance != slice.GPUInstance {
		return
	}
	xids := g.record.Xids
	if at := slices.IndexFunc(xids, func(x Xid) bool { return x.Code == event.Xid }); at >= 0 {
		xids[at].Count++
		xids[at].LastSeconds = seconds
	} else if len(xids) < maxXidCodes {
		class, meaning := describeXid(event.Xid)
		g.record.Xids = append(g.record.Xids, Xid{Code: event.Xid, Class: class, Meaning: meaning, Time: event.Time, Count: 1, LastSeconds: seconds})
	}
}

// fault says how the GPU has failed during the attempt, or is empty.
func (g *gpuLog) fault() string {
	for _, xid := range g.record.Xids {
		if xid.Class == XidHardware {
			return fmt.Sprintf("had Xid %d (%s)", xid.Code, xid.Meaning)
		}
	}
	if g.record.Lost {
		return "was lost during this job"
	}
	return ""
}

// alarms are about a GPU that the job was given or seen on, not its neighbours'.
func (g *gpuLog) alarms() (alarms []alarm) {
	r := &g.record
	if !g.touched && len(r.LocalRanks) == 0 {
		return nil
	}
	raise := func(key, format string, args ...any) {
		alarms = append(alarms, alarm{g.now.String() + key, g.now.String() + " " + fmt.Sprintf(format, args...)})
	}
	if g.vram.nearlyFull(vramAlarm) && (g.touched || g.shares == nil || g.shares.UnknownBytes > 0) {
		whose := ""
		if g.shares != nil && g.shares.NeighbourBytes > 0 {
			whose = fmt.Sprintf(", %s of it other jobs'", FormatBytes(g.shares.NeighbourBytes))
		}
		raise("full", "is nearly full: %s in use%s", g.vram.level(), whose)
	}
	for _, reason := range r.Throttling {
		temperature := ""
		if g.now.Celsius != nil {
			temperature = fmt.Sprintf(", at %d °C", *g.now.Celsius)
		}
		raise(reason, "is being slowed down (%s%s), and the other ranks will wait for it", reason, temperature)
	}
	for _, xid := range r.Xids {
		if xid.Class != XidApplication {
			raise(fmt.Sprint("xid", xid.Code), "reports Xid %d: %s", xid.Code, xid.Meaning)
		}
	}
	if orZero(r.UncorrectedECC) > 0 {
		raise("ecc", "had an uncorrectable ECC error")
	}
	if g.stalls >= silentSamples {
		raise("stalled", "leaves the driver's questions unanswered, so its figures have a gap; the job runs on")
	}
	if r.Lost {
		raise("lost", "is lost: it has fallen off the bus or stopped answering")
	}
	return alarms
}

func (g *gpuLog) read() GPURecord {
	record := g.record
	record.Usage, record.Xids = g.vram.read(), slices.Clone(record.Xids)
	for _, rank := range slices.Sorted(maps.Keys(g.rankPeaks)) {
		record.RankPeaks = append(record.RankPeaks, RankPeak{LocalRank: rank, Bytes: g.rankPeaks[rank]})
	}
	return record
}
