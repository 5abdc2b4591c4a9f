package inventory

import (
	"maps"
	"strings"
	"testing"
)

func fluxDoc(spec ...string) string {
	return doc("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "f", spec...)
}

func argoDoc(spec ...string) string {
	return doc("argoproj.io/v1alpha1", "Application", "app", spec...)
}

func secretDoc(metadata, body string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + metadata + "}\n" + body + "\n"
}

const postBuild = "postBuild: {substitute: {ZONE: a}}"

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func TestWhatFluxAndArgoWouldDoDifferentlyIsSaid(t *testing.T) {
	fleet := files{"metal/a.yaml": metal3Doc("a", bmcAt(1)), "metal/old/b.yaml": metal3Doc("b", bmcAt(2))}
	marked := func(mark string) files {
		return files{"metal/a.yaml": metal3Doc("a, annotations: {"+mark+"}", bmcAt(1))}
	}
	const unapplied, recurse = "metal/old/b.yaml:1: warning: Flux or Argo CD seems not to apply", "source: {path: metal, directory: {recurse: True"
	for name, c := range map[string]struct {
		more files
		want []string
	}{
		"plain Flux":     {files{"c/f.yaml": fluxDoc("path: ./metal", "prune: true", "postBuild: {}")}, nil},
		"another app":    {files{"c/f.yaml": fluxDoc("path: ./apps", "targetNamespace: x", postBuild)}, nil},
		"Flux's changes": {files{"c/f.yaml": fluxDoc("path: ./metal/", "targetNamespace: x", "patches: [{patch: x}]", postBuild)}, []string{"c/f.yaml:7: warning*targetNamespace: not acted on", "c/f.yaml:8*patches", "c/f.yaml:9*postBuild: not done"}},
		"Flux's path":    {files{"f.yaml": fluxDoc("path: metal/old")}, []string{"metal/a.yaml:1*seems not to apply"}},
		"sourceignore":   {files{".sourceignore": "# gone\r\n/metal/\r\n", "metal/.sourceignore": "!a.yaml"}, []string{"metal/old/b.yaml:1: warning: a .sourceignore hides"}},
		"source's own":   {files{"f.yaml": doc("source.toolkit.fluxcd.io/v1", "GitRepository", "g", "ignore: old/")}, []string{"f.yaml:6*ignore: not acted on"}},
		"handed over":    {with(marked("metalsync.io/take-over: 'true'"), files{".sourceignore": "a.yaml"}), nil},
		"plain Argo":     {files{"f.yaml": argoDoc(recurse + ", include: '*.y?ml'}}")}, nil},
		"no recursion":   {files{"f.yaml": argoDoc("source: {path: metal}")}, []string{unapplied}},
		"exclude":        {files{"f.yaml": argoDoc(recurse + ", exclude: '{x,old/*}'}}")}, []string{unapplied}},
		"include":        {files{"f.yaml": argoDoc(recurse + ", include: '[a].yaml'}}")}, []string{unapplied}},
		"destination":    {files{"f.yaml": argoDoc(recurse+"}}", "destination: {namespace: x}")}, []string{"f.yaml:7*destination.namespace: not acted on"}},
		"plug-in":        {files{"f.yaml": argoDoc("sources: [{path: metal, plugin: {}}]")}, []string{"f.yaml:6*plugin: not run"}},
		"a set":          {files{"f.yaml": doc("argoproj.io/v1alpha1", "ApplicationSet", "s", "template: {spec: {source: {path: 'metal/{{x}}', kustomize: {namePrefix: p}}}}")}, []string{"f.yaml:6*kustomize: not acted on"}},
		"overrides":      {files{"metal/.argocd-source.yaml": "kustomize: {}"}, []string{"metal/.argocd-source.yaml:1*not acted on"}},
		"skip comment":   {files{"metal/a.yaml": "\n# +argocd:skip-file-rendering\n" + fleet["metal/a.yaml"]}, []string{"metal/a.yaml:2*hides this file from Argo CD"}},
		"hook":           {marked("argocd.argoproj.io/hook: Skip"), []string{"metal/a.yaml:4*hook: not acted on"}},
		"local-config":   {marked("config.kubernetes.io/local-config: 'true'"), []string{"metal/a.yaml:4*local-config: not acted on"}},
		"Flux's mark":    {marked("kustomize.toolkit.fluxcd.io/ssa: ignore"), []string{"metal/a.yaml:4*ssa: not acted on"}},
		"harmless marks": {marked("kustomize.toolkit.fluxcd.io/ssa: Merge, config.kubernetes.io/local-config: 'false', argocd.argoproj.io/sync-wave: '1'"), nil},
		"another chart":  {files{"f.yaml": doc("helm.toolkit.fluxcd.io/v2", "HelmRelease", "dns", "values: {replicas: 2}")}, nil},
		"hosts' chart":   {files{"f.yaml": argoDoc("source: {chart: x, helm: {values: 'bmc: ipmi://h'}}")}, []string{"f.yaml:6*Helm is not rendered"}},
		"wrapped":        {files{"f.yaml": doc("example.com/v1", "Policy", "p", "objects:", "- {kind: BareMetalHost, spec: {}}")}, []string{`f.yaml:7*inside a "Policy" is not read`}},
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, with(fleet, c.more))
			wantHosts(t, inv, "a b")
			wantProblems(t, inv, c.want...)
		})
	}
}

func TestHostsThatOnlyHelmKnowsAreNotTakenForNone(t *testing.T) {
	release := func(name string) string { return doc("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "values: {}") }
	wantProblems(t, load(t, files{"r.yaml": release("a") + release("b")}), "r.yaml:2: warning: no host was found*Helm is not rendered")
	wantProblems(t, load(t, files{"h.yaml.j2": "{{ hosts }}"}), "h.yaml.j2:1: warning: no host was found: templates are not rendered")
	inv := load(t, files{
		"c/Chart.yaml":       "apiVersion: v2\nname: c",
		"c/templates/a.yaml": metal3Doc("a", bmcAt(1), "userData: {name: u}", "bios: {Tag: 'r-{{ .Values.rack }}'}"),
		"c/templates/u.yaml": secretDoc("u", "stringData: {userData: \"#!/bin/sh\\necho {{ .Values.x }}\"}"),
	})
	wantHosts(t, inv, "a!")
	wantProblems(t, inv, "c/Chart.yaml:1*Helm is not rendered", "a.yaml:8: error*spec.bios*Helm chart", "a.yaml:8: warning", "u.yaml:2: warning*Helm chart")
}

func TestAVariableIsHonestUnlessAToolWouldReplaceIt(t *testing.T) {
	const script = "stringData: {userData: \"#!/bin/sh\\necho ${HOME}\"}"
	fleet := files{".git/HEAD": "", "metal/a.yaml": metal3Doc("a", bmcAt(1), "userData: {name: u}"), "metal/u.yaml": secretDoc("u", script)}
	flux := files{"clusters/f.yaml": fluxDoc("path: ./metal", postBuild)}
	for name, c := range map[string]struct {
		more     files
		withheld bool
	}{
		"no tool":        {nil, false},
		"Flux":           {flux, true},
		"Flux elsewhere": {files{"clusters/f.yaml": fluxDoc("path: ./metallb", postBuild)}, false},
		"an escape":      {with(flux, files{"metal/u.yaml": secretDoc("u", "stringData: {userData: a$$b}")}), true},
		"turned off":     {with(flux, files{"metal/u.yaml": secretDoc("u, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}", script)}), false},
		"in base64":      {with(flux, files{"metal/u.yaml": secretDoc("u", "data: {userData: ZWNobyAke0hPTUV9}")}), false},
		"by a parent":    {files{"clusters/f.yaml": fluxDoc("path: ./clusters", "patches: [{patch: 'spec: {postBuild: {}}'}]")}, true},
		"an overlay":     {files{"metal/kustomization.yaml": "resources: [a.yaml, u.yaml]", "metal/f.yaml": fluxDoc(postBuild)}, true},
		"a broken one":   {with(flux, files{"clusters/kustomization.yaml": "resources: [f.yaml, 'https://example.com/x']"}), true},
		"a mistyped one": {files{"clusters/f.yaml": fluxDoc("path: ./metal", postBuild, "\tprune: true")}, true},
		"envsubst":       {files{"clusters/f.yaml": argoDoc("source: {path: metal, plugin: {name: envsubst}}")}, true},
		"Vault's":        {files{"clusters/f.yaml": argoDoc("source: {path: metal, plugin: {name: argocd-vault-plugin}}")}, false},
	} {
		for _, path := range []string{".", "metal"} {
			inv := load(t, with(fleet, c.more), path)
			wantHosts(t, inv, "a")
			s := inv.Secrets[0]
			if (s.Data == nil) != c.withheld || strings.Contains(s.Withheld, "would replace") != c.withheld {
				t.Errorf("%s, from %s: withheld = %q", name, path, s.Withheld)
			}
		}
	}
}

func TestNoHostIsActedOnWithAPlaceholder(t *testing.T) {
	for spec, want := range map[string]string{
		"image: {url: 'http://i/${V}/a.iso', format: live-iso}": "spec.image: a value has a placeholder",
		"rootDeviceHints: {serialNumber: '{{ serial }}'}":       "spec.rootDeviceHints: a value has a placeholder",
		"bios: {Password: '<path:kv/data/a#b>'}":                "spec.bios*Argo CD",
		"bios: {Password: 'ENC[AES256_GCM,data:eA==]'}":         "spec.bios*still encrypted (SOPS)",
		"bios: {Tag: 'r-${RACK}'}":                              "spec.bios*Flux's postBuild at f.yaml:6",
	} {
		inv := load(t, files{"f.yaml": fluxDoc(postBuild + "\n  path: x"), "x/a.yaml": hostDoc("a", bmcAt(1), spec)})
		if !strings.Contains(want, "Flux") {
			inv = load(t, files{"x/a.yaml": hostDoc("a", bmcAt(1), spec)})
		}
		wantHosts(t, inv, "a!")
		wantProblems(t, inv, "x/a.yaml:7: error*"+want)
	}
	wantProblems(t, load(t, files{"a.yaml": hostDoc("a", bmcAt(1), "description: ${X}", "bios: {Password: 'a${b}$$'}")}))
}

func TestASecretThatOnlyStandsInIsWithheld(t *testing.T) {
	const sops = "ENC[AES256_GCM,data:eA==,iv:eQ==,tag:eg==,type:str]"
	generated := func(source string) string {
		return "resources: [a.yaml]\ngeneratorOptions: {disableNameSuffixHash: true}\nsecretGenerator: [{name: c, " + source + "}]"
	}
	for want, more := range map[string]files{
		"u.enc:1*userData is still encrypted (SOPS)": {"kustomization.yaml": generated("files: [userData=u.enc]"), "u.enc": `{"data": "` + sops + `", "sops": {}}`},
		"c.env:1*password is still encrypted (SOPS)": {"kustomization.yaml": generated("envs: [c.env]"), "c.env": "username=u\npassword=" + sops},
		"u.txt:1*git-crypt":                          {"kustomization.yaml": generated("files: [value=u.txt]"), "u.txt": "\x00GITCRYPT\x00\xff"},
		"s.yaml:2*password is a placeholder":         {"s.yaml": secretDoc("c", "stringData: {username: u, password: '${PW}'}")},
		"s.yaml:2*password has a placeholder":        {"s.yaml": secretDoc("c, namespace: n", "data: {password: '${PW}'}")},
		"s.yaml:2*Ansible Vault":                     {"s.yaml": secretDoc("c", "stringData:\n  password: !vault |\n    $ANSIBLE_VAULT;1.1;AES256")},
		"s.yaml:2*argocd-vault-plugin":               {"s.yaml": secretDoc("c, annotations: {avp.kubernetes.io/path: kv/a}", "data: {password: <pw>}")},
		"s.yaml:2*ExternalSecret":                    {"s.yaml": doc("external-secrets.io/v1", "ExternalSecret", "e", "target: {name: c}")},
		"s.yaml:2*SopsSecret":                        {"s.yaml": doc("isindir.github.com/v1alpha3", "SopsSecret", "e", "secretTemplates: [{name: c}]")},
	} {
		inv := load(t, with(more, files{"a.yaml": metal3Doc("a", bmcAt(1))}))
		wantHosts(t, inv, "a")
		wantProblems(t, inv, strings.Replace(want, "*", `: warning: Secret "c"*`, 1))
		wantEqual(t, inv.Secrets[0].Data, nil)
	}
	inv := load(t, files{"a.yaml": metal3Doc("a", bmcAt(1)) + secretDoc("c", "stringData: {username: u, password: p, backup: '$ANSIBLE_VAULT;'}") +
		secretDoc("unused", "stringData: {password: '${PW}'}")})
	wantProblems(t, inv)
	wantEqual(t, string(inv.Secrets[0].Data["password"]), "p")
}

func TestAFileThatIsCiphertextIsNotEmpty(t *testing.T) {
	for want, text := range map[string]string{
		"Ansible Vault": "$ANSIBLE_VAULT;1.1;AES256\n6162\n", "git-crypt": "\x00GITCRYPT\x00\xff",
		"LFS pointer": "version https://git-lfs.github.com/spec/v1\nsize 1\n", "SOPS": `{"data": "ENC[AES256_GCM,data:eA==]", "sops": {}}`,
	} {
		inv := load(t, files{"h.yaml": text})
		wantProblems(t, inv, "h.yaml:1: warning: skipped*"+want)
		wantEqual(t, inv.Unparsed, []UnparsedFile{{Path: "h.yaml"}})
	}
}

func TestAPasswordMayHaveAnyCharacters(t *testing.T) {
	for _, password := range []string{"x{{y}}z", "Pa$$w0rd", "a${b}c", "<3<3>", "k: ${v}", "[ref+a://b]"} {
		inv := load(t, files{"a.yaml": metal3Doc("a", bmcAt(1)) + secretDoc("c", "stringData: {username: u, password: '"+password+"'}")})
		wantProblems(t, inv)
		wantEqual(t, string(inv.Secrets[0].Data["password"]), password)
	}
}

func TestAVerbatimSecretIsJudgedOnlyForCiphertext(t *testing.T) {
	for value, used := range map[string]bool{"hostname: n-{{ .Values.product.serial }}": true, "${A}": true, "$ANSIBLE_VAULT;1.1": false} {
		inv := load(t, files{
			"f.yaml": fluxDoc(postBuild),
			"s.yaml": secretDoc("u, annotations: {metalsync.io/verbatim: 'true'}", "stringData: {userData: '"+value+"'}"),
		})
		if s := inv.Secrets[0]; (string(s.Data["userData"]) == value) != used || !s.Verbatim {
			t.Errorf("%s: got %+v", value, s)
		}
	}
}
