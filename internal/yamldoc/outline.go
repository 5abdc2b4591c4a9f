package yamldoc

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/textfile"
)

// Outline says which parts of documents a reader needs in order to tell that it has no use for them.
type Outline struct {
	// Keys are kept in a document and in the mappings directly inside it. All else is left out.
	Keys []string
	// Items is the key of a list of further documents. Of those that follow each other and are alike, one is kept.
	Items string
	// Word may not stand in any text, however deep.
	Word string
}

// tokens are the values of a file in their order, each without what it holds. A nil ends a mapping,
// a list and the file. They stop short of that where the file cannot be read in this way.
type tokens = iter.Seq[*yaml.Node]

// Each visits the outline of each document, and of each item of a list that is the whole file. It needs
// little memory beside the text. It reports false as soon as visit does, for a file that has the word, for
// YAML that cannot be cut into pieces, and for a file in which the function Each finds a problem.
func (o Outline) Each(data []byte, visit func(root *yaml.Node) bool) bool {
	text, isText := screened(data)
	if !isText {
		return false
	}
	source := yamlTokens(text, pieceSize)
	if startsLikeJSON(text) {
		source = jsonTokens(text)
	}
	next, stop := iter.Pull(source)
	defer stop()
	r := outliner{o, next, visit}
	for count := 0; ; count++ {
		root, ok := r.value(1, documentLevel)
		if root == nil {
			return ok
		}
		if count == maxDocuments || !visit(root) {
			return false
		}
	}
}

func screened(data []byte) (text []byte, ok bool) {
	if len(data) > MaxSize {
		return nil, false
	}
	text, notText := textfile.Read(data)
	return text, notText == nil && screen(text) == nil
}

func jsonTokens(text []byte) tokens {
	return func(yield func(*yaml.Node) bool) {
		for r := newJSONReader(text); r.more(); {
			token, err := r.token()
			if err != nil {
				return
			}
			var node *yaml.Node
			if token != json.Delim('}') && token != json.Delim(']') {
				node = r.node(token)
			}
			if !yield(node) {
				return
			}
		}
		yield(nil)
	}
}

type outliner struct {
	Outline
	next  func() (*yaml.Node, bool)
	visit func(*yaml.Node) bool
}

// The levels of a value in its document. From droppedLevel on, a mapping keeps no entry.
const (
	documentLevel = 0
	droppedLevel  = 2
)

// value returns nil and true at the end of what holds it.
func (r *outliner) value(depth, level int) (*yaml.Node, bool) {
	node, ok := r.next()
	switch {
	case node == nil:
		return nil, ok
	case depth > maxDepth, strings.Contains(node.Value, r.Word):
		return nil, false
	case node.Kind == yaml.MappingNode:
		ok = r.entries(node, depth, level)
	case node.Kind == yaml.SequenceNode:
		ok = r.items(node, depth, level)
	}
	if !ok {
		return nil, false
	}
	return node, true
}

func (r *outliner) items(list *yaml.Node, depth, level int) bool {
	for {
		item, ok := r.value(depth+1, level)
		switch {
		case item == nil:
			return ok
		case level != documentLevel:
		case depth == 1:
			if !r.visit(item) {
				return false
			}
		case len(list.Content) == 0 || !alike(item, list.Content[len(list.Content)-1]):
			list.Content = append(list.Content, item)
		}
	}
}

func alike(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, alike)
}

func (r *outliner) entries(mapping *yaml.Node, depth, level int) bool {
	for {
		key, ok := r.value(depth+1, droppedLevel)
		if key == nil {
			return ok
		}
		inner, kept := level+1, slices.Contains(r.Keys, key.Value)
		if level == documentLevel && key.Value == r.Items {
			inner, kept = documentLevel, true
		}
		value, _ := r.value(depth+1, inner)
		if value == nil {
			return false
		}
		if level < droppedLevel && (kept || len(value.Content) > 0) {
			mapping.Content = append(mapping.Content, key, value)
		}
	}
}
