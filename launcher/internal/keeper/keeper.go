// Package keeper is the parent process of the workers. It feeds events to a [supervise.Machine], and carries out the
// actions that come back. Its loop never blocks: whatever could is a task, which runs beside the loop.
package keeper

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/config"
	"muster/launcher/internal/exit"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/rendezvous"
	"muster/launcher/internal/report"
	"muster/launcher/internal/supervise"
)

// mostThreads keeps the Go runtime small on a host with hundreds of cores.
const mostThreads = 4

// keeper belongs to the loop's goroutine.
type keeper struct {
	node
	machine *supervise.Machine
	// current has the instance of each task whose answer is wanted. unfinished counts the abandoned ones too.
	current    map[supervise.Task]*instance
	unfinished map[supervise.Task]int
	// signalled is closed once every signal that has been ordered so far is sent.
	signalled chan struct{}
}

// Prepare makes this process a keeper, and opens its line to the front.
func Prepare(descriptor int) (line *os.File) {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), mostThreads))
	// Under another name than the front's, "pkill -9 muster" leaves someone to clean up.
	_ = os.WriteFile("/proc/self/comm", []byte(proc.KeeperTitle), 0)
	go fillJSONCache()
	unix.CloseOnExec(descriptor)
	// A read that blocks would keep one of the runtime's processors from the first tasks, for up to 2 ms.
	_ = unix.SetNonblock(descriptor, true) // cannot fail on an open descriptor
	return os.NewFile(uintptr(descriptor), "front")
}

// Serve runs the job that the front describes, and returns the status to exit with.
func Serve(id string, line *os.File) int {
	fromFront, settings := bufio.NewReader(line), new(config.Config)
	if gob.NewDecoder(fromFront).Decode(settings) != nil {
		return exit.Broken // the front died first, and nothing has started
	}
	return Run(settings, id, fromFront, line, proc.Listen(config.HandledSignals(settings)))
}

// Run runs a job, and writes its exit status to the front. The front relays its own signals; signals has this process's.
func Run(settings *config.Config, id string, fromFront io.Reader, toFront io.Writer, signals <-chan os.Signal) int {
	k := &keeper{
		node: newNode(settings, id, time.Now()), machine: supervise.New(settings, time.Now()),
		current: make(map[supervise.Task]*instance), unfinished: make(map[supervise.Task]int), signalled: make(chan struct{}),
	}
	close(k.signalled)
	k.family = newFamily(id, settings.Spare)
	k.children = startChildren(k.family, k.post)
	k.notifier = k.newNotifier()
	go relayFront(bufio.NewReader(fromFront), k.post)

	k.loop(signals)

	// A thread that is stuck on a disk keeps this process from ending. Neither the front nor a pipe's reader must wait for it.
	status := k.machine.View().Outcome.ExitCode
	for fd := range 3 {
		_ = unix.Close(fd)
	}
	_, _ = toFront.Write([]byte{byte(status)}) // the front may be gone
	return status
}

// fillJSONCache takes a millisecond off the end of an attempt: encoding/json builds an encoder at the first use of each type.
func fillJSONCache() {
	for _, empty := range []any{sharedFindings{}, sharedVerdict{}, new(report.Report)} {
		_, _ = json.Marshal(empty)
	}
}

func (k *keeper) loop(signals <-chan os.Signal) {
	timer, memory := time.NewTimer(0), newOwnMemory()
	for k.machine.State() != supervise.Ended {
		var news <-chan rendezvous.Event
		if k.job != nil {
			news = k.job.Events()
		}
		var event supervise.Event
		select {
		case apply := <-k.posted:
			event = apply(k)
		case event = <-news:
		case received := <-signals:
			event = supervise.Signalled{Signal: received.(syscall.Signal), Direct: true}
		case <-timer.C:
			event = supervise.Tick{}
		}
		if exited, is := event.(supervise.Exited); is && k.torchStore.host != nil {
			go k.torchStore.host.Exited(exited.Process.PID)
		}
		for _, action := range k.machine.Step(time.Now(), event) {
			k.perform(action)
		}
		wake := k.machine.Wake()
		if due := memory.adjust(k.machine.State(), time.Now()); !due.IsZero() && due.Before(wake) {
			wake = due
		}
		timer.Reset(time.Until(wake))
	}
}

// relayFront delivers the signals that the front got. The front's own death arrives as SIGKILL.
func relayFront(fromFront *bufio.Reader, post func(supervise.Event)) {
	for number, err := fromFront.ReadByte(); err == nil; number, err = fromFront.ReadByte() {
		post(supervise.Signalled{Signal: syscall.Signal(number)})
	}
	post(supervise.Signalled{Signal: syscall.SIGKILL})
}
