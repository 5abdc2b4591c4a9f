package yamledit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// splice replaces a range of the text.
type splice struct {
	start, end int
	text       string
}

// splices returns ways to set a value below an object, the best-looking first.
func (f *file) splices(object *yaml.Node, v setting) ([]splice, error) {
	w := writer{value: v, step: cmp.Or(indentStep(object), 2), json: json.Valid([]byte(f.text)) || looksLikeJSON(object)}
	for mapping, path := object, v.path; ; path = path[1:] {
		if mapping.Kind != yaml.MappingNode {
			return nil, unexpected(mapping, "a mapping")
		}
		key, value, err := entry(mapping, path[0])
		switch {
		case err != nil:
			return nil, err
		case key == nil && isFlow(mapping):
			return f.addToFlow(mapping, path, w), nil
		case key == nil:
			return f.addToBlock(mapping, path, w), nil
		case yamldoc.IsNull(value):
			return f.fillNull(mapping, key, value, path[1:], w)
		case len(path) > 1:
			mapping = value
		case value.Kind != yaml.ScalarNode:
			return nil, unexpected(value, "a single value")
		default:
			start, end, err := f.scalarSpan(value)
			return []splice{{start, end, w.scalar(value.Style)}}, err
		}
	}
}

func unexpected(node *yaml.Node, wanted string) error {
	if node.Kind == yaml.AliasNode {
		return fmt.Errorf("the value on line %d is an alias, which others may share", node.Line)
	}
	return fmt.Errorf("the value on line %d is not %s", node.Line, wanted)
}

func entry(mapping *yaml.Node, name string) (key, value *yaml.Node, err error) {
	for k, v := range yamldoc.Entries(mapping) {
		if k.Kind != yaml.ScalarNode || k.Value != name {
			continue
		}
		if key != nil {
			return nil, nil, fmt.Errorf("line %d repeats the key on line %d", k.Line, key.Line)
		}
		key, value = k, v
	}
	return key, value, nil
}

// addToFlow puts the entry first, where no comment or trailing comma can be in its way.
func (f *file) addToFlow(mapping *yaml.Node, path []string, w writer) []splice {
	if len(mapping.Content) == 0 {
		at := f.offset(mapping)
		at += strings.IndexByte(f.text[at:], '{') + 1
		return []splice{{at, at, w.flowEntry(path)}}
	}
	at, gap := f.offset(mapping.Content[0]), " "
	if indent := f.text[f.lineStart(at):at]; strings.Trim(indent, " \t") == "" {
		gap = "\n" + indent
	}
	return []splice{{at, at, w.flowEntry(path) + "," + gap}}
}

// addToBlock puts the entry last or, where that would disturb the last value, first.
func (f *file) addToBlock(mapping *yaml.Node, path []string, w writer) []splice {
	indent := mapping.Content[0].Column - 1
	first, last := f.offset(mapping.Content[0]), f.entryEnd(mapping.Content[len(mapping.Content)-2], indent)
	return []splice{
		{last, last, newLine(indent) + w.blockEntry(path, indent)},
		{first, first, w.blockEntry(path, indent) + newLine(indent)},
	}
}

// entryEnd returns the end of the last line that belongs to a key of a block mapping.
func (f *file) entryEnd(key *yaml.Node, indent int) int {
	end := f.lineEnd(f.offset(key))
	for at := end; at < len(f.text); {
		line := f.text[at+1 : f.lineEnd(at+1)]
		at += 1 + len(line)
		content := strings.TrimLeft(line, " ")
		depth := len(line) - len(content)
		switch {
		case strings.TrimSpace(content) == "":
		case depth > indent, depth == indent && strings.HasPrefix(content+" ", "- "):
			end = at
		case content[0] != '#':
			return end
		}
	}
	return end
}

// fillNull gives a key that has no value one, with the rest of the path above it.
func (f *file) fillNull(mapping, key, null *yaml.Node, rest []string, w writer) ([]splice, error) {
	start, end, err := f.scalarSpan(null)
	gap := ""
	if null.Value == "" {
		// The parser's position for an empty value is that of some token near it.
		_, start, err = f.scalarSpan(key)
		start += len(colon.FindString(f.text[start:]))
		end, gap = start, " "
	}
	if len(rest) == 0 || isFlow(mapping) {
		return []splice{{start, end, gap + w.flowValue(rest)}}, err
	}
	start = len(strings.TrimRight(f.text[:start], " \t"))
	lineEnd, indent := f.lineEnd(end), key.Column-1+w.step
	return []splice{{start, lineEnd, f.text[end:lineEnd] + newLine(indent) + w.blockEntry(rest, indent)}}, err
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func looksLikeJSON(object *yaml.Node) bool {
	return isFlow(object) && len(object.Content) > 0 && object.Content[0].Style == yaml.DoubleQuotedStyle
}

// indentStep returns how far an object indents its mappings, or zero if it has none.
func indentStep(object *yaml.Node) int {
	for key, value := range yamldoc.Entries(object) {
		if value.Kind == yaml.MappingNode && !isFlow(value) {
			return max(value.Content[0].Column-key.Column, 0)
		}
	}
	return 0
}
