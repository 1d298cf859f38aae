package harm_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cmd/internal/e2e"
)

func TestFollowUpJobIsNoStray(t *testing.T) {
	t.Parallel()
	for _, cleaner := range []string{"true", "clean", "the first's front"} {
		for _, order := range []string{"before", "after"} {
			if cleaner == "the first's front" && order == "after" {
				continue
			}
			sandboxed(t, fmt.Sprintf("started %s the kill, and met by %s", order, cleaner), func(t *testing.T, job *e2e.Job) {
				first := job.Start("sh", "-c", "setsid python steps.py environment mark=stray rest & wait")
				stray := job.AwaitPID("stray")
				if order == "after" {
					killBoth(t, first)
				}
				// The batch script around the second muster has the marker too, and so has its other child.
				_, job.Env = inherit(job)
				second := job.Launch(job.Command("sh", "-c", `sleep 600 & "$0" steps.py mark=up until=go && kill $!`, e2e.Binary()))
				job.Env = nil
				awaitFile(t, job, second, "up")
				switch {
				case cleaner == "the first's front":
					send(syscall.SIGKILL, keeperOf(t, first))
					first.Wait().Expect(125)
				case order == "before":
					killBoth(t, first)
					fallthrough
				default:
					job.Run(cleaner).Expect(0)
				}
				if e2e.Alive(stray) {
					t.Error("the first job's own process survives")
				}
				job.Write("go", "")
				second.Wait().Expect(0)
			})
		}
	}
}

type spared struct {
	PID  int
	Name string
}

// endings are the ways to end a job whose rank runs sparingRank. Each returns muster's summary, if there is one.
var endings = map[string]func(*testing.T, *e2e.Job, *e2e.Launch) string{
	"success": func(_ *testing.T, job *e2e.Job, launch *e2e.Launch) string {
		job.Write("go", "exit 0")
		return launch.Wait().Expect(0).Stderr
	},
	"crash": func(_ *testing.T, job *e2e.Job, launch *e2e.Launch) string {
		job.Write("go", "exit 3")
		return launch.Wait().Expect(3).Stderr
	},
	"SIGTERM": func(_ *testing.T, _ *e2e.Job, launch *e2e.Launch) string {
		launch.Signal(syscall.SIGTERM)
		return launch.Wait().Expect(143).Stderr
	},
	"keeper killed": func(t *testing.T, _ *e2e.Job, launch *e2e.Launch) string {
		send(syscall.SIGKILL, keeperOf(t, launch))
		return launch.Wait().Expect(125).Stderr
	},
	"front killed": func(t *testing.T, _ *e2e.Job, launch *e2e.Launch) string {
		keeper := keeperOf(t, launch)
		launch.Signal(syscall.SIGKILL)
		awaitDeaths(t, keeper)
		return launch.Output()
	},
	"both killed, then clean": func(t *testing.T, job *e2e.Job, launch *e2e.Launch) string {
		killBoth(t, launch)
		job.Run("clean").Expect(0)
		return ""
	},
	"both killed, then a launch": func(t *testing.T, job *e2e.Job, launch *e2e.Launch) string {
		killBoth(t, launch)
		job.Run("true").Expect(0)
		return ""
	},
}

// sparingRank starts a process and a segment that are not to be spared, and waits for its ending.
const sparingRank = `
setsid python steps.py share=psm_0000000a mark=stray rest &
until [ -s go ]; do sleep 0.05; done; . ./go`

// checkSparing runs a script, ends its job, and checks what is left. Each of the files holds the PID of a process to
// spare, and each of the listed ones must be in the summary and the report too.
func checkSparing(t *testing.T, job *e2e.Job, ending, flags, script string, listed, others []string) {
	t.Helper()
	reader, writer, err := os.Pipe()
	e2e.Check(t, err)
	defer reader.Close()
	cmd := job.Command(e2e.Binary(), append(words(flags, "--report report.json sh -c"), script+sparingRank)...)
	cmd.Stdout = writer
	launch := job.Launch(cmd)
	e2e.Check(t, writer.Close())
	pids := make(map[string]int)
	for _, file := range slices.Concat(listed, others) {
		pids[file] = job.AwaitPID(file)
	}
	stray := job.AwaitPID("stray")

	summary := endings[ending](t, job, launch)
	e2e.Check(t, reader.SetReadDeadline(time.Now().Add(e2e.Patience)))
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("muster's output stays open: %v", err)
	}
	if e2e.Alive(stray) || slices.Contains(e2e.IPCObjects(t), "psm_0000000a") {
		t.Errorf("the job's own are left: %v, %v", e2e.Processes(t), e2e.IPCObjects(t))
	}
	for file, pid := range pids {
		if !e2e.Alive(pid) || e2e.State(pid) == 'T' {
			t.Errorf("%s was not spared, and has state %q:\n%s", file, e2e.State(pid), launch.Output())
		}
	}
	if summary == "" {
		return
	}
	var report struct{ Spared []spared }
	job.Decode("report.json", &report)
	_, line, _ := strings.Cut(summary, "still running")
	for _, file := range listed {
		i := slices.IndexFunc(report.Spared, func(p spared) bool { return p.PID == pids[file] })
		if i < 0 || !strings.Contains(line, report.Spared[i].Name) {
			t.Errorf("%s is not listed: the report has %v, and the summary is\n%s", file, report.Spared, summary)
		}
	}
}

func TestMultiplexersAndAgentsOutliveTheJob(t *testing.T) {
	t.Parallel()
	const script = `
tmux -S tmux.socket new -d 'echo $$ > pane; exec sleep 600'; tmux -S tmux.socket display -p '#{pid}' > tmux
screen -dm sh -c 'echo $PPID > screen; echo $$ > window; exec sleep 600'
eval $(ssh-agent -s -a agent.socket); echo $SSH_AGENT_PID > agent`
	for ending := range endings {
		sandboxed(t, ending, func(t *testing.T, job *e2e.Job) {
			for _, program := range []string{"tmux", "screen", "ssh-agent"} {
				e2e.NeedProgram(t, program)
			}
			job.Env = []string{"SHELL=/bin/sh", "SCREENDIR=" + job.Path("screens")}
			checkSparing(t, job, ending, "", script, []string{"tmux", "screen", "agent"}, []string{"pane", "window"})
			job.Launch(job.Command("tmux", "-S", "tmux.socket", "has-session")).Wait().Expect(0)
		})
	}
}

func TestSpareCoversDescendantsAndTheirMemory(t *testing.T) {
	t.Parallel()
	for ending := range endings {
		sandboxed(t, ending, func(t *testing.T, job *e2e.Job) {
			// It keeps the rank's streams and session.
			job.Write("board.sh", `echo $$ > board
python steps.py share=psm_0000000b mark=child rest &
setsid sh -c 'python steps.py mark=grandchild rest; true' &
wait`)
			checkSparing(t, job, ending, "--spare other --spare board.sh", "sh board.sh &", []string{"board"}, []string{"child", "grandchild"})
			if objects := e2e.IPCObjects(t); !slices.Contains(objects, "psm_0000000b") {
				t.Errorf("the segment of a spared process is not among %v", objects)
			}
		})
	}
}

func TestRankIsNotSparedForItsName(t *testing.T) {
	t.Parallel()
	for ending, end := range endings {
		sandboxed(t, ending, func(t *testing.T, job *e2e.Job) {
			// Until it executes Python, the subshell has the rank's name too.
			job.Write("train.sh", `setsid() { sleep 0.6; exec env setsid "$@"; }`+sparingRank)
			launch := job.Start("--spare", "train.sh", "sh", "train.sh")
			job.AwaitPID("stray")
			if summary := end(t, job, launch); strings.Contains(summary, "still running") {
				t.Errorf("something was spared:\n%s", summary)
			}
			e2e.AssertClean(t)
		})
	}
}
