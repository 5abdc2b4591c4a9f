package inventory

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

var update = flag.Bool("update", false, "write the JSON Schemas")

type object = map[string]any

func documentSchema(kind string, spec any) object {
	schema, specSchema := yamldoc.Schema(envelope{}), yamldoc.Schema(spec)
	delete(specSchema, "$schema")
	properties := schema["properties"].(object)
	properties["apiVersion"], properties["kind"], properties["spec"] = object{"const": APIVersion}, object{"const": kind}, specSchema
	schema["title"], schema["required"] = "metalsync "+kind, []string{"apiVersion", "kind"}
	if !printedByUs(kind) {
		schema["required"] = []string{"apiVersion", "kind", "metadata"}
		properties["metadata"].(object)["required"] = []string{"name"}
	}
	return schema
}

func schemas() map[string]object {
	all := map[string]object{}
	var choices []object
	for _, kind := range ownKinds {
		name := strings.ToLower(kind) + ".json"
		all[name] = documentSchema(kind, writtenSpec{})
		if kind == kindGrant {
			all[name] = documentSchema(kind, grantSpec{})
		}
		if kind == kindPromotion {
			all[name] = documentSchema(kind, Promotion{})
		}
		if kind == kindTemplate {
			all[name] = documentSchema(kind, templateSpec{})
		}
		choices = append(choices, object{
			"if":   object{"required": []string{"kind"}, "properties": object{"kind": object{"const": kind}}},
			"then": object{"$ref": name},
		})
	}
	all["inventory.json"] = object{"$schema": all["host.json"]["$schema"], "title": "metalsync inventory", "allOf": choices}
	return all
}

func TestSchemasAreCurrent(t *testing.T) {
	for name, schema := range schemas() {
		name = "../schemas/" + name
		want, err := json.MarshalIndent(schema, "", "  ")
		if want = append(want, '\n'); err == nil && *update {
			err = os.WriteFile(name, want, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run: go test ./inventory -run Schemas -update", name)
		}
	}
}

func TestManualNamesEveryField(t *testing.T) {
	manual, err := os.ReadFile("../docs/inventory.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(group *specField)
	check = func(group *specField) {
		for name, f := range group.members {
			if !bytes.Contains(manual, []byte("`"+name+"`")) {
				t.Errorf("docs/inventory.md does not describe %s", f.path)
			}
			check(f)
		}
	}
	check(specFields)
}
