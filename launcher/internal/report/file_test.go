package report

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReadersNeverSeeHalfAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	version := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1<<18) }
	check(t, WriteFile("report.json", version(0)))
	written := make(chan error)
	go func() {
		defer close(written)
		for i := range 20 {
			written <- WriteFile("report.json", version(i))
		}
	}()
	for err := range written {
		check(t, err)
		if data := must(os.ReadFile("report.json")); len(data) == 0 || !bytes.Equal(data, version(int(data[0]))) {
			t.Errorf("read a torn file of %d bytes", len(data))
		}
	}
	if names := sortedNames("."); !slices.Equal(names, []string{"report.json"}) {
		t.Errorf("the folder holds %v", names)
	}
}

func TestANewFileIsPrivateAndAnOldOneKeepsItsMode(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, want := range []os.FileMode{0o600, 0o644} {
		check(t, WriteFile("report.json", nil))
		if mode := must(os.Stat("report.json")).Mode(); mode != want {
			t.Errorf("mode %v, want %v", mode, want)
		}
		check(t, os.Chmod("report.json", 0o644))
	}
}

func TestALinkIsWrittenThrough(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("links", 0o700))
	check(t, os.Symlink("../target.json", "links/latest"))
	for _, text := range []string{"while it dangles", "once it does not"} {
		check(t, CheckWritable("links/latest"))
		check(t, WriteFile("links/latest", []byte(text)))
		if got := string(must(os.ReadFile("target.json"))); got != text || must(os.Readlink("links/latest")) != "../target.json" {
			t.Errorf("the target holds %q", got)
		}
	}
}

func TestAFIFOWaitsForItsReader(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, unix.Mkfifo("fifo", 0o600))
	check(t, CheckWritable("fifo"))
	data, written := bytes.Repeat([]byte("x"), 1<<20), make(chan error)
	go func() { written <- WriteFile("fifo", data) }()
	if got := must(os.ReadFile("fifo")); !bytes.Equal(got, data) {
		t.Errorf("read %d bytes", len(got))
	}
	check(t, <-written)
}

func TestADescriptorKeepsWhatWasWrittenToIt(t *testing.T) {
	log := must(os.Create(t.TempDir() + "/job.log"))
	defer log.Close()
	must(io.WriteString(log, "output, "))
	check(t, WriteFile(fmt.Sprint("/dev/fd/", log.Fd()), []byte("report, ")))
	must(io.WriteString(log, "more"))
	if got := string(must(os.ReadFile(log.Name()))); got != "output, report, more" {
		t.Errorf("the log holds %q", got)
	}
}

func TestCheckWritable(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Symlink("loop", "loop"))
	check(t, os.WriteFile("old.json", []byte("old"), 0o600))
	check(t, os.WriteFile("train.py", []byte("pass"), 0o600))
	for path, want := range map[string]string{
		"train.py": "overwrite the script", "new.json": "", "old.json": "", "/dev/null": "", "/dev/stdout": "",
		"missing/r.json": "create its folder first", ".": "name a file", "missing/": "name a file", "": "name a file",
		"old.json/r.json": "not a directory", "loop": "symbolic links", "/dev/fd/9999": "bad file descriptor",
		strings.Repeat("n", 300): "too long",
	} {
		if err := CheckWritable(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", path, err, want)
		}
	}
	if names := sortedNames("."); len(names) != 3 || string(must(os.ReadFile("old.json"))) != "old" {
		t.Errorf("the check changed the folder: %v", names)
	}
}

func TestTerminationLog(t *testing.T) {
	path := t.TempDir() + "/termination-log"
	r := Build(saying(strings.Repeat("e\u0301\u0301\u0301", 500)))
	check(t, r.writeTermination(path))
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the log was made where no kubelet had made it")
	}
	check(t, os.WriteFile(path, nil, 0o666))
	check(t, r.writeTermination(path))
	if log := string(must(os.ReadFile(path))); len(log) > 4096 || !strings.HasPrefix(log, "muster: failed after") {
		t.Errorf("%d bytes: %s", len(log), log)
	}
}
