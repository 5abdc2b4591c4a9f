package redfish

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func firmwareTarget(system string, versions map[string]string) Target {
	asked := target(drift.PartFirmware).at("", system)
	asked.Firmware = versions
	return asked
}

func TestFirmwareCostsOnlyTheRequestsThatItNeeds(t *testing.T) {
	for _, c := range []struct {
		component, want string
		requests        int
	}{
		{"bios", "1.2", 1}, {"bmc", "7.0", 2}, {"nic:B", "2.0", 5}, {"nic:SER2", "2.0", 6}, {"nic:NIC1", "22.1", 9}, {"nic:C", "", 8},
	} {
		b := newBMC()
		b.tree[systemOne] = strings.Replace(b.tree[systemOne], `"Links": {`, `"Links": {"Chassis": ["/redfish/v1/Case"], `, 1)
		b.set("~/Case", `{"NetworkAdapters": "~/Cards"}`)
		b.set("~/Cards", listing("~/Cards/A", "~/Cards/B"))
		b.set("~/Cards/A", `{"Id": "A", "Controllers": [{"FirmwarePackageVersion": "1.0"}]}`)
		b.set("~/Cards/B", `{"Id": "B", "SerialNumber": "SER2  ", "Controllers": [{"FirmwarePackageVersion": "nil"}, {"FirmwarePackageVersion": "2.0"}]}`)
		m := mustRead(t, b.reader(t), firmwareTarget(systemOne, map[string]string{c.component: "9.9"}))
		unlisted := slices.Contains(m.UnlistedFirmware, c.component)
		if got := b.drain(); m.FirmwareVersion(c.component) != c.want || unlisted != (c.want == "") || m.Unread != nil || len(got) != c.requests {
			t.Errorf("%s: got %v, %v by %q", c.component, m.Firmware, m.Unread, got)
		}
	}
}

func TestFirmwareOfTheCapturedVendors(t *testing.T) {
	load(t, "expected.json", new(any))
	for capture, versions := range map[string]map[string]string{
		"ami-nvidia-dgx-h100 DGX":                {"bios": "01.01.03", "bmc": "23.11.20", "nic:DevType7_NIC3": "28.39.1002"},
		"dell-idrac9-r750-fw6 System.Embedded.1": {"bios": "1.8.2", "bmc": "6.00.30.00", "nic:NIC.Embedded.1": "21.80.9", "nic:MT2242XZ00QA": "24.40.1000"},
		"dell-idrac9-r750-fw7 System.Embedded.1": {"nic:NIC.Embedded.1": "22.00.6"},
		"hpe-ilo5-dl385 1":                       {"bios": "2.60", "bmc": "2.72 Sep 04 2022", "nic:DE084000": "24.40.1000", "nic:ILC22602SD": "20.29.1016"},
		"hpe-ilo7-dl380a-gen12 1":                {"bios": "U72 v1.34", "bmc": "1.13.01", "nic:ACA20103D2": "16.28.4000"},
		"lenovo-xcc-sr670v2 1":                   {"bios": "U8E122J-1.51", "bmc": "42S-2.83", "nic:slot-27": "222.0.2.1"},
		"nvidia-bluefield3 Bluefield":            {"bios": "4.9.0-46-g7e3911bd4d", "bmc": "BF-24.10-10", "nic:DPU_NIC": "32.43.1008"},
		"nvidia-gb200 System_0":                  {"bios": "buildbrain-gcid-38635631", "bmc": "GB200Nvl-24.12-8", "nic:CX7_0": "28.42.1234"},
		"supermicro-sys-821ge 1":                 {"bios": "BIOS Date: 08/04/2023 Ver 1.4", "bmc": "11.01.01", "nic:9": "3.50"},
		"supermicro-x10 1":                       {"bios": "1.2", "bmc": "4.0"},
	} {
		name, system, _ := strings.Cut(capture, " ")
		m := mustRead(t, capturedBMC(t, name+".json").reader(t), firmwareTarget(systemsPath+"/"+system, versions))
		for component, want := range versions {
			if have := m.FirmwareVersion(component); !drift.SameVersion(want, have) || drift.SameVersion("99.1", have) || m.Unread != nil {
				t.Errorf("%s: %s is %q, want %q; unread %v", name, component, have, want, m.Unread)
			}
		}
	}
}
