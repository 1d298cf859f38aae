package launch_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"muster/cmd/internal/e2e"
)

// piped starts muster with its standard output on a pipe.
func piped(t *testing.T, job *e2e.Job, args ...string) (*e2e.Launch, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	e2e.Check(t, err)
	defer writer.Close()
	t.Cleanup(func() { _ = reader.Close() })
	cmd := job.Command(e2e.Binary(), args...)
	cmd.Stdout = writer
	return job.Launch(cmd), reader
}

func TestBytesPassUnchanged(t *testing.T) {
	t.Parallel()
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	job := e2e.NewJob(t)
	job.Write("data", string(data))
	if result := job.Run(workers(2, `[ $RANK = 0 ] || cat data`)...).Expect(0); result.Stdout != string(data) {
		t.Errorf("%d bytes came out, and differ", len(result.Stdout))
	}
}

func TestLinesOfRanksNeverMix(t *testing.T) {
	t.Parallel()
	result := e2e.NewJob(t).Run(workers(4, `for i in $(seq 500); do printf $RANK; printf "$RANK\n"; done; head -c 300000 /dev/zero | tr '\0' $RANK; echo`)...).Expect(0)
	counts := make(map[byte]int)
	for line := range strings.Lines(result.Stdout) {
		if line = strings.TrimSpace(line); line != "" {
			if counts[line[0]] += len(line); strings.Trim(line, line[:1]) != "" {
				t.Fatalf("mixed line %.80q", line)
			}
		}
	}
	if fmt.Sprint(counts) != "map[48:301000 49:301000 50:301000 51:301000]" {
		t.Errorf("got %v", counts)
	}
}

func TestUnfinishedLineAppears(t *testing.T) {
	t.Parallel()
	launch := e2e.NewJob(t).Start(workers(2, `[ $RANK = 0 ] || printf 'continue? '; exec sleep 600`)...)
	launch.AwaitOutput("continue? ")
	launch.Signal(syscall.SIGTERM)
	launch.Wait().Expect(143)
}

func TestHiddenRanksErrorIsReported(t *testing.T) {
	t.Parallel()
	result := e2e.NewJob(t).Run(workers(2, `[ $RANK = 0 ] && exec sleep 600; echo the shard is corrupt; exit 5`, "--local-ranks-filter", "0")...).Expect(5)
	if result.Stdout != "" || !strings.Contains(result.Stderr, "the shard is corrupt") {
		t.Errorf("got %q and %q", result.Stdout, result.Stderr)
	}
}

func TestMemoryStaysFlatUnderOneEndlessLine(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	// The kept log may queue 32 MiB for a busy disk, which the race detector multiplies.
	launch, out := piped(t, job, workers(2, `echo $$ > pid.$RANK; exec cat /dev/zero`, "--label", "--keep-logs", "off")...)
	keeper := keeperOf(t, job.AwaitPID("pid.0"))
	peakAfter := func(size int64) int {
		_, err := io.CopyN(io.Discard, out, size)
		e2e.Check(t, err)
		return statusField(t, keeper, "VmHWM") << 10
	}
	if early, late := peakAfter(32<<20), peakAfter(256<<20); late-early > 64<<20 {
		t.Errorf("the keeper grew from %d to %d bytes", early, late)
	}
	launch.Signal(syscall.SIGTERM)
	e2e.Check(t, out.Close())
	launch.Wait().Expect(143)
}

func TestStuckReaderDoesNotBlockTeardownOrHideTheCause(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch, out := piped(t, job, workers(2, `[ $RANK = 0 ] && { head -c 1100000 /dev/zero; touch full; exec yes; }
until [ -e full ]; do sleep 0.01; done; echo last words; exit 6`)...)
	// muster may widen the pipe this far itself, so only more than that is sure to be left over.
	_, err := unix.FcntlInt(out.Fd(), unix.F_SETPIPE_SZ, 1<<20)
	e2e.Check(t, err)
	launch.Wait().Expect(6, "last words", "nothing read the last")
}

func TestSlowReaderLosesNothingAndIsNoHang(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch, out := piped(t, job, "--hang-timeout", "1", "sh", "-c", `(sleep 2; touch late) & seq 1000000; wait`)
	job.AwaitFiles("late", 1)
	all, err := io.ReadAll(out)
	e2e.Check(t, err)
	if launch.Wait().Expect(0); strings.Count(string(all), "\n") != 1000000 {
		t.Errorf("got %d lines", strings.Count(string(all), "\n"))
	}
}

func TestReaderThatLeavesCostsAWarning(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	launch, out := piped(t, job, "sh", "-c", "seq 500000 && touch done")
	_, err := bufio.NewReader(out).ReadString('\n')
	e2e.Check(t, err)
	e2e.Check(t, out.Close())
	launch.Wait().Expect(0, "cannot write to standard output")
	job.Read("done")
}

func TestFullDiskAndUnwritableHomeCostAWarning(t *testing.T) {
	t.Parallel()
	if !e2e.Sandbox(t) {
		return
	}
	job := e2e.NewJob(t)
	job.Write("small/.keep", "")
	e2e.Check(t, syscall.Mount("small", job.Path("small"), "tmpfs", 0, "size=64k"))
	job.Run(workers(1, "seq 100000", "--tee", "3", "--log-dir", "small")...).Expect(0, "]:100000\n", "cannot write the log")
	job.Env = []string{"HOME=" + job.Path("small")}
	job.Run("sh", "-c", "echo full home").Expect(0, "full home\n", "warning")
	job.Env = []string{"HOME=/proc/none", "TMPDIR=/proc/none"}
	job.Run(workers(1, "echo no home", "--redirects", "3")...).Expect(0, "no home\n", "warning")
}

func TestAFilterThatHidesEveryRankIsPointedOut(t *testing.T) {
	t.Parallel()
	e2e.NewJob(t).Run(workers(2, "true", "--local-ranks-filter", "2")...).Expect(0, "--local-ranks-filter names no rank of this job of 2")
}
