package config

import (
	"path/filepath"
	"reflect"
)

// Paths returns every absolute path that the configuration holds, the arguments of commands included.
func (c *Config) Paths() []string { return pathsIn(reflect.ValueOf(c)) }

func pathsIn(v reflect.Value) (paths []string) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.String:
		if filepath.IsAbs(v.String()) {
			return []string{v.String()}
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			paths = append(paths, pathsIn(item)...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				paths = append(paths, pathsIn(value)...)
			}
		}
	}
	return paths
}
