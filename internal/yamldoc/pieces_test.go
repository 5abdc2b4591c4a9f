package yamldoc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// cuttable says whether a text can be read in the smallest pieces.
var cuttable = map[string]bool{
	"a: 1\nb:\n  c: [1, 2]\n  d:\n  - e: f\n    g:\n      h: i\n  - - j\n    - k\nl:\n": true,
	"# first\n---\n- a: b\n\n# between\n-\n  c: d\n--- # next\n---\n  e: f\n  g: h":     true,
	"a: |\n  b:\n  - c\n  # d\ne: >-\n  f\ng: \"h\n  i: j\"\nk: l\n  m\n":               true,
	"a: {b: &x {c: d}, e: {<<: *x}}\n\"f\":\n  'g': h\n":                                true,
	"- {a: b}\n- |\n  c: d\n- &x\n  e: f\n":                                             true,

	"a: \"b\nkind: c\"\n":                   false,
	"a: [b,\nc: d]\n":                       false,
	"a: &x b\nkind: *x\n":                   false,
	"<<: {kind: a}\nkind: b\n":              false,
	"a:\n    b: c\n  d: e\n":                false,
	"  a:\n b: c\n":                         false,
	"- a: b\nc: d\n":                        false,
	"- \na: b\n":                            false,
	"a: b\n- c\n":                           false,
	"a: b\n...\nc: d\n":                     false,
	"a: b\n--- {c: d}\n":                    false,
	"a: b\u2028---\u2028c: d\n":             false,
	"a:\n\tb: c\n":                          false,
	"a\u00a0:\n  b: c\n":                    false,
	"? a\n: b\n":                            false,
	"# \x01\n---\na: b\n":                   false,
	strings.Repeat("- ", maxDepth) + "a: b": false,
}

func TestWhatCanBeCut(t *testing.T) {
	for text, want := range cuttable {
		if _, got := inPieces(text, 1); got != want {
			t.Errorf("%q: read to its end is %t", text, got)
		}
	}
}

func FuzzPiecesSayWhatTheWholeSays(f *testing.F) {
	for text := range cuttable {
		for _, size := range []uint8{1, 12, 255} {
			f.Add(text, size)
		}
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		got, read := inPieces(text, int(size))
		if !read {
			return
		}
		var want []string
		whole := cutter{yield: func(node *yaml.Node) bool { want = append(want, spell(node)); return true }}
		problem := Each([]byte(text), func(root *yaml.Node) { whole.tree(root) })
		if problem != nil || !slices.Equal(got, append(want, spell(nil))) {
			t.Errorf("%q in pieces is\n%q, and whole\n%q, with the problem %v", text, got, want, problem)
		}
	})
}

func inPieces(text string, size int) (spelt []string, toTheEnd bool) {
	clean, isText := screened([]byte(text))
	if !isText || startsLikeJSON(clean) {
		return nil, false
	}
	open := 1
	for node := range yamlTokens(clean, size) {
		if spelt = append(spelt, spell(node)); node == nil {
			open--
		} else if node.Kind != yaml.ScalarNode {
			open++
		}
	}
	return spelt, open == 0
}

func spell(node *yaml.Node) string {
	if node == nil {
		return "end"
	}
	return fmt.Sprint(node.Kind, node.Tag, " ", node.Value)
}
