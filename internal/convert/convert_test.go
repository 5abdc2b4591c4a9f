package convert

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, name, text string) *Result {
	t.Helper()
	result, err := Read(name, []byte(text))
	must(t, err)
	return result
}

func hostsOf(t testing.TB, files ...File) []inventory.Host {
	t.Helper()
	loaded, err := load(files...)
	must(t, err)
	return loaded.Hosts
}

var formats = []struct {
	format, text, host string
	// spec holds parts of the resolved spec, as JSON.
	spec    []string
	login   login
	warning string
}{
	{"install-config", `apiVersion: v1
metadata: {name: c}
platform:
  baremetal:
    hosts:
    - name: a
      bmc: {address: "redfish://10.0.0.1/redfish/v1/Systems/1", username: 0123, password: hunter2, disableCertificateVerification: "True"}
      bootMACAddress: 52-54-00-AA-BB-CC
      rootDeviceHints: {serialNumber: 0123}
      networkConfig: {a: b}`,
		"a", []string{`"disableCertificateVerification":true`, `"52:54:00:aa:bb:cc"`, `"serialNumber":"0123"`}, login{"0123", "hunter2"}, `10: not carried over: "networkConfig"`},
	{"SiteConfig", `kind: SiteConfig
spec:
  clusters:
  - nodes:
    - {hostName: a, bmcAddress: "idrac-virtualmedia://[fd00::1]/redfish/v1/Systems/1", bmcCredentialsName: {name: ../x}}`,
		"a", []string{`"credentialsName":"x"`, `"automatedCleaningMode":"disabled"`}, login{}, `5: "../x" cannot name a secret, so it is now "x"`},
	{"ClusterInstance", `kind: ClusterInstance
spec:
  nodes:
  - {hostName: a, bmcAddress: "ipmi://u:hunter2@10.0.0.1", automatedCleaningMode: metadata, ironicInspect: disabled}
---
kind: Secret`,
		"a", []string{`"ipmi://10.0.0.1"`, `"metadata"`, `"inspectionMode":"disabled"`}, login{"u", "hunter2"}, `6: not carried over: a document of kind "Secret"`},
	{"Bifrost inventory", `a:
  driver: Agent_IPMItool
  driver_info: {power: {ipmi_address: "fd00::1", ipmi_port: 6230, ipmi_username: u, ipmi_password: hunter2}}
  properties: {ram: "512", root_device: {wwn: "0x5"}, admin_password: hunter2}
  instance_info: {image_source: "http://u:hunter2@images/a"}`,
		"a", []string{`"ipmi://[fd00::1]:6230"`, `"properties":{"memory_mb":"512","root_device":{"wwn":"0x5"}}`, `"state":"available"`}, login{"u", "hunter2"},
		`2: not carried over: "properties.admin_password"`},
	{"instackenv", `{"nodes": [{"pm_type": "redfish", "pm_addr": "http://10.0.0.1:8000", "pm_system_id": "/redfish/v1/Systems/s",
	"pm_user": "u", "pm_password": " hunter2", "redfish_verify_ca": "false", "mac": ["525400AABBCC"], "cpu": 4}]}`,
		"node-10-0-0-1-8000-s", []string{`"redfish+http://10.0.0.1:8000/redfish/v1/Systems/s"`, `"cpus":4`, `"disableCertificateVerification":true`}, login{"u", " hunter2"},
		"1: a host has no name, so it is named after its BMC"},
	{"instackenv", `nodes: [{name: a, pm_type: pxe_ssh, pm_addr: 10.0.0.1, pm_password: hunter2}]`,
		"a", []string{`"driver":"pxe_ssh"`}, login{}, `1: not carried over: "pm_password"`},
	{`"baremetal create" file`, `chassis:
- nodes:
  - name: a
    driver: idrac
    boot_interface: idrac-redfish-virtual-media
    network_interface: flat
    driver_info: {redfish_address: 10.0.0.1, redfish_username: u, redfish_password: hunter2}
    ports: [{address: "52:54:00:00:00:01", pxe_enabled: false}]
    portgroups: [{ports: [{address: "52:54:00:00:00:02"}]}]`,
		"a", []string{`"idrac-virtualmedia://10.0.0.1"`, `"52:54:00:00:00:02"`, `"ironic":{"interfaces":{"network":"flat"}}`}, login{"u", "hunter2"},
		"8: not carried over: MACs after a host's first, which is taken for the boot MAC"},
	{"CSV file", "Host Name,IP,iDRAC IP,System ID,User,Password,Online,Service Tag,Boot mode\na b,192.0.2.9,10.0.0.1,1,u,hunter2,TRUE,0123,BIOS\n",
		"a-b", []string{`"redfish://10.0.0.1/redfish/v1/Systems/1"`, `"online":true`, `"serviceTag":"0123"`, `"legacy"`}, login{"u", "hunter2"}, `1: not carried over: the column "IP"`},
}

func TestFormats(t *testing.T) {
	for _, test := range formats {
		t.Run(test.format, func(t *testing.T) {
			result := read(t, "in", test.text)
			hosts := hostsOf(t, File{Path: "out.yaml", Data: result.YAML})
			if result.Format != test.format || len(hosts) != 1 || hosts[0].Name != test.host || len(hosts[0].Errors) > 0 {
				t.Fatalf("%s: %+v", result.Format, hosts)
			}
			spec, _ := json.Marshal(hosts[0].Spec)
			for _, part := range test.spec {
				if !strings.Contains(string(spec), part) {
					t.Errorf("%s is not in %s", part, spec)
				}
			}
			if got := (*result.logins)[hosts[0].Spec.BMC.CredentialsName]; got != test.login {
				t.Errorf("login %v, want %v", got, test.login)
			}
			if !slices.ContainsFunc(result.Warnings, func(p inventory.Problem) bool { return fmt.Sprintf("%d: %s", p.Line, p.Message) == test.warning }) {
				t.Errorf("no %q in %v", test.warning, result.Warnings)
			}
			if all := fmt.Sprintf("%s %#v", result.YAML, *result); strings.Contains(all, "hunter2") {
				t.Errorf("the password shows in %s", all)
			}
		})
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "in:1: the file is empty",
		"PK\x03\x04":                    "in:1: this is a workbook",
		"\nkind: BareMetalHost":         "in:2: this file needs no conversion",
		"a: b":                          "in:1: this is not an install-config",
		"a:\n driver: ipmi.":            "in:2: driver: expected the name",
		"nodes: []":                     "lists no hosts",
		"nodes:\n- hunter2":             "in:2: expected the fields of a node",
		"a:\n driver: x\n driver: y":    `in:3: "driver" is given twice`,
		"nodes:\n- pm_addr: 10.0.0.256": "in:2: the BMC's address",
		"nodes:\n- {pm_addr: h, pm_password: &hunter2 }":      "in:2: pm_password",
		"name,bmc,mac\na,h,hunter2":                           "in:2: expected a MAC address",
		"name,bmc,mac\na,h,5.254E+11":                         "in:2: the spreadsheet has rounded the boot MAC",
		"bmc,bmc port\nh,hunter2":                             "in:2: BMC port: expected a whole number",
		"bmc,system id\nhttps://h/redfish/v1/Systems/1,12":    "in:2: the BMC address and the system column",
		"bmc,system id\nhttps://h/b/redfish/v1/Systems/1,2":   "in:2: the BMC address and the system column",
		"name,bmc\n\na,":                                      "in:3: the BMC address is missing",
		"name,bmc,password,\na,h,hun,hunter2":                 "in:2: the row has more cells",
		"title\nname,bmc,password\na,h,\"hunter2\nb,i,p":      "in:3: a quotation mark",
		"name,bmc,BMC IP\na,h,i":                              "in:1: two columns give the BMC address",
		"name,bmc,online\na,h,hunter2":                        "in:2: online: expected true or false",
		"bmc,user,pass,credentials\nh,u,p,c\ni,u,hunter2,c\n": `in:3: the credentials "c" already stand for another`,
	} {
		if _, err := Read("in", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestClashesAreWarnedOfAtTheirLines(t *testing.T) {
	got := fmt.Sprint(read(t, "in.csv", "name,bmc\na,h\nb,i\nc,h\n").Warnings)
	if want := `in.csv:4: warning: correct before use: Host "c": spec.bmc.address: duplicate BMC system: shared with "a"]`; !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestWriteSecrets(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "secrets")
	for range 2 {
		must(t, read(t, "in.csv", "name,bmc,user,password\nb,h,u,p\n").WriteSecrets(dir))
	}
	err := read(t, "in.csv", "name,bmc,user,password\na,i,u,p\nb,h,u,other\n").WriteSecrets(dir)
	if _, absent := os.Stat(filepath.Join(dir, "a-bmc")); err == nil || absent == nil {
		t.Errorf("a clash gave %v, or something was written", err)
	}
	name := filepath.Join(dir, "b-bmc", "password")
	info, err := os.Stat(name)
	must(t, err)
	if data, _ := os.ReadFile(name); string(data) != "p" || info.Mode().Perm() != 0o600 {
		t.Errorf("holds %q with mode %v", data, info.Mode())
	}
}

func TestPublishedFiles(t *testing.T) {
	const dir = "../../../shared/data/inventory"
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Skip("the published files are not here")
	}
	hosts := map[string]int{
		"install-config.yaml": 4, "site2-standard-du.yaml": 4, "test-3node-siteconfig.yaml": 3, "example-standard-clusterinstance.yaml": 7,
		"siteconfig_v1alpha1_clusterinstance.yaml": 1, "baremetal.json.example": 2, "baremetal.yml.example": 2, "create_command.json": 4,
		"instackenv.json.example": 5, "nokia_pod1_settings.yaml": 5, "ironic-active-node-data.json": 1,
	}
	for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		_, name, _ := strings.Cut(entry.Name(), "--")
		result, err := Read(name, data)
		switch {
		case hosts[name] == 0 && name != "hardwareprofile.yaml":
			if err == nil || !strings.Contains(err.Error(), "needs no conversion") {
				t.Errorf("%s: %v", name, err)
			}
		case err != nil:
			if hosts[name] > 0 {
				t.Error(err)
			}
		default:
			loaded := hostsOf(t, File{Path: "out.yaml", Data: result.YAML})
			broken := slices.ContainsFunc(loaded, func(h inventory.Host) bool { return len(h.Errors) > 0 })
			if len(loaded) != hosts[name] || broken != (name == "site2-standard-du.yaml") || strings.Contains(strings.ToLower(string(result.YAML)), "password") {
				t.Errorf("%s: %d hosts\n%s\n%v", name, len(loaded), result.YAML, result.Warnings)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, test := range formats {
		f.Add(test.text)
	}
	f.Add(cleanSheet)
	f.Fuzz(func(t *testing.T, text string) {
		result, err := Read("in", []byte(text))
		if err != nil {
			return
		}
		if documents := strings.Count(string(result.YAML), "\nkind: Host\n"); documents != result.Hosts {
			t.Errorf("%d documents for %d hosts", documents, result.Hosts)
		}
		for name := range *result.logins {
			if !filepath.IsLocal(name) || strings.Contains(name, "/") {
				t.Errorf("the secret %q is not one directory", name)
			}
		}
	})
}
