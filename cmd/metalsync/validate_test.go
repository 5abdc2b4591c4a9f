package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/inventory"
)

func TestValidateJSON(t *testing.T) {
	t.Chdir(t.TempDir())
	wantShape(t, run(t, "validate", "-o", "json").exits(0).stdout, `{"hosts": [], "problems": []}`)
	writeFile(t, "a.yaml", hostDocument("a", "ipmi://10.20.0.11", "bootMACAddress: 52-54-00-AA-00-01", "profile: p")+
		"---\napiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: p}\nspec: {bootMode: legacy}\n")
	wantShape(t, run(t, "validate", "-o", "json").exits(0).stdout, `{"problems": [],
		"hosts": [{"name": "a", "file": "a.yaml", "line": 1, "spec": {"bootMACAddress": "52:54:00:aa:00:01", "bootMode": "legacy"}}]}`)

	writeFile(t, "a.yaml", hostDocument("a", "ipmi://10.20.0.11", "bootMACAddress: 52-54-00-AA-00-01", "onlin: true"))
	wantShape(t, run(t, "validate", "-o", "json").exits(1).stdout, `{"problems": [{"file": "a.yaml", "line": 7, "severity": "error",
		"message": "Host \"a\": spec: unknown field \"onlin\"; did you mean \"online\"?"}]}`)
}

func TestValidateAllowsWarnings(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "a.yaml"), "apiVersion: metal3.io/v1alpha1\nkind: BareMetalHost\nmetadata: {name: a}\n")
	run(t, "validate", file).exits(0).prints(": warning: ", "1 host, 0 errors, 1 warning")
}

func TestValidateNotesWhatHoldsForEveryBareMetalHost(t *testing.T) {
	t.Chdir(t.TempDir())
	const head = "---\napiVersion: metal3.io/v1alpha1\nkind: BareMetalHost\n"
	writeFile(t, "a.yaml", hostDocument("own", "redfish://10.20.0.11")+
		head+"metadata: {name: a}\nspec: {bmc: {address: 'redfish://10.20.0.12', credentialsName: c}}\n"+
		head+"metadata: {name: b}\nspec: {bmc: {address: 'redfish://10.20.0.13', credentialsName: c}, raid: {softwareRAIDVolumes: []}}\n")
	run(t, "validate").exits(0).prints("note: once metalsync", "what-differs\n      a, b\n", "has some\n      a\n", "3 hosts, 0 errors, 0 warnings")
	wantShape(t, run(t, "validate", "-o", "json").exits(0).stdout, `{"problems": [], "notes": [{"hosts": ["a", "b"]}, {"hosts": ["a"]}]}`)
}

func TestValidateNamesFilesAsTheyWereTyped(t *testing.T) {
	top := t.TempDir()
	for _, file := range []string{"hosts/a.yaml", "hosts-2/a.yaml"} {
		writeFile(t, filepath.Join(top, file), hostDocument("a", "ipmi://10.20.0.11", `bootMACAddress: "52:54:00:00:00:01"`))
	}
	t.Chdir(top)
	for _, c := range []struct{ args, first, second string }{
		{"", "hosts/a.yaml", "hosts-2/a.yaml"},
		{"hosts hosts-2", "hosts/a.yaml", "hosts-2/a.yaml"},
		{"./hosts/ hosts-2/a.yaml", "hosts/a.yaml", "hosts-2/a.yaml"},
		{"hosts " + top + "/hosts-2", "hosts/a.yaml", top + "/hosts-2/a.yaml"},
		{"hosts ../" + filepath.Base(top) + "/hosts-2", "hosts/a.yaml", "../" + filepath.Base(top) + "/hosts-2/a.yaml"},
	} {
		var got inventory.Inventory
		run(t, append([]string{"validate", "-o", "json"}, strings.Fields(c.args)...)...).exits(1).decode(&got)
		// Each duplicate names the other's file.
		other := map[string]string{c.first: c.second, c.second: c.first}
		for _, problem := range got.Problems {
			if other[problem.File] == "" || !strings.Contains(problem.Message, " "+other[problem.File]+":1") {
				t.Errorf("validate %s: %s", c.args, problem)
			}
		}
	}
}

// In a container, the inventory is often at the top of the file system.
func TestRenamingLeavesOtherWordsOfAMessage(t *testing.T) {
	const message = `2 tmp hosts use "http://a.example.com/tmp/os.iso"; see `
	t.Chdir("/tmp")
	for _, c := range []struct {
		typed        typedPaths
		file, inText string
	}{
		{typedPaths{"tmp": "."}, "a.yaml", "a.yaml"},
		{typedPaths{"tmp": "/tmp"}, "/tmp/a.yaml", "/tmp/a.yaml"},
		{typedPaths{"tmp": "/tmp", "tmp/a.yaml": "link.yaml"}, "link.yaml", "link.yaml"},
		{typedPaths{".": "/"}, "/tmp/a.yaml", "tmp/a.yaml"},
	} {
		inv := &inventory.Inventory{Problems: []inventory.Problem{{File: "tmp/a.yaml", Message: message + "tmp/a.yaml:3"}}}
		c.typed.rename(inv)
		if got := inv.Problems[0]; got.File != c.file || got.Message != message+c.inText+":3" {
			t.Errorf("%v gave %s", c.typed, got)
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	cfg, err := config.Load("../../examples/metalsync.yaml")
	must(t, err)
	var got inventory.Inventory
	run(t, "validate", "-o", "json", filepath.Join("../../examples", cfg.Git.Path)).exits(0).decode(&got)
	if len(got.Hosts) < 3 || len(got.Problems) > 0 {
		t.Errorf("%d hosts, with %v", len(got.Hosts), got.Problems)
	}
}
