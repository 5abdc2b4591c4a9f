package sim

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
)

// object is a JSON object. Numbers that came from a client are json.Number.
type object = map[string]any

func decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "Invalid JSON in the request: %v", err)
	}
	return nil
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

func child(v any) object {
	o, _ := v.(object)
	return o
}

func objects(v any) []object {
	items, _ := v.([]any)
	list := make([]object, len(items))
	for i, item := range items {
		list[i] = child(item)
	}
	return list
}

// merged returns a new map in which the later entries win.
func merged[V any](base, over map[string]V) map[string]V {
	m := make(map[string]V, len(base)+len(over))
	maps.Copy(m, base)
	maps.Copy(m, over)
	return m
}

func deepCopy(v any) any {
	switch v := v.(type) {
	case object:
		c := maps.Clone(v)
		for key, value := range c {
			c[key] = deepCopy(value)
		}
		return c
	case []any:
		c := make([]any, len(v))
		for i, value := range v {
			c[i] = deepCopy(value)
		}
		return c
	}
	return v
}
