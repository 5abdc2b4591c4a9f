package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/textfile"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// file is one version of the file, with its documents read in two ways.
type file struct {
	data []byte
	// text is plain UTF-8 with line feeds. All positions are in it.
	text string
	// documents are as written, and meanings are their roots with aliases and merge keys resolved.
	documents, meanings []*yaml.Node
}

func read(data []byte) (*file, error) {
	meanings, problem := yamldoc.Parse(data)
	if problem != nil {
		return nil, problem
	}
	text, _ := textfile.Read(data) // Parse has accepted it
	documents, err := asWritten(text)
	if err != nil || len(documents) != len(meanings) {
		return nil, errors.New("JSON can be edited only where it is also YAML: one value, with no tabs around it and no surrogate pairs")
	}
	return &file{data: data, text: string(text), documents: documents, meanings: meanings}, nil
}

// asWritten returns the documents that are not empty, with their aliases and positions.
func asWritten(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for document, err := range yamldoc.Documents(yaml.NewDecoder(bytes.NewReader(text))) {
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// locate returns the index of the document that holds a line, and the path to the item in it.
func (f *file) locate(line int) (document int, item []string, err error) {
	document = slices.IndexFunc(f.documents, func(d *yaml.Node) bool { return holds(d, line) })
	if document < 0 {
		return 0, nil, errors.New("no document is here")
	}
	for node := f.documents[document].Content[0]; ; {
		if items := yamldoc.Find(node, "items"); items != nil && strings.HasSuffix(yamldoc.Scalar(node, "kind"), "List") {
			node, item = items, append(item, "items")
		}
		if node.Kind != yaml.SequenceNode {
			return document, item, nil
		}
		i := slices.IndexFunc(node.Content, func(n *yaml.Node) bool { return holds(n, line) })
		switch {
		case i < 0:
			return 0, nil, errors.New("no item of the list is here")
		case i+1 < len(node.Content) && holds(node.Content[i+1], line):
			return 0, nil, errors.New("several items of the list share this line")
		}
		node, item = node.Content[i], append(item, strconv.Itoa(i))
	}
}

// holds reports whether a line lies between the start of a node and that of its last value.
func holds(node *yaml.Node, line int) bool {
	last := node
	for len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	return node.Line <= line && line <= last.Line
}

// offset finds a node in the text. The parser counts characters, and knows four line breaks.
func (f *file) offset(node *yaml.Node) int {
	line, column := 1, 1
	for i, r := range f.text {
		if line == node.Line && column == node.Column {
			return i
		}
		column++
		if strings.ContainsRune("\n\u0085\u2028\u2029", r) {
			line, column = line+1, 1
		}
	}
	return len(f.text)
}

// scalarSpan returns where a scalar is written, after any anchor or tag.
func (f *file) scalarSpan(node *yaml.Node) (start, end int, err error) {
	start = f.offset(node)
	start += len(properties.FindString(f.text[start:]))
	written := node.Value
	switch {
	case node.Style&yaml.DoubleQuotedStyle != 0:
		written = doubleQuoted.FindString(f.text[start:])
	case node.Style&yaml.SingleQuotedStyle != 0:
		written = singleQuoted.FindString(f.text[start:])
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || !strings.HasPrefix(f.text[start:], written):
		return 0, 0, fmt.Errorf("the text on line %d runs over several lines", node.Line)
	}
	return start, start + len(written), nil
}

func (f *file) lineStart(offset int) int { return strings.LastIndexByte(f.text[:offset], '\n') + 1 }

func (f *file) lineEnd(offset int) int {
	line, _, _ := strings.Cut(f.text[offset:], "\n")
	return offset + len(line)
}
