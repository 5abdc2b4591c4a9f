package yamledit

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// RemoveGrants takes the entries that have these tokens out of a file's Grant documents, and with
// them each change and document that has no host left. It returns nil if no document is left.
func RemoveGrants(data []byte, tokens map[string]bool) ([]byte, error) {
	f, err := read(data)
	if err != nil {
		return nil, err
	}
	r := removal{tokens: tokens, lines: strings.SplitAfter(f.text, "\n"), gone: map[int]bool{}}
	var want []*yaml.Node
	for _, root := range f.meanings {
		if yamldoc.Scalar(root, "kind") != "Grant" {
			want = append(want, root)
		} else if kept := r.prune(root); kept != nil {
			want = append(want, kept)
		} else {
			r.removeDocument(root)
		}
	}
	if len(want) == 0 && len(r.gone) > 0 {
		return nil, nil
	}
	// From the end, so that the positions of the earlier lines hold.
	end := len(f.text)
	for line := len(r.lines); line > 0; {
		start, gone := end, r.gone[line]
		for ; line > 0 && r.gone[line] == gone; line-- {
			start -= len(r.lines[line-1])
		}
		if gone {
			f.data = f.apply(splice{start: start, end: end})
		}
		end = start
	}
	if after, err := read(f.data); err != nil || !slices.EqualFunc(want, after.meanings, same) {
		return nil, errors.New("the grants share their lines with something else, or have an anchor")
	}
	return f.data, nil
}

// removal collects the lines, counted from one, that are to go.
type removal struct {
	tokens map[string]bool
	lines  []string
	gone   map[int]bool
}

// prune returns a node without the entries that go, or nil if it had entries and has none left.
func (r *removal) prune(node *yaml.Node) *yaml.Node {
	if r.tokens[yamldoc.Scalar(node, "token")] {
		return nil
	}
	kept, width := *node, 1
	if kept.Content = nil; node.Kind == yaml.MappingNode {
		width = 2
	}
	for pair := range slices.Chunk(node.Content, width) {
		if value := r.prune(pair[width-1]); value != nil {
			kept.Content = append(append(kept.Content, pair[:width-1]...), value)
		} else {
			r.remove(pair[0].Line, lastLine(pair[width-1]))
		}
	}
	if len(kept.Content) < len(node.Content) && !hasToken(&kept) {
		return nil
	}
	return &kept
}

func hasToken(node *yaml.Node) bool {
	return yamldoc.Scalar(node, "token") != "" || slices.ContainsFunc(node.Content, hasToken)
}

// lastLine looks at every value, since those that a merge key brings come last and are written earlier.
func lastLine(node *yaml.Node) int {
	last := node.Line
	for _, child := range node.Content {
		last = max(last, lastLine(child))
	}
	return last
}

func (r *removal) remove(first, last int) {
	for line := first; line <= last; line++ {
		r.gone[line] = true
	}
}

// removeDocument also takes the document's "---", and the comments that follow that.
func (r *removal) removeDocument(root *yaml.Node) {
	first := root.Line
	for first > 1 && strings.HasPrefix(r.lines[first-2], "#") {
		first--
	}
	if first > 1 && strings.TrimSpace(r.lines[first-2]) == "---" {
		r.remove(first-1, root.Line)
	}
	r.remove(root.Line, lastLine(root))
}

// Append adds a document that starts with "---" to a file, in the file's encoding and line endings.
func Append(data, document []byte) ([]byte, error) {
	if len(data) == 0 {
		return document, nil
	}
	f, err := read(data)
	if err != nil {
		return nil, err
	}
	text := string(document)
	if !strings.HasSuffix(f.text, "\n") {
		text = "\n" + text
	}
	after, err := read(f.apply(splice{start: len(f.text), end: len(f.text), text: text}))
	if n := len(f.meanings); err != nil || len(after.meanings) != n+1 || !slices.EqualFunc(f.meanings, after.meanings[:n], same) {
		return nil, errors.New("the file cannot take another YAML document")
	}
	return after.data, nil
}
