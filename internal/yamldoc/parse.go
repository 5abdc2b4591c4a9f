package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxSize is the largest file that Parse takes, in bytes.
const MaxSize = 128 << 20

const (
	maxDocuments = 500_000
	maxEntries   = 10_000_000 // lines and commas: the parser needs memory for each
	maxDepth     = 100
	// Aliases may add aliasAllowance bytes to any file, and aliasFactor times its size.
	aliasAllowance = 16 << 20
	aliasFactor    = 50
)

var tooDeep = fmt.Sprintf("values are nested more than %d deep", maxDepth)

// Parse returns the root of every document that is not empty. Aliases and merge keys are
// resolved, so the trees hold only mappings, sequences and scalars, and may share branches.
func Parse(data []byte) ([]*yaml.Node, *Problem) {
	var roots []*yaml.Node
	if problem := Each(data, func(root *yaml.Node) { roots = append(roots, root) }); problem != nil {
		return nil, problem
	}
	return roots, nil
}

// Each is Parse for large files: it holds one YAML document in memory at a time. Documents before
// a problem have been visited when it is returned.
func Each(data []byte, visit func(root *yaml.Node)) *Problem {
	if len(data) > MaxSize {
		return &Problem{1, fmt.Sprintf("the file is larger than %d MiB; split it", MaxSize>>20)}
	}
	text, problem := cleanText(data)
	if problem == nil {
		problem = screen(text)
	}
	if problem != nil {
		return problem
	}
	roots, notJSON := parseJSON(text)
	if roots != nil {
		for _, root := range roots {
			visit(root)
		}
		return nil
	}
	// What is nearly JSON, such as a list with a trailing comma, is often good YAML.
	e := expander{budget: aliasAllowance + aliasFactor*len(text)}
	for root, err := range documents(text) {
		if err != nil && notJSON != nil {
			return notJSON
		} else if err != nil {
			return explain(text, err)
		}
		if problem := strayText(root); problem != nil {
			return problem
		}
		if root, _, problem = e.expand(root, 1); problem != nil {
			return problem
		}
		visit(root)
	}
	return nil
}

// screen refuses what can be seen without parsing.
func screen(text []byte) *Problem {
	if bytes.Count(text, []byte("\n---")) > maxDocuments {
		return &Problem{1, fmt.Sprintf("the file has more than %d documents; split it", maxDocuments)}
	}
	if bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > maxEntries {
		return &Problem{1, fmt.Sprintf("the file has more than %d lines and commas; split it", maxEntries)}
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if bytes.HasPrefix(line, []byte("<<<<<<< ")) || bytes.HasPrefix(line, []byte(">>>>>>> ")) {
			return &Problem{number, "this is a Git conflict marker; finish the merge"}
		}
	}
	return nil
}

// documents yields each root that is not empty, and ends after the first error.
func documents(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			if len(document.Content) == 1 && !IsNull(document.Content[0]) && !yield(document.Content[0], nil) {
				return
			}
		}
	}
}

// expander replaces aliases by their targets, and counts what a reader of the result will visit.
type expander struct {
	budget   int
	anchored map[*yaml.Node]extent // an anchor that is still being read is absent
}

type extent struct{ weight, height int }

func (e *expander) expand(node *yaml.Node, depth int) (*yaml.Node, extent, *Problem) {
	if node.Kind == yaml.AliasNode {
		return e.follow(node, depth)
	}
	if depth > maxDepth {
		return nil, extent{}, &Problem{node.Line, tooDeep}
	}
	size := extent{Weight(node), 1}
	for i, child := range node.Content {
		target, childSize, problem := e.expand(child, depth+1)
		if problem != nil {
			return nil, extent{}, problem
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 && target.Style == 0 && strings.ContainsAny(target.Value, oddSpaces) {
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
		if e.anchored == nil {
			e.anchored = map[*yaml.Node]extent{}
		}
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
