package launcher

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/health"
	"muster/launcher/internal/command"
	"muster/launcher/internal/output"
	"muster/launcher/internal/pyhook"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
	"muster/shm"
)

// mostThreads keeps the Go runtime small on a host with hundreds of cores.
const mostThreads = 4

// keeper is the parent of the workers. One goroutine, the event loop, owns all that changes in it; whatever could block
// runs beside the loop and posts its result.
type keeper struct {
	config  *Config
	id      string
	command command.Command
	cluster rendezvous.Config
	solo    bool

	// These are safe to use from any goroutine once set.
	console *output.Console
	events  *eventLog
	family  *family
	monitor *health.Machine
	job     rendezvous.Job
	leaks   *shm.Watcher
	store   report.Store // zero if no folder can be written
	scratch string       // this run's working files; empty without a store
	hook    *pyhook.Hook // nil if it is off
	gauges  gauges

	exits, signals <-chan os.Signal
	orders         <-chan syscall.Signal
	posted         chan func()

	run      *report.Run
	logs     logTree
	attempt  *attempt // nil between attempts
	standbys standbys
	recovery recovery
	stop     stopRequest
	// suspended is set from Ctrl-Z until the front is continued.
	suspended bool
	// abandon cancels the wait that is under way outside an attempt.
	abandon context.CancelFunc
	// over says that the other nodes will hold no further round.
	over bool
}

func serveKeeper(id, descriptor string) int {
	runtime.LockOSThread() // the loop forks the ranks: see proc.Spawn
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), mostThreads))
	// Under another name than the front's, "pkill -9 muster" leaves someone to clean up.
	_ = os.WriteFile("/proc/self/comm", []byte("keeper"), 0)
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return exitBroken
	}
	unix.CloseOnExec(fd)
	line := os.NewFile(uintptr(fd), "front")
	k := &keeper{id: id, console: output.NewConsole(unix.Stdout, unix.Stderr), posted: make(chan func()), abandon: func() {}}
	if err := gob.NewDecoder(byteByByte{line}).Decode(&k.config); err != nil {
		return exitBroken // the front died first, and nothing has started
	}
	k.exits, k.signals, k.orders = listenForExits(), k.config.listen(), readOrders(line)
	k.events = &eventLog{console: k.console}
	k.family = newFamily(marker(id))
	k.run = newRun(k.config, id, time.Now())

	if err := k.checkInput(); err != nil {
		k.fail(err)
		k.refuseCluster(err)
		defer k.leaveCluster()
	} else {
		closeAll := k.open()
		k.runAttempts()
		defer closeAll()
	}
	k.finish()
	_, _ = line.Write([]byte{0}) // the front may be gone
	return k.run.ExitCode
}

// open starts everything that lasts for the whole run.
func (k *keeper) open() (closeAll func()) {
	for _, notice := range k.config.Notices {
		k.console.Say("muster: " + notice)
	}
	resources := k.config.Resources
	resources.Solo, resources.DescriptorsPerRank = k.solo, k.config.descriptorsPerRank()
	if k.cluster.MaxNodes == 1 && !k.solo {
		resources.MasterPort, _ = strconv.Atoi(k.config.Rendezvous.MasterPort) // none if it was not given
	}
	store, storeErr := report.OpenStore()
	release := func() {}
	if !resources.DryRun {
		release = k.openFolder(store, storeErr)
		k.job = rendezvous.Open(k.cluster, rendezvous.Hooks{Notify: k.events.notice, Conclude: k.conclude})
		go k.serveStatus()
	}
	if storeErr == nil {
		resources.LastRun = store.LastFootprint(k.run)
	}
	k.monitor = health.New(resources, health.Hooks{Notify: k.events.notice, RankOf: k.family.rankOf, Job: k.gauges.read})
	k.family.isProbe = k.monitor.IsProbe
	return func() {
		k.leaveCluster()
		release()
	}
}

// openFolder prepares the run's folder. The job runs without one too, less the features that need it.
func (k *keeper) openFolder(store report.Store, err error) (release func()) {
	var folder *report.Folder
	if err == nil {
		folder, err = store.Begin(k.id)
	}
	if err == nil {
		k.store, k.scratch = store, filepath.Join(folder.Path, "scratch")
		go store.Prune()
		k.recoverEarlierRuns()
		err = os.Mkdir(k.scratch, 0o700)
	}
	if err == nil && !k.config.NoPythonHook {
		k.hook, err = pyhook.Install(k.scratch)
	}
	if err != nil {
		k.events.warn(fmt.Sprintf("cannot keep this run's files (%v); the job runs without Python stacks and a record; set XDG_STATE_HOME to a folder with room", err))
	}
	return func() {
		if folder != nil {
			_ = os.RemoveAll(k.scratch) // else it goes when the record is pruned
			_ = folder.Close()
		}
	}
}
