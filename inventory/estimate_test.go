package inventory

import (
	"fmt"
	"strings"
	"testing"
)

// numbered writes a line count times, with its number in place of each NN.
func numbered(count int, line string) string {
	var b strings.Builder
	for i := range count {
		b.WriteString(strings.ReplaceAll(line, "NN", fmt.Sprint(i)) + "\n")
	}
	return b.String()
}

func manyHosts(count int) string {
	return numbered(count, metal3Doc("hNN", "bmc: {address: hNN, credentialsName: c}", "description: a-b", "ironic: {traits: [CUSTOM_A, CUSTOM_B]}"))
}

func TestCostlyKustomizationsAreRefusedBeforeTheyRun(t *testing.T) {
	const (
		copied   = "copies could be larger than 2 MiB"
		jsonFile = "patches: [{target: {name: h0}, path: p.yaml}]"
		selfCopy = "- {op: copy, from: /spec, path: /spec/kNN}"
		describe = `patch: '[{"op": "add", "path": "/spec/description", "value": "x"}]'`
	)
	replace := func(from, to, options string) string {
		return fmt.Sprintf("- {source: {name: h0, fieldPath: %s}, targets: [{select: {name: h0}, fieldPaths: ['%s'], options: {%s}}]}", from, to, options)
	}
	large := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		hosts          int
		settings, file string
		want           string
	}{
		"copies in one patch":    {1, jsonFile, numbered(40, selfCopy), copied},
		"copies of the document": {1, jsonFile, numbered(40, "- {op: copy, from: '', path: /kNN}"), copied},
		"copies into a list":     {1, jsonFile, numbered(40, "- {op: copy, from: /spec/ironic/traits, path: /spec/ironic/traits/-}"), copied},
		"copies to and fro": {1, jsonFile,
			numbered(40, "- {op: copy, from: /spec/bmc, path: /spec/ironic/kNN}\n- {op: copy, from: /spec/ironic, path: /spec/bmc/kNN}"), copied},
		"a copy in each patch": {1, "patches:\n" + numbered(40, "- {target: {name: h0}, patch: '"+selfCopy+"'}"), "", copied},
		"the older field":      {1, "patchesJson6902: [{target: {name: h0}, path: p.yaml}]", numbered(40, selfCopy), copied},
		"replacements":         {1, "replacements:\n" + numbered(40, replace("spec", "spec.kNN", "create: true")), "", copied},
		"a file of them":       {1, "replacements: [{path: p.yaml}]", numbered(40, replace("spec", "spec.kNN", "create: true")), copied},
		"text that doubles":    {1, "replacements:\n" + numbered(40, replace("spec.description", "spec.description", "delimiter: '-', index: -1")), "", copied},
		"copies by way of another field": {1, jsonFile,
			numbered(40, "- {op: copy, from: /spec, path: /a}\n- {op: copy, from: /a/bmc, path: /spec/bmc/kNN}"), copied},
		"text that doubles in all hosts": {2, "replacements:\n" + numbered(40, "- {source: {name: h0, fieldPath: spec.description}, "+
			"targets: [{select: {kind: BareMetalHost}, fieldPaths: [spec.description], options: {delimiter: '-'}}]}"), "", copied},
		"wildcards":             {1, "replacements:\n" + numbered(40, replace("spec.ironic", "spec.ironic.traits.*", "")), "", copied},
		"a large patch":         {1, jsonFile, numbered(3, "- {op: add, path: /kNN, value: "+large+"}"), "a patch is larger than 2 MiB"},
		"a patch for all":       {200, "patches: [{target: {name: h.*}, path: p.yaml}]", metal3Doc("any", "description: "+large), "more than 128 MiB"},
		"an annotation for all": {200, "commonAnnotations: {a: " + large + "}", "", "more than 128 MiB"},
		"a generated value for all": {200, "replacements: [{source: {name: m, fieldPath: data.k}, targets: [{select: {kind: BareMetalHost}}]}]\n" +
			"configMapGenerator: [{name: m, files: [k=p.yaml]}]", large, "more than 128 MiB"},
		"a variable in many places": {1, "vars: [{name: V, objref: {kind: BareMetalHost, name: h0}, fieldref: {fieldpath: spec.description}}]\n" +
			"patches: [{path: p.yaml}]", metal3Doc("h0", "description: "+large, "reason: "+strings.Repeat("$(V)", 200)), "more than 128 MiB"},
		"many changes":  {1000, "patches:\n" + numbered(501, "- {target: {kind: BareMetalHost}, "+describe+"}"), "", "applied more than 500000 times"},
		"many searches": {2500, "patches:\n" + numbered(2001, "- {target: {name: hNN}, "+describe+"}"), "", "more than 5000000 documents"},
		"merge patches in one build": {1900, "patches:\n" + numbered(200, "- {target: {name: hNN}, path: p.yaml}") + "- {path: p.yaml}",
			metal3Doc("h0", "online: true"), "more than 5000000 documents"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := files{"k/kustomization.yaml": "resources: [h.yaml]\n" + c.settings, "k/h.yaml": manyHosts(c.hosts), "a.yaml": hostDoc("a", bmcAt(1))}
			if c.file != "" {
				tree["k/p.yaml"] = c.file
			}
			inv := load(t, tree)
			wantHosts(t, inv, "a")
			wantProblems(t, inv, "k/kustomization.yaml:2: error*"+c.want)
			wantEqual(t, inv.Unparsed[0], UnparsedFile{"k/h.yaml", true})
		})
	}
}

func TestAComponentCostsEachTimeThatItIsUsed(t *testing.T) {
	inv := load(t, files{
		"kustomization.yaml":   "resources: [h.yaml]\ncomponents:\n" + numbered(40, "- c"),
		"h.yaml":               manyHosts(1),
		"c/kustomization.yaml": "kind: Component\npatches: [{target: {name: h0}, path: p.yaml}]",
		"c/p.yaml":             "- {op: copy, from: /spec/ironic/traits, path: /spec/ironic/traits/-}",
	})
	wantProblems(t, inv, "c/kustomization.yaml:2: error*copies could be larger")
}

func TestOrdinaryCopiesAreRendered(t *testing.T) {
	const hosts = 40
	tree := files{
		"kustomization.yaml": "resources:\n" + numbered(hosts, "- hNN") + "replacements:\n" + numbered(hosts,
			"- {source: {name: h0, fieldPath: spec.bmc.credentialsName}, targets: [{select: {name: hNN}, fieldPaths: [spec.bmc.credentialsName]}]}") +
			`patches: [{target: {kind: BareMetalHost}, patch: '[{"op": "copy", "from": "/metadata/name", "path": "/spec/description"}]'}]`,
	}
	// Each of these lengthens a name with a name, but only in its own documents.
	for i := range hosts {
		tree[fmt.Sprintf("h%d/h.yaml", i)] = metal3Doc(fmt.Sprint("h", i), fmt.Sprintf("bmc: {address: h%d, credentialsName: c%[1]d}", i), "userData: {name: data}")
		tree[fmt.Sprintf("h%d/kustomization.yaml", i)] = "resources: [h.yaml]\nreplacements: [{source: {kind: BareMetalHost}, " +
			"targets: [{select: {kind: BareMetalHost}, fieldPaths: [spec.userData.name], options: {delimiter: '-', index: -1}}]}]"
	}
	inv := load(t, tree)
	wantProblems(t, inv)
	spec := inv.Hosts[1].Spec
	wantEqual(t, []any{len(inv.Hosts), spec.Description, spec.BMC.CredentialsName, spec.UserData.Name}, []any{hosts, "h1", "c0", "h1-data"})
}

// rackedHosts puts host i in rack i%racks, and gives each a Secret.
func rackedHosts(hosts, racks int) string {
	var b strings.Builder
	for i := range hosts {
		fmt.Fprintf(&b, `---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: h%d, labels: {rack: r%d}, annotations: {row: r%[2]d}}
spec: {bmc: {address: h%[1]d, credentialsName: c%[1]d}, description: a-b, userData: {name: x-data}, networkData: {name: x-net}}
---
{apiVersion: v1, kind: Secret, metadata: {name: c%[1]d}, stringData: {username: u, password: p}}
`, i, i%racks)
	}
	return b.String()
}

func TestAnEditForEachHostOrRackDoesNotCompound(t *testing.T) {
	replace := func(from, selector, to string) string {
		return fmt.Sprintf("- {source: {name: hNN, fieldPath: %s}, targets: [{select: {%s}, fieldPaths: [%s], options: {delimiter: '-'}}]}\n", from, selector, to)
	}
	const host, rack = "name: hNN", "labelSelector: rack=rNN"
	for name, c := range map[string]struct {
		hosts       int
		edits, want string
	}{
		"the host's name":        {200, replace("metadata.name", host, "spec.userData.name"), "h1-data"},
		"another name":           {40, replace("spec.networkData.name", host, "spec.userData.name"), "x-net-data"},
		"the same field":         {40, replace("spec.userData.name", host, "spec.userData.name"), "x-data-data"},
		"the same field by rack": {40, replace("spec.userData.name", rack, "spec.userData.name"), "x-data-data"},
		"two names by rack":      {40, replace("metadata.name", rack, "spec.userData.name") + replace("metadata.name", rack, "spec.networkData.name"), "h1-data"},
	} {
		t.Run(name, func(t *testing.T) {
			inv := load(t, files{
				"kustomization.yaml": "resources: [h.yaml]\nreplacements:\n" + numbered(c.hosts, c.edits),
				"h.yaml":             rackedHosts(c.hosts, c.hosts),
			})
			wantProblems(t, inv)
			wantEqual(t, []any{len(inv.Hosts), inv.Hosts[1].Spec.UserData.Name}, []any{c.hosts, c.want})
		})
	}
}

func TestMergePatchesForDifferentHostsDoNotAddUp(t *testing.T) {
	const hosts = 40
	patch := "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: hNN}, spec: {description: " + strings.Repeat("x", 60<<10) + "}}"
	tree := files{
		"kustomization.yaml": "resources: [h.yaml]\npatches:\n" + numbered(hosts, "- path: pNN.yaml") +
			"replacements: [{source: {name: h0, fieldPath: spec}, targets: [{select: {name: h0}, fieldPaths: [spec]}]}]",
		"h.yaml": rackedHosts(hosts, 1),
	}
	for i := range hosts {
		tree[fmt.Sprintf("p%d.yaml", i)] = strings.ReplaceAll(patch, "NN", fmt.Sprint(i))
	}
	inv := load(t, tree)
	wantProblems(t, inv)
	wantEqual(t, len(inv.Hosts), hosts)
}

func TestAPatchCostsOnlyWhatItsTargetCouldChoose(t *testing.T) {
	// This is small enough for 100 documents, but not for 200. It fails at once if kustomize runs it.
	large := "- {op: test, path: /absent, value: " + strings.Repeat("x", 1<<20) + "}"
	const relabel = `{target: {name: '.*'}, patch: '[{"op": "add", "path": "/metadata/labels", "value": {"rack": "r0"}}]'}, `
	const mergeLabel = `{target: {name: '.*'}, patch: '{kind: Any, metadata: {name: any, labels: {rack: r0}}}'}, `
	for _, c := range []struct {
		base, earlier, target string
		refused               bool
	}{
		{target: "kind: BareMetalHost"},
		{target: "name: h.*"},
		{target: "namespace: other"},
		{target: "labelSelector: rack=r0"},
		{target: "labelSelector: 'a!=b, rack == r0'"},
		{target: "labelSelector: 'rack in (r0, r1),!a'"},
		{target: "annotationSelector: row=r0"},
		{target: "labelSelector: rack=r0", base: "commonLabels: {rack: r1}"},
		{target: "kind: BareMetalHost|Secret", refused: true},
		{target: "namespace: default", refused: true},
		{target: "labelSelector: rack!=r0", refused: true},
		{target: "labelSelector: rack notin (r0)", refused: true},
		{target: "labelSelector: rack=r0", base: "labels: [{pairs: {rack: r0}}]", refused: true},
		{target: "namespace: other", base: "namespace: other", refused: true},
		{target: "name: p.*", base: "namePrefix: p", refused: true},
		{target: "labelSelector: rack=r0", earlier: relabel, refused: true},
		{target: "labelSelector: rack=r0", earlier: mergeLabel, refused: true},
	} {
		inv := load(t, files{
			"kustomization.yaml":   "resources: [b]\npatches: [" + c.earlier + "{path: p.yaml, target: {" + c.target + "}}]",
			"p.yaml":               large,
			"b/kustomization.yaml": "resources: [h.yaml]\n" + c.base,
			"b/h.yaml":             rackedHosts(100, 10),
		})
		if got := fmt.Sprint(inv.Problems); strings.Contains(got, "more than 128 MiB") != c.refused {
			t.Errorf("%+v gives %.300s", c, got)
		}
	}
}

func TestStagingStopsPastTheSizeLimit(t *testing.T) {
	s := newStage()
	s.stagedSize = maxRenderedSize // as earlier files would leave it
	problem := s.addFile(input{asked: "h.yaml", real: "h.yaml"}, []byte(metal3Doc("a")+metal3Doc("b")))
	if problem == nil || problem.Line != 8 || !strings.Contains(problem.Message, "more than 128 MiB") {
		t.Errorf("got %v", problem)
	}
}
