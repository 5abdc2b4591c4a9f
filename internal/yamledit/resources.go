package yamledit

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const resourcesKey = "resources"

// AddResources puts some files at the end of a kustomization's resources.
func AddResources(data []byte, names []string) ([]byte, error) {
	f, err := read(data)
	if err != nil {
		return nil, err
	}
	if len(f.documents) != 1 || f.meanings[0].Kind != yaml.MappingNode {
		return nil, errors.New("expected one mapping")
	}
	s, err := f.toResources(names)
	if err != nil {
		return nil, err
	}
	want := others(yamldoc.Find(f.meanings[0], resourcesKey), "")
	for _, name := range names {
		want = append(want, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name})
	}
	after, err := read(f.apply(s))
	if err != nil || len(after.meanings) != 1 ||
		!slices.EqualFunc(others(f.meanings[0], resourcesKey), others(after.meanings[0], resourcesKey), same) ||
		!slices.EqualFunc(want, others(yamldoc.Find(after.meanings[0], resourcesKey), ""), same) {
		return nil, errors.New("the resources cannot be added to without changing something else")
	}
	return after.data, nil
}

func (f *file) toResources(names []string) (splice, error) {
	root := f.documents[0].Content[0]
	insert := func(at int, lead, between string) splice {
		items := make([]string, len(names))
		for i, name := range names {
			items[i] = writer{json: looksLikeJSON(root)}.text(name)
		}
		return splice{at, at, lead + strings.Join(items, between)}
	}
	dash := newLine(root.Column-1) + "- "
	switch key, list, err := entry(root, resourcesKey); {
	case err != nil:
		return splice{}, err
	case key == nil:
		return insert(len(strings.TrimSuffix(f.text, "\n")), newLine(root.Column-1)+resourcesKey+":"+dash, dash), nil
	case yamldoc.IsNull(list):
		return insert(f.lineEnd(f.offset(key)), dash, dash), nil
	case list.Kind != yaml.SequenceNode:
		return splice{}, unexpected(list, "a list")
	case len(list.Content) == 0:
		return insert(f.offset(list)+len("["), "", ", "), nil
	default:
		last := list.Content[len(list.Content)-1]
		start, end, err := f.scalarSpan(last)
		if isFlow(list) {
			return insert(end, ", ", ", "), err
		}
		dash = "\n" + f.text[f.lineStart(start):start]
		return insert(f.lineEnd(end), dash, dash), err
	}
}
