package yamldoc

import (
	"reflect"
	"strconv"
)

// Schema returns a JSON Schema (draft 7) for the documents that Decode reads into v's type,
// which must not contain itself. It describes the usual spelling of each value: Decode also takes
// quoted numbers and booleans. Nothing is marked as required.
func Schema(v any) map[string]any {
	schema := schemaOf(reflect.TypeOf(v), nil)
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["type"] = "object"
	return schema
}

func schemaOf(t reflect.Type, enum []string) map[string]any {
	// Null is allowed everywhere: it means "not set".
	of := func(types ...string) map[string]any { return map[string]any{"type": append(types, "null")} }
	with := func(schema map[string]any, key string, value any) map[string]any {
		schema[key] = value
		return schema
	}
	switch {
	case t == nodeType, t.Kind() == reflect.Interface:
		return map[string]any{}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), enum)
	case t == durationType:
		return with(of("string"), "pattern", `^(0|([0-9.]+ ?(ns|us|ms|s|m|h) ?)+)$`)
	case reflect.PointerTo(t).Implements(textType):
		return of("string")
	case t.Kind() == reflect.Struct:
		properties := map[string]any{}
		for name, f := range fieldsOf(t).byName {
			properties[name] = schemaOf(f.typ, f.enum)
		}
		return with(with(of("object"), "properties", properties), "additionalProperties", false)
	case t.Kind() == reflect.Map:
		return with(of("object"), "additionalProperties", schemaOf(t.Elem(), nil))
	case t.Kind() == reflect.Slice:
		return with(of("array"), "items", schemaOf(t.Elem(), enum))
	case t.Kind() == reflect.Bool:
		return of("boolean")
	case reflect.Zero(t).CanInt():
		return of("integer")
	case len(enum) > 0:
		return map[string]any{"enum": enumValues(enum)}
	}
	// Text is kept as typed, even where an editor sees a number.
	return of("string", "number", "boolean")
}

func enumValues(enum []string) []any {
	var values []any
	for _, value := range enum {
		values = append(values, value)
		if number, err := strconv.Atoi(value); err == nil {
			values = append(values, number)
		}
	}
	return append(values, nil)
}
