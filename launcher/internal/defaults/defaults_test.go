package defaults

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"muster/launcher/internal/diagnose"
)

// TestMain seeds the property tests. -rapid.seed picks another seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFormsOfOneFileMeanTheSame(t *testing.T) {
	const clean = "label = true\n[[rule]]\nmatch = 'é is gone'\nadvice = 'do it'\nretry = false\nclass = 'disk-full'\n"
	want := File{Name: "/f", Folder: "/", Settings: []Entry{{"label", true, "/f:1"}},
		Rules: []diagnose.Rule{{Match: "é is gone", Advice: "do it", Retry: diagnose.RetryNever, Class: diagnose.DiskFull, Source: "/f:2"}}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	check(t, err)
	for _, text := range []string{clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"),
		"'label' = true\nrule = [{match = ' é  is gone', advice = '''do\n  it''', retry = 'no', class = 'Disk_Full'}]"} {
		if got, err := Parse("/f", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsHaveTheirLine(t *testing.T) {
	const rule = "[[rule]]\nmatch = 'abc'\n"
	for text, want := range map[string]string{
		"\na = 15m":                       ":2: *quotes",
		"a = True":                        ":1: *lower case",
		"a = 1\na = 2":                    ":2: *once",
		"# \xe9":                          ":1: *UTF-8",
		`a = "C:\data"`:                   ":1: *single quotes",
		"\n[tool.muster]":                 ":2: *top of the file",
		"a =\u00a01":                      ":1: *U+00A0",
		"a = “b”":                         ":1: *U+201C",
		"```toml":                         ":1: *Markdown",
		"# a\rb = 1":                      ":1: *line ends",
		"[rule]":                          ":1: *[[rule]]",
		"[[rules]]":                       ":1: *[[rule]]",
		"rule = ['a']":                    ":1: *[[rule]]",
		rule:                              ":1: *no advice",
		"[[rule]]\nadvice = 'a'":          ":1: *no match",
		"[[rule]]\nmatch = '* *'":         ":2: *at least 3",
		"[[rule]]\nmatch = 'shard \\d+'":  ":2: *regular expression",
		rule + "advise = 'a'":             ":3: *did you mean advice?",
		rule + "advice = 3":               ":3: *in quotes",
		rule + "hang-timeout = 3":         ":3: *above the first [[rule]]",
		rule + "retry = 'later'":          ":3: *true or false",
		rule + "class = 'cuda-omm'":       ":3: *did you mean cuda-oom?",
		rule + "class = 'something else'": ":3: *use one of cuda-oom, ",
		rule + "advice = '" + strings.Repeat("a", maxText+1) + "'": ":3: *limit",
		strings.Repeat(rule+"retry = true\n", maxRules+1):          ":769: *limit",
	} {
		line, fix, _ := strings.Cut(want, "*")
		if _, err := Parse("f", []byte(text)); !strings.HasPrefix(fmt.Sprint(err), "f"+line) || !strings.Contains(fmt.Sprint(err), fix) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
}

func TestAnyFileParsesOrFailsInOneLine(t *testing.T) {
	lines := rapid.OneOf(rapid.StringN(0, 6, -1), rapid.SampledFrom([]string{"[[rule]]", "[[rule]]", "[rule.a]", "[[rule.a]]", "match = 'abc'", "advice = 'a'",
		"advice.a = 1", "rule = []", "rule = [{}]", "rule = [{match.a = 1}, 2]", "rule.a = 1", "a = [[1], {b = 2}]", `"" = 1`, `"\n" = 1`, "retry = []"}))
	rapid.Check(t, func(t *rapid.T) {
		_, err := Parse("f", []byte(strings.Join(rapid.SliceOfN(lines, 0, 5).Draw(t, "lines"), "\n")))
		if err != nil && (!strings.HasPrefix(err.Error(), "f:") || strings.ContainsAny(err.Error(), "\n\x1b")) {
			t.Fatalf("got %q", err)
		}
	})
}

// tree makes a file with one rule at each path, and moves into a/b/c.
func tree(t *testing.T, paths ...string) (root string) {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.MkdirAll(root+"/a/b/c", 0o755))
	for _, path := range paths {
		check(t, os.MkdirAll(filepath.Join(root, path), 0o755))
		check(t, os.WriteFile(filepath.Join(root, path, fileName), []byte("[[rule]]\nmatch = 'abc'\nadvice = '"+path+"'"), 0o644))
	}
	t.Setenv("XDG_CONFIG_HOME", root+"/config")
	t.Chdir(root + "/a/b/c")
	return root
}

func adviceOf(d Defaults) string {
	var advice []string
	for _, rule := range d.Rules {
		advice = append(advice, rule.Advice)
	}
	return strings.Join(advice, " ")
}

func TestOnlyTheNearestProjectFileCountsAndItsRulesComeFirst(t *testing.T) {
	root := tree(t, "etc", "config/muster", "a", "a/b")
	if d, err := load(places(root+"/etc"), time.Minute, false); err != nil || adviceOf(d) != "a/b config/muster etc" {
		t.Errorf("got %+v, %v", d, err)
	}
	t.Chdir(root + "/etc")
	if d, err := load(places(root+"/etc"), time.Minute, false); err != nil || adviceOf(d) != "etc config/muster" {
		t.Errorf("a file that is found twice: got %+v, %v", d, err)
	}
}

func TestUntrustedAndUnreadableFilesAreSkipped(t *testing.T) {
	const stranger = 54321
	for name, test := range map[string]struct {
		needsRoot bool
		make      func(path, other string) []error
		want      string
	}{
		"writable": {false, func(p, o string) []error { return []error{os.Rename(o, p), os.Chmod(p, 0o666)} }, "anyone can write"},
		"dangling": {false, func(p, _ string) []error { return []error{os.Symlink("gone", p)} }, "no such file"},
		"folder":   {false, func(p, _ string) []error { return []error{os.Mkdir(p, 0o755)} }, "not a plain file"},
		"owned":    {true, func(p, o string) []error { return []error{os.Rename(o, p), os.Chown(p, stranger, 0)} }, "user 54321"},
		"link":     {true, func(p, o string) []error { return []error{os.Symlink(o, p), os.Lchown(p, stranger, 0)} }, "user 54321"},
		"target":   {true, func(p, o string) []error { return []error{os.Symlink(o, p), os.Chown(o, stranger, 0)} }, "user 54321"},
		"FIFO":     {true, func(p, _ string) []error { return []error{syscall.Mkfifo(p, 0o644), os.Chown(p, stranger, 0)} }, "user 54321"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.needsRoot && os.Geteuid() != 0 {
				t.Skip("needs root")
			}
			root := tree(t, "a", "other")
			for _, err := range test.make(fileName, filepath.Join(root, "other", fileName)) {
				check(t, err)
			}
			d, err := load(places(root+"/etc"), time.Minute, false)
			if err != nil || adviceOf(d) != "a" || len(d.Notices) != 1 || !strings.Contains(d.Notices[0], test.want) {
				t.Errorf("got %+v, %v", d, err)
			}
			if d, err := Load(fileName); name != "dangling" && name != "folder" && name != "FIFO" && (err != nil || adviceOf(d) != "other") {
				t.Errorf("by its name: got %+v, %v", d, err)
			}
		})
	}
}

func TestWhatIsNoSmallFileIsRefused(t *testing.T) {
	tree(t, "a/b/c")
	check(t, os.Truncate(fileName, 1<<36))
	check(t, syscall.Mkfifo("fifo", 0o644))
	for name, want := range map[string]string{"": "over the limit", "fifo": "not a plain file", "/dev/zero": "not a plain file", ".": "not a plain file", "gone": "no such file"} {
		if _, err := Load(name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestAPlaceThatStallsIsLeftOut(t *testing.T) {
	stalled := []place{{"/nfs", func() found { <-t.Context().Done(); return found{} }}}
	if d, err := load(stalled, time.Millisecond, false); err != nil || len(d.Notices) != 1 || !strings.Contains(d.Notices[0], "/nfs did not answer") {
		t.Errorf("got %+v, %v", d, err)
	}
	if _, err := load(stalled, time.Millisecond, true); err == nil {
		t.Error("a named file must not be left out")
	}
}

func TestAStopEndsTheWaitForWorkThatStalls(t *testing.T) {
	early := make(chan os.Signal, 1)
	signal.Notify(early, syscall.SIGTERM) // or one that comes before the wait listens would end the test
	sent := make(chan struct{})
	t.Cleanup(func() { <-sent; signal.Stop(early) })
	_, err := unlessStopped(func() bool {
		defer close(sent)
		for t.Context().Err() == nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
			<-early
		}
		return true
	})
	if want := (statusError{"stopped by SIGTERM before the start", 143}); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}
