package e2e

import (
	"syscall"
	"testing"
)

func TestAProcessLivesUntilItsLastThreadEnds(t *testing.T) {
	NeedPython(t, "ctypes")
	job := NewJob(t)
	if !Sandbox(t) {
		return
	}
	python := job.Launch(job.Command("python", "-c", `import ctypes, threading, time
threading.Thread(target=time.sleep, args=[600]).start()
ctypes.CDLL(None).pthread_exit(None)`))
	Await(t, "the main thread to end", func() bool { return State(python.PID) == 'Z' })
	if !Alive(python.PID) || Processes(t)[python.PID] == "" {
		t.Errorf("taken for dead among %v", Processes(t))
	}
	python.Signal(syscall.SIGKILL)
	if python.Wait(); Alive(python.PID) {
		t.Error("alive after its end")
	}
}
