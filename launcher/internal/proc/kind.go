package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// IsTracker recognises the resource tracker of Python or loky, which removes its job's leaks once the job is dead.
func (p Process) IsTracker() bool {
	return slices.ContainsFunc(Command(p.PID), func(arg string) bool {
		return strings.HasPrefix(arg, "from multiprocessing.resource_tracker import main") ||
			strings.HasPrefix(arg, "from multiprocessing.semaphore_tracker import main") ||
			strings.HasPrefix(arg, "from ") && strings.Contains(arg, "loky.backend.resource_tracker import main")
	})
}

// KeeperTitle is a keeper's name in ps, and KeeperName its argv[0].
const KeeperTitle, KeeperName = "keeper", "muster-keeper"

// startArguments are kept, as a keeper that reads the flags replaces os.Args.
var startArguments = os.Args

// KeeperStart is a keeper's command line.
type KeeperStart struct {
	RunID string
	// Line is the descriptor of its socket to the front.
	Line int
	// ReadsFlags is true below a front that does not.
	ReadsFlags bool
}

// StartedAsKeeper reports whether this process is a keeper, and how it was started.
func StartedAsKeeper() (start KeeperStart, is bool) {
	args := startArguments
	if len(args) < 3 || args[0] != KeeperName {
		return start, false
	}
	line, err := strconv.Atoi(args[2])
	return KeeperStart{RunID: args[1], Line: line, ReadsFlags: slices.Equal(args[3:], []string{"reads-flags"})}, err == nil
}

// IsKeeper recognises the keeper of a run. It goes by the name where the command cannot be read in time, as a wrong no
// would end a healthy job.
func (p Process) IsKeeper() bool {
	if p.PID != p.Session || p.Dead() {
		return false
	}
	args := Command(p.PID)
	return len(args) == 0 && p.Name == KeeperTitle || len(args) > 0 && args[0] == KeeperName
}

// ServesLoader recognises the processes behind a PyTorch data loader, which are of use to their parent alone.
func (p Process) ServesLoader() bool {
	return p.Name == "pt_data_worker" || p.Name == "torch_shm_manag"
}
