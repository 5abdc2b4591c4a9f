package charts

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
)

var update = flag.Bool("update", false, "copy schemas/config.json into values.schema.json")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readJSON(t *testing.T, path string, into any) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(data, into))
}

// A chart's schema cannot refer to another file, so it carries a copy.
func TestValuesSchemaHoldsTheConfigurationSchema(t *testing.T) {
	const path = "metalsync/values.schema.json"
	var values, config map[string]any
	readJSON(t, path, &values)
	readJSON(t, "../schemas/config.json", &config)
	// A required key may come from the defaults or from the site, so templates/checks.yaml looks for it.
	delete(config, "required")
	for _, section := range config["properties"].(map[string]any) {
		delete(section.(map[string]any), "required")
	}
	delete(config, "$schema")

	definitions := values["definitions"].(map[string]any)
	if *update {
		definitions["config"] = config
		data, err := json.MarshalIndent(values, "", "  ")
		must(t, err)
		must(t, os.WriteFile(path, append(data, '\n'), 0o644))
	}
	if !reflect.DeepEqual(definitions["config"], config) {
		t.Error("the copy is out of date: go test ./charts -update")
	}
}
