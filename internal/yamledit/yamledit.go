// Package yamledit sets values in a YAML or JSON file and keeps every other byte. It is pure. It
// reads each result back as the inventory would, and gives an error rather than a file in which
// anything else has changed its meaning.
package yamledit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// setting is a string to be put at a path of keys. Mappings that the path lacks are made.
type setting struct {
	path    []string
	text    string
	boolean bool
}

func (v setting) tag() string {
	if v.boolean {
		return "!!bool"
	}
	return "!!str"
}

// edit sets the values that choose picks for the kind of the object at line.
func edit(data []byte, line int, choose func(kind string) ([]setting, error)) ([]byte, error) {
	f, err := read(data)
	if err != nil {
		return nil, err
	}
	document, item, err := f.locate(line)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	values, err := choose(kindOf(f.meanings[document], item))
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	for _, v := range values {
		if f, err = f.set(document, item, v); err != nil {
			return nil, fmt.Errorf("line %d: cannot set %s: %w", line, strings.Join(v.path, "."), err)
		}
	}
	return f.data, nil
}

// kindOf knows that the items of a typed list, such as a BareMetalHostList, may lack a kind.
func kindOf(root *yaml.Node, item []string) string {
	kind := strings.TrimSpace(yamldoc.Scalar(yamldoc.Find(root, item...), "kind"))
	if kind == "" && len(item) >= 2 {
		return strings.TrimSuffix(kindOf(root, item[:len(item)-2]), "List")
	}
	return kind
}

func (f *file) set(document int, item []string, v setting) (*file, error) {
	if len(v.path) == 0 || slices.Contains(v.path, "") || !utf8.ValidString(strings.Join(v.path, " ")+" "+v.text) {
		return nil, errors.New("a key is empty, or the text is not UTF-8")
	}
	path := slices.Concat(item, v.path)
	if v.is(yamldoc.Find(f.meanings[document], path...)) {
		return f, nil
	}
	candidates, err := f.splices(yamldoc.Find(f.documents[document].Content[0], item...), v)
	if err != nil {
		return nil, err
	}
	for _, s := range candidates {
		if after, err := read(f.apply(s)); err == nil && onlyChange(f.meanings, after.meanings, document, path, v) {
			return after, nil
		}
	}
	return nil, errors.New("the edit would change something else too: look for an anchor, a merge key or a tag")
}
