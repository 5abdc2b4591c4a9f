// Package yamldoc reads the YAML and JSON that people type. It is pure. Text stays as typed,
// every problem names its line, no message repeats a value that could be a password, and input
// past the limits is refused before it costs much.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/textfile"
)

// Problem is something wrong on a line.
type Problem textfile.Problem

func (p *Problem) Error() string { return (*textfile.Problem)(p).Error() }

// MaxSize is the largest file that Parse takes, in bytes.
const MaxSize = 128 << 20

const (
	maxDocuments = 500_000
	maxEntries   = 10_000_000 // lines and commas: the parser needs memory for each
	maxDepth     = 100
)

var (
	tooDeep          = fmt.Sprintf("values are nested more than %d deep", maxDepth)
	tooManyDocuments = fmt.Sprintf("the file has more than %d documents; split it", maxDocuments)
)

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
	text, notText := textfile.Read(data)
	if notText != nil {
		return (*Problem)(notText)
	}
	if problem := screen(text); problem != nil {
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
	aliases := newExpander(len(text))
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for document, err := range Documents(decoder) {
		if err != nil && notJSON != nil {
			return notJSON
		}
		if err != nil {
			return explain(text, decoder, err)
		}
		root := document.Content[0]
		if problem := strayText(root); problem != nil {
			return problem
		}
		expanded, _, problem := aliases.expand(root, 1)
		if problem != nil {
			return problem
		}
		visit(expanded)
	}
	return nil
}

// screen refuses what can be seen without parsing.
func screen(text []byte) *Problem {
	if bytes.Count(text, []byte("\n---")) > maxDocuments {
		return &Problem{1, tooManyDocuments}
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

// Documents yields each document that is not empty, as it is written, and ends after the first error.
func Documents(decoder *yaml.Decoder) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			if len(document.Content) == 1 && !IsNull(document.Content[0]) && !yield(&document, nil) {
				return
			}
		}
	}
}
