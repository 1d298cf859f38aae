package launch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"muster/cmd/internal/e2e"
)

type view struct {
	Argv, Path []string
	Env        map[string]string
}

func viewOf(job *e2e.Job, rank any) (v view) {
	job.Decode(fmt.Sprintf("view.%v.json", rank), &v)
	return v
}

func TestWorkersSeeWhatTorchrunGivesThem(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	args := []string{"--nproc_per_node=2", "--max_restarts", "2", "--role", "trainer", "view.py", "--", "--nnodes", "", "$$", "r${local_rank}", "--"}
	ours, theirs := e2e.NewJob(t, "testdata/view.py"), e2e.NewJob(t, "testdata/view.py")
	ours.Run(args...).Expect(0)
	theirs.Launch(theirs.Command("python", append([]string{"-m", "torch.distributed.run"}, args...)...)).Wait().Expect(0)

	own := []string{"HOME", "TMPDIR", "PWD", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_ERROR_FILE", "TORCHELASTIC_USE_AGENT_STORE"}
	for rank := range 2 {
		got, want := viewOf(ours, rank), viewOf(theirs, rank)
		if !slices.Equal(got.Argv, want.Argv) || !slices.Equal(got.Path[1:], want.Path[1:]) {
			t.Errorf("rank %d: got %q and %q, want %q and %q", rank, got.Argv, got.Path, want.Argv, want.Path)
		}
		for name, value := range want.Env {
			if strings.HasPrefix(name, "KMP_") { // set by importing torch, which torchrun does
				continue
			}
			if mine, set := got.Env[name]; !set || mine != value && !slices.Contains(own, name) {
				t.Errorf("rank %d: %s is %q, want %q", rank, name, mine, value)
			}
		}
	}
}

func TestExampleTrains(t *testing.T) {
	t.Parallel()
	e2e.NeedTorch(t)
	if !e2e.Sandbox(t) {
		return
	}
	e2e.NewJob(t).Run("--nproc-per-node", "2", e2e.Source(t, "examples/ddp/train.py")).Expect(0, "epoch 5/5", "succeeded")
	e2e.AssertClean(t)
}

func TestPrefixedCommandRunsSoloWithItsArgumentsUntouched(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Env = []string{"MUSTER_RDZV_SECRET=hidden"}
	result := job.Run("--quiet", "sh", "-c", `printf '%s|' "${RANK-none}" "${MUSTER_RDZV_SECRET-none}" "$@"`, "-", "--", "$local_rank", "\xff\n").Expect(0)
	if result.Stdout != "none|none|--|$local_rank|\xff\n|" || result.Stderr != "" {
		t.Errorf("got %q and %q", result.Stdout, result.Stderr)
	}
}

func TestInheritedDescriptorsReachTheJob(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Launch(job.Command("bash", "-c", `"$0" sh -c 'cat "$1" - <&3' - <(echo one) 3<<<two`, e2e.Binary())).Wait().Expect(0, "one\ntwo\n")
}

func TestOneRankReadsStandardInput(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	cmd := job.Command(e2e.Binary(), workers(3, "cat > read.$RANK", "--stdin", "1")...)
	cmd.Stdin = strings.NewReader("typed")
	job.Launch(cmd).Wait().Expect(0)
	if got := job.Read("read.0") + "," + job.Read("read.1") + "," + job.Read("read.2"); got != ",typed," {
		t.Errorf("got %q", got)
	}
}

func TestGivenMasterPortIsHonoured(t *testing.T) {
	t.Parallel()
	e2e.NewJob(t).Run(workers(1, `echo "$MASTER_ADDR:$MASTER_PORT"`, "--master-port", "20531", "--preflight", "off")...).Expect(0, "127.0.0.1:20531\n")
}

func TestStartLineHeadsOffNestedLaunchers(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	e2e.Check(t, os.WriteFile(job.Path("torchrun"), []byte("#!/bin/sh\n"), 0o755))
	job.Run("--nproc-per-node", "2", "./torchrun").Expect(0, "2 workers of torchrun", "--solo")
}

func TestDryRunStartsNothing(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run("--dry-run", "--nproc-per-node", "2", "--no-python", "touch", "it's $local_rank").Expect(0, `touch 'it'\''s 1'`)
	if left := job.Glob("[^.]*"); len(left) > 0 {
		t.Errorf("it made %q", left)
	}
}

func TestBadInputStartsNothingAndTakesOneLine(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"--nproc-per-nod3 2 ./job.sh":                  {2, "--nproc-per-node?"},
		"--nproc-per-node 0 ./job.sh":                  {2, "--nproc-per-node"},
		"--nproc-per-node 4097 ./job.sh":               {2, "4096"},
		"--min-free-shm lots ./job.sh":                 {2, "--min-free-shm"},
		"--nnodes 3:2 ./job.sh":                        {2, "--nnodes"},
		"--report absent/report.json ./job.sh":         {2, "absent"},
		"--max-restarts 1 --oom-backoff=--bs ./job.sh": {2, "--bs"},
		"--nproc-per-node 2 absent.py":                 {127, "absent.py"},
		"./crlf.sh":                                    {126, "CRLF"},
		"--quiet --max-restarts 2 ./plain":             {126, "#!/bin/sh"},
		"status --nonsense":                            {2, "muster status --help"},
		"--nproc-per-node 600 ./job.sh":                {2, "ulimit"},
	} {
		job := e2e.NewJob(t)
		for name, content := range map[string]string{"job.sh": "#!/bin/sh\ntouch ran\n", "crlf.sh": "#!/bin/sh\r\ntouch ran\r\n", "plain": "touch ran\n"} {
			e2e.Check(t, os.WriteFile(job.Path(name), []byte(content), 0o755))
		}
		result := job.Launch(job.Command("sh", "-c", `ulimit -n 1024; exec "$0" `+line, e2e.Binary())).Wait()
		if result.Expect(want.status); strings.Count(result.Stderr, "\n") != 1 || len(job.Glob("ran")) > 0 ||
			!strings.Contains(strings.ReplaceAll(result.Stderr, ",", ""), want.text) {
			t.Errorf("%s: got %q, want one line with %q", line, result.Stderr, want.text)
		}
	}
}

func TestLogTree(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	result := job.Run(workers(3, `echo "out $RANK"; echo "skip"; echo "err $RANK" >&2; echo "$TORCHELASTIC_ERROR_FILE" > error.$RANK`,
		"--quiet", "--log-dir", "logs", "--rdzv-id", "name", "--tee", "0:1,2:1", "--redirects", "1:3", "--local-ranks-filter", "0,1",
		"--duplicate-stdout-filters", "out")...).Expect(0)
	if result.Stdout != "[default0]:out 0\n[default0]:skip\n" || result.Stderr != "err 0\n" {
		t.Errorf("the console has %q and %q", result.Stdout, result.Stderr)
	}
	attempt := job.Glob("logs/name_*/attempt_0")[0]
	logs := make(map[string]string)
	for _, name := range job.Glob(attempt + "/*/*") {
		logs[strings.TrimPrefix(name, attempt)] = job.Read(name)
	}
	want := "map[/0/stdout.log:out 0\nskip\n /1/stderr.log:err 1\n /1/stdout.log:out 1\nskip\n /2/stdout.log:out 2\nskip\n]"
	filtered := slices.Sorted(strings.Lines(job.Read(attempt + "/filtered_stdout.log")))
	if fmt.Sprint(logs) != want || !slices.Equal(filtered, []string{"[default0]:out 0\n", "[default2]:out 2\n"}) ||
		job.Read("error.2") != job.Path(filepath.Join(attempt, "2", "error.json"))+"\n" {
		t.Errorf("got %q, filtered %q, error file %q", logs, filtered, job.Read("error.2"))
	}
}

func TestPrefixTemplateAndLabel(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Run(workers(2, "echo hi", "--label")...).Expect(0, "[0] hi\n", "[1] hi\n")
	job.Env = []string{"TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE=${role_name}/$rank: "}
	job.Run(workers(1, `echo "[$TORCHELASTIC_ERROR_FILE]"`, "--tee", "3", "--log-dir", "/dev/null")...).Expect(0, "default/0: []\n")
}

func TestCulpritsErrorFileIsHandedOn(t *testing.T) {
	t.Parallel()
	job := e2e.NewJob(t)
	job.Env = []string{"TORCHELASTIC_ERROR_FILE=" + job.Path("outer.json")}
	job.Run(workers(1, `echo '{"message": {"message": "ValueError: bad"}}' > "$TORCHELASTIC_ERROR_FILE"; exit 4`)...).Expect(4)
	if got := job.Read("outer.json"); got != `{"message":{"errorCode":4,"message":"ValueError: bad"}}` {
		t.Errorf("got %s", got)
	}
}

func TestHookLeavesAJobItsOwnModulesAndMocks(t *testing.T) {
	t.Parallel()
	const runs = "import sys; print('ran'); sys.exit(0)\n"
	eachPython(t, func(t *testing.T, python string) {
		for name, c := range map[string]struct{ module, text, script string }{
			"sitecustomize":          {"sitecustomize.py", "mark = 1\n", "import sitecustomize; print(hasattr(sitecustomize, 'mark'))"},
			"an exit on an error":    {"token.py", runs, "import sys\ntry: open('missing')\nexcept OSError: sys.exit(3)"},
			"the same after logging": {"ast.py", runs, "import logging, sys\ntry: open('missing').read()\nexcept OSError: sys.exit(3)"},
			"a late finalizer": {"unused.py", "", "import os, sys\nclass Late:\n def __del__(self, end=sys.exit, write=os.write, ended=SystemExit):\n" +
				"  try: end(0)\n  except ended: write(1, b'caught')\nos.late, sys.late = Late(), Late()"},
			"a healthy exit":   {"opcode.py", runs, "import sys; sys.exit(0)"},
			"sys.exit's names": {"unused.py", "", "import sys; print(sys.exit.__qualname__, sys.exit.__doc__)"},
			"a mock": {"unused.py", "", "import subprocess, unittest.mock as m\n" +
				"with m.patch('os.path.exists') as exists: subprocess.run(['true'])\nprint(exists.call_count)"},
		} {
			job := e2e.NewJob(t)
			job.Write(c.module, c.text)
			job.Write("job.py", c.script+"\n")
			plain := job.Launch(job.Command(python, "job.py")).Wait()
			if got := job.Run("--nproc-per-node", "1", python, "job.py"); got.Status != plain.Status || got.Stdout != plain.Stdout {
				t.Errorf("%s: got %d and %q, but without muster %d and %q", name, got.Status, got.Stdout, plain.Status, plain.Stdout)
			}
		}
	})
}

func TestHookChainsToTheUsersOwnAndCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	e2e.NeedPython(t)
	pythons := append([]string{"python"}, filepath.SplitList(os.Getenv("E2E_OTHER_PYTHONS"))...)
	for _, python := range pythons {
		job := e2e.NewJob(t)
		job.Write("site/sitecustomize.py", "mark = 'theirs'\n")
		job.Env = []string{"PYTHONPATH=" + job.Path("site")}
		const look = "import faulthandler, sys; print(getattr(sys.modules.get('sitecustomize'), 'mark', None), faulthandler.is_enabled(), 'muster-hook' in str(sys.path))"
		for flags, want := range map[string]string{
			python: "theirs True False\n", "--no-python-hook " + python: "theirs False False\n", python + " -I": "None False False\n",
			"--warm-restart --max-restarts 1 " + python: "theirs True False\n", e2e.Binary() + " --quiet " + python: "theirs True False\n",
		} {
			if result := job.Run(append(strings.Fields("--quiet "+flags), "-c", look)...).Expect(0); result.Stdout != want || result.Stderr != "" {
				t.Errorf("%s: got %q and %q, want %q", flags, result.Stdout, result.Stderr, want)
			}
		}
	}
}
