package yamledit

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

func (v setting) is(node *yaml.Node) bool {
	return node != nil && node.Kind == yaml.ScalarNode && node.Tag == v.tag() && node.Value == v.text
}

// onlyChange reports whether the documents differ in nothing but this value at this path.
func onlyChange(before, after []*yaml.Node, document int, path []string, v setting) bool {
	old := &yaml.Node{Kind: yaml.SequenceNode, Content: before}
	edited := &yaml.Node{Kind: yaml.SequenceNode, Content: after}
	for _, name := range slices.Concat([]string{strconv.Itoa(document)}, path) {
		if edited == nil || !slices.EqualFunc(others(old, name), others(edited, name), same) {
			return false
		}
		old, edited = yamldoc.Find(old, name), yamldoc.Find(edited, name)
	}
	return v.is(edited) && (old == nil || old.Kind == yaml.ScalarNode)
}

// others returns what a node holds besides one entry or item.
func others(node *yaml.Node, name string) (rest []*yaml.Node) {
	switch {
	case yamldoc.IsNull(node):
	case node.Kind == yaml.MappingNode:
		for key, value := range yamldoc.Entries(node) {
			if key.Value != name {
				rest = append(rest, key, value)
			}
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			if strconv.Itoa(i) != name {
				rest = append(rest, item)
			}
		}
	default:
		rest = append(rest, node)
	}
	return rest
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}
