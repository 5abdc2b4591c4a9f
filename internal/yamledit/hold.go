package yamledit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// A BareMetalHost is held by Metal3's own annotation.
var pausedPath = []string{"metadata", "annotations", "baremetalhost.metal3.io/paused"}

// Hold gives the Host or BareMetalHost at line a hold, in place of any that it has.
func Hold(data []byte, line int, reason, owner string) ([]byte, error) {
	data, err := Unhold(data, line)
	if err != nil {
		return nil, err
	}
	return edit(data, line, func(kind string) ([]setting, error) {
		if kind == "BareMetalHost" {
			return []setting{{path: pausedPath, text: reason}}, nil
		}
		return []setting{{path: []string{"spec", "hold", "reason"}, text: reason}, {path: []string{"spec", "hold", "owner"}, text: owner}}, nil
	})
}

// Unhold removes the hold that is written in the Host or BareMetalHost at line, if there is one.
func Unhold(data []byte, line int) ([]byte, error) {
	f, err := read(data)
	if err != nil {
		return nil, err
	}
	document, item, err := f.locate(line)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	path := map[string][]string{"Host": {"spec", "hold"}, "BareMetalHost": pausedPath}[kindOf(f.meanings[document], item)]
	if path == nil {
		return nil, fmt.Errorf("line %d: this is not a Host or a BareMetalHost", line)
	}
	if data, err = f.unset(document, slices.Concat(item, path)); err != nil {
		return nil, fmt.Errorf("line %d: cannot remove %s: %w", line, strings.Join(path, "."), err)
	}
	return data, nil
}

func (f *file) unset(document int, path []string) ([]byte, error) {
	if yamldoc.Find(f.meanings[document], path...) == nil {
		return f.data, nil
	}
	mapping := yamldoc.Find(f.documents[document].Content[0], path[:len(path)-1]...)
	key, _, err := entry(mapping, path[len(path)-1])
	if err != nil {
		return nil, err
	}
	for _, s := range f.cuts(mapping, key) {
		if after, err := read(f.apply(s)); err == nil && onlyRemoval(f.meanings, after.meanings, document, path) {
			return after.data, nil
		}
	}
	return nil, errors.New("the edit would change something else too: look for an anchor, a merge key or a tag")
}

// maxCuts bounds the readings of a file that one removal costs.
const maxCuts = 24

// cuts returns ways to take an entry out. The parser does not say where one ends in a flow mapping,
// so each comma and brace is tried.
func (f *file) cuts(mapping, key *yaml.Node) (cuts []splice) {
	if key == nil {
		return nil
	}
	start := f.offset(key)
	if !isFlow(mapping) {
		return []splice{{max(f.lineStart(start)-1, 0), f.entryEnd(key, key.Column-1), ""}}
	}
	const space = " \t\n"
	before := strings.TrimSuffix(strings.TrimRight(f.text[:start], space), ",")
	for at := start; at < len(f.text) && len(cuts) < maxCuts; at++ {
		switch f.text[at] {
		case ',':
			cuts = append(cuts, splice{start, len(f.text) - len(strings.TrimLeft(f.text[at+1:], space)), ""})
		case '}':
			cuts = append(cuts, splice{len(before), len(strings.TrimRight(f.text[:at], space)), ""})
		}
	}
	return cuts
}

// onlyRemoval reports whether the documents differ in nothing but the absence of a path.
func onlyRemoval(before, after []*yaml.Node, document int, path []string) bool {
	old := &yaml.Node{Kind: yaml.SequenceNode, Content: before}
	edited := &yaml.Node{Kind: yaml.SequenceNode, Content: after}
	for _, name := range slices.Concat([]string{strconv.Itoa(document)}, path) {
		if edited == nil || !slices.EqualFunc(others(old, name), others(edited, name), same) {
			return false
		}
		old, edited = yamldoc.Find(old, name), yamldoc.Find(edited, name)
	}
	return edited == nil
}
