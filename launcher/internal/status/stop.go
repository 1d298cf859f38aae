package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/proc"
)

const stopPolling = 20 * time.Millisecond

// ErrUnreachable is the error of a Stop that is worth another try, as when the keeper is just exiting.
var ErrUnreachable = errors.New("its keeper process cannot be reached")

// stopAnswer is the keeper's answer to askToStop. A pidfd of the front comes with it, where the kernel has those.
type stopAnswer struct {
	Stopping bool   `json:"stopping"`
	Refusal  string `json:"refusal,omitempty"`
}

// Stop sends SIGTERM to the muster of a run, and returns a function that waits for it to exit.
func Stop(id string) (wait func(), err error) {
	conn, keeperPID, err := dial(id, Timeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if keeperPID == 0 || proc.CheckProcFS() != nil || executable(keeperPID) == nil || hasKeeperSibling(keeperPID) {
		return stopThroughKeeper(conn, id)
	}
	last, err := signalFront(keeperPID, id)
	return func() {
		for last.Alive() {
			time.Sleep(stopPolling)
		}
	}, err
}

// InOtherContainer reports whether a run is known to have another PID namespace than this process.
func InOtherContainer(id string) bool {
	conn, keeperPID, err := dial(id, Timeout)
	if err != nil {
		return false
	}
	defer conn.Close()
	own, _ := os.Readlink("/proc/self/ns/pid")
	its, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", keeperPID))
	return keeperPID == 0 || proc.CheckProcFS() == nil && its != "" && its != own
}

// signalFront returns the process whose exit ends the run. That is the keeper if the front has been killed, in which
// case the job is being stopped already.
func signalFront(keeperPID int, id string) (last proc.ID, err error) {
	keeper, _ := proc.Read(keeperPID)
	// The run's id in its arguments shows that the PID has not been reused.
	if args := proc.Command(keeperPID); len(args) < 2 || args[0] != proc.KeeperName || args[1] != id {
		if keeper.Alive() && len(args) > 0 {
			return last, fmt.Errorf("process %d answers for it, but is not its keeper", keeperPID)
		}
		// It is exiting, or its arguments cannot be read for the moment.
		return last, ErrUnreachable
	}
	front, found := frontOf(keeper)
	if !found {
		return keeper.ID, nil
	}
	if proc.ReadSignals(front.PID).Ignored.Has(syscall.SIGTERM) {
		return last, errors.New("its muster was started with SIGTERM ignored; press Ctrl-C there, or send it SIGINT or SIGHUP")
	}
	if err = front.Signal(syscall.SIGTERM); err == nil && front.State == 'T' { // as a shell's kill does after Ctrl-Z
		err = front.Signal(syscall.SIGCONT)
	}
	if err != nil { // not wrapped, as IsGone would take a refusal for the end of the job
		return last, errors.New("its muster cannot be signalled: " + err.Error())
	}
	return front.ID, nil
}

// frontOf returns the keeper's parent, unless that has only adopted it. The front started the keeper from its own
// executable. The only other ancestors with that executable are an outer muster's: its keeper, or its front, for which
// see hasKeeperSibling.
func frontOf(keeper proc.Process) (front proc.Process, found bool) {
	front, _ = proc.Read(keeper.Parent)
	found = os.SameFile(executable(front.PID), executable(keeper.PID)) && !front.IsKeeper()
	if keeper.PID == os.Getpid() {
		found = found && front.PID == ownFront()
	}
	// If it is still the parent, it has been all along, and so is the process that was read.
	now, _ := proc.Read(keeper.PID)
	return front, found && now.ID == keeper.ID && now.Parent == front.PID
}

// hasKeeperSibling reports whether the keeper's parent has another keeper. A front adopts orphans, as a container's init
// or where a shell started one muster and became another, and then only each keeper knows whether that front is its own.
func hasKeeperSibling(keeperPID int) bool {
	keeper, _ := proc.Read(keeperPID)
	return slices.ContainsFunc(proc.All(), func(p proc.Process) bool {
		return p.Parent == keeper.Parent && p.PID != keeperPID && p.IsKeeper()
	})
}

// ownFront is for a keeper. Its front made the socket pair whose descriptor it was started with.
func ownFront() (pid int) {
	if start, is := proc.StartedAsKeeper(); is {
		if maker, err := unix.GetsockoptUcred(start.Line, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			return int(maker.Pid)
		}
	}
	return 0
}

// executable is nil for a process that is exiting, or that runs with another group or with more privileges.
func executable(pid int) os.FileInfo {
	info, _ := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	return info
}

// stopThroughKeeper is for a job whose front cannot be made out from here, as in another container on the host's network.
func stopThroughKeeper(conn *net.UnixConn, id string) (wait func(), err error) {
	data, control := make([]byte, 1024), make([]byte, unix.CmsgSpace(4))
	var size, controlSize int
	if _, err = conn.Write([]byte{askToStop}); err == nil {
		size, controlSize, _, _, err = conn.ReadMsgUnix(data, control)
	}
	if IsSilence(err) {
		return nil, errors.New("it does not answer, and its processes cannot be seen from here; send its muster SIGTERM from where it was started")
	} else if err != nil {
		return nil, ErrUnreachable
	}
	var answer stopAnswer
	_ = json.Unmarshal(data[:size], &answer) // an older muster describes the job instead, at any length
	switch {
	case answer.Refusal != "":
		return nil, errors.New(answer.Refusal)
	case !answer.Stopping:
		return nil, errors.New("it runs under an older muster whose processes cannot be seen from here; send that SIGTERM from where it was started")
	}
	var pidfds []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		pidfds, _ = unix.ParseUnixRights(&messages[0])
	}
	return func() {
		for _, pidfd := range pidfds {
			exited := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}
			for _, err := unix.Poll(exited, -1); errors.Is(err, unix.EINTR); {
				_, err = unix.Poll(exited, -1)
			}
			_ = unix.Close(pidfd)
		}
		if len(pidfds) == 0 {
			awaitKeeper(id)
		}
	}, nil
}

// awaitKeeper returns once the keeper's socket has gone, which is after its record was saved.
func awaitKeeper(id string) {
	for ; ; time.Sleep(10 * stopPolling) {
		conn, _, err := dial(id, Timeout)
		if IsGone(err) {
			return
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func answerStop(client *net.UnixConn, id string) {
	last, err := signalFront(os.Getpid(), id)
	answer := stopAnswer{Stopping: err == nil}
	var control []byte
	if err != nil {
		answer.Refusal = err.Error()
	} else if pidfd, err := unix.PidfdOpen(last.PID, 0); err == nil {
		defer unix.Close(pidfd)
		if last.Alive() {
			control = unix.UnixRights(pidfd)
		}
	}
	data, _ := json.Marshal(answer)                   // plain data
	_, _, _ = client.WriteMsgUnix(data, control, nil) // the client's loss alone
}
