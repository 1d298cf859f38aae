package main

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"muster/launcher"
)

func mustParse(t *testing.T, line string, variables ...string) config {
	t.Helper()
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	c, launch, err := parse(strings.Fields(line), io.Discard)
	if err != nil || !launch {
		t.Fatalf("%s: %v", line, err)
	}
	return c
}

func TestSpellingsMeanTheSame(t *testing.T) {
	want := mustParse(t, "--nproc-per-node 2 --redirects 3 --nnodes 1 --module x")
	for _, line := range []string{
		"--nproc_per_node=2 -r3 --nnode=1 -m x",
		"--nproc 9 --nproc-per-node 2 -r=3 --nn 1 -m -- x",
		"-m -r 1 --redirects=3 --nproc_per 2 --nnodes=1 --rdzv-endpoint= x",
	} {
		if got := mustParse(t, line); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", line, got, want)
		}
	}
	if got := mustParse(t, "x", "PET_NPROC_PER_NODE=2", "PET_REDIRECTS=3", "PET_NNODES=1", "PET_MODULE=7"); !reflect.DeepEqual(got, want) {
		t.Errorf("variables:\n got %+v\nwant %+v", got, want)
	}
}

func TestCommandLineWinsOverVariables(t *testing.T) {
	c := mustParse(t, "--max-restarts 1 --pin 0=1,2 --pin 1=3 x",
		"PET_MAX_RESTARTS=many", "MUSTER_PIN=0=7", "MUSTER_CPUS=0=1,2 1=3", "TORCH_ELASTIC_SHUTDOWN_TIMEOUT=5", "PET_NUMA_BINDING=node")
	if c.Rendezvous.MaxRestarts != 1 || !slices.Equal(c.Resources.Pins, []string{"0=1,2", "1=3"}) ||
		!slices.Equal(c.Resources.CPUs, []string{"0=1,2", "1=3"}) || c.ShutdownTimeout != 5*time.Second || !c.FullGrace || c.Resources.NUMABinding != "" {
		t.Errorf("got %+v", c)
	}
}

func TestFlagsThatAskForWorkers(t *testing.T) {
	for line, want := range map[string]bool{
		"x": false, "--max-restarts 2 --tee 3 x": false, "--standalone=0 x": false,
		"--standalone x": true, "--no-python x": true, "--gpus 0 x": true, "--master-port 1 x": true, "--node-rank 0 x": true,
	} {
		if got := mustParse(t, line).Workers; got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
	if c := mustParse(t, "--solo x", "PET_NNODES=4", "PET_NPROC_PER_NODE=8"); c.Rendezvous.Nodes != "" || c.Resources.NProc != "" {
		t.Errorf("--solo took the variables of the launcher inside: %+v", c)
	}
}

func TestValues(t *testing.T) {
	c := mustParse(t, "--hang-timeout 1.5M --linger 0.25 -t 0:3,12:2 --duplicate-stdout-filters a,,b,c --stdin all "+
		"--signals-to-handle SIGTERM,usr1 --max-restarts 1 --oom-backoff --bs x")
	if c.HangTimeout != 90*time.Second || c.Linger != 250*time.Millisecond || !reflect.DeepEqual(c.Output.Tee.ByRank, map[int]int{0: 3, 12: 2}) ||
		!slices.Equal(c.Output.StdoutFilters, []string{"a,b", "c"}) || c.Stdin != launcher.AllRanks ||
		!slices.Equal(c.StopSignals, []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1}) || c.OOMBackoff != "--bs" {
		t.Errorf("got %+v", c)
	}
}

func TestHangTimeoutAndNaNPolicy(t *testing.T) {
	for line, want := range map[string]config{
		"x": {OnNaN: launcher.NaNWarn},
		"--hang-timeout 5 --hang-timeout auto --on-nan fail x": {HangAuto: true, OnNaN: launcher.NaNFail},
		"--hang-timeout auto --hang-timeout 5 --on-nan off x":  {HangTimeout: 5 * time.Second, OnNaN: launcher.NaNOff},
	} {
		if c := mustParse(t, line); c.HangAuto != want.HangAuto || c.HangTimeout != want.HangTimeout || c.OnNaN != want.OnNaN {
			t.Errorf("%s: got %+v", line, c)
		}
	}
	if c := mustParse(t, "x", "MUSTER_HANG_TIMEOUT=auto", "MUSTER_ON_NAN=fail"); !c.HangAuto || c.OnNaN != launcher.NaNFail {
		t.Errorf("variables: got %+v", c)
	}
}

func TestNoFlagIsSilentlyIgnored(t *testing.T) {
	for _, flag := range []string{
		"--logs-specs=x", "--event-log-handler=console", "--monitor-interval=5", "--start-method=fork", "--warm-restart",
		"--duplicate-stderr-filters=x", "--signals-to-handle=SIGUSR1",
	} {
		name, _, _ := strings.Cut(flag, "=")
		if notices := mustParse(t, flag+" x").Notices; len(notices) != 1 || !strings.Contains(notices[0], name) {
			t.Errorf("%s: notices %q", flag, notices)
		}
	}
}

func TestUseEnvOverridesPassLocalRank(t *testing.T) {
	for _, c := range []struct {
		line, variable string
		want           bool
	}{
		{"--pass_local_rank x", "", true}, {"--use_env x", "", false}, {"--use-env --pass-local-rank x", "", false},
		{"--pass-local-rank --use-env=0 x", "", true}, {"--use-env x", "MUSTER_PASS_LOCAL_RANK=1", false}, {"--pass-local-rank x", "MUSTER_USE_ENV=1", true},
	} {
		t.Run(c.line, func(t *testing.T) {
			if got := mustParse(t, c.line, strings.Fields(c.variable)...); got.PassLocalRank != c.want || got.Workers != c.want {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestMistypedVariablesGetAHint(t *testing.T) {
	hints := func(flag string, environ ...string) string {
		options := allOptions()
		flags, _, err := split(strings.Fields(flag), options)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(mistypedVariables(environ, options, gather(flags, options)), "\n")
	}
	for name, want := range map[string]string{
		"MUSTER_HANG_TIMOUT": "MUSTER_HANG_TIMEOUT", "MUSTER_HANGTIMEOUT": "MUSTER_HANG_TIMEOUT", "muster_label": "MUSTER_LABEL",
		"MUSTER_GPU": "MUSTER_GPUS", "MUSTER_QUITE": "MUSTER_QUIET", "MUSTER_RDZV_SECERT": "MUSTER_RDZV_SECRET", "PET_GPUS": "MUSTER_GPUS",
		"MUSTER_NPROC_PER_NODE": "PET_NPROC_PER_NODE", "MUSTER_NPROC": "PET_NPROC_PER_NODE", "MUSTER_MAX_RESTART": "PET_MAX_RESTARTS",
	} {
		if got := hints("", name+"=secret"); !strings.Contains(got, name) || !strings.HasSuffix(got, " "+want+"?") || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %s", name, got, want)
		}
	}
	if got := hints("", "MUSTER_JOB_ID=1", "MUSTER_HANG_TIMOUT=1"); got != "" {
		t.Errorf("inside a job: got %q", got)
	}
	const others = "RDZV_SECRET HANG_TIMEOUT BIN PID HOME PATH VERSION REPO PORT SERVICE_HOST LOG DEBUG STATE_DIR ARGS OPTS TOKEN"
	for name := range strings.FieldsSeq(others) {
		if got := hints("", "MUSTER_"+name+"=1"); got != "" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := hints("--nnodes=2", "MUSTER_NNODES=2", "MUSTER_GPU=", "PET_ROLE=a", "PET_LABELS=a", "GPUS=1"); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestErrorsNameTheCauseAndTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"":                               "no command",
		"--nproc-pr-node 2 x":            "did you mean --nproc-per-node?",
		"-np 2 x":                        "did you mean --nproc-per-node?",
		"-nnodes 2 x":                    "did you mean --nnodes?",
		"--hang 2 x":                     "did you mean --hang-timeout?",
		"--learning-rate 2 x":            "after its script",
		"--master 2 x":                   "--master-addr or --master-port",
		"--report --quiet x":             "--report needs a value",
		"--tee x.py":                     `--tee has taken "x.py"`,
		"--label true x.py":              "write --label=true",
		"--label Off --quiet x.py":       "write --label=Off",
		"--label 1 python -m x":          "write --label=1",
		"--report= x":                    "--report is empty",
		"--max-restarts -1 x":            "whole number",
		"--hang-timeout soon x":          "such as 90",
		"--hang-timeout 1e400 x":         "such as 90",
		"--hang-timeout learn x":         "or auto",
		"--on-nan stop x":                "warn, fail or off",
		"--linger nan x":                 "such as 90",
		"-t 4 x":                         "3 (both)",
		"--local-ranks-filter 0,a x":     "such as 0,1",
		"--signals-to-handle SIGKILL x":  "cannot be handled",
		"--shm-reclaim some x":           "ipc",
		"--start-method thread x":        "forkserver",
		"-m --no-python x":               "drop one",
		"--oom-backoff=--batch-size x":   "--max-restarts",
		"--quiet=\x1b[2J\x1b]0;pwn\a  x": `\x1b[2J`,
	} {
		_, launch, err := parse(strings.Fields(line), io.Discard)
		if launch || err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("%q: got %v, want one line with %q", line, err, want)
		}
	}
	t.Setenv("PET_STANDALONE", "maybe")
	if _, _, err := parse([]string{"x"}, io.Discard); err == nil || !strings.Contains(err.Error(), "PET_STANDALONE") {
		t.Errorf("got %v, want the variable named", err)
	}
}

func TestTheJobsArgumentsAreLeftAlone(t *testing.T) {
	words := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"--", "-m", "--nnodes", "--help", "-r3", "", "\xff"}))
	rapid.Check(t, func(t *rapid.T) {
		command := append([]string{"train.py"}, rapid.SliceOf(words).Draw(t, "arguments")...)
		if c, _, err := parse(append([]string{"--nnodes", "1"}, command...), io.Discard); err != nil || !slices.Equal(c.Command, command) {
			t.Fatalf("got %q, %v", c.Command, err)
		}
	})
}

func TestAnyCommandLineParsesOrFailsInOneLine(t *testing.T) {
	var flags []string
	for _, o := range allOptions() {
		flags = append(flags, "--"+o.name, "--"+o.name[:3], "--"+o.name+"=")
	}
	words := rapid.OneOf(rapid.SampledFrom(flags), rapid.StringMatching(`[-=:,0-9a-z\n]{0,5}`))
	rapid.Check(t, func(t *rapid.T) {
		if _, _, err := parse(rapid.SliceOfN(words, 0, 6).Draw(t, "words"), io.Discard); err != nil && strings.Contains(err.Error(), "\n") {
			t.Fatalf("got %q", err)
		}
	})
}

func TestHelpAndManualsHaveEveryFlag(t *testing.T) {
	help := helpText()
	for line := range strings.Lines(help) {
		if len(line) > helpWidth+1 {
			t.Errorf("too wide: %q", line)
		}
	}
	for name, text := range map[string]string{"help": help, "man": strings.ReplaceAll(manualPage(), `\-`, "-"), "bash": bashCompletions(), "zsh": zshCompletions()} {
		for _, o := range allOptions() {
			if !strings.Contains(text, "--"+o.name) {
				t.Errorf("%s lacks --%s", name, o.name)
			}
		}
	}
}

func TestBashCompletesFlags(t *testing.T) {
	script := bashCompletions() + `COMP_WORDS=(muster --nproc); COMP_CWORD=1; _muster; echo "${COMPREPLY[@]}"
COMP_WORDS=(muster status --st); COMP_CWORD=2; _muster; echo "${COMPREPLY[@]}"`
	if out, err := exec.Command("bash", "-c", script).CombinedOutput(); err != nil || string(out) != "--nproc-per-node\n--stacks\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestPageOfFlagsIsCurrent(t *testing.T) {
	if page, err := os.ReadFile("../../docs/flags.md"); err != nil || string(page) != flagsPage() {
		t.Errorf("docs/flags.md is stale (%v); run: go run ./cmd/muster generate flags > docs/flags.md", err)
	}
}

func TestAMisplacedAddressIsRefusedAndNotShown(t *testing.T) {
	const address = "https://hooks.test/SECRET"
	for _, flags := range [][]string{{"--notify-url " + address}, {"--notify-url" + address}, {"--notify", address}, {"--notify-on", address}} {
		if _, _, err := parse(append(flags, "x"), io.Discard); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: got %v", flags, err)
		}
	}
}
