package inventory

import (
	"fmt"
	"strings"
	"testing"
	"time"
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

func loadWith(t *testing.T, l *Loader, f files) *Inventory {
	t.Helper()
	inv, err := l.Load(f.fs())
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

// littleMemory is soon used up, and still enough for a small build.
const littleMemory = 32 << 20

func TestKustomizationsThatFillTheMemoryAreStopped(t *testing.T) {
	const (
		jsonFile = "patches: [{target: {name: h0}, path: p.yaml}]"
		selfCopy = "- {op: copy, from: /spec, path: /spec/kNN}"
	)
	replace := func(from, to, options string) string {
		return fmt.Sprintf("- {source: {name: h0, fieldPath: %s}, targets: [{select: {name: h0}, fieldPaths: ['%s'], options: {%s}}]}", from, to, options)
	}
	for name, c := range map[string]struct {
		hosts          int
		settings, file string
	}{
		"copies in one patch": {1, jsonFile, numbered(40, selfCopy)},
		"copies into a list":  {1, jsonFile, numbered(40, "- {op: copy, from: /spec/ironic/traits, path: /spec/ironic/traits/-}")},
		"copies to and fro": {1, jsonFile,
			numbered(40, "- {op: copy, from: /spec/bmc, path: /spec/ironic/kNN}\n- {op: copy, from: /spec/ironic, path: /spec/bmc/kNN}")},
		"a copy in each patch": {1, "patches:\n" + numbered(40, "- {target: {name: h0}, patch: '"+selfCopy+"'}"), ""},
		"the older field":      {1, "patchesJson6902: [{target: {name: h0}, path: p.yaml}]", numbered(40, selfCopy)},
		"replacements":         {1, "replacements:\n" + numbered(40, replace("spec", "spec.kNN", "create: true")), ""},
		"a file of them":       {1, "replacements: [{path: p.yaml}]", numbered(40, replace("spec", "spec.kNN", "create: true"))},
		"text that doubles":    {1, "replacements:\n" + numbered(40, replace("spec.description", "spec.description", "delimiter: '-', index: -1")), ""},
		"copies by way of another field": {1, jsonFile,
			numbered(40, "- {op: copy, from: /spec, path: /a}\n- {op: copy, from: /a/bmc, path: /spec/bmc/kNN}")},
		"text that doubles in all hosts": {2, "replacements:\n" + numbered(40, "- {source: {name: h0, fieldPath: spec.description}, "+
			"targets: [{select: {kind: BareMetalHost}, fieldPaths: [spec.description], options: {delimiter: '-'}}]}"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			tree := files{"k/kustomization.yaml": "resources: [h.yaml]\n" + c.settings, "k/h.yaml": manyHosts(c.hosts), "a.yaml": hostDoc("a", bmcAt(1))}
			if c.file != "" {
				tree["k/p.yaml"] = c.file
			}
			inv := loadWith(t, &Loader{KustomizeMemory: littleMemory}, tree)
			wantHosts(t, inv, "a")
			wantProblems(t, inv, "k/kustomization.yaml:1: error: kustomize was stopped*more than 32 MiB of memory")
			wantEqual(t, inv.Unparsed[0], UnparsedFile{"k/h.yaml", true})
		})
	}
}

func TestAKustomizationThatRendersTooMuchIsStopped(t *testing.T) {
	inv := load(t, files{
		"kustomization.yaml": "resources: [h.yaml]\nconfigMapGenerator: [{name: m, files: [k=large.txt]}]\n" +
			"replacements: [{source: {name: m, fieldPath: data.k}, targets: [{select: {kind: BareMetalHost}, fieldPaths: [spec.description]}]}]",
		"h.yaml": manyHosts(200), "large.txt": strings.Repeat("x", 1<<20),
	})
	wantProblems(t, inv, "kustomization.yaml:1: error*stopped*renders more than 128 MiB")
}

func TestAComponentCostsEachTimeThatItIsUsed(t *testing.T) {
	inv := loadWith(t, &Loader{KustomizeMemory: littleMemory}, files{
		"kustomization.yaml":   "resources: [h.yaml]\ncomponents:\n" + numbered(40, "- c"),
		"h.yaml":               manyHosts(1),
		"c/kustomization.yaml": "kind: Component\npatches: [{target: {name: h0}, path: p.yaml}]",
		"c/p.yaml":             "- {op: copy, from: /spec/ironic/traits, path: /spec/ironic/traits/-}",
	})
	wantProblems(t, inv, "kustomization.yaml:1: error*stopped*memory")
}

func TestAnEndlessKustomizationStopsOnlyItself(t *testing.T) {
	tree := files{
		"k/kustomization.yaml": "resources: [h.yaml, ../d0]", "k/h.yaml": manyHosts(1),
		"d40/kustomization.yaml": "namePrefix: x", "a.yaml": hostDoc("a", bmcAt(1)),
	}
	for i := range 40 {
		tree[fmt.Sprintf("d%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../d%d, ../d%[1]d]", i+1)
	}
	inv := loadWith(t, &Loader{KustomizeTimeout: time.Second / 10}, tree)
	wantHosts(t, inv, "a")
	wantProblems(t, inv, "k/kustomization.yaml:1: error: kustomize was stopped: it takes longer than 100ms")
	wantEqual(t, inv.Unparsed, []UnparsedFile{{"k/h.yaml", true}, {"k/kustomization.yaml", true}})
}

func TestAStoppedKustomizationIsNotRunAgain(t *testing.T) {
	l := &Loader{KustomizeMemory: littleMemory}
	g := &gitLike{MapFS: files{
		"kustomization.yaml": "resources: [h.yaml]\npatches: [{target: {name: h0}, path: p.yaml}]",
		"h.yaml":             manyHosts(1), "p.yaml": numbered(40, "- {op: copy, from: /spec, path: /spec/kNN}"),
	}.fs()}
	wantProblems(t, g.load(t, l, "h.yaml", "kustomization.yaml", "p.yaml"), "error*stopped")
	wantProblems(t, g.load(t, l, "kustomization.yaml"), "error*stopped")
}

func TestALargePatchIsApplied(t *testing.T) {
	large := strings.Repeat("x", 2<<20)
	inv := load(t, files{
		"kustomization.yaml": "resources: [h.yaml]\npatches: [{path: p.yaml}]",
		"h.yaml":             metal3Doc("a", bmcAt(1)), "p.yaml": metal3Doc("a", "description: "+large),
	})
	wantProblems(t, inv)
	wantEqual(t, len(inv.Hosts[0].Spec.Description), len(large))
}

func TestThousandsOfDocumentsAreBuiltTogether(t *testing.T) {
	inv := load(t, files{
		"kustomization.yaml": "resources: [h.yaml]\nreplacements: [{source: {name: m2000}, targets: [{select: {name: a}, fieldPaths: [spec.description]}]}]",
		"h.yaml":             metal3Doc("a", bmcAt(1), "description: x") + numbered(2001, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: mNN}}"),
	})
	wantProblems(t, inv)
	wantEqual(t, inv.Hosts[0].Spec.Description, "m2000")
}

func BenchmarkLoad200Overlays(b *testing.B) {
	tree := files{}
	for i := range 200 {
		tree[fmt.Sprintf("h%d/kustomization.yaml", i)] = "resources: [h.yaml]\nnamespace: n"
		tree[fmt.Sprintf("h%d/h.yaml", i)] = metal3Doc(fmt.Sprint("h", i), bmcAt(i))
	}
	for fsys := tree.fs(); b.Loop(); {
		mustLoad(b, new(Loader), fsys, 200)
	}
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

func TestStagingStopsPastTheSizeLimit(t *testing.T) {
	s := newStage()
	s.stagedSize = maxStagedSize // as earlier files would leave it
	problem := s.addFile(input{asked: "h.yaml", real: "h.yaml"}, []byte(metal3Doc("a")+metal3Doc("b")))
	if problem == nil || problem.Line != 8 || !strings.Contains(problem.Message, "more than 128 MiB") {
		t.Errorf("got %v", problem)
	}
}
