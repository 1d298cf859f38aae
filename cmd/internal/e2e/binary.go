// Package e2e runs the built muster binary for the black-box tests in the packages below it.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// binaryVariable names a built muster to test. Without it, each test package builds its own.
const binaryVariable = "E2E_MUSTER"

// Main is a package's TestMain. Under -race it builds muster with the race detector too.
func Main(m *testing.M) {
	if os.Getenv(sandboxVariable) != "" { // prepared by the run outside
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "muster-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = prepare(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func prepare(dir string) error {
	if err := os.Chmod(dir, 0o755); err != nil { // some tests run as nobody
		return err
	}
	if Binary() == "" {
		if err := build(dir); err != nil {
			return err
		}
	}
	return bypassShim(dir)
}

func build(dir string) error {
	binary := filepath.Join(dir, "muster")
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "muster/cmd/muster")...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build muster: %w\n%s", err, out)
	}
	return os.Setenv(binaryVariable, binary)
}

// Binary is the path of the muster under test.
func Binary() string { return os.Getenv(binaryVariable) }

// Source turns a path in the repository into an absolute one.
func Source(t testing.TB, path string) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, path)
		}
	}
	t.Fatal("the test does not run inside the repository")
	return ""
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
