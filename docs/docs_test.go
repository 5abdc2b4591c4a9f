// Package docs_test holds the manual's examples and links to the product and the tree.
package docs_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/inventory"
)

// An example that shows only some keys is completed with these.
const (
	restOfConfig = `{site: lab, git: {url: fleet.git}, ironic: {url: "http://127.0.0.1:6385"}, bmc: {allow: [127.0.0.1]}}`
	restOfHost   = `{apiVersion: metalsync/v1, kind: Host, metadata: {name: a}, spec: {bmc: {address: "redfish://127.0.0.1", credentialsName: bmc}}}`
	asMetal3     = `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost}`
)

var (
	yamlBlock   = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	anyBlock    = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T) []string {
	manual, _ := filepath.Glob("*.md")
	top, _ := filepath.Glob("../*.md")
	if len(manual) == 0 || !slices.Contains(top, filepath.Join("..", "README.md")) {
		t.Fatalf("found only the pages %q and %q", manual, top)
	}
	return append(manual, top...)
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryYAMLExampleLoads(t *testing.T) {
	for _, page := range pages(t) {
		if page == "kubernetes.md" {
			continue // Its examples are Helm values, which the chart's tests render.
		}
		for _, block := range yamlBlock.FindAllStringSubmatch(read(t, page), -1) {
			t.Run(filepath.Base(page), func(t *testing.T) { load(t, block[1]) })
		}
	}
}

func load(t *testing.T, example string) {
	switch keys := decode(t, example); {
	case keys["apiVersion"] != nil:
		loadInventory(t, []byte(example))
	case keys["spec"] != nil && strings.Contains(example, "metalsync.io/"):
		loadInventory(t, overlay(t, restOfHost, asMetal3, example))
	case keys["spec"] != nil:
		loadInventory(t, overlay(t, restOfHost, example))
	case keys["site"] != nil:
		loadConfig(t, []byte(example))
	default:
		loadConfig(t, overlay(t, restOfConfig, example))
	}
}

func loadConfig(t *testing.T, data []byte) {
	if _, err := config.Parse("example.yaml", data); err != nil {
		t.Errorf("%v, in\n%s", err, data)
	}
}

func loadInventory(t *testing.T, data []byte) {
	inv, err := inventory.Load(fstest.MapFS{"example.yaml": {Data: data}})
	if err != nil {
		t.Fatal(err)
	}
	// A document of a mistyped API group is passed over without a problem.
	if len(inv.Problems) > 0 || len(inv.Hosts) == 0 && len(inv.Promotions) == 0 && !strings.Contains(string(data), "metalsync/v1\nkind: Profile") {
		t.Errorf("%d hosts and the problems %v, in\n%s", len(inv.Hosts), inv.Problems, data)
	}
}

func decode(t *testing.T, text string) map[string]any {
	var keys map[string]any
	if err := yaml.Unmarshal([]byte(text), &keys); err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return keys
}

// overlay merges documents, two levels deep. Later ones win.
func overlay(t *testing.T, documents ...string) []byte {
	merged := map[string]any{}
	for _, document := range documents {
		for key, value := range decode(t, document) {
			below, had := merged[key].(map[string]any)
			if above, is := value.(map[string]any); had && is {
				maps.Copy(below, above)
			} else {
				merged[key] = value
			}
		}
	}
	data, err := yaml.Marshal(merged)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			path, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func prose(t *testing.T, page string) string { return anyBlock.ReplaceAllString(read(t, page), "") }

// anchors names a page's headings as the forges do.
func anchors(t *testing.T, page string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
