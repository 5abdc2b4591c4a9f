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
