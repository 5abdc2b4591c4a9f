package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

func TestNoColumnIsGuessed(t *testing.T) {
	const noBMC = "in.csv:1: the sheet has no BMC column"
	for text, want := range map[string]string{
		"hostname,mac,ip_address,gateway\na,,192.0.2.1,192.0.2.2": noBMC + `: "ip_address" may be the host's own`,
		"name,Mgmt IP,user\na,192.0.2.1,u":                        noBMC,
		"name,url\na,https://wiki.example.com":                    noBMC,
		"name,address\na,ipmi://h\nb,192.0.2.1":                   noBMC,
		"name,ip,bmc type\na,192.0.2.1,ipmi":                      noBMC,
		"name,address,protocol\na,192.0.2.1,ssh":                  noBMC,
		"name,PM\na,alex":                                         noBMC,
		"name,业务IP\na,192.0.2.1":                                  noBMC,
		"name,mac\na,":                                            noBMC,
		"name,iLO\na,5":                                           "in.csv:2: BMC address: expected an address",
		"name,bmc,protocol\na,ipmi://h,redfish":                   "in.csv:2: the BMC address and the protocol column",
		"name,bmc,rack,label:rack\na,h,1,2":                       `two columns give the label "rack"`,
		"name,bmc\n${NAME},h":                                     "in.csv:2: the name has a placeholder",
		"$ANSIBLE_VAULT;1.1;AES256\n6162":                         "in.csv:1: the file is still encrypted",
	} {
		if _, err := Read("in.csv", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestEachSettingIsKeptOrNamed(t *testing.T) {
	const mac = "00:00:5e:00:53:01"
	const node = "a:\n  driver: ipmi\n  driver_info: {ipmi_address: h}\n  "
	for _, c := range []struct{ text, kept, absent, named string }{
		{"name,address\na,redfish://h", "address: redfish://h", "", ""},
		{`{"nodes": [{"name": "a", "pm_type": "ipmi", "pm_addr": "h", "pm_port": 6230.0}]}`, "ipmi://h:6230", "", ""},
		{"name,IP (OS),IP (iDRAC),MAC (iDRAC)\na,192.0.2.1,h," + mac, "ipmi://h", mac, `"MAC (iDRAC)"`},
		{"name,bmc,MAC (PXE NIC),Serial (chassis)\na,h," + mac + ",S1", mac, "S1", `"Serial (chassis)"`},
		{"name,bmc,serial,SERVICE_TAG\na,h,S1,T1", "serial: S1\n    serviceTag: T1", "", ""},
		{"name,bmc,Boot mode (UEFI or BIOS)\na,h,BIOS", "bootMode: legacy", "", ""},
		{"name,bmc,Driver (ipmi/redfish)\na,h,redfish", "redfish://h", "", ""},
		{"name,bmc,Insecure (Redfish only),Root device (disk)\na,h,yes,/dev/sdb", "Verification: true\n  rootDeviceHints", "", ""},
		{"Hostname (OS),bmc,MAC (on-board)\nweb,h," + mac, "name: web\nspec:\n  bmc:\n    address: ipmi://h\n    credentialsName: web-bmc\n  bootMAC", "", ""},
		{"name,bmc,Image (OS),format\na,h,http://i/a.iso,live-iso", "http://i/a.iso", "", ""},
		{"name,bmc,Image (BIOS)\na,h,http://i/a.bin", "", "a.bin", `"Image (BIOS)"`},
		{"name,address,protocol\na,192.0.2.1,ipmi", "ipmi://192.0.2.1", "", ""},
		{"name,Mgmt IP,system id\na,192.0.2.1,1", "redfish://192.0.2.1/redfish/v1/Systems/1", "", ""},
		{"name,,bmc\na,spare,h", "", "spare", "column 2, which has no heading"},
		{"name,ip,bmc,user,password\na,192.0.2.1,h,u,p", "", "", `"password" is taken for the BMC's`},
		{"name,bmc,labels\na,h,k=v|l=w", "k: v\n    l: w", "", ""},
		{node + "properties: {capabilities: 'boot_mode:uefi', vendor: x}", "bootMode: UEFI", "", "properties.vendor"},
		{node + "properties: {capabilities: 'a:b,boot_mode:bios'}", "bootMode: legacy", "", ""},
		{"a: {driver: ipmi, driver_info: {ipmi_address: h, ipmi_port: 6230.0}}", "ipmi://h:6230\n", "", ""},
		{node + "management_interface: noop", "", "", "management_interface"},
		{node + "instance_info: {image_checksum: abc}", "", "abc", "instance_info.image_checksum"},
		{"a: {driver: redfish, driver_info: {redfish_address: h, redfish_port: 8443}}", "", "8443", "redfish_port"},
		{"kind: SiteConfig\nspec:\n  biosConfigRef: {filePath: b}\n  clusters: [nodes: [{hostName: a, bmcAddress: h}]]", "online: true", "", "spec.biosConfigRef"},
		{"kind: ClusterInstance\nspec: {cpuArchitecture: aarch64, nodes: [{hostName: a, bmcAddress: h}]}", "architecture: aarch64", "", "add externallyProvisioned"},
		{"kind: ClusterInstance\nspec: {nodes: [{hostName: a, bmcAddress: h, templateRefs: [name: ibi-node-templates-v1]}]}", "externallyProvisioned: true", "online", "templateRefs"},
	} {
		result := read(t, "in", c.text)
		text, warnings := string(result.YAML), fmt.Sprint(result.Warnings)
		if !strings.Contains(text, c.kept) || c.absent != "" && strings.Contains(text, c.absent) || !strings.Contains(warnings, c.named) {
			t.Errorf("%q gives\n%s%s", c.text, text, warnings)
		}
	}
}

func TestALoginThatOnlyStandsInIsNotWritten(t *testing.T) {
	for _, password := range []string{"'{{ vault_bmc }}'", "${PW}", "!vault |\n      $ANSIBLE_VAULT;1.1;AES256\n      6162", "'ENC[AES256_GCM,data:eA==]'"} {
		result := read(t, "in.yaml", "a:\n  driver: ipmi\n  driver_info:\n    ipmi_address: h\n    ipmi_username: u\n    ipmi_password: "+password)
		if result.Secrets != 0 || !strings.Contains(fmt.Sprint(result.Warnings), "not carried over: a login whose") {
			t.Errorf("%s: %d secrets, %v", password, result.Secrets, result.Warnings)
		}
	}
}

func TestEachSiteKeepsItsOwnSecretAndItsTemplatesDefaults(t *testing.T) {
	site := func(name, more string) string {
		return "---\nkind: ClusterInstance\nspec:\n  clusterName: " + name + "\n  nodes:\n  - {bmcAddress: 'redfish://" + name + "', bmcCredentialsName: {name: c}, " + more + "}\n"
	}
	result := read(t, "in.yaml", site("east", "hostName: n1")+site("west", "hostName: n1")+site("far", "hostName: n2, hostRef: {namespace: pool}"))
	var got []string
	for _, h := range hostsOf(t, File{Path: "out.yaml", Data: result.YAML}) {
		got = append(got, h.Name+" in "+h.Namespace)
		if s := h.Spec; len(h.Errors) > 0 || !s.BMC.DisableCertificateVerification || !*s.Online || s.BootMode != inventory.UEFI || h.Labels["role"] != "master" {
			t.Errorf("got %+v", h)
		}
	}
	if want := "[east~n1 in east n2 in pool west~n1 in west]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
