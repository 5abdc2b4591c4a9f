package convert

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// fields reads a mapping, and remembers what it did not read so that nothing is lost silently.
type fields struct {
	r *reader
	// prefix names the mapping in messages, with a final dot.
	prefix string
	line   int
	keys   []*yaml.Node
	unread map[string]*yaml.Node
}

// fields takes null for an empty mapping. The caller must close the result.
func (r *reader) fields(node *yaml.Node, prefix string) *fields {
	f := &fields{r: r, prefix: prefix, line: yamldoc.Line(node), unread: map[string]*yaml.Node{}}
	if !yamldoc.IsNull(node) && node.Kind != yaml.MappingNode {
		r.fail(node.Line, "%sexpected names with values", strings.Replace(prefix, ".", ": ", 1))
	}
	seen := map[string]bool{}
	for key, value := range yamldoc.Entries(node) {
		if seen[key.Value] {
			r.fail(key.Line, "%s is given twice", keyName(prefix, key.Value))
		}
		seen[key.Value] = true
		f.keys = append(f.keys, key)
		f.unread[key.Value] = value
	}
	return f
}

// take returns the value of the first key that is there, or nil.
func (f *fields) take(keys ...string) (key string, value *yaml.Node) {
	for _, key := range keys {
		if value := f.unread[key]; !yamldoc.IsNull(value) {
			delete(f.unread, key)
			return key, value
		}
	}
	return keys[0], nil
}

// lineOf is where an unread key's value is, or else the mapping.
func (f *fields) lineOf(keys ...string) int {
	for _, key := range keys {
		if value := f.unread[key]; value != nil {
			return value.Line
		}
	}
	return f.line
}

func (f *fields) decode(into any, keys ...string) {
	if key, value := f.take(keys...); value != nil {
		for _, problem := range yamldoc.Decode(value, into, f.prefix+key) {
			f.r.fail(problem.Line, "%s", problem.Message)
		}
	}
}

// secret is text with its spaces.
func (f *fields) secret(keys ...string) (text string) {
	f.decode(&text, keys...)
	return text
}

// password leaves one that Ansible Vault has encrypted in place to be dropped like any ciphertext.
func (f *fields) password(keys ...string) string {
	for _, key := range keys {
		if value := f.unread[key]; value != nil && value.Tag == "!vault" {
			f.take(key)
			return "$ANSIBLE_VAULT;"
		}
	}
	return f.secret(keys...)
}

func (f *fields) text(keys ...string) string { return strings.TrimSpace(f.secret(keys...)) }

func (f *fields) child(key string) *fields {
	_, value := f.take(key)
	child := f.r.fields(value, f.prefix+key+".")
	if value == nil {
		child.line = f.line
	}
	return child
}

// list takes a single value for a list of one.
func (f *fields) list(keys ...string) []*yaml.Node {
	switch _, value := f.take(keys...); {
	case value == nil:
		return nil
	case value.Kind == yaml.SequenceNode:
		return value.Content
	default:
		return []*yaml.Node{value}
	}
}

// close warns of each key that was not read and has a value.
func (f *fields) close() {
	for _, key := range f.keys {
		if value := f.unread[key.Value]; !yamldoc.IsNull(value) && (value.Value != "" || len(value.Content) > 0) {
			f.r.drop(key.Line, keyName(f.prefix, key.Value))
		}
	}
}

// keyName hides a key that is no plain word: in "{password:abc}" the key holds the password.
func keyName(prefix, key string) string {
	if !plainKey.MatchString(key) {
		key = "(a malformed key)"
	}
	return quote(prefix + key)
}
