package inventory

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// layer is one document's part in the spec of a host: the host itself, a profile, or a companion.
type layer struct {
	kind, name, namespace string
	file                  string
	line, nameLine        int
	renderedBy            string
	labels                map[string]string
	settings              []setting
	linkKeys              []linkKey
	placeholders          []placeholder
	errors                []Problem
	metal3                metal3Layer
}

// setting is one field that a document gives. Listing them tells "false" from "not given", keeps
// the line, and takes far less memory than the YAML tree.
type setting struct {
	field *specField
	line  int
	// value is nil for a group of fields, whose members follow.
	value any
}

// specField is a field of Spec, at any depth outside lists and maps.
type specField struct {
	path    string
	index   []int
	members map[string]*specField
}

var specFields = describeFields(reflect.TypeFor[Spec](), &specField{})

func describeFields(t reflect.Type, f *specField) *specField {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]() {
		return f
	}
	f.members = map[string]*specField{}
	for member := range t.Fields() {
		name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		f.members[name] = describeFields(member.Type, &specField{
			path:  strings.TrimPrefix(f.path+"."+name, "."),
			index: slices.Concat(f.index, member.Index),
		})
	}
	return f
}

// record notes which fields of a decoded value its node gave.
func (l *layer) record(node *yaml.Node, decoded reflect.Value, group *specField) {
	for key, value := range yamldoc.Entries(node) {
		f := group.members[key.Value]
		if f == nil || yamldoc.IsNull(value) {
			continue
		}
		v := decoded.Field(f.index[len(f.index)-1])
		if v.Kind() == reflect.Map && !dropNulls(value, v) {
			continue
		}
		if v.Kind() == reflect.Map && group.path == "network" {
			l.recordLinks(f.path, value)
		}
		if f.members == nil || len(value.Content) == 0 {
			l.settings = append(l.settings, setting{f, key.Line, v.Interface()})
		} else if members := reflect.Indirect(v); members.IsValid() {
			l.settings = append(l.settings, setting{f, key.Line, nil})
			l.record(value, members, f)
		}
	}
}

// dropNulls takes the keys that were given no value out of a decoded map: as empty text, such a
// key would blank a BIOS setting. It reports whether the map still says anything, as {} does.
func dropNulls(node *yaml.Node, decoded reflect.Value) bool {
	for key, value := range yamldoc.Entries(node) {
		if yamldoc.IsNull(value) {
			decoded.SetMapIndex(reflect.ValueOf(key.Value), reflect.Value{})
		}
	}
	return decoded.Len() > 0 || len(node.Content) == 0
}

// applyTo lays the settings over a spec. Groups and maps are merged, unless they are given empty.
func (l *layer) applyTo(spec *Spec) {
	root := reflect.ValueOf(spec).Elem()
	for _, s := range l.settings {
		target := root.FieldByIndex(s.field.index)
		if s.field.members != nil && target.Kind() == reflect.Pointer {
			// Each host gets a group of its own, since the checks change it.
			if givenEmpty := s.value != nil; givenEmpty || target.IsNil() {
				target.Set(reflect.New(target.Type().Elem()))
			}
			continue
		}
		switch value := s.value.(type) {
		case nil:
		case map[string]string:
			target.Set(reflect.ValueOf(mergeMaps(target.Interface().(map[string]string), value)))
		case map[string]any:
			target.Set(reflect.ValueOf(mergeMaps(target.Interface().(map[string]any), value)))
		case map[string]*Ethernet:
			spec.Network.Ethernets = mergeLinks(l, s.field.path, spec.Network.Ethernets, value)
		case map[string]*Bond:
			spec.Network.Bonds = mergeLinks(l, s.field.path, spec.Network.Bonds, value)
		case map[string]*VLAN:
			spec.Network.VLANs = mergeLinks(l, s.field.path, spec.Network.VLANs, value)
		default:
			target.Set(reflect.ValueOf(value))
		}
	}
}

// mergeMaps changes neither map.
func mergeMaps[V any](under, over map[string]V) map[string]V {
	if len(under) == 0 || len(over) == 0 {
		return over
	}
	merged := maps.Clone(under)
	for key, value := range over {
		if inner, ok := any(value).(map[string]any); ok {
			innerUnder, _ := any(under[key]).(map[string]any)
			value = any(mergeMaps(innerUnder, inner)).(V)
		}
		merged[key] = value
	}
	return merged
}

// find returns the layer's last word on a field.
func (l *layer) find(path string) (setting, bool) {
	for _, s := range slices.Backward(l.settings) {
		if s.field.path == path {
			return s, true
		}
	}
	line := l.linkLine(path)
	return setting{line: line}, line != 0
}

func (l *layer) isMetal3Host() bool { return l.kind == kindMetal3Host }

// profile returns the name of the profile that the layer builds on, and the line that says so.
func (l *layer) profile() (name string, line int) {
	s, _ := l.find("profile")
	name, _ = s.value.(string)
	return name, s.line
}

func (l *layer) problem(severity Severity, line int, message string) Problem {
	if l.name != "" {
		message = l.kind + " " + quote(l.name) + ": " + message
	}
	if l.renderedBy != "" {
		message += " (as rendered by " + l.renderedBy + ")"
	}
	return Problem{l.file, max(line, 1), severity, oneline.Escape(message)}
}
