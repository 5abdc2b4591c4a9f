package inventory

import (
	"maps"
	"reflect"
	"strings"
	"unique"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// linkKey is a key that a document gives within a network's maps, such as network.vlans.prod.id.
// Thousands of hosts give the same few.
type linkKey struct {
	path unique.Handle[string]
	line int
}

// emptyLink ends the path of a link that is given as {}. One whose keys are all blank says nothing.
const emptyLink = " {}"

// recordLinks notes the keys of one of the network's maps, which are not fields of Spec.
func (l *layer) recordLinks(path string, links *yaml.Node) {
	for name, link := range yamldoc.Entries(links) {
		if yamldoc.IsNull(link) {
			continue
		}
		at := path + "." + name.Value
		l.linkKeys = append(l.linkKeys, linkKey{unique.Make(at), name.Line})
		if len(link.Content) == 0 {
			l.linkKeys = append(l.linkKeys, linkKey{unique.Make(at + emptyLink), name.Line})
		}
		for key, value := range yamldoc.Entries(link) {
			if !yamldoc.IsNull(value) {
				l.linkKeys = append(l.linkKeys, linkKey{unique.Make(at + "." + key.Value), key.Line})
			}
		}
	}
}

// linkLine returns the line of such a key, or zero.
func (l *layer) linkLine(path string) int {
	for _, key := range l.linkKeys {
		if key.path.Value() == path {
			return key.line
		}
	}
	return 0
}

// mergeLinks lays a document's links over those that it inherits, and changes neither. A link that
// is given empty is dropped.
func mergeLinks[T any](l *layer, path string, under, over map[string]*T) map[string]*T {
	if len(over) == 0 {
		return nil
	}
	merged, shared := over, true
	if len(under) > 0 {
		merged, shared = maps.Clone(under), false
	}
	for name, link := range over {
		at := path + "." + name
		switch inherited := under[name]; {
		case l.linkLine(at+emptyLink) != 0:
			if shared {
				merged, shared = maps.Clone(over), false
			}
			delete(merged, name)
		case inherited != nil:
			merged[name] = new(*inherited)
			copyFields(reflect.ValueOf(merged[name]).Elem(), reflect.ValueOf(link).Elem(), l.keysOf(at+"."))
		case !shared:
			merged[name] = link
		}
	}
	return merged
}

// keysOf returns the keys that the document gives for one link.
func (l *layer) keysOf(prefix string) map[string]bool {
	given := map[string]bool{}
	for _, key := range l.linkKeys {
		if name, found := strings.CutPrefix(key.path.Value(), prefix); found && !strings.Contains(name, ".") {
			given[name] = true
		}
	}
	return given
}

func copyFields(to, from reflect.Value, keys map[string]bool) {
	for i := range to.NumField() {
		field := to.Type().Field(i)
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous {
			copyFields(to.Field(i), from.Field(i), keys)
		} else if keys[key] {
			to.Field(i).Set(from.Field(i))
		}
	}
}
