package inventory

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func annotated(annotations string) files {
	return files{"h.yaml": metal3Doc("a, namespace: ns, annotations: {"+annotations+"}", bmcAt(1))}
}

func TestAnnotationsSetFields(t *testing.T) {
	inv := load(t, annotated(`metalsync.io/take-over: "true", metalsync.io/state: abandoned, metalsync.io/reason: dead, `+
		`metalsync.io/retry: 1, metalsync.io/reboot: 02, metalsync.io/reinspect: c, metalsync.io/reimage: full, `+
		`metalsync.io/expect-serial: S, metalsync.io/expect-uuid: 0123456789ABCDEF0123456789ABCDEF, inspect.metal3.io: disabled, other.example/x: y`))
	wantProblems(t, inv)
	wantHosts(t, inv, "ns~a")
	wantEqual(t, inv.Hosts[0].Namespace, "ns")
	wantEqual(t, inv.Hosts[0].Spec, Spec{
		BMC: inv.Hosts[0].Spec.BMC, TakeOver: true, State: Abandoned, Reason: "dead", Retry: "1", Reboot: "02", Reinspect: "c",
		Reimage: ReimageFull, Expect: Expect{Serial: "S", UUID: "01234567-89ab-cdef-0123-456789abcdef"},
		InspectionMode: InspectDisabled, AutomatedCleaningMode: CleanMetadata,
	})
	for _, name := range []string{pausedAnnotation, detachedAnnotation} {
		for _, value := range []string{"", `""`, `'{"deleteAction": "delay"}'`} {
			wantEqual(t, load(t, annotated(name+": "+value)).Hosts[0].Spec.Hold, &Hold{Reason: "annotation " + name})
		}
	}
}

func TestAnnotationProblems(t *testing.T) {
	for annotation, want := range map[string]string{
		"metalsync.io/takeover: true":          `error*did you mean "take-over"`,
		"metalsync.io/state: retird":           `error*did you mean "retired"`,
		"reboot.metal3.io/x: ''":               "warning*reboot.metal3.io/x: not acted on",
		"inspect.metal3.io: ''":                "warning*metalsync.io/reinspect",
		"baremetalhost.metal3.io/pause: ''":    "warning*did you mean",
		"inspect.metal3.io/hardwaredetails: x": "warning*hardwaredetails: not acted on",
	} {
		wantProblems(t, load(t, annotated(annotation)), "h.yaml:4: "+want)
	}
}

func TestFieldsOnlyMetal3Has(t *testing.T) {
	inv := load(t, files{"h.yaml": metal3Doc("a", bmcAt(1), "hardwareProfile: libvirt", "consumerRef: {name: m}",
		"firmware: {sriovEnabled: true}", "networkInterfaces: [{name: a}]", "takeOver: true")})
	wantProblems(t, inv, "8: warning*spec.consumerRef", "9: warning*spec.firmware.sriovEnabled", "10: warning*spec.networkInterfaces", "11: warning*Kubernetes refuses")
	wantEqual(t, inv.Hosts[0].Spec.RootDeviceHints, &RootDeviceHints{DeviceName: "/dev/vda"})
}

func TestFirmwareCompanions(t *testing.T) {
	settings := func(name, spec string) string { return doc(metal3Version, kindSettings, name, spec) }
	inv := load(t, files{
		"h.yaml": metal3Doc("a, namespace: n", bmcAt(1)) + metal3Doc("b", bmcAt(2)) + metal3Doc("c", bmcAt(3)),
		"s.yaml": settings("a, namespace: n", "settings: {Cores: 08}") + settings("b", "setings: {}") + settings("a", "settings: {}") +
			settings("c", "settings: {}") + doc(metal3Version, kindComponents, "a, namespace: n", "updates: [{component: bios, url: 'http://a/b'}]"),
	})
	wantHosts(t, inv, "b! c n~a")
	wantProblems(t, inv, `s.yaml:12: error*did you mean "settings"`, "s.yaml:16: warning*no host")
	wantEqual(t, inv.Hosts[1].Spec.BIOS, nil)
	wantEqual(t, inv.Hosts[2].Spec.BIOS, map[string]string{"Cores": "08"})
	wantEqual(t, inv.Hosts[2].Spec.FirmwareVersions, []Firmware{{Component: "bios", URL: "http://a/b"}})
}

func TestLists(t *testing.T) {
	const rest = `"metadata": {"name": "a", "namespace": "n", "uid": "u", "managedFields": [{}]}, "spec": {"bmc": {"address": "a", "credentialsName": "c"}}}`
	const item = `{"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", ` + rest
	for _, content := range []string{
		`{"apiVersion": "v1", "kind": "List", "items": [{"kind": "ConfigMap"}, ` + item + `]}`,
		`{"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHostList", "items": [{` + rest + `]}`,
		"apiVersion: v1\nitems:\n- " + item + "\nkind: List\nmetadata: {resourceVersion: ''}",
		"[" + item + "]",
	} {
		inv := load(t, files{"h.json": content})
		wantHosts(t, inv, "n~a")
		wantProblems(t, inv)
	}
}

func TestSecrets(t *testing.T) {
	secret := func(name, body string) string {
		return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\n" + body + "\n"
	}
	uses := func(name string) string {
		return hostDoc(name, "bmc: {address: "+name+", credentialsName: "+name+"}")
	}
	inv := load(t, files{
		"a.yaml": secret("plain", "data: {username: YQ==, password: eA==}\nstringData: {password: 0123}") + uses("plain"),
		"b.yaml": secret("sops", "stringData: {password: 'ENC[AES256_GCM,data:x]'}") + uses("sops"),
		"c.yaml": doc("bitnami.com/v1alpha1", "SealedSecret", "sealed, namespace: n", "encryptedData: {password: x}"),
		"d.yaml": secret("bad", "data: {password: <here>}") + uses("bad"),
		"e.yaml": secret("twice", "stringData: {a: b}") + secret("twice", "stringData: {a: c}") + uses("twice"),
	})
	wantHosts(t, inv, "bad! plain sops twice!")
	wantProblems(t, inv, "d.yaml:5: warning*not base64", "d.yaml:11: error*see d.yaml:5", "e.yaml:7: warning*other values", "e.yaml:16: error")
	wantEqual(t, inv.Secrets, []Secret{
		{Name: "plain", File: "a.yaml", Line: 2, Data: SecretData{"username": []byte("a"), "password": []byte("0123")}},
		{Name: "sops", File: "b.yaml", Line: 2, Encryption: "SOPS"},
		{Namespace: "n", Name: "sealed", File: "c.yaml", Line: 2, Encryption: "SealedSecret"},
	})
}

func TestASecretIsCheckedInTheNamespaceThatNamesIt(t *testing.T) {
	inv := load(t, files{
		"s.yaml": "kind: Secret\nmetadata: {name: u, namespace: broken}\ndata: {value: <here>}",
		"h.yaml": metal3Doc("a, namespace: n", bmcAt(1), "userData: {name: u, namespace: broken}") +
			metal3Doc("b, namespace: broken", bmcAt(2), "userData: {name: u, namespace: n}"),
	})
	wantHosts(t, inv, "broken~b n~a!")
}

// TestPublicInventories reads files from other projects, which are kept outside this repository.
func TestPublicInventories(t *testing.T) {
	const dir = "../../shared/data/inventory"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("no public inventories beside the checkout")
	}
	for pattern, want := range map[string]struct{ hosts, message string }{
		"airshipctl--hardwareprofile.yaml": {},
		"airshipctl--hosts.yaml":           {"master-0! master-1! master-2! no-creds!", "duplicate MAC"},
		"--node02":                         {"node02", "status"},
		"treasuremap--baremetalhost.yaml":  {"stl3r01s02", "credentialsName"},
		"api-raid-firmware.yaml":           {"bmo-project~bmo-controlplane-0", "firmware.virtualizationEnabled"},
		"dev-setup.yaml":                   {"worker-99", ""},
		"bad-credentials.yaml":             {"example-baremetalhost", "has no password"},
		"baremetalhost_cr.yaml":            {"example-baremetalhost", "old name"},
		"worker-0.yaml":                    {"worker-0", "Metal3 would write to /dev/vda"},
		"bios-config.yaml":                 {"bm0", "virtualizationDisabled"},
		"bmh-01-provision.yaml":            {"bml-vm-01", ""},
		"externally_provisioned.yaml":      {"my-cluster~host-0", ""},
		"live-iso.yaml":                    {"live-iso-booted-node", ""},
		"quick-start.yaml":                 {"bml-01", ""},
		"status_annotation.yaml":           {"metal3~node-0", "status"},
		"deep-dive.yaml":                   {"node-1", ""},
		"411-healthy.yaml":                 {"openshift-machine-api~custom-master3-chocobomb", "unmanaged"},
		"siteConfigTestOutput.yaml":        {"cluster1~node1", ""},
		"fakefish-on-ocp.yaml":             {"openshift-machine-api~master-0-sno", ""},
		"metal3-setup.yaml":                {"controlplane-0", ""},
		"chart--bmh.yaml":                  {"example-baremetalhost", ""},
		"04-assert.yaml":                   {"", "no metadata.name"},
		"ironic-active-node-data.json":     {"", "metalsync import"},
		"install-config.yaml":              {"", "metalsync convert"},
		"test-3node-siteconfig.yaml":       {"", "metalsync convert"},
		"v1alpha1_clusterinstance.yaml":    {"", "metalsync convert"},
		"baremetal.yml.example":            {"", "metalsync convert"},
		"create_command.json":              {"", "metalsync convert"},
		"instackenv.json.example":          {"", "metalsync convert"},
	} {
		t.Run(pattern, func(t *testing.T) {
			names, _ := fs.Glob(os.DirFS(dir), "*"+pattern)
			if len(names) != 1 {
				t.Fatalf("%d files match", len(names))
			}
			inv, err := Load(os.DirFS(dir), names[0])
			if err != nil {
				t.Fatal(err)
			}
			wantHosts(t, inv, want.hosts)
			if want.message == "" {
				wantProblems(t, inv)
			} else if !strings.Contains(fmt.Sprint(inv.Problems), want.message) {
				t.Errorf("want %q among %v", want.message, inv.Problems)
			}
		})
	}
}
