package secrets

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// parseDocument takes keys from a YAML or JSON mapping, or from a Kubernetes Secret.
func parseDocument(data []byte, keys []string) (fields, error) {
	roots, problem := yamldoc.Parse(data)
	if problem != nil {
		return nil, problem
	}
	if len(roots) != 1 || roots[0].Kind != yaml.MappingNode {
		return nil, errors.New(`expected one mapping, such as {"username": "...", "password": "..."}`)
	}
	root := roots[0]
	if yamldoc.Find(root, "sops", "mac") != nil || yamldoc.Scalar(root, "kind") == "SealedSecret" {
		return nil, fmt.Errorf("the document %w", errCiphertext)
	}
	var encoded *yaml.Node
	if yamldoc.Scalar(root, "kind") == "Secret" {
		root, encoded = yamldoc.Find(root, "stringData"), yamldoc.Find(root, "data")
	}
	found := fields{}
	for _, key := range keys {
		if err := found.take(encoded, key, base64.StdEncoding.DecodeString); err != nil {
			return nil, err
		}
		if err := found.take(root, key, func(s string) ([]byte, error) { return []byte(s), nil }); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (f fields) take(mapping *yaml.Node, key string, decode func(string) ([]byte, error)) (err error) {
	var value *yaml.Node
	for k, v := range yamldoc.Entries(mapping) {
		if k.Value != key {
			continue
		}
		if value != nil {
			return fmt.Errorf("line %d: the key %s is repeated", k.Line, key)
		}
		value = v
	}
	switch {
	case value == nil:
		return nil
	case !readsAsTyped(value):
		return fmt.Errorf("line %d: the value of %s must be text; put it in straight quotes", value.Line, key)
	}
	if f[key], err = decode(value.Value); err != nil {
		return fmt.Errorf("line %d: the value of %s is not base64", value.Line, key)
	}
	return nil
}

// readsAsTyped is false where YAML would drop part of a password: "!a b", "&a b" and "a #b".
func readsAsTyped(value *yaml.Node) bool {
	if value.Kind != yaml.ScalarNode || value.Style&yaml.TaggedStyle != 0 || value.Tag == "!!null" {
		return false
	}
	if value.Style != 0 {
		return true
	}
	first, _ := utf8.DecodeRuneInString(value.Value)
	comment := strings.TrimPrefix(value.LineComment, "#")
	return value.Anchor == "" && !strings.ContainsRune("“”„‘’", first) && (comment == "" || comment[0] == ' ')
}
