// Package pythons runs a test under each Python that the machine offers.
package pythons

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each runs a subtest for the python on PATH, the system's, and those in E2E_OTHER_PYTHONS. Without any, it skips the
// test on a user's machine and fails it in CI.
func Each(t *testing.T, test func(t *testing.T, python string)) {
	t.Helper()
	found := false
	for _, name := range append([]string{"python", "/usr/bin/python3"}, filepath.SplitList(os.Getenv("E2E_OTHER_PYTHONS"))...) {
		// The name may be a shim, which is slow and may not keep its PID.
		path, err := exec.Command(name, "-c", "import sys; assert (3, 8) <= sys.version_info < (3, 15); print(sys.executable)").Output()
		if err == nil {
			found = true
			t.Run(name, func(t *testing.T) { test(t, strings.TrimSpace(string(path))) })
		}
	}
	switch {
	case found:
	case os.Getenv("CI") == "true":
		t.Fatal("needs Python 3.8 to 3.14, which CI must provide")
	default:
		t.Skip("needs Python 3.8 to 3.14")
	}
}
