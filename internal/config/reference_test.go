package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var update = flag.Bool("update", false, "rewrite schemas/config.json")

// leaves returns every value by its key. A list of sections shows its first item.
func leaves(cfg *Config) map[string]any {
	values := map[string]any{}
	var walk func(key string, v reflect.Value)
	walk = func(key string, v reflect.Value) {
		text, isText := v.Interface().(fmt.Stringer)
		switch {
		case v.Kind() == reflect.Struct && isText:
			values[key] = text.String()
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				walk(strings.TrimPrefix(key+"."+name, "."), value)
			}
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			walk(key+"[]", reflect.Append(v, reflect.Zero(v.Type().Elem())).Index(0))
		default:
			values[key] = v.Interface()
		}
	}
	walk("", reflect.ValueOf(*cfg))
	return values
}

func TestSchemaFollowsTheType(t *testing.T) {
	schema := yamldoc.Schema(Config{})
	schema["title"] = "metalsync configuration"
	schema["required"] = []string{"site", "git", "ironic", "bmc"}
	for section, key := range map[string]string{"git": "url", "bmc": "allow"} {
		schema["properties"].(map[string]any)[section].(map[string]any)["required"] = []string{key}
	}
	want, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	const path = "../../schemas/config.json"
	if *update {
		if err := os.WriteFile(path, append(want, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, path) != string(want)+"\n" {
		t.Error("the schema is out of date: go test ./internal/config -update, then go test ./charts -update")
	}
}

func TestManualHasEveryKeyAndItsDefault(t *testing.T) {
	manual := read(t, "../../docs/configuration.md")
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z].*?)` \\|(.*?)\\|").FindAllStringSubmatch(manual, -1) {
		documented[row[1]] = strings.TrimSpace(row[2])
	}
	used := map[string]bool{}
	for key, value := range leaves(mustParse(t, minimal)) {
		key = strings.NewReplacer(".drain.", ".<hook>.", ".health.", ".<hook>.", ".recover.", ".<hook>.").Replace(key)
		rows := []string{key}
		if section, field, found := strings.Cut(key, ".tls."); found {
			rows = []string{section + ".tls", "tls." + field}
		}
		for _, row := range rows {
			used[row] = true
			if _, found := documented[row]; !found {
				t.Errorf("the manual lacks %s", row)
			}
		}
		if cell := documented[rows[len(rows)-1]]; !describes(cell, value) {
			t.Errorf("%s defaults to %v, and the manual says %q", key, value, cell)
		}
	}
	for key := range documented {
		if !used[key] {
			t.Errorf("the manual has %s, which does not exist", key)
		}
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		mustParse(t, block[1])
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\".*?\")`").FindAllStringSubmatch(manual, -1) {
		mustParse(t, with("schedule: "+row[1]))
	}
}

// describes takes a cell in backticks for a value, and any other for a description of the zero value.
func describes(cell string, value any) bool {
	literal, isLiteral := strings.CutPrefix(strings.TrimSuffix(cell, "`"), "`")
	if !isLiteral {
		return cell == "required" || reflect.ValueOf(value).IsZero()
	}
	if duration, err := time.ParseDuration(literal); err == nil && value == duration {
		return true
	}
	return strings.ReplaceAll(literal, "<site>", "lab") == fmt.Sprint(value)
}
