package diagnose

const rayLogs = "/tmp/ray/session_latest/logs"

// rayClusterSigns cover starting Ray and joining its cluster.
func rayClusterSigns() []sign {
	return []sign{{
		class: PythonException, level: plainException,
		phrases: []string{"version mismatch: the cluster was started with"},
		advice: []string{"use the same versions of Ray and Python in the job and on every node",
			"if an old cluster was joined by accident, end it with ray stop and start one from the job's environment"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"af_unix path length cannot exceed"},
		advice: []string{
			"the path of Ray's temporary folder is too long for its sockets: set RAY_TMPDIR, or ray.init's _temp_dir, to a short one",
		},
	}, {
		class: ExitCode, level: namesCause, uncertain: true, says: "could not register with Ray's raylet",
		phrases: []string{"failed to register worker*ffffffffffffffff"},
		advice: []string{
			"Ray starts a worker for each CPU that it sees: give ray.init(num_cpus=N) or ray start --num-cpus only those that the job was granted",
			"if that is not it, raylet.out and the agents' logs in " + rayLogs + " say why the raylet went away",
		},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"could not find any running ray instance", "ray is trying to start at*but is already running",
			"found multiple active ray instances"},
		advice: []string{"start one cluster with ray start --head and give its address in RAY_ADDRESS; ray stop ends all that you have on this node",
			"for a cluster of the job's own, call ray.init() without an address"},
	}, {
		class: Network, level: peerUnreachable, uncertain: true, says: "could not reach Ray's head",
		phrases: []string{"failed to connect to gcs within", "failed to connect to gcs.", "unable to connect to gcs (ray head)",
			"timed out while waiting for gcs to become available", "ray client connection timeout"},
		advice: []string{"check that Ray's head runs and that this node reaches its port; if it died, gcs_server.out in " + rayLogs + " says why",
			"a stale RAY_ADDRESS or /tmp/ray/ray_current_cluster points at an old cluster: unset it, or run ray stop"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"the current node timed out during startup", "the current node has not been updated within"},
		advice: []string{"one of Ray's own processes did not start: read raylet.err, gcs_server.out and dashboard_agent.log in " + rayLogs,
			"keep Ray's temporary folder on a local disk; ray stop --force clears away earlier clusters, and your running ones too"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"maybe you called ray.init twice"},
		advice:  []string{"call ray.init once: guard it with ray.is_initialized(), or pass ignore_reinit_error=True"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"when connecting to an existing cluster,*must not be provided"},
		advice: []string{"a running cluster has its resources already: leave them out of ray.init, and give them to ray start",
			"if you did not mean to join one, run ray stop and unset RAY_ADDRESS"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"no available agent to submit job", "failed to connect to ray at address"},
		advice: []string{"the job server needs Ray's dashboard and its agent: install 'ray[default]', and read dashboard_agent.log in " + rayLogs,
			"submit to the dashboard's port (8265), and put its address in no_proxy"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"exceeds the maximum size of*excludes", "package size*exceeds the maximum size"},
		advice:  []string{"Ray uploads the whole working_dir: list data, checkpoints and .git under excludes in the runtime_env"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"runtimeenvsetuperror", "failed to set up runtime environment"},
		advice: []string{
			"a node could not build the runtime_env: runtime_env_setup-*.log and runtime_env_agent.log in " + rayLogs + " have the reason",
		},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"runtime_env['env_vars'] must be of type"},
		advice:  []string{"write every value of the runtime_env's env_vars as a string, also numbers"},
	}}
}

// rayResourceSigns cover placement groups, resources and actors.
func rayResourceSigns() []sign {
	return []sign{{
		class: GPUSelection, level: plainException, says: "asked for more GPUs than it has",
		phrases: []string{"attempting to start raylet with"},
		advice:  []string{"give --num-gpus (num_gpus) no more GPUs than CUDA_VISIBLE_DEVICES lists, or leave it out"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"no available node types can fulfill resource request", "but the cluster only has a maximum of"},
		advice: []string{"no node has what a task or placement group asks for: compare the request with ray status",
			"ask for fewer GPUs or CPUs, or start Ray with --num-gpus and --num-cpus if it did not find them"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"placement group creation timed out", "actorunschedulableerror", "taskunschedulableerror",
			"job supervisor actor could not be scheduled"},
		advice: []string{"the cluster cannot place the request: compare it with ray status, and ask for fewer workers, GPUs or CPUs",
			"a bundle must fit on one node, and other actors keep their resources for as long as they live"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"cannot fit into any bundles for the placement group"},
		advice:  []string{"a task in a placement group must fit one of its bundles: enlarge the bundle, CPUs included, or ask for less"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"failed to look up actor with name"},
		advice: []string{
			"the actor is not made yet, has died, or is in another namespace; only one with lifetime='detached' outlives its maker",
		},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"the name*(namespace=*is already taken"},
		advice:  []string{"an actor of that name still lives: use get_if_exists=True or another name, or end it with ray.kill"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"remote functions cannot be called directly", "actor methods cannot be called directly",
			"actors cannot be instantiated directly"},
		advice: []string{"call it with .remote(...), and fetch a task's result with ray.get"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"gettimeouterror: get timed out", "raychanneltimeouterror"},
		advice: []string{"the task did not finish in time: ray status shows if it still waits for resources, and ray stack where it stands",
			"if it is only slow, raise ray.get's timeout, or RAY_CGRAPH_get_timeout for a compiled graph"},
	}}
}

// rayObjectSigns cover Ray's object store and serialisation.
func rayObjectSigns() []sign {
	return []sign{{
		class: ShmExhausted, level: plainException, uncertain: true, says: "filled Ray's object store",
		phrases: []string{"objectstorefullerror", "because the object store is full"},
		advice: []string{"drop the references to objects that are no longer needed; ray memory shows who holds them",
			"or raise object_store_memory, with a /dev/shm that is as large"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"the requested object store memory size is greater than",
			"amount of memory on this node available for tasks and actors"},
		advice: []string{"lower object_store_memory: it must leave room for the tasks within the memory that this node or container has"},
	}, {
		class: HostOOM, level: plainException, says: ranOutOfMemory,
		phrases: []string{"rayoutofmemoryerror: more than", "of the memory on node*is used"},
		advice: []string{"run fewer tasks or actors on a node, by giving each more num_cpus, or use less memory in each",
			"the object store counts too: lower object_store_memory"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"could not serialize the argument", "could not serialize the put value", "could not serialize the function",
			"could not serialize the actor class"},
		advice: []string{
			"Ray pickles arguments and all that a function or class refers to: make locks, files, clients and models inside the task or actor",
			"ray.util.inspect_serializability(obj) finds the member that cannot be pickled",
		},
	}, {
		class: PythonException, level: plainException,
		inFrames: []string{"ray/cloudpickle/"},
		phrases:  []string{"cannot pickle", "can't pickle"},
		advice: []string{
			"Ray pickles arguments and all that a function or class refers to: make locks, files, clients and models inside the task or actor",
			"ray.util.inspect_serializability(obj) finds the member that cannot be pickled",
		},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"is too large (*function_size_error_threshold"},
		advice: []string{
			"the function or class captures a large object: pass it as an argument, by ray.put or tune.with_parameters, or load it in the worker",
		},
	}, {
		class: PythonException, level: namesCause, ignoreOtherPhrases: true,
		calledFrom: []string{"ray/_private/serialization.py", "ray/serialization.py"},
		phrases:    []string{"attempting to deserialize object on a cuda device"},
		advice: []string{
			"a CUDA tensor reached a Ray process that has no GPU: move it with .cpu() before you return or pass it, or give the receiver num_gpus",
		},
	}, {
		class: PythonException, level: plainException,
		inFrames: []string{"/function_manager.py", "ray/_private/serialization.py"},
		phrases:  []string{"no module named"},
		advice: []string{"Ray's workers must be able to import it too: install it on every node, in the environment that ran ray start",
			"ship your own code with runtime_env's working_dir or py_modules; a change to sys.path does not reach the workers"},
	}, {
		class: PythonException, level: somethingElseFailed,
		phrases: []string{"failed to unpickle serialized exception", "failed to deserialize exception", "unserializableexception"},
		advice:  []string{"a worker raised an exception that cannot be rebuilt here: its traceback is in that worker's .err file in " + rayLogs},
	}, {
		class: PythonException, level: plainException,
		calledFrom: []string{"/ray/"},
		phrases:    []string{"assignment destination is read-only", "buffer source array is read-only"},
		advice:     []string{"arrays from Ray's object store are shared and read-only: change a .copy()"},
	}}
}

// rayTrainSigns cover Ray Train and Tune.
func rayTrainSigns() []sign {
	return []sign{{
		class: PythonException, level: plainException,
		phrases: []string{"unable to set up cluster storage", "head node is no longer supported"},
		advice:  []string{"set RunConfig(storage_path=...) to storage that every node can write, such as NFS or s3://"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"uri has empty scheme"},
		advice:  []string{"give the path, such as Ray's storage_path, as an absolute path or a URI"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"some workers returned results while others didn't", "broadcastcollectivetimeouterror"},
		advice:  []string{"every worker must call ray.train.report equally often; those without a checkpoint pass checkpoint=None"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"worker group startup timed out", "workergroupstartuptimeouterror"},
		advice: []string{"the cluster has no room for the workers: compare ScalingConfig's num_workers and resources_per_worker with ray status",
			"if nodes are still coming up, raise RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"},
	}, {
		class: PythonException, level: plainException,
		phrases: []string{"did not include the specified metric"},
		advice:  []string{"report the metric that Tune optimises in every result, under exactly that name"},
	}, {
		class: PythonException, level: somethingElseFailed,
		phrases: []string{"trials did not complete", "the ray train run failed"},
		advice:  []string{"the reason is the trial's own error: look above, or in error.txt in the trial's folder"},
	}}
}

// lostRayWorkerSigns cover actors, workers, objects and nodes that went away. Any real error in the log comes first.
func lostRayWorkerSigns() []sign {
	return []sign{{
		class: PythonException, level: somethingElseFailed, says: "could not create a Ray actor",
		phrases: []string{"error raised in its creation task"},
		advice:  []string{"the actor's __init__ raised an exception: it is at the end of this message"},
	}, {
		class: PythonException, level: somethingElseFailed, says: "called a Ray actor that it had ended",
		phrases: []string{"because all references to the actor were removed", "because it was killed by `ray.kill`"},
		advice:  []string{"the program ended the actor itself: keep its handle for as long as it has work, and call ray.kill only after that"},
	}, {
		class: NodeLost, level: somethingElseFailed, uncertain: true, says: "lost a node of its Ray cluster",
		phrases: []string{"because its node has died", "nodediederror", "localrayletdiederror", "has been marked dead because the",
			"the actor died because its node"},
		advice: []string{
			"read raylet.out in " + rayLogs + " and dmesg on that node: it was preempted, ran out of memory, or was too busy to answer",
			"max_restarts and max_task_retries, or Ray Train's FailureConfig, let the job go on without it",
		},
	}, {
		class: Killed, level: somethingElseFailed, uncertain: true, says: "lost a Ray worker that held an object",
		phrases: []string{"ownerdiederror", "because its owner has died", "objectlosterror", "objectreconstructionfailed",
			"objectfetchtimedouterror"},
		advice: []string{"the process or node that held the object is gone: look for its end in " + rayLogs + " and in dmesg on that node",
			"an object or actor dies with the process that made it, so make long-lived ones in the driver"},
	}, {
		class: Killed, level: somethingElseFailed, uncertain: true, says: "lost a Ray worker that did not say why",
		phrases: []string{"actordiederror", "rayactorerror", "the actor died unexpectedly", "workercrashederror", "actorunavailableerror",
			"a worker died or was killed while executing", "the actor is dead because its worker process has died"},
		advice: []string{
			"look in dmesg on the worker's node: most often the OOM killer ended it, and the job needs less host memory or more of it",
			"a crash leaves its last words in that worker's .err file in " + rayLogs,
		},
	}}
}
