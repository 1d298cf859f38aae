package diagnose

import (
	"testing"

	"muster/health"
)

const gib = 1 << 30

func pool(total, peak int64) health.Usage {
	usage := health.Usage{TotalBytes: &total, PeakUsedBytes: &peak}
	if peak == total {
		usage.Full = []health.Span{around(1)}
	}
	return usage
}

// filling is a pool that is sampled once a minute.
func filling(total int64, used func(minute int64) int64) health.Usage {
	usage := pool(total, used(39))
	for minute := range int64(40) {
		usage.Timeline = append(usage.Timeline, health.Point{Seconds: float64(60 * minute), Bytes: used(minute)})
	}
	return usage
}

func TestMeasurements(t *testing.T) {
	const sigkill, sigbus = "rank\nsignal SIGKILL", "rank\nsignal SIGBUS"
	one, none, now := new(int64(1)), new(int64(0)), killsAt(1).Latest
	limited := health.Memory{Usage: pool(16*gib, 16*gib), CgroupLimited: true}
	gpu := func(g health.GPURecord) health.Record {
		g.Index, g.LocalRanks = 2, []int{0}
		return health.Record{GPUs: []health.GPURecord{g}}
	}
	offTheBus := gpu(health.GPURecord{Xids: []health.Xid{{Code: 79, Class: health.XidHardware, Meaning: "off the bus"}}})
	oom := func(figures string) string {
		return raising("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity of 40.00 GiB of which 512.00 MiB is free. " + figures)
	}
	const ownSize = "Of the allocated memory 38.00 GiB is allocated by PyTorch, and 200.00 MiB is reserved by PyTorch but unallocated."
	for name, c := range map[string]struct {
		script string
		record health.Record
		class  Class
		texts  []string
	}{
		"a kill that the cgroup counted": {sigkill, health.Record{Place: health.PlaceSlurm, Memory: limited, OOMKills: health.OOMKills{Cgroup: one, Latest: now}},
			HostOOM, []string{"rank 0 was killed for want", "16 GiB of the control group's 16 GiB", "--mem=24G"}},
		"a worker's kill that it counted": {raising("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."),
			health.Record{OOMKills: health.OOMKills{Cgroup: one, Latest: now}}, HostOOM, nil},
		"a kill that it did not count":    {sigkill, health.Record{OOMKills: health.OOMKills{Cgroup: none, Machine: one}}, Killed, []string{"counted no OOM kill"}},
		"a kill somewhere on the machine": {sigkill, health.Record{OOMKills: health.OOMKills{Machine: one, Latest: now}}, Killed, []string{"perhaps this one"}},
		"a kill on a full machine":        {sigkill, health.Record{Memory: limited, OOMKills: health.OOMKills{Machine: one, Latest: now}}, HostOOM, []string{"probably"}},
		"a refusal with memory to spare":  {raising("MemoryError"), health.Record{Memory: health.Memory{Usage: pool(16*gib, gib)}}, HostOOM, []string{"ulimit -v"}},
		"words outrank the counter":       {raising("KeyError: 'x'"), health.Record{OOMKills: health.OOMKills{Cgroup: one, Latest: now}}, PythonException, nil},
		"a bus error with shm full": {sigbus, health.Record{Place: health.PlaceDocker, Shm: pool(64<<20, 64<<20)},
			ShmExhausted, []string{"/dev/shm holds 64 MiB", "--shm-size=2g"}},
		"a bus error with room":     {sigbus, health.Record{Shm: pool(64<<20, 1<<20)}, NativeCrash, nil},
		"no space, and shm is full": {raising("OSError: [Errno 28] No space left on device"), health.Record{Shm: pool(gib, gib)}, ShmExhausted, []string{"probably"}},
		"no space for a named file": {raising("OSError: [Errno 28] No space left on device: 'out/a.pt'"), health.Record{Shm: pool(gib, gib)}, DiskFull, nil},
		"the descriptor limit": {raising("OSError: [Errno 24] Too many open files"), health.Record{DescriptorLimit: new(int64(1024))},
			FDExhausted, []string{"limit of 1024", "ulimit -n 65536"}},

		"an Xid behind a vague error": {raising("RuntimeError: CUDA error: unknown error"), offTheBus, GPUHardware, []string{"GPU 2 reported Xid 79: off the bus"}},
		"an Xid behind a timeout":     {"rank idle\nrank waiter\nrank waiter", offTheBus, GPUHardware, []string{"probably"}},
		"an Xid beside an assertion":  {raising("RuntimeError: CUDA error: device-side assert triggered"), offTheBus, CUDAError, []string{"probably", "Xid 79"}},
		"an Xid of the program's own": {raising("RuntimeError: CUDA error: unspecified launch failure"),
			gpu(health.GPURecord{Xids: []health.Xid{{Code: 31, Class: health.XidApplication}}}), CUDAError, []string{"Xid 31"}},

		"the job's own size": {oom(ownSize), gpu(health.GPURecord{Usage: filling(40*gib, func(int64) int64 { return 39 * gib })}),
			CUDAOOM, []string{"own tensors took 38 GiB of the GPU's 40 GiB"}},
		"one step up is no growth": {oom(ownSize), gpu(health.GPURecord{Usage: filling(40*gib, func(minute int64) int64 { return (20 + minute/38*19) * gib })}),
			CUDAOOM, []string{"own tensors"}},
		"steady growth": {oom(ownSize), gpu(health.GPURecord{Usage: filling(40*gib, func(minute int64) int64 { return 20*gib + minute*gib/2 })}),
			CUDAOOM, []string{"rose steadily, by 512 MiB a minute"}},
		"fragmentation": {oom("Of the allocated memory 28.00 GiB is allocated by PyTorch, and 10.00 GiB is reserved by PyTorch but unallocated."),
			health.Record{}, CUDAOOM, []string{"fragmented: 10 GiB", "expandable_segments"}},
		"a measured neighbour": {oom(""), gpu(health.GPURecord{AtPeak: &health.Shares{NeighbourBytes: 30 * gib,
			Others: []health.Holder{{PID: 7, Bytes: new(int64(30 * gib)), User: "ann", Command: "python serve.py"}}}}),
			CUDAOOM, []string{"outside this job held 30 GiB", "PID 7 held 30 GiB (ann, python serve.py)"}},
		"an unknown PID is the job": {oom("Process 81234 has 39.10 GiB memory in use. " + ownSize), health.Record{},
			CUDAOOM, []string{"process 81234 in the message is probably this rank itself", "own tensors"}},
		"an unknown PID was measured": {oom(ownSize), gpu(health.GPURecord{AtPeak: &health.Shares{UnknownBytes: 39 * gib,
			Others: []health.Holder{{PID: 81234, Bytes: new(int64(39 * gib)), Foreign: true}}}}), CUDAOOM, []string{"may be the job itself"}},
		"another rank on this GPU": {oom("Process 101 has 9.00 GiB memory in use. Including non-PyTorch memory, this process has 30.00 GiB memory in use.") + "rank idle",
			health.Record{}, CUDAOOM, []string{"other ranks of this job held 9 GiB", "set_device"}},
		"an old message implies a neighbour": {raising("RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 24.00 GiB total capacity; 1.00 GiB already allocated; 3.00 MiB free; 1.00 GiB reserved in total by PyTorch)"),
			health.Record{}, CUDAOOM, []string{"other processes"}},
		"one huge request": {raising("RuntimeError: CUDA out of memory. Tried to allocate 900.00 GiB (GPU 0; 24.00 GiB total capacity; 1.00 GiB already allocated)"),
			health.Record{}, CUDAOOM, []string{"more than the whole GPU's 24 GiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := act(t, c.script)
			e.Health = c.record
			expect(t, diagnose(e), c.class, 0, c.texts...)
		})
	}
}

func TestTheFailedGPUIsNamed(t *testing.T) {
	e := act(t, "rank idle\n"+raising("RuntimeError: CUDA out of memory. Tried to allocate 1.00 GiB (GPU 0; 24.00 GiB total capacity)"))
	e.Health.GPUs = []health.GPURecord{{UUID: "GPU-a", LocalRanks: []int{0}}, {UUID: "GPU-b", LocalRanks: []int{1}}}
	if got := diagnose(e).Cause.GPU; got != "GPU-b" {
		t.Errorf("a rank that sees only its own GPU: got %q", got)
	}
	e.Health.GPUs[0].RankPeaks = []health.RankPeak{{LocalRank: 1}}
	if got := diagnose(e).Cause.GPU; got != "GPU-a" {
		t.Errorf("a rank that strayed to GPU 0: got %q", got)
	}
}
