package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonReader builds nodes from JSON, some of which the YAML parser refuses: outer tabs,
// surrogate pairs, and one value after another.
type jsonReader struct {
	text         []byte
	decoder      *json.Decoder
	offset, line int
}

var errTooDeep = errors.New(tooDeep)

func startsLikeJSON(text []byte) bool {
	start := bytes.TrimLeft(text, " \t\n")
	return len(start) > 0 && (start[0] == '{' || start[0] == '[')
}

func newJSONReader(text []byte) *jsonReader {
	r := &jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r
}

// more reports whether another document follows.
func (r *jsonReader) more() bool { return len(bytes.TrimLeft(r.text[r.offset:], " \t\n")) > 0 }

// parseJSON returns neither roots nor a problem for text that does not start like JSON.
func parseJSON(text []byte) ([]*yaml.Node, *Problem) {
	if !startsLikeJSON(text) {
		return nil, nil
	}
	r := newJSONReader(text)
	var roots []*yaml.Node
	for r.more() {
		if len(roots) == maxDocuments {
			return nil, &Problem{r.line, tooManyDocuments}
		}
		root, err := r.value(1)
		if err != nil {
			return nil, r.problem(err)
		}
		roots = append(roots, root)
	}
	return roots, nil
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token, err
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	node := r.node(token)
	if node.Kind == yaml.ScalarNode {
		return node, nil
	}
	for r.decoder.More() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = r.token()
	return node, err
}

// node returns the value that starts with a token, without what it holds.
func (r *jsonReader) node(token json.Token) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = "!!null", "null"
	case string:
		node.Tag, node.Value, node.Style = "!!str", token, yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind, node.Tag = yaml.SequenceNode, "!!seq"
		if token == '{' {
			node.Kind, node.Tag = yaml.MappingNode, "!!map"
		}
	default:
		node.Value = fmt.Sprint(token)
		node.Tag = node.ShortTag()
	}
	return node
}

func (r *jsonReader) problem(err error) *Problem {
	switch {
	case errors.Is(err, errTooDeep):
		return &Problem{r.line, tooDeep}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Problem{r.line, "the JSON ends early; a bracket or quote is not closed"}
	}
	line := lineText(r.text, r.line)
	if advice := adviceFor(line); advice != "" && !strings.Contains(line, "\t") {
		return &Problem{r.line, advice}
	}
	return &Problem{r.line, "this is not valid JSON; look for a missing comma, quote or bracket"}
}
