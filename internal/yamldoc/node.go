package yamldoc

import (
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Entries yields the keys and values of a mapping, and nothing for any other node.
func Entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// child steps into a mapping by key, or into a list by index.
func child(node *yaml.Node, name string) (key, value *yaml.Node) {
	if node != nil && node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	}
	for key, value := range Entries(node) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}

// Find returns the value at a path of keys and list indexes, or nil.
func Find(node *yaml.Node, path ...string) *yaml.Node {
	for _, name := range path {
		_, node = child(node, name)
	}
	return node
}

// Scalar returns the text at a path as it was typed, or "" where there is none.
func Scalar(node *yaml.Node, path ...string) string {
	if node = Find(node, path...); IsNull(node) {
		return ""
	}
	return node.Value
}

// Line returns the line of the deepest key that exists on a path of keys and list indexes.
func Line(node *yaml.Node, path ...string) int {
	if node == nil {
		return 1
	}
	line := node.Line
	for _, name := range path {
		var key *yaml.Node
		if key, node = child(node, name); key == nil {
			break
		}
		line = key.Line
	}
	return line
}

// IsNull reports whether a value is absent, empty or null. A stray anchor is not null: it is
// more likely text that starts with "&".
func IsNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.Tag == "!!null" && (node.Anchor == "" || node.Value != "")
}

// weight is the bytes that a node counts for against limits, without the nodes that it holds.
func weight(node *yaml.Node) int {
	const overhead = 8
	return overhead + len(node.Value)
}
