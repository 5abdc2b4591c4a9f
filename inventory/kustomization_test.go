package inventory

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
)

func overlayTree(changes files) files {
	tree := files{
		"base/kustomization.yaml": "resources: [hosts.yaml]",
		"base/hosts.yaml":         metal3Doc("a", bmcAt(1), "bootMACAddress: 001122334455", "description: 1.10") + metal3Doc("b", bmcAt(2)),
		"prod/kustomization.yaml": "namespace: prod\nresources: [../base]\npatches:\n- path: on.yaml\n" +
			"- target: {name: a}\n  patch: '[{\"op\": \"add\", \"path\": \"/spec/bootMode\", \"value\": \"legacy\"}]'\n" +
			"generatorOptions: {disableNameSuffixHash: true}\nsecretGenerator: [{name: c, literals: [username=u], files: [password=p w]}]",
		"prod/on.yaml": metal3Doc("b", "online: true"),
		"prod/p w":     "0123",
	}
	maps.Copy(tree, changes)
	return tree
}

func TestOverlayIsRenderedOnce(t *testing.T) {
	for _, paths := range [][]string{nil, {"prod"}, {"prod/kustomization.yaml"}} {
		inv := load(t, overlayTree(nil), paths...)
		wantProblems(t, inv)
		wantHosts(t, inv, "prod~a prod~b")
		a, b := inv.Hosts[0], inv.Hosts[1]
		wantEqual(t, []any{a.Spec.BootMACAddress, a.Spec.Description, a.Spec.BootMode}, []any{"00:11:22:33:44:55", "1.10", Legacy})
		wantEqual(t, []any{b.File, b.Line, b.Spec.Online}, []any{"base/hosts.yaml", 10, new(true)})
		wantEqual(t, inv.Secrets, []Secret{{
			Namespace: "prod", Name: "c", File: "prod/kustomization.yaml", Line: 8,
			Data: SecretData{"username": []byte("u"), "password": []byte("0123")},
		}})
	}
}

func TestKustomizationForms(t *testing.T) {
	for name, changes := range map[string]files{
		"UTF-16": {"base/kustomization.yaml": inUTF16("resources:\r\n- hosts.yaml\r\n"), "prod/on.yaml": inUTF16(metal3Doc("b", "online: true"))},
		"component": {
			"prod/kustomization.yaml": "namespace: prod\nresources: [../base]\ncomponents: [../c]", "prod/on.yaml": "",
			"c/Kustomization": "kind: Component\npatches: [{path: on.yaml}]", "c/on.yaml": metal3Doc("b", "online: true"),
		},
		"linked base": {"prod/kustomization.yaml": "namespace: prod\nresources: [link]\npatches: [{path: on.yaml}]", "prod/link": "-> ../base"},
		"old fields": {"prod/on.yaml": "", "prod/kustomization.yaml": "namespace: prod\nbases: [../base]\npatchesStrategicMerge:\n- " +
			fmt.Sprintf("%q", strings.TrimPrefix(metal3Doc("b", "online: true"), "---\n"))},
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, overlayTree(changes))
			wantProblems(t, inv)
			wantHosts(t, inv, "prod~a prod~b")
			wantEqual(t, inv.Hosts[1].Spec.Online, new(true))
		})
	}
}

func TestRenderedProblemsPointAtTheSource(t *testing.T) {
	inv := load(t, overlayTree(files{
		"base/hosts.yaml": metal3Doc("a", bmcAt(1), "onlin: true") + metal3Doc("b", bmcAt(2)),
		"prod/on.yaml":    metal3Doc("b", "online: perhaps"),
		"prod/extra.yaml": hostDoc("extra", bmcAt(3)),
	}))
	wantHosts(t, inv, "prod~a! prod~b!")
	wantProblems(t, inv, "base/hosts.yaml:7: error*onlin*rendered by prod/kustomization.yaml", "base/hosts.yaml:12: error*spec.online", "prod/extra.yaml:1: warning*does not list")
}

func TestBrokenKustomizationIsNotEmpty(t *testing.T) {
	const k = "prod/kustomization.yaml"
	for want, changes := range map[string]files{
		k + ":3: error*gone.yaml*cannot be read": {k: "resources:\n- ../base\n- gone.yaml"},
		k + ":1: error*out of the tree":          {k: "resources: [../base, ../../x.yaml]"},
		k + ":3: error*not valid YAML":           {k: "resources:\n- ../base\nx: y: z"},
		k + ":3: error*unknown field":            {k: "resources:\n- ../base\nnamespaces: x"},
		k + ":2: error*expected Kustomization":   {k: "resources: [../base]\nkind: kustomization"},
		k + ":2: error*apiVersion: expected":     {k: "resources: [../base]\napiVersion: v1"},
		k + ":2: error*helmCharts":               {k: "resources: [../base]\nhelmCharts: [{name: x}]"},
		k + ":2: error*plug-ins":                 {k: "resources: [../base]\ntransformers: [t.yaml]", "prod/t.yaml": "apiVersion: example.com/v1\nkind: SedTransformer"},
		"error*cycle detected":                   {"base/kustomization.yaml": "resources: [hosts.yaml, ../prod]"},
		k + ":1: error*no resource matches":      {"prod/on.yaml": metal3Doc("c")},
		k + ":1: error*already registered":       {"base/hosts.yaml": metal3Doc("b") + metal3Doc("b")},
		"base/hosts.yaml:6: error*tab":           {"base/hosts.yaml": metal3Doc("a", "\tonline: true")},
	} {
		t.Run(want, func(t *testing.T) {
			inv := load(t, overlayTree(changes))
			wantHosts(t, inv, "")
			if len(inv.Unparsed) == 0 || !inv.Unparsed[0].Ours {
				t.Errorf("Unparsed = %v", inv.Unparsed)
			}
			inv.Problems = inv.Problems[:min(1, len(inv.Problems))]
			wantProblems(t, inv, want)
		})
	}
}

func TestAnEmptiedKustomizationDoesNotDeleteItsHosts(t *testing.T) {
	inv := load(t, files{"kustomization.yaml": "", "h.yaml": hostDoc("a", bmcAt(1))})
	wantProblems(t, inv, "h.yaml:1: error*not read", "kustomization.yaml:1: error*is empty")
	wantEqual(t, inv.Unparsed, []UnparsedFile{{"h.yaml", true}, {"kustomization.yaml", true}})
}

func TestKustomizeFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("fetched %s", r.URL) }))
	defer server.Close()
	for _, field := range []string{
		"resources: [%q]", "bases: [%q]", "components: [%q]", "crds: [%q]", "configurations: [%q]", "patches: [{path: %q}]",
		"patchesStrategicMerge: [%q]", "patchesJson6902: [{path: %q, target: {name: a}}]", "replacements: [{path: %q}]",
		"secretGenerator: [{name: a, files: [%q]}]", "secretGenerator: [{name: a, files: ['k=%s']}]", "configMapGenerator: [{name: a, envs: [%q]}]",
		"secretGenerator: [{name: a, env: %q}]", "openapi: {path: %q}", "generators: [%q]", "validators: [%q]", "Resources: [%q]",
	} {
		inv := load(t, files{"app/kustomization.yaml": fmt.Sprintf(field, server.URL+"/a/b"), "a.yaml": hostDoc("a", bmcAt(1))})
		wantHosts(t, inv, "a")
		wantProblems(t, inv, "app/kustomization.yaml:1: warning: skipped*are not")
	}
	for _, name := range []string{"git@example.com:a/b", "GitHub.com/a/b", "ssh://example.com/a/b", "file:///a/b", "git::https://example.com/a/b"} {
		if !remote.MatchString(name) {
			t.Errorf("%s is taken for a local path", name)
		}
	}
}

func TestLargeKustomization(t *testing.T) {
	hosts := func(count int) string {
		var b strings.Builder
		for i := range count {
			b.WriteString(metal3Doc(fmt.Sprintf("h%04d", i), fmt.Sprintf("bmc: {address: h%d, credentialsName: c}", i)))
		}
		return b.String()
	}
	const common = "resources: [h.yaml, last.yaml]\nnamespace: ns\nsecretGenerator: [{name: s, literals: [a=b]}]\n"
	const replacement = "replacements: [{source: {name: last, fieldPath: spec.description}, " +
		"targets: [{select: {name: h0000}, fieldPaths: [spec.description], options: {create: true}}]}]"
	last := metal3Doc("last", bmcAt(1), "description: changed")
	patch := fmt.Sprintf("%q", metal3Doc("h0000", "description: changed"))
	for _, change := range []string{"patches: [{target: {name: h0000}, patch: " + patch + "}]", "patches: [{patch: " + patch + "}]", replacement} {
		inv := load(t, files{"kustomization.yaml": common + change, "h.yaml": hosts(batchSize + 1), "last.yaml": last})
		wantProblems(t, inv)
		wantEqual(t, []int{len(inv.Hosts), len(inv.Secrets), inv.Hosts[batchSize].Line}, []int{batchSize + 2, 1, 2 + 6*batchSize})
		wantEqual(t, []string{inv.Hosts[0].Name, inv.Hosts[0].Spec.Description, inv.Hosts[1].Spec.Description}, []string{"ns~h0000", "changed", ""})
	}
}

func TestRenderingIsCached(t *testing.T) {
	var l Loader
	g := &gitLike{MapFS: overlayTree(nil).fs()}
	all := []string{"base/hosts.yaml", "base/kustomization.yaml", "prod/kustomization.yaml", "prod/on.yaml", "prod/p w"}
	first := g.load(t, &l, all...)
	wantEqual(t, g.load(t, &l, all[1:3]...), first)
	g.MapFS["prod/on.yaml"] = &fstest.MapFile{Data: []byte(metal3Doc("b", "online: false"))}
	wantEqual(t, g.load(t, &l, all...).Hosts[1].Spec.Online, new(false))
}

func TestATemplateThatAKustomizationLeavesOutIsNamed(t *testing.T) {
	inv, err := Load(files{
		"kustomization.yaml": "resources: [a.yaml]", "a.yaml": hostDoc("a", bmcAt(1)),
		"t.yaml": "{apiVersion: metalsync/v1, kind: Template, metadata: {name: t}, spec: {text: hello}}",
	}.fs())
	if err != nil {
		t.Fatal(err)
	}
	wantProblems(t, inv, "t.yaml:1: warning*does not list this file")
}
