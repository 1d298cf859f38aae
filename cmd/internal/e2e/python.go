package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// bypassShim puts the real interpreter first on PATH where python is a script that picks one, as with pyenv or asdf.
// Such a script starts dozens of processes, which the tests would count, and may need the HOME that a Job replaces.
// If the interpreter's own folder has no "python", a link is made in spare.
func bypassShim(spare string) error {
	found, _ := exec.LookPath("python") // if there is none, NeedPython says so
	out, _ := exec.Command(found, "-c", "import sys; print(sys.executable)").Output()
	interpreter := strings.TrimSpace(string(out))
	if interpreter == "" || sameFile(found, interpreter) {
		return nil
	}
	// A virtual environment is lost through a link from elsewhere, so its own folder is preferred.
	folder := filepath.Dir(interpreter)
	if !sameFile(filepath.Join(folder, "python"), interpreter) {
		folder = spare
		for _, name := range []string{"python", "python3"} {
			if err := os.Symlink(interpreter, filepath.Join(spare, name)); err != nil {
				return err
			}
		}
	}
	return os.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
