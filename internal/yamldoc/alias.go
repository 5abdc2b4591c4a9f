package yamldoc

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Aliases may add aliasAllowance bytes to any file, and aliasFactor times its size.
const (
	aliasAllowance = 16 << 20
	aliasFactor    = 50
)

// expander replaces aliases by their targets, and counts what a reader of the result will visit.
type expander struct {
	budget   int
	anchored map[*yaml.Node]extent // an anchor that is still being read is absent
}

func newExpander(textSize int) *expander {
	return &expander{budget: aliasAllowance + aliasFactor*textSize, anchored: map[*yaml.Node]extent{}}
}

// extent is the size of a value with its aliases written out, and how deep it goes.
type extent struct{ weight, height int }

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, extent, *Problem) {
	if node.Kind == yaml.AliasNode {
		return e.follow(node, depth)
	}
	if depth > maxDepth {
		return nil, extent{}, &Problem{node.Line, tooDeep}
	}
	size := extent{weight(node), 1}
	for i, child := range node.Content {
		target, childSize, problem := e.expand(child, depth+1)
		if problem != nil {
			return nil, extent{}, problem
		}
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && target.Style == 0 && strings.ContainsAny(target.Value, oddSpaces) {
			return nil, extent{}, &Problem{target.Line, oddSpaceAdvice}
		}
		node.Content[i] = target
		size = extent{size.weight + childSize.weight, max(size.height, childSize.height+1)}
	}
	if node.Kind == yaml.MappingNode {
		if problem := applyMergeKeys(node); problem != nil {
			return nil, extent{}, problem
		}
	}
	if node.Anchor != "" {
		e.anchored[node] = size
	}
	return node, size, nil
}

func (e *expander) follow(alias *yaml.Node, depth int) (*yaml.Node, extent, *Problem) {
	size, done := e.anchored[alias.Alias]
	e.budget -= size.weight
	switch {
	case !done:
		return nil, size, &Problem{alias.Line, "this alias refers to a value that contains it"}
	case e.budget < 0:
		return nil, size, &Problem{alias.Line, fmt.Sprintf("aliases expand to more than %d times the file's size", aliasFactor)}
	case depth+size.height-1 > maxDepth:
		return nil, size, &Problem{alias.Line, tooDeep}
	}
	return alias.Alias, size, nil
}

// applyMergeKeys replaces "<<" by the entries that the mapping lacks. Earlier sources win.
func applyMergeKeys(mapping *yaml.Node) *Problem {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Tag == "!!merge" {
			return mergeInto(mapping)
		}
	}
	return nil
}

func mergeInto(mapping *yaml.Node) *Problem {
	var content, sources []*yaml.Node
	present := map[string]bool{}
	for key, value := range Entries(mapping) {
		switch {
		case key.Tag != "!!merge":
			content = append(content, key, value)
			present[key.Value] = true
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return &Problem{Line(mapping, "<<"), `"<<" takes a mapping or a list of mappings`}
		}
		start := len(content)
		for key, value := range Entries(source) {
			if !present[key.Value] {
				content = append(content, key, value)
			}
		}
		// Marked afterwards, so that a key repeated within one source is still reported.
		for i := start; i < len(content); i += 2 {
			present[content[i].Value] = true
		}
	}
	mapping.Content = content
	return nil
}
