package supervise

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReadsNoClockFileOrProc(t *testing.T) {
	// Of the packages that can reach the world, only these names may be used.
	allowed := map[string][]string{
		"time":    {"Time", "Duration", "Millisecond", "Second", "Minute", "Hour"},
		"proc":    {"ID", "Process", "Signals", "Usage", "SetOf", "Lineage", "NewLineage", "KillPatience", "TrackerGrace"},
		"syscall": {"Signal", "WaitStatus"},
		"os":      nil, "unix": nil, "io": nil, "net": nil, "rand": nil, "deadline": nil,
	}
	paths, err := filepath.Glob("*.go")
	if err != nil || len(paths) == 0 {
		t.Fatal("no source files", err)
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.GoStmt, *ast.ChanType:
				t.Errorf("%s has a goroutine or a channel", path)
			case *ast.SelectorExpr:
				if pkg, ok := n.X.(*ast.Ident); ok && !strings.HasPrefix(n.Sel.Name, "SIG") {
					if names, limited := allowed[pkg.Name]; limited && !slices.Contains(names, n.Sel.Name) {
						t.Errorf("%s uses %s.%s", path, pkg.Name, n.Sel.Name)
					}
				}
			}
		}
	}
}
