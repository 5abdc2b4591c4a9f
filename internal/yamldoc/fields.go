package yamldoc

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

var (
	nodeType     = reflect.TypeFor[*yaml.Node]()
	durationType = reflect.TypeFor[time.Duration]()
	timeType     = reflect.TypeFor[time.Time]()
	textType     = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// field is a struct field as documents see it.
type field struct {
	index []int
	typ   reflect.Type
	enum  []string
}

type structFields struct {
	names  []string
	byName map[string]field
}

var fieldCache sync.Map // reflect.Type to *structFields

// fieldsOf reads the json and enum tags. The fields of an embedded struct count as the outer one's.
func fieldsOf(t reflect.Type) *structFields {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(*structFields)
	}
	fields := &structFields{byName: map[string]field{}}
	add := func(name string, f field) {
		old, exists := fields.byName[name]
		if !exists {
			fields.names = append(fields.names, name)
		}
		if !exists || len(f.index) < len(old.index) {
			fields.byName[name] = f
		}
	}
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			inner := fieldsOf(f.Type)
			for _, name := range inner.names {
				promoted := inner.byName[name]
				promoted.index = slices.Concat(f.Index, promoted.index)
				add(name, promoted)
			}
		case f.IsExported() && name != "-":
			enum := strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			add(cmp.Or(name, f.Name), field{f.Index, f.Type, enum})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
