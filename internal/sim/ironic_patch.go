package sim

import (
	"encoding/json"
	"regexp"
	"strings"
)

// operation is one entry of a JSON patch. Paths lead through objects only, not into arrays.
type operation struct {
	Op, Path string
	Value    json.RawMessage
}

var (
	plainPath   = regexp.MustCompile(`^(/[\w-]+)+$`)
	escapedPath = regexp.MustCompile(`^(/([\w-]|~[01])+)+$`)
	unescaper   = strings.NewReplacer("~1", "/", "~0", "~")
)

func readPatch(c *call) ([]operation, error) {
	var patch []operation
	if err := decode(c.body, &patch); err != nil {
		return nil, err
	}
	valid := plainPath
	if c.version >= sincePatchEscapes {
		valid = escapedPath
	}
	for _, o := range patch {
		switch {
		case o.Op != "add" && o.Op != "replace" && o.Op != "remove":
			return nil, badRequest("Schema error for patch: '%s' is not one of ['add', 'replace', 'remove']", o.Op)
		case !valid.MatchString(o.Path):
			return nil, badRequest("Schema error for patch: '%s' does not match '%s'", o.Path, valid)
		case o.Op != "remove" && o.Value == nil:
			return nil, o.failed("The operation does not contain a 'value' member")
		}
	}
	return patch, nil
}

func (o operation) field() string {
	name, _, _ := strings.Cut(o.Path[1:], "/")
	return name
}

func (o operation) failed(reason string) error {
	return badRequest("Couldn't apply patch '{'op': '%s', 'path': '%s'}'. Reason: %s", o.Op, o.Path, reason)
}

func (o operation) notPatchable() error {
	return badRequest("Cannot patch %s. Only the following can be updated: the writable fields", o.Path)
}

func applyPatch(doc object, patch []operation) error {
	for _, o := range patch {
		parent, keys := doc, strings.Split(o.Path[1:], "/")
		for _, key := range keys[:len(keys)-1] {
			parent = child(parent[unescaper.Replace(key)])
			if parent == nil {
				return o.failed("member '" + key + "' not found")
			}
		}
		key := unescaper.Replace(keys[len(keys)-1])
		if _, exists := parent[key]; !exists && o.Op != "add" {
			return o.failed("can't " + o.Op + " a non-existent object '" + key + "'")
		}
		if o.Op == "remove" {
			delete(parent, key)
			continue
		}
		var value any
		if err := decode(o.Value, &value); err != nil {
			return err
		}
		parent[key] = value
	}
	return nil
}
