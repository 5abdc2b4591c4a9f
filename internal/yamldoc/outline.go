package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/textfile"
)

// Outline says which parts of JSON documents a reader needs in order to tell that it has no use for them.
type Outline struct {
	// Keys are kept in a document and in the mappings directly inside it. All else is left out.
	Keys []string
	// Items is the key of a list of further documents. Of those that follow each other and are alike, one is kept.
	Items string
	// Word may not stand in any text, however deep.
	Word string
}

// Each visits the outline of each document, and of each item of a list that is the whole file. It needs
// little memory beside the text. It reports false as soon as visit does, for a file that has the word, and for
// one that is not JSON or in which the function Each finds a problem.
func (o Outline) Each(data []byte, visit func(root *yaml.Node) bool) bool {
	if len(data) > MaxSize {
		return false
	}
	text, notText := textfile.Read(data)
	if notText != nil || !startsLikeJSON(text) || screen(text) != nil {
		return false
	}
	r := outliner{o, newJSONReader(text), visit}
	for count := 0; r.json.more(); count++ {
		root, ok := r.value(1, 0)
		if !ok || count == maxDocuments || !visit(root) {
			return false
		}
	}
	return true
}

type outliner struct {
	Outline
	json  *jsonReader
	visit func(*yaml.Node) bool
}

// The levels of a value in its document. From droppedLevel on, a mapping keeps no entry.
const (
	documentLevel = 0
	droppedLevel  = 2
)

func (r *outliner) value(depth, level int) (*yaml.Node, bool) {
	token, err := r.json.token()
	if text, _ := token.(string); err != nil || depth > maxDepth || strings.Contains(text, r.Word) {
		return nil, false
	}
	node := r.json.node(token)
	if node.Kind == yaml.ScalarNode {
		return node, true
	}
	for r.json.decoder.More() {
		if node.Kind == yaml.MappingNode && !r.entry(node, depth, level) || node.Kind == yaml.SequenceNode && !r.item(node, depth, level) {
			return nil, false
		}
	}
	_, err = r.json.token()
	return node, err == nil
}

func (r *outliner) item(list *yaml.Node, depth, level int) bool {
	item, ok := r.value(depth+1, level)
	switch {
	case !ok || level != documentLevel:
	case depth == 1:
		return r.visit(item)
	case len(list.Content) == 0 || !alike(item, list.Content[len(list.Content)-1]):
		list.Content = append(list.Content, item)
	}
	return ok
}

func alike(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, alike)
}

func (r *outliner) entry(mapping *yaml.Node, depth, level int) bool {
	key, ok := r.value(depth+1, droppedLevel)
	if !ok {
		return false
	}
	inner, kept := level+1, slices.Contains(r.Keys, key.Value)
	if level == documentLevel && key.Value == r.Items {
		inner, kept = documentLevel, true
	}
	value, ok := r.value(depth+1, inner)
	if ok && level < droppedLevel && (kept || len(value.Content) > 0) {
		mapping.Content = append(mapping.Content, key, value)
	}
	return ok
}
