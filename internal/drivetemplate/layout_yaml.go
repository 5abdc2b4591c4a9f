package drivetemplate

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const whiteSpace = " \t\r\n"

var (
	// oddBreak would part the parser's count of lines and columns from ours.
	oddBreak     = regexp.MustCompile(`\r[^\n]|[\x{85}\x{2028}\x{2029}\x{feff}]`)
	tagOrAnchor  = regexp.MustCompile(`^(?:[&!]\S*\s+)*`)
	doubleScalar = regexp.MustCompile(`(?s)^"(?:[^"\\]|\\.)*"`)
	singleScalar = regexp.MustCompile(`^'(?:[^']|'')*'`)
)

// yamlReader finds the scalars that have holes. The parser tells only where a node starts.
type yamlReader struct {
	*layout
	// line and column are those of offset, which only moves on.
	line, column, offset int
}

func (l *layout) readYAML() *fault {
	if l.holes == 0 {
		return nil
	}
	if at := oddBreak.FindStringIndex(l.outline); at != nil {
		return &fault{offset: at[0], message: "this line has an unusual line break or a byte order mark"}
	}
	r := yamlReader{layout: l, line: 1, column: 1}
	for document, err := range yamldoc.Documents(yaml.NewDecoder(strings.NewReader(l.outline))) {
		if err != nil {
			return &fault{message: "the output does not parse as YAML"}
		}
		if problem := r.visit(document, slot{}); problem != nil {
			return problem
		}
	}
	l.placeRest(comment)
	return nil
}

// visit takes in s what the node's parents say of it.
func (r *yamlReader) visit(node *yaml.Node, s slot) *fault {
	inText := node.Kind == yaml.ScalarNode && strings.Contains(node.Value, mark)
	if strings.Contains(node.Anchor+node.Tag, mark) || inText && !r.place(r.measure(node, s), node.Value) {
		return &fault{offset: startOfLine(r.outline, node.Line), message: "a value cannot be a part of an anchor, a tag or a block's first line"}
	}
	for i, child := range node.Content {
		inner := slot{key: s.key || node.Kind == yaml.MappingNode && i%2 == 0, inFlow: node.Style&yaml.FlowStyle != 0}
		if problem := r.visit(child, inner); problem != nil {
			return problem
		}
	}
	return nil
}

func (r *yamlReader) seek(node *yaml.Node) int {
	for r.offset < len(r.outline) && (r.line < node.Line || r.column < node.Column) {
		char, size := utf8.DecodeRuneInString(r.outline[r.offset:])
		r.offset, r.column = r.offset+size, r.column+1
		if char == '\n' {
			r.line, r.column = r.line+1, 1
		}
	}
	return r.offset + len(tagOrAnchor.FindString(r.outline[r.offset:]))
}

// measure finds where a scalar starts and ends.
func (r *yamlReader) measure(node *yaml.Node, s slot) slot {
	s.start = r.seek(node)
	rest := r.outline[s.start:]
	switch {
	case node.Style&yaml.DoubleQuotedStyle != 0:
		s.style, s.end = alwaysQuoted, s.start+len(doubleScalar.FindString(rest))
	case node.Style&yaml.SingleQuotedStyle != 0:
		s.style, s.end = singleQuoted, s.start+len(singleScalar.FindString(rest))
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		header, body, _ := strings.Cut(rest, "\n")
		size := lengthOf(node.Value, body)
		size += len(body[size:]) - len(strings.TrimLeft(body[size:], " \t"))
		s.style, s.end, s.indent = literalBlock, min(s.start+len(header)+1+size, len(r.outline)), indentOf(body)-indentOf(node.Value)
		if node.Style&yaml.FoldedStyle != 0 {
			s.style = foldedBlock
		}
	default:
		s.style, s.end = plain, s.start+lengthOf(node.Value, rest)
	}
	return s
}

// lengthOf returns how much of text a scalar without escapes was read from. Only white space differs.
func lengthOf(scalar, text string) (size int) {
	for i := range len(scalar) {
		if strings.IndexByte(whiteSpace, scalar[i]) < 0 {
			size = min(len(text)-len(strings.TrimLeft(text[size:], whiteSpace))+1, len(text))
		}
	}
	return size
}

// indentOf counts the spaces before the first line that is not blank.
func indentOf(text string) int {
	blank := text[:len(text)-len(strings.TrimLeft(text, whiteSpace))]
	blank = blank[strings.LastIndexByte(blank, '\n')+1:]
	return len(blank) - len(strings.TrimLeft(blank, " "))
}
