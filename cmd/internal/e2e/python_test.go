package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAShimGivesWayToItsInterpreter(t *testing.T) {
	for _, name := range []string{"python", "python3.12"} {
		t.Run(name, func(t *testing.T) {
			shims, interpreter := t.TempDir(), filepath.Join(t.TempDir(), name)
			Check(t, os.WriteFile(interpreter, nil, 0o755))
			Check(t, os.WriteFile(filepath.Join(shims, "python"), []byte("#!/bin/sh\necho "+interpreter), 0o755))
			t.Setenv("PATH", shims)
			Check(t, bypassShim(t.TempDir()))
			if found := NeedProgram(t, "python"); !sameFile(found, interpreter) {
				t.Errorf("python is %s", found)
			}
		})
	}
}
