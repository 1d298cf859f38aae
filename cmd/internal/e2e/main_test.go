package e2e

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests run no muster, so none is built.
	if Binary() == "" {
		_ = os.Setenv(binaryVariable, "unused")
	}
	Main(m)
}
