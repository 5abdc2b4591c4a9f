package yamldoc

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode fills the value that into points at from a node that Parse returned, by json tags, and
// returns every problem. What is absent, null or wrong keeps the value that it had, so defaults
// survive; lists are replaced whole. A string field may list its values in an enum tag. A
// *yaml.Node field takes anything, unchecked.
//
// Messages name each field by its path, which starts with the optional keys that lead to node.
func Decode(node *yaml.Node, into any, at ...string) []Problem {
	d := decoder{path: append(make([]string, 0, 8), at...)}
	d.value(node, reflect.ValueOf(into).Elem(), nil)
	return d.problems
}

type decoder struct {
	path     []string
	problems []Problem
}

func (d *decoder) fail(node *yaml.Node, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if len(d.path) > 0 {
		message = strings.ReplaceAll(strings.Join(d.path, "."), ".[", "[") + ": " + message
	}
	d.problems = append(d.problems, Problem{node.Line, message})
}

func (d *decoder) under(name string, node *yaml.Node, v reflect.Value, enum []string) {
	d.path = append(d.path, name)
	d.value(node, v, enum)
	d.path = d.path[:len(d.path)-1]
}

func (d *decoder) value(node *yaml.Node, v reflect.Value, enum []string) {
	switch t := v.Type(); {
	case IsNull(node):
	case t == nodeType:
		v.Set(reflect.ValueOf(node))
	case !d.plain(node):
	case t.Kind() == reflect.Pointer:
		d.pointer(node, v, enum)
	case t.Kind() == reflect.Interface:
		d.untyped(node, v)
	case reflect.PointerTo(t).Implements(textType):
		d.scalar(node, v, nil)
	case t.Kind() == reflect.Struct:
		d.structure(node, v)
	case t.Kind() == reflect.Map:
		d.mapping(node, v)
	case t.Kind() == reflect.Slice:
		d.list(node, v, enum)
	default:
		d.scalar(node, v, enum)
	}
}

var standardTags = []string{"", "!", "!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq", "!!timestamp", "!!merge"}

// plain refuses YAML's own syntax where text was probably meant.
func (d *decoder) plain(node *yaml.Node) bool {
	switch {
	case node.Tag == "!!null":
		d.fail(node, "a value that starts with & is an anchor, and reads as empty; put it in quotes")
	case !slices.Contains(standardTags, node.Tag):
		d.fail(node, "a value that starts with ! is a tag, and tags are not supported; put it in quotes if it is text")
	default:
		return true
	}
	return false
}

// pointer decodes into a copy, so that a shared default is not changed and a wrong scalar
// does not turn nil into a zero value.
func (d *decoder) pointer(node *yaml.Node, v reflect.Value, enum []string) {
	target := reflect.New(v.Type().Elem())
	if !v.IsNil() {
		target.Elem().Set(v.Elem())
	}
	before := len(d.problems)
	d.value(node, target.Elem(), enum)
	if len(d.problems) == before || !target.Elem().IsZero() {
		v.Set(target)
	}
}

// entries visits each entry of a mapping once, and reports whether the node is one.
func (d *decoder) entries(node *yaml.Node, visit func(key, value *yaml.Node)) bool {
	if node.Kind != yaml.MappingNode {
		d.fail(node, `expected "key: value" fields, found %s`, describe(node))
		return false
	}
	lines := make(map[string]int)
	for key, value := range Entries(node) {
		if key.Kind != yaml.ScalarNode {
			d.fail(key, "a key must be text; is this a template that was not rendered?")
		} else if first, repeated := lines[key.Value]; repeated {
			d.fail(key, "%s is given twice, first on line %d", quoteKey(key.Value), first)
		} else {
			lines[key.Value] = key.Line
			visit(key, value)
		}
	}
	return true
}

func (d *decoder) structure(node *yaml.Node, v reflect.Value) {
	fields := fieldsOf(v.Type())
	d.entries(node, func(key, value *yaml.Node) {
		if f, known := fields.byName[key.Value]; known {
			d.under(key.Value, value, v.FieldByIndex(f.index), f.enum)
		} else {
			d.fail(key, "%s", unknownField(key.Value, value, fields))
		}
	})
}

func unknownField(name string, value *yaml.Node, fields *structFields) string {
	if advice := Suggest(name, fields.names); advice != "" {
		return "unknown field " + strconv.Quote(name) + advice
	}
	// In {password: a,b} and {password:ab}, the key is part of a value.
	if IsNull(value) && value.Value == "" {
		return "unknown field with no value; check the commas, the quotes and the space after each colon"
	}
	for _, outer := range fields.names {
		t := fields.byName[outer].typ
		if t.Kind() == reflect.Pointer && t != nodeType {
			t = t.Elem()
		}
		if t.Kind() == reflect.Struct && slices.Contains(fieldsOf(t).names, name) {
			return fmt.Sprintf("unknown field %q; did you mean to indent it under %q?", name, outer)
		}
	}
	if strings.ContainsAny(name, smartQuotes) {
		return smartQuoteAdvice
	}
	return "unknown field " + quoteKey(name)
}

var keyLike = regexp.MustCompile(`^[\w./-]{1,100}$`)

func quoteKey(key string) string {
	if keyLike.MatchString(key) {
		return strconv.Quote(key)
	}
	return "(the key on this line)"
}

func (d *decoder) mapping(node *yaml.Node, v reflect.Value) {
	t := v.Type()
	result := reflect.MakeMap(t)
	for key, value := range v.Seq2() {
		result.SetMapIndex(key, value)
	}
	isMapping := d.entries(node, func(keyNode, valueNode *yaml.Node) {
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		before := len(d.problems)
		d.scalar(keyNode, key, nil)
		if old := result.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		d.under(keyNode.Value, valueNode, value, nil)
		if len(d.problems) == before || !value.IsZero() {
			result.SetMapIndex(key, value)
		}
	})
	if isMapping {
		v.Set(result)
	}
}

func (d *decoder) list(node *yaml.Node, v reflect.Value, enum []string) {
	if node.Kind != yaml.SequenceNode {
		d.fail(node, "expected a list, such as [a, b], found %s", describe(node))
		return
	}
	result := reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content))
	for i, item := range node.Content {
		if IsNull(item) && v.Type().Elem().Kind() != reflect.Interface {
			d.fail(item, "the list has an empty item")
		}
		d.under("["+strconv.Itoa(i)+"]", item, result.Index(i), enum)
	}
	v.Set(result)
}

func (d *decoder) untyped(node *yaml.Node, v reflect.Value) {
	switch node.Kind {
	case yaml.MappingNode:
		entries, _ := v.Interface().(map[string]any)
		d.mapping(node, reflect.ValueOf(&entries).Elem())
		v.Set(reflect.ValueOf(entries))
	case yaml.SequenceNode:
		var items []any
		d.list(node, reflect.ValueOf(&items).Elem(), nil)
		v.Set(reflect.ValueOf(items))
	default:
		if d.typedCleanly(node) {
			v.Set(reflect.ValueOf(untypedScalar(node)))
		}
	}
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return `"key: value" fields`
	case yaml.SequenceNode:
		return "a list"
	}
	return "a single value"
}
