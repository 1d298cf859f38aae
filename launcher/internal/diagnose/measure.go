package diagnose

import (
	"fmt"
	"slices"
	"syscall"

	"muster/health"
)

// measure brings the node's measurements to bear on a rank. They set the class only where the job's own words do not:
// for a bare signal or a vague error. Elsewhere they add or withdraw confidence, and put numbers in the advice.
func (a *account) measure(e *Evidence, localRank int) {
	record := &e.Health
	gpu := gpuOf(record.GPUs, localRank, a.message)
	if gpu != nil {
		a.measureHardware(gpu)
	}
	if a.blame < failedInCollective {
		return
	}
	switch {
	case a.signal == syscall.SIGKILL, a.level == somethingElseFailed && a.uncertain:
		a.measureKill(e)
	case a.signal == syscall.SIGBUS && a.foundFull(record.Shm):
		a.reclass(ShmExhausted, "ran out of shared memory and died of SIGBUS", false)
	case a.foundFull(record.Shm) && (a.class == DiskFull && a.level == namesCause && !containsAny(a.message, "/", "quota") ||
		a.class == Network && a.level == ambiguousCollective):
		a.reclass(ShmExhausted, "ran out of shared memory", true)
	}
	switch a.class {
	case CUDAOOM:
		a.explainVRAM(gpu, e.Ranks)
	case ShmExhausted:
		a.measureShm(record)
	case HostOOM:
		a.measureMemory(record)
	case FDExhausted:
		if limit := record.DescriptorLimit; limit != nil {
			a.evidence = append(a.evidence, fmt.Sprintf("the job started with a limit of %d open files", *limit))
			if *limit < 1<<16 {
				a.tips = append(a.tips, record.Place.DescriptorFix(1<<16))
			}
		}
	}
	if gpu != nil && a.class.onGPU() {
		a.gpu = gpu.UUID
	}
}

func (a *account) reclass(class Class, says string, likely bool) {
	a.class, a.says, a.uncertain, a.advice = class, says, likely, nil
}

// peakNote keeps a pool's peak from being read as its fill at the failure, where it was full only at other times.
func (a *account) peakNote(pool health.Usage) string {
	if len(pool.Full) > 0 && !a.foundFull(pool) {
		return ", but not at the time of the failure"
	}
	return ""
}

func rose(counter *int64) bool { return counter != nil && *counter > 0 }

func (a *account) measureShm(record *health.Record) {
	shm := record.Shm
	if shm.TotalBytes == nil || shm.PeakUsedBytes == nil {
		a.tips = append(a.tips, "enlarge /dev/shm: --shm-size for Docker, an emptyDir with medium: Memory on Kubernetes, else a remount")
		return
	}
	total, peak := *shm.TotalBytes, *shm.PeakUsedBytes
	usage := fmt.Sprintf("/dev/shm holds %s, and the most seen in use was %s", health.FormatBytes(total), health.FormatBytes(peak))
	if a.foundFull(shm) {
		// That settles words which point here, but not a class that was itself read from the fill.
		a.uncertain = a.uncertain && a.signal != syscall.SIGBUS && !containsAny(a.message, "shared memory", "bus error")
	} else {
		usage += a.peakNote(shm) + "; a burst between two samples would not show"
	}
	a.evidence = slices.Insert(a.evidence, 0, usage)
	if start := shm.StartUsedBytes; start != nil && *start > total/2 {
		a.tips = append(a.tips, health.FormatBytes(*start)+" was in use before the job started: muster clean reclaims what dead jobs left")
	}
	a.tips = append(a.tips, record.Place.ShmFix(max(2*total, 2<<30)))
}

func (a *account) measureMemory(record *health.Record) {
	memory := record.Memory
	if memory.TotalBytes == nil || memory.PeakUsedBytes == nil {
		return
	}
	limit := "the machine's"
	if memory.CgroupLimited {
		limit = "the control group's"
	}
	a.evidence = append(a.evidence, fmt.Sprintf("the most memory seen in use was %s of %s %s%s",
		health.FormatBytes(*memory.PeakUsedBytes), limit, health.FormatBytes(*memory.TotalBytes), a.peakNote(memory.Usage)))
	if shm := record.Shm.PeakUsedBytes; shm != nil && *shm > *memory.TotalBytes/4 {
		a.evidence = append(a.evidence, "/dev/shm counts as memory, and held up to "+health.FormatBytes(*shm))
	}
	if rate, grows := growth(memory.Usage); grows {
		a.tips = append(a.tips, "memory rose steadily, by "+health.FormatBytes(rate)+" a minute: look for data kept across steps")
	}
	fix := record.Place.MemoryFix(*memory.TotalBytes / 2 * 3)
	refused := a.says == ranOutOfMemory && a.level == namesCause // by the allocator, and not by a monitor such as that of Ray
	if refused && *memory.PeakUsedBytes < *memory.TotalBytes/2 {
		a.tips = append(a.tips, "over half of the memory seemed free: look for one huge allocation, or a limit such as ulimit -v")
		fix = "if the job does need that much, " + fix
	}
	a.tips = append(a.tips, fix)
}

// growth reports whether a pool kept filling after the job had warmed up, and by how many bytes a minute.
func growth(pool health.Usage) (perMinute int64, steady bool) {
	const spans = 5
	points := pool.Timeline[len(pool.Timeline)/4:]
	if len(points) < 2*spans || pool.TotalBytes == nil {
		return 0, false
	}
	var peaks [spans]health.Point
	for i, point := range points {
		if peak := &peaks[i*spans/len(points)]; point.Bytes > peak.Bytes {
			*peak = point
		}
	}
	first, last := peaks[0], peaks[spans-1]
	rise := last.Bytes - first.Bytes
	for i := 1; i < spans; i++ {
		if peaks[i].Bytes-peaks[i-1].Bytes < rise/(4*spans) {
			return 0, false
		}
	}
	if rise < *pool.TotalBytes/20 || last.Seconds <= first.Seconds {
		return 0, false
	}
	return int64(float64(rise) / (last.Seconds - first.Seconds) * 60), true
}
