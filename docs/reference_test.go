package docs_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The tables of configuration keys, host fields, reasons, deadlines and commands are checked beside their code.
func TestReferenceTablesMatchTheCode(t *testing.T) {
	for _, table := range []struct{ page, header, listed, sources, declared string }{
		{"status.md", "A finding's `code`", "`([a-z-]+)`", "../drift/*.go", `\tFinding\w+ += "([a-z-]+)"`},
		{"concepts.md", "Verdict", "`([a-z-]+)`", "../drift/*.go", `Verdict = "([a-z-]+)"`},
		{"daemon.md", "Metric", `(metalsync_\w+)`, "../internal/metrics/*.go", `"(metalsync_\w+)"`},
		{"review.md", "Comment", `/metalsync (\w+)`, "../internal/render/command.go", `/metalsync (\w+)`},
	} {
		var code strings.Builder
		files, _ := filepath.Glob(table.sources)
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				code.WriteString(read(t, file))
			}
		}
		want, got := names(table.declared, code.String()), names(table.listed, firstColumn(read(t, table.page), table.header))
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
			t.Errorf("%s, the table %q, with %d names in the code: -code +manual:\n%s", table.page, table.header, len(want), diff)
		}
	}
}

func firstColumn(page, header string) string {
	_, table, _ := strings.Cut(page, "\n| "+header+" |")
	table, _, _ = strings.Cut(table, "\n\n")
	return strings.Join(regexp.MustCompile(`(?m)^\| [^|]*`).FindAllString(table, -1), "\n")
}

func names(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}
