package docs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A type that does more than this is more than a newcomer can hold in mind.
const mostMethods = 40

func TestNoTypeHasTooManyMethods(t *testing.T) {
	methods := map[string]int{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declared := range file.Decls {
			if f, ok := declared.(*ast.FuncDecl); ok && f.Recv != nil {
				methods[filepath.Dir(path)+"."+strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*")]++
			}
		}
		return nil
	})
	if err != nil || len(methods) == 0 {
		t.Fatalf("found %d types: %v", len(methods), err)
	}
	for name, count := range methods {
		if count > mostMethods {
			t.Errorf("%s has %d methods: split it by what they are for", name, count)
		}
	}
}
