package inventory

import (
	"fmt"
	"testing"
)

func builtinDoc(kind, body string) string {
	return "apiVersion: builtin\nkind: " + kind + "\nmetadata: {name: b, namespace: edge}\n" + body + "\n"
}

func TestKustomizesOwnTransformersAreRun(t *testing.T) {
	inv := load(t, files{
		"kustomization.yaml":   fmt.Sprintf("resources: [h.yaml]\ngenerators: [g.yaml]\ntransformers: [t, %q]", builtinDoc("NamespaceTransformer", "unsetOnly: true")),
		"h.yaml":               metal3Doc("a", bmcAt(1)) + metal3Doc("b, namespace: core", bmcAt(2)),
		"g.yaml":               builtinDoc("SecretGenerator", "files: [value=v.txt]\noptions: {disableNameSuffixHash: true}"),
		"v.txt":                "0123",
		"t/kustomization.yml":  "resources: [more]",
		"t/more/Kustomization": "resources: [p.yaml]",
		"t/more/p.yaml":        builtinDoc("PatchTransformer", "path: on.yaml"),
		"on.yaml":              metal3Doc("a", "online: true"),
	})
	wantProblems(t, inv)
	wantHosts(t, inv, "core~b edge~a")
	wantEqual(t, []any{inv.Hosts[1].Spec.Online, string(inv.Secrets[0].Data["value"])}, []any{new(true), "0123"})
}

func TestATransformerCopiesAcrossALargeKustomization(t *testing.T) {
	inv := load(t, files{
		"kustomization.yaml": "resources: [h.yaml]\ntransformers: [r.yaml]", "h.yaml": manyHosts(batchSize + 1),
		"r.yaml": builtinDoc("ReplacementTransformer", "replacements: [{source: {name: h100}, targets: [{select: {name: h0}, fieldPaths: [spec.description]}]}]"),
	})
	wantEqual(t, inv.Hosts[0].Spec.Description, "h100")
}

func TestABuiltinFetchesAndRunsNothing(t *testing.T) {
	const url, remote = "'http://127.0.0.1:1/x'", "remote bases and files are not fetched"
	for config, want := range map[string]string{
		builtinDoc("PatchTransformer", "Path: "+url):                          remote,
		builtinDoc("PatchStrategicMergeTransformer", "paths: ["+url+"]"):      remote,
		builtinDoc("ReplacementTransformer", "replacements: [path: "+url+"]"): remote,
		builtinDoc("ValueAddTransformer", "targetFilePath: "+url):             remote,
		builtinDoc("SecretGenerator", "envs: ["+url+"]"):                      remote,
		builtinDoc("PatchTransformer", "path: "+url+"\n\tx: y"):               "tab",
		builtinDoc("HelmChartInflationGenerator", "name: x"):                  "plug-ins, Helm",
		"apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: k}":         "plug-ins, Helm",
	} {
		inv := load(t, files{"kustomization.yaml": "resources: [h.yaml]\ntransformers: [t.yaml]", "h.yaml": metal3Doc("a", bmcAt(1)), "t.yaml": config})
		wantHosts(t, inv, "")
		wantProblems(t, inv, "error*"+want)
	}
	for inner, want := range map[string]string{"resources: [p.yaml]\nnamePrefix: x": "only local resources", "resources: [" + url + "]": "only local resources", "resources: [.]": "kustomize failed"} {
		inv := load(t, files{"k/kustomization.yaml": "resources: [h.yaml]\ntransformers: [../t]", "k/h.yaml": metal3Doc("a", bmcAt(1)), "t/kustomization.yaml": inner, "t/p.yaml": ""}, "k")
		wantProblems(t, inv, "k/kustomization.yaml*error*"+want)
	}
}
