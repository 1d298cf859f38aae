package diagnose

const useLessMemory = "or use fewer data loader workers, and load the model and data a part at a time; every rank has its own copy"

// hostSigns cover the machine's resources. Shared memory is first, as the kernel's words for it are a full disk's.
func hostSigns() []sign {
	return []sign{{
		class: FDExhausted, level: namesCause, says: "ran out of file descriptors",
		phrases: []string{"too many open files", "items of ancdata", "[errno 24]", "[errno 23]", "(os error 24)",
			"filedescriptor out of range in select", "too many fds", "no file descriptors available", "toomanyopenfiles"},
	}, {
		class: FDExhausted, level: vagueError, uncertain: true, says: "ran out of file descriptors",
		phrases: []string{"unable to open shared memory object*in read-write mode$", "in read-write mode at "},
	}, {
		class: Network, level: namesCause, says: "could not register memory for InfiniBand",
		phrases: []string{"ibv_*failed*cannot allocate memory"},
		advice:  []string{"lift the limit on locked memory: ulimit -l unlimited, or --ulimit memlock=-1 for a container"},
	}, {
		class: HostOOM, level: namesCause, uncertain: true, says: "could not map more memory",
		phrases: []string{"unable to mmap*cannot allocate memory"},
		advice: []string{"if memory is free, the process has too many mappings: keep fewer shared tensors, or raise vm.max_map_count",
			"if it maps a large file such as a checkpoint, give the job more host memory, and lift ulimit -v"},
	}, {
		class: ShmExhausted, level: namesCause, says: "ran out of shared memory",
		phrases: []string{"unable to write to file </torch_", "unable to allocate shared memory", "unable to resize file </torch_",
			"/torch_*>: no space left", "/dev/shm*no space left", "no space left*/dev/shm", "no space left*/psm_",
			"no space left*nccl-", "failed to extend /dev/shm", "error while creating shared memory segment",
			"call to posix_fallocate failed", "shmget*no space left", "shm_open*no space left", "shared memory*no space left",
			"not enough space in /dev/shm", "insufficient space in /dev/shm", "exceeds /dev/shm size", "/dev/shm is full",
			"couldn't allocate shared memory segment", "can't open shm"},
	}, {
		class: ShmExhausted, level: namesCause, uncertain: true, says: "ran out of shared memory",
		phrases: []string{"unexpected bus error encountered in worker", "out of shared memory", "insufficient shared memory (shm)",
			"worker (pid*killed by signal: bus error"},
	}, {
		class: ShmExhausted, level: namesCause, says: "ran out of shared memory",
		inFrames: []string{"multiprocessing/synchronize.py", "multiprocessing/shared_memory.py", "multiprocessing/heap.py",
			"backend/synchronize.py", "_share_fd_cpu_", "_share_filename_cpu_", "_new_shared", "share_memory_", "shm_broadcast.py",
			"SemLock", "SharedMemory("},
		phrases: []string{"no space left on device"},
	}, {
		class: PythonException, level: namesCause, says: "reached the kernel's limit on inotify watches",
		phrases: []string{"inotify watch limit reached", "inotify*no space left"},
		advice:  []string{"raise fs.inotify.max_user_watches; the disk is not full"},
	}, {
		class: DiskFull, level: namesCause, says: "ran out of disk space",
		phrases: []string{"no space left on device", "[errno 28]", "(os error 28)", "errno = 28", "storagefull", "disk is full",
			"not enough disk space", "not enough free disk space", "enospc"},
	}, {
		class: DiskFull, level: namesCause, says: "exceeded its disk quota",
		phrases: []string{"disk quota exceeded", "[errno 122]", "(os error 122)", "errno = 122", "filesystemquotaexceeded"},
	}, {
		class: DiskFull, level: vagueError, uncertain: true, says: "ran out of disk space",
		phrases: []string{"pytorchstreamwriter failed writing file", "inline_container.cc*unexpected pos", "^oserror:*requested and*written",
			"basic_ios::clear: iostream error", "[errno 27] file too large", "no usable temporary directory found"},
		advice: []string{"free space or quota where it wrote (df, df -i), or write elsewhere; see also that no two ranks write the same file",
			"a checkpoint that was being written is incomplete: delete it, and resume from the one before"},
	}, {
		class: HostOOM, level: namesCause, causesLaterErrors: true, says: killedForMemory,
		phrases: []string{"oom-kill event", "oom_kill event", "srun: error*out of memory", "exceeded job memory limit",
			"exceeded step memory limit", "exceeded memory limit*being killed", "step tasks have been oom killed"},
		advice: []string{"the job passed Slurm's limit on host memory: raise --mem or --mem-per-cpu (--mem=0 takes all of a node's)", useLessMemory},
	}, {
		class: HostOOM, level: namesCause, causesLaterErrors: true, says: killedForMemory,
		phrases: []string{"node running low on memory", "killed due to memory pressure"},
		advice: []string{"Ray kills workers when a node's RAM is nearly full: run fewer tasks or actors at once, offload less, or add RAM",
			"RAY_memory_usage_threshold moves that limit, and the message lists the processes that held the most"},
	}, {
		class: HostOOM, level: namesCause, causesLaterErrors: true, says: killedForMemory,
		phrases: []string{"out of memory: killed process", "out of memory: kill process", "memory cgroup out of memory", "oomkilled",
			"oom killed", "term_memlimit"},
		advice: []string{"give the job more host memory: --memory for Docker, limits.memory on Kubernetes, or the scheduler's request", useLessMemory},
	}, {
		class: PythonException, level: namesCause, phrases: []string{"cannot allocate memory in static tls block"},
		advice: []string{"memory did not run out: import that library first, or name it in LD_PRELOAD"},
	}, {
		class: HostOOM, level: namesCause, says: ranOutOfMemory,
		phrases: []string{"defaultcpuallocator:", "cannot allocate memory", "can't allocate memory", "[errno 12]", "(os error 12)",
			"^memoryerror", ": memoryerror", "arraymemoryerror", "arrowmemoryerror", "std::bad_alloc", "unable to allocate*for an array with",
			"memory allocation of*bytes failed", "oom when allocating tensor*by allocator cpu", "oom when allocating tensor*by allocator mklcpu",
			"torch: not enough memory", "malloc of size*failed", "realloc of size*failed", "llvm error: out of memory",
			"(-4:insufficient memory)", "tokenizing data. c error: out of memory", "memory allocation still failed",
			"nccl warn failed to malloc", "posix_memalign(*12 vs 0", "you tried to mmap"},
	}, {
		class: PythonException, level: plainException, inFrames: []string{"os.fork()", "_fork_exec", "popen_fork.py", "_execute_child"},
		phrases: []string{"[errno 11] resource temporarily unavailable"},
		advice:  []string{"the limit on processes was reached: start fewer workers, or raise ulimit -u or the container's PID limit"},
	}, {
		class: PythonException, level: plainException, phrases: []string{"device or resource busy*.nfs"},
		advice: []string{"NFS cannot remove a file that is still open: point TMPDIR at a local disk, or close the file before deleting its folder"},
	}, {
		class: PythonException, level: plainException, phrases: []string{"af_unix path too long"}, inFrames: []string{"multiprocessing/"},
		advice: []string{"multiprocessing keeps its sockets under TMPDIR, and their paths hold 107 bytes: set it to a short one, such as /tmp"},
	}, {
		class: PortInUse, level: namesCause, says: "found accelerate's port in use",
		phrases: []string{"tried to launch distributed communication on port"},
		advice:  []string{"give accelerate launch another --main_process_port, or end the earlier job that holds it (ss -ltnp shows which)"},
	}, {
		class: PortInUse, level: namesCause, aboutStore: true, says: "could not listen on a port that is in use",
		phrases: []string{"address already in use", "eaddrinuse", "[errno 98]", "^port*is already in use", " port*is already in use",
			"only one usage of each socket address"},
	}, {
		class: PortInUse, level: vagueError, uncertain: true, aboutStore: true, says: "could not listen on its port",
		phrases: []string{"server socket has failed to listen", "failed to add port to server", "no address added out of total",
			"could not start grpc server", "failed to bind to address"},
	}}
}
