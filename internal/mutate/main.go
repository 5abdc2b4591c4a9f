// Command mutate removes each guard of the disks package in turn, and fails if the package's tests
// pass without one. Run it from the root of the repository, as "make mutate" does.
//
// A guard is a condition, an operand of && or ||, or a statement that changes something. All are
// compiled into one test binary, each behind a switch, so that a mutant costs a run and no build.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	kernel = "internal/plan/disks"
	// patience ends a mutant that loops for ever, which counts as a failure of the tests.
	patience = 20 * time.Second

	switches = `package disks

import "os"

var mutant = os.Getenv("MUTANT")
`
)

// guard is a span of source, and what goes around it so that it can be switched off.
type guard struct {
	node          ast.Node
	before, after string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run() error {
	work, err := os.MkdirTemp("", "mutate")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	sources, guards, err := instrument()
	if err != nil {
		return err
	}
	binary, err := build(work, sources)
	if err != nil {
		return err
	}
	if !passes(binary, "") {
		return errors.New("the tests fail with every guard in place")
	}
	survivors := 0
	for _, name := range slices.Sorted(maps.Keys(guards)) {
		if passes(binary, name) {
			survivors++
			fmt.Printf("%s: no test fails without %s\n", name, guards[name])
		}
	}
	if survivors > 0 {
		return fmt.Errorf("%d of %d guards can be removed", survivors, len(guards))
	}
	fmt.Printf("each of %d guards, removed in turn, fails a test\n", len(guards))
	return nil
}

// instrument returns the package's files with their switches, and the text of each guard by name.
func instrument() (sources, texts map[string]string, err error) {
	sources, texts = map[string]string{filepath.Join(kernel, "switches.go"): switches}, map[string]string{}
	names, err := filepath.Glob(filepath.Join(kernel, "*.go"))
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, source, 0)
		if err != nil {
			return nil, nil, err
		}
		opening, closing := map[int]string{}, map[int]string{}
		for _, g := range guardsOf(file) {
			from, to := files.Position(g.node.Pos()), files.Position(g.node.End())
			id := fmt.Sprint(from, "-", to.Column)
			texts[id] = string(source[from.Offset:to.Offset])
			opening[from.Offset] += fmt.Sprintf(g.before, id)
			closing[to.Offset] = g.after + closing[to.Offset]
		}
		var text strings.Builder
		for offset, b := range source {
			text.WriteString(closing[offset] + opening[offset])
			text.WriteByte(b)
		}
		sources[name] = text.String()
	}
	return sources, texts, nil
}

// guardsOf lists an outer guard before those within it.
func guardsOf(file *ast.File) (guards []guard) {
	condition := func(e ast.Expr, without bool) {
		if b, ok := ast.Unparen(e).(*ast.BinaryExpr); !ok || b.Op != token.LAND && b.Op != token.LOR {
			guards = append(guards, guard{e, map[bool]string{true: "(mutant == %q || ", false: "(mutant != %q && "}[without], ")"})
		}
	}
	statements := func(list []ast.Stmt) {
		for _, s := range list {
			assignment, _ := s.(*ast.AssignStmt)
			_, calls := s.(*ast.ExprStmt)
			_, counts := s.(*ast.IncDecStmt)
			if calls || counts || assignment != nil && assignment.Tok != token.DEFINE {
				guards = append(guards, guard{s, "if mutant != %q { ", " }"})
			}
		}
	}
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.BlockStmt:
			statements(n.List)
		case *ast.CaseClause:
			statements(n.Body)
		case *ast.IfStmt:
			condition(n.Cond, false)
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				for _, e := range clause.(*ast.CaseClause).List {
					if n.Tag == nil {
						condition(e, false)
					}
				}
			}
		case *ast.BinaryExpr:
			if n.Op == token.LAND || n.Op == token.LOR {
				condition(n.X, n.Op == token.LAND)
				condition(n.Y, n.Op == token.LAND)
			}
		}
	}
	slices.SortStableFunc(guards, func(a, b guard) int { return cmp.Compare(b.node.End()-b.node.Pos(), a.node.End()-a.node.Pos()) })
	return guards
}

func build(work string, sources map[string]string) (string, error) {
	replace := map[string]string{}
	for name, text := range sources {
		replace[name] = filepath.Join(work, filepath.Base(name))
		if err := os.WriteFile(replace[name], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay, binary := filepath.Join(work, "overlay.json"), filepath.Join(work, "disks.test")
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err == nil {
		err = os.WriteFile(overlay, text, 0o600)
	}
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, "./"+kernel).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return binary, nil
}

func passes(binary, mutant string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// A shallow exploration keeps each run short. The other tests must do the rest.
	test := exec.CommandContext(ctx, binary, "-test.failfast", "-depth", "3")
	test.Dir, test.Env = kernel, append(os.Environ(), "MUTANT="+mutant)
	return test.Run() == nil
}
