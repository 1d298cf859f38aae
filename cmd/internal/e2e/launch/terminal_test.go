package launch_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"muster/cmd/internal/e2e"
)

// terminal is a real pseudo-terminal, with a user's eyes and hands on it.
type terminal struct {
	t *testing.T
	*e2e.Launch
	master *os.File

	mu   sync.Mutex
	seen strings.Builder
}

func onTerminal(t *testing.T, job *e2e.Job, program string, args ...string) *terminal {
	t.Helper()
	master, slave, err := pty.Open()
	e2e.Check(t, err)
	defer slave.Close()
	e2e.Check(t, pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100}))
	cmd := job.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = slave, slave, slave, true
	cmd.Env = append(cmd.Env, "TERM=xterm")
	screen := &terminal{t: t, Launch: job.Launch(cmd), master: master}
	go func() { _, _ = io.Copy(screen, master) }() // it ends with an error when the terminal closes
	t.Cleanup(func() {
		if _ = master.Close(); t.Failed() {
			t.Logf("the terminal got %q", screen.text())
		}
	})
	return screen
}

func (s *terminal) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.Write(data)
}

func (s *terminal) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.String()
}

func (s *terminal) await(text string) {
	s.t.Helper()
	e2e.Await(s.t, fmt.Sprintf("%q on the terminal", text), func() bool { return strings.Contains(s.text(), text) })
}

func (s *terminal) press(keys string) {
	s.t.Helper()
	_, err := s.master.WriteString(keys)
	e2e.Check(s.t, err)
}

func TestProgressBarRedrawsInPlaceAndIsLogged(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t, "tqdm")
	job := e2e.NewJob(t)
	job.Write("bar.py", `import os, sys, tqdm
if os.environ["RANK"] == "0":
    print("a line")
    for _ in tqdm.trange(3, disable=None, mininterval=0):  # drawn only on a terminal
        sys.stdin.readline()
`)
	screen := onTerminal(t, job, e2e.Binary(), "--nproc-per-node", "2", "--tee", "3", "--log-dir", "logs", "bar.py")
	modes, err := unix.IoctlGetTermios(int(screen.master.Fd()), unix.TCGETS)
	e2e.Check(t, err)
	modes.Lflag &^= unix.ECHO
	e2e.Check(t, unix.IoctlSetTermios(int(screen.master.Fd()), unix.TCSETS, modes))
	screen.await("a line")
	for step := range 3 {
		screen.await(fmt.Sprintf(" %d/3 ", step))
		screen.press("\n")
	}
	screen.Wait().Expect(0)
	screen.await("succeeded")

	text := screen.text()
	redraws := text[strings.Index(text, " 1/3 "):strings.Index(text, " 3/3 ")]
	if strings.Contains(redraws, "\n") || strings.Count(redraws, "\r[default0]:") != 2 {
		t.Errorf("the bar was not redrawn in place: %q", redraws)
	}
	if row := strings.Split(redraws, "\r")[1]; len([]rune(row)) > 100 {
		t.Errorf("the bar would wrap: %q", row)
	}
	if out, bar := job.Read(job.Glob("logs/*/*/0/stdout.log")[0]), job.Read(job.Glob("logs/*/*/0/stderr.log")[0]); out != "a line\n" || !strings.Contains(bar, "3/3") {
		t.Errorf("the logs have %q and %q", out, bar)
	}
}

func TestBreakpointWorksInTheChosenRank(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	job := e2e.NewJob(t)
	job.Write("debug.py", "import os\nrank = int(os.environ['RANK'])\nif rank:\n    breakpoint()\nprint('done', rank)\n")
	screen := onTerminal(t, job, e2e.Binary(), "--nproc-per-node", "2", "--stdin", "1", "debug.py")
	screen.await("(Pdb) ")
	screen.press("p rank * 4242\n")
	screen.await("\n4242")
	screen.press("c\n")
	screen.await("done 1")
	screen.Wait().Expect(0)
}

func TestCtrlZAndFg(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		job.Write("rank.sh", `sleep 600 & echo $! > child.$RANK; echo $$ > pid.$RANK; wait`)
		screen := onTerminal(t, job, e2e.NeedProgram(t, "bash"), "--norc", "-i")
		screen.press(job.Muster + " --nproc-per-node 2 sh rank.sh\n")
		members := []int{job.AwaitPID("pid.0"), job.AwaitPID("pid.1"), job.AwaitPID("child.1")}
		allAre := func(state byte) {
			for _, pid := range members {
				e2e.Await(t, "state "+string(state), func() bool { return e2e.State(pid) == state })
			}
		}
		screen.press("\x1a")
		screen.await("Stopped")
		allAre('T')
		screen.press("fg\n")
		allAre('S')
		screen.press("\x03")
		screen.await("SIGINT")
		screen.press("exit $?\n")
		screen.Wait().Expect(130)
	})
}

func TestResizeReachesTheRanks(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		screen := onTerminal(t, job, job.Muster, "sh", "-c", `trap 'stty size <&2; kill $!' WINCH; sleep 600 & stty size <&2; wait; :`)
		screen.await("30 100")
		e2e.Check(t, pty.Setsize(screen.master, &pty.Winsize{Rows: 40, Cols: 120}))
		screen.await("40 120")
		screen.Wait().Expect(0)
	})
}

func TestTerminalIsRestoredAfterACrash(t *testing.T) {
	withEachFront(t, func(t *testing.T, job *e2e.Job) {
		screen := onTerminal(t, job, "sh", "-c", `"$0" sh -c 'stty -echo; kill -KILL $$'; stty -a`, job.Muster)
		screen.await(" echo ")
		screen.Wait().Expect(0)
	})
}
