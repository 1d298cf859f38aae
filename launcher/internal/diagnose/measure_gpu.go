package diagnose

import (
	"fmt"
	"slices"
	"time"

	"muster/health"
)

// gpuOf finds the GPU that a rank's error concerns: the one that it names, else the one that the rank was given or seen on.
func gpuOf(gpus []health.GPURecord, localRank int, message string) *health.GPURecord {
	seen := func(gpu health.GPURecord) bool {
		return slices.ContainsFunc(gpu.RankPeaks, func(peak health.RankPeak) bool { return peak.LocalRank == localRank })
	}
	index := slices.IndexFunc(gpus, func(gpu health.GPURecord) bool { return slices.Contains(gpu.LocalRanks, localRank) })
	// A rank that sees only its own GPU calls it 0, whichever it is.
	if named, ok := numberAfter(message, "gpu "); ok && named < len(gpus) && (index < 0 || seen(gpus[named])) {
		index = named
	}
	if index < 0 {
		index = slices.IndexFunc(gpus, seen)
	}
	switch {
	case index >= 0:
		return &gpus[index]
	case len(gpus) == 1 && gpus[0].LocalRanks == nil:
		return &gpus[0]
	}
	return nil
}

// faultOf describes a measured fault of the hardware that would end a process on this GPU, if one came since a time.
func faultOf(gpu *health.GPURecord, since time.Duration) string {
	for _, xid := range gpu.Xids {
		// Xid 94 leaves the GPU usable, but ends the process that met it.
		if (xid.Class == health.XidHardware || xid.Code == 94) && duration(xid.LastSeconds) >= since {
			return describeXid(gpu, xid)
		}
	}
	switch {
	case gpu.Lost && duration(gpu.LostSeconds) >= since:
		return fmt.Sprintf("GPU %d stopped answering its driver", gpu.Index)
	case rose(gpu.UncorrectedECC) && duration(gpu.UncorrectedECCSeconds) >= since:
		return fmt.Sprintf("GPU %d's count of uncorrectable ECC errors rose by %d", gpu.Index, *gpu.UncorrectedECC)
	}
	return ""
}

func describeXid(gpu *health.GPURecord, xid health.Xid) string {
	return fmt.Sprintf("GPU %d reported Xid %d: %s", gpu.Index, xid.Code, xid.Meaning)
}

// survivedUntil is the time before which the rank got over any fault of a GPU, since it made progress well after. A
// fault's age alone says nothing: it can leave a rank waiting until a timeout.
func (a *account) survivedUntil() time.Duration { return a.workedAt - reapDelay }

// alarms lists the faults that some rank has not got over.
func alarms(record health.Record, inquiries []inquiry) []string {
	since := never
	for i := range inquiries {
		since = min(since, inquiries[i].survivedUntil())
	}
	var faults []string
	for i := range record.GPUs {
		if fault := faultOf(&record.GPUs[i], since); fault != "" && len(faults) < 4 {
			faults = append(faults, fault)
		}
	}
	return faults
}

func (a *account) measureHardware(gpu *health.GPURecord) {
	since := a.survivedUntil()
	recent := faultOf(gpu, max(since, a.struck.from)) != ""
	switch {
	case a.finished():
	case faultOf(gpu, since) == "":
		if xid := slices.IndexFunc(gpu.Xids, func(x health.Xid) bool { return duration(x.LastSeconds) >= since }); a.class == CUDAError && xid >= 0 {
			a.evidence = append(a.evidence, describeXid(gpu, gpu.Xids[xid]))
		}
		if old := faultOf(gpu, 0); old != "" {
			a.evidence = append(a.evidence, "it had carried on after an earlier fault: "+old)
		}
	case a.class == GPUHardware:
		a.likely = a.likely && !recent
	case a.standing < suspect, a.class == CUDAError && a.force != specific, a.class == NativeCrash, a.class == ExitCode:
		a.reclass(GPUHardware, "was on a GPU that failed", a.class != CUDAError || !recent)
		a.standing = max(a.standing, suspect)
	case a.class == CUDAError:
		a.likely = true
	}
}
