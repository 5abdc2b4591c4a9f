package inventory

import (
	"reflect"
	"strings"
	"testing"
)

func TestALargeFileIsReadAsASmallOneIs(t *testing.T) {
	host := `{"apiVersion": "metalsync/v1", "kind": "Host", "metadata": {"name": "a"}, "spec": {}}`
	for text, skimmed := range map[string]bool{
		`{"a": [1, {"kind": "Host"}], "b": {"c": {"kind": "Secret"}}}`:         true,
		`[{"kind": "Event", "data": {"a": 1}}, 7, [null]] {"kind": "Pod"}`:     true,
		`{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Service"}]}`: true,
		`{"apiVersion": "v1", "kind": "Template", "objects": []}`:              true,

		host:                     false,
		`[1, [` + host + `]]`:    false,
		`{"kind": "Pod"}` + host: false,
		strings.NewReplacer("Host", `\u0048ost`, "metalsync", `\u006detalsync`, "kind", `\u006bind`).Replace(host): false,
		`{"kind": "List", "items": [{"kind": "List", "items": [` + host + `]}]}`:                                   false,
		`{"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "s"}}]}`:                       false,
		`{"kind": "List", "items": {"a": 1}}`:                                                                      false,
		`{"kind": "Pod", "kind": "Host"}`:                                                                          false,
		`{"kind": "Template", "spec": {"text": "a"}}`:                                                              false,
		`{"kind": "SopsSecret", "spec": {"secretTemplates": [{"name": "s"}]}}`:                                     false,
		`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": {"source": {"path": "a"}}}`:         false,
		`{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}`:                                false,
		`{"kind": "Policy", "a": [{"b": {"c": {"kind": "Bare\u004detalHost", "spec": {}}}}]}`:                      false,
		`{"spec": {"bmc": {}}}`:           false,
		`{"platform": {"baremetal": {}}}`: false,
		`{"nodes": []}`:                   false,
		`{"chassis": []}`:                 false,
		`{"a": {"driver_info": {}}}`:      false,
		`[{"provision_state": "active"}]`: false,
		`{"data": "ENC[AES256_GCM"}`:      false,
		`{"a": [1, 2}`:                    false,
		`{"a": "b`:                        false,
		`{"a": 1}}`:                       false,
		"{\"a\": \"\xff\"}":               false,
		strings.Repeat("[", 101) + strings.Repeat("]", 101): false,
	} {
		small, large := []byte(text), []byte(strings.Repeat(" ", largeFile)+text)
		if got := declaresNothing("f.json", large); got != skimmed {
			t.Errorf("%s: skimmed is %t", text, got)
		}
		is, was := parseFile("f.json", large), parseFile("f.json", small)
		if !reflect.DeepEqual(is.problems, was.problems) || len(is.hosts) != len(was.hosts) || len(is.secrets) != len(was.secrets) || len(is.appliers) != len(was.appliers) {
			t.Errorf("%s gives %+v, and %+v if it is small", text, is, was)
		}
		if empty := reflect.ValueOf(*was).IsZero(); empty != skimmed {
			t.Errorf("%s: a full reading gives %+v", text, was)
		}
	}
}

func TestALargeYAMLFileIsReadAsASmallOneIs(t *testing.T) {
	host := "apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: a}\nspec: {}\n"
	item := "- " + strings.ReplaceAll(host, "\n", "\n  ") + "\n"
	// ITEMS and KEYS are the bulk of the file, which is more than is parsed at once.
	for text, skimmed := range map[string]bool{
		"items:\nITEMS": true,
		"ITEMS":         true,
		"KEYS":          true,
		"apiVersion: v1\nitems:\nITEMSkind: List\n":                          true,
		"KEYSa:\n  b:\n    kind: Secret\n    nodes: [a]\n---\nkind: Pod\n":   true,
		"kind: ConfigMap\nKEYSdata:\n  a: |\n    kind: Host\n    spec: {}\n": true,

		"KEYS---\n" + host:                      false,
		"KEYS" + host:                           false,
		"ITEMS" + item:                          false,
		"items:\nITEMS" + item + "kind: List\n": false,
		"kind: Pod\nKEYSkind: Host\n":           false,
		"kind: \"\\x48ost\"\nKEYS":              false,
		"a: &k Host\nKEYSkind: *k\n":            false,
		"<<: {kind: Pod}\nKEYSkind: Secret\n":   false,
		"KEYSspec:\n  bmc: {}\n":                false,
		"KEYSnodes: []\n":                       false,
		"KEYSa: [b\n":                           false,
		"KEYS  kind: Host\n":                    false,
		"apiVersion: argoproj.io/v1\nKEYSkind: Application\nspec: {source: {path: a}}\n": false,
		"kind: Policy\nKEYSa:\n- {kind: BareMetalHost, spec: {}}\n":                      false,
	} {
		fill := func(lines int) []byte {
			return []byte(strings.NewReplacer("ITEMS", strings.Repeat("- kind: sample\n  id: 1234567\n", lines),
				"KEYS", strings.Repeat("sample: {values: [1234567890]}\n", lines)).Replace(text))
		}
		small, large := fill(1), fill(100_000/25)
		if got := declaresNothing("f.yaml", large); got != skimmed {
			t.Errorf("%q: skimmed is %t", text, got)
		}
		if was := parseFile("f.yaml", small); reflect.ValueOf(*was).IsZero() != skimmed {
			t.Errorf("%q: a full reading gives %+v", text, was)
		}
	}
}
