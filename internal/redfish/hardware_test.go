package redfish

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

var hardware = []drift.Part{drift.PartProcessors, drift.PartMemory, drift.PartDrives, drift.PartAdapters, drift.PartPowerSupplies}

func partLines(m drift.Machine) (lines []string) {
	for _, p := range m.Parts {
		lines = append(lines, fmt.Sprintf("%s|%s|%s|%s|%s|%s|%d", p.Kind, p.Slot, p.Model, p.Serial, p.Firmware, p.Health, p.Size))
	}
	return lines
}

// The captures show power supplies only by their firmware.
func TestPartsOfEveryCapturedSystem(t *testing.T) {
	// Each has the number of CPUs, memory modules, drives, NICs and GPUs, and then the slots of those that have failed.
	want := map[string]string{
		"ami-nvidia-dgx-h100 DGX": "2 32 10 12 8", "ami-nvidia-dgx-h100 HGX_Baseboard_0": "0 8 0 0 8",
		"dell-idrac9-r750-fw6 System.Embedded.1": "2 16 3 4 1", "dell-idrac9-r750-fw7 System.Embedded.1": "2 8 2 3 0",
		"dmtf-public-bladed 529QB9450R6": "1 0 2 0 0", "dmtf-public-bladed 529QB9451R6": "1 0 2 0 0",
		"dmtf-public-bladed 529QB9452R6": "1 0 2 0 0", "dmtf-public-bladed 529QB9453R6": "1 0 2 0 0",
		"dmtf-public-composability ComposedSystem": "2 4 2 1 0", "dmtf-public-composability ComposedSystem2": "2 4 1 2 0",
		"dmtf-public-composability SystemAfterAddResourceAction": "1 1 2 1 0", "dmtf-public-composability SystemAfterResourceBlock": "1 1 1 1 0",
		"dmtf-public-composability SystemPreResourceBlock": "1 1 1 1 0",
		"dmtf-public-rackmount1 437XR1138R2":               "1 3 2 2 0 SATA Bay 2",
		"hpe-ilo5-dl385 1":                                 "2 16 18 3 0 Box 2:Bay 5", "hpe-ilo7-dl380a-gen12 1": "2 16 6 5 4",
		"lenovo-xcc-sr670v2 1": "2 16 4 2 8", "nvidia-bluefield3 Bluefield": "0 0 0 1 0",
		"nvidia-gb200 HGX_Baseboard_0": "2 6 0 0 4", "nvidia-gb200 System_0": "2 2 9 6 4",
		"supermicro-sys-821ge 1": "2 32 8 10 8", "supermicro-x10 1": "1 4 0 4 0",
	}
	supplies := map[string]string{
		"ami-nvidia-dgx-h100 DGX": "PSU_0 PSU_1 PSU_2 PSU_3 PSU_4 PSU_5", "lenovo-xcc-sr670v2 1": "PSU1 PSU2 PSU3 PSU4",
		"dell-idrac9-r750-fw6 System.Embedded.1": "PSU.Slot.1 PSU.Slot.2", "dell-idrac9-r750-fw7 System.Embedded.1": "PSU.Slot.1 PSU.Slot.2",
		"hpe-ilo5-dl385 1": "Bay 1 Bay 2", "hpe-ilo7-dl380a-gen12 1": "Bay 1 Bay 2 Bay 3 Bay 4 Bay 5",
		"supermicro-sys-821ge 1": "PowerSupply1 PowerSupply2 PowerSupply3 PowerSupply4 PowerSupply5 PowerSupply6 PowerSupply7 PowerSupply8",
	}
	var expected map[string]struct{ Systems map[string]struct{} }
	load(t, "expected.json", &expected)
	for name, tree := range expected {
		r := capturedBMC(t, name).reader(t)
		for path := range tree.Systems {
			m, key := mustRead(t, r, target(hardware...).at("", path)), strings.TrimSuffix(name, ".json")+" "+strings.TrimPrefix(path, systemsPath+"/")
			counts, failed := map[drift.PartKind]int{}, ""
			var slots []string
			for _, p := range m.Parts {
				if p.Kind == drift.KindPowerSupply {
					slots = append(slots, p.Slot)
				}
				if counts[p.Kind]++; p.Failed() {
					failed += " " + p.Slot
				}
				if strings.Contains(p.Slot, " #") {
					t.Errorf("%s: no name of its own was found for %v", key, p)
				}
			}
			if got := fmt.Sprint(counts["cpu"], counts["memory"], counts["drive"], counts["nic"], counts["gpu"]) + failed; got != want[key] {
				t.Errorf("%s has %s, want %s:\n%s", key, got, want[key], strings.Join(partLines(m), "\n"))
			}
			if slices.Sort(slots); strings.Join(slots, " ") != supplies[key] {
				t.Errorf("%s has the supplies %q", key, slots)
			}
			maps.DeleteFunc(m.Unread, func(part drift.Part, _ string) bool { return m.Refusals[part].Absent() })
			if len(m.Unread) > 0 {
				t.Errorf("%s: unread: %v", key, m.Unread)
			}
		}
	}
}

func serverWithParts() *fakeBMC {
	b := newBMC()
	b.set("~/Systems/1", `{"Id": "1", "PowerState": "On", "Processors": {"@odata.id": "~/CPUs"}, "Memory": {"@odata.id": "~/Memory"},
		"Storage": {"@odata.id": "~/Storage"}, "SimpleStorage": {"@odata.id": "~/Simple"}, "LogServices": {"@odata.id": "~/Logs"},
		"MemorySummary": {"Status": {"HealthRollup": "Critical"}}, "BootProgress": {"LastState": "None", "LastStateTime": "2030-01-01T02:00:00+01:00"},
		"Links": {"Chassis": [{"@odata.id": "~/Chassis/1"}], "ManagedBy": [{"@odata.id": "~/Managers/1"}]}}`)
	b.set("~/CPUs", listing("~/CPUs/1", "~/CPUs/2", "~/CPUs/3", "~/CPUs/4"))
	b.set("~/CPUs/1", `{"Id": "1", "Socket": "CPU 1", "Model": "Fast  ", "SerialNumber": "N/A", "Status": {"Health": "ok", "HealthRollup": "Warning"}}`)
	b.set("~/CPUs/2", `{"Id": "2", "Socket": "CPU 2", "Status": {"State": "Absent"}}`)
	b.set("~/CPUs/3", `{"Id": "G", "ProcessorType": "GPU", "PartNumber": "P-1", "SerialNumber": 1325, "FirmwareVersion": "9.1"}`)
	b.set("~/CPUs/4", `{"Id": "4", "ProcessorType": "FPGA"}`)
	b.set("~/Memory", listing("~/Memory/1", "~/Memory/2", "~/Memory/3"))
	b.set("~/Memory/1", `{"Id": "1", "DeviceLocator": "A1", "CapacityMiB": "1024", "SerialNumber": "M1", "Status": {"Health": "Unknown"}}`)
	b.set("~/Memory/2", `{"Id": "2", "DeviceLocator": "A2", "CapacityMiB": 0, "Status": {"Health": "OK"}}`)
	b.set("~/Memory/3", `{"Id": "3", "DeviceLocator": "A3\n| x", "CapacityMiB": 0, "Status": {"State": "Disabled", "Health": "Critical"}}`)
	b.set("~/Storage", listing("~/Storage/a", "~/Storage/b"))
	for _, c := range []string{"a", "b"} {
		b.set("~/Storage/"+c, `{"Drives": [{"@odata.id": "~/Storage/`+c+`/Drives/0"}]}`)
		b.set("~/Storage/"+c+"/Drives/0", `{"@odata.id": "~/Storage/`+c+`/Drives/0", "Id": "0", "SerialNumber": "D`+c+`", "Revision": "r", "CapacityBytes": 5,
			"FailurePredicted": `+fmt.Sprint(c == "b")+`, "Status": {"Health": "OK"}}`)
	}
	b.set("~/Simple", listing("~/Simple/1"))
	b.set("~/Simple/1", `{"Devices": [{"Name": "Bay 1", "Model": "M"}, {"Name": "Bay 2", "Status": {"State": "Absent"}}]}`)
	b.set("~/Chassis/1", `{"NetworkAdapters": {"@odata.id": "~/Cards"}, "Power": {"@odata.id": "~/Power"}, "PowerSubsystem": {"@odata.id": "~/Subsystem"}}`)
	b.set("~/Cards", listing("~/Cards/1"))
	b.set("~/Cards/1", `{"Id": "1", "SerialNumber": "N1", "Controllers": [{"FirmwarePackageVersion": "22", "Location": {"PartLocation": {"ServiceLabel": "PCIe 4"}}}]}`)
	b.set("~/Power", `{"PowerSupplies": [{"MemberId": "0", "Name": "PSU", "SerialNumber": "P0"}, {"MemberId": "1", "Name": "PSU", "Status": {"Health": "Warning"}}, null]}`)
	b.set("~/Subsystem", `{"PowerSupplies": {"@odata.id": "~/Supplies"}}`)
	b.set("~/Supplies", listing("~/Supplies/1"))
	b.set("~/Supplies/1", `{"Id": "1", "Name": "Bay 1", "SerialNumber": "P0", "FirmwareVersion": "1.0"}`)
	return b
}

func TestParts(t *testing.T) {
	m := mustRead(t, serverWithParts().reader(t), target(hardware...))
	want := []string{
		"drive|a/Drives/0||Da|r|OK|5", "drive|b/Drives/0||Db|r|Warning|5", "memory|A1||M1|||1073741824", "memory|A3 | x||||Critical|0",
		"cpu|CPU 1|Fast|||OK|0", "gpu|G|P-1|1325|9.1||0", "power-supply|0||P0|||0", "power-supply|1||||Warning|0", "nic|PCIe 4||N1|22||0",
	}
	if got := partLines(m); !slices.Equal(got, want) || len(m.Unread) > 0 || m.PartsHealth != "Critical" {
		t.Errorf("got %q, %v, %q", got, m.Unread, m.PartsHealth)
	}
}

func TestPartsAreSoughtElsewhereOnlyWhereTheyAreNotOffered(t *testing.T) {
	for _, c := range []struct {
		path   string
		status int
		part   drift.Part
		want   []string
	}{
		{"Storage", http.StatusNotFound, drift.PartDrives, []string{"drive|Bay 1|M||||0"}},
		{"Storage", http.StatusServiceUnavailable, drift.PartDrives, nil},
		{"Power", http.StatusNotFound, drift.PartPowerSupplies, []string{"power-supply|Bay 1||P0|1.0||0"}},
		{"Power", http.StatusInternalServerError, drift.PartPowerSupplies, nil},
		{"Cards", http.StatusInternalServerError, drift.PartAdapters, nil},
	} {
		b := serverWithParts()
		b.fail(rootPath+c.path, c.status, "")
		m := mustRead(t, b.reader(t), target(c.part))
		if got := partLines(m); !slices.Equal(got, c.want) || (m.Unread[c.part] != "") != (c.want == nil) {
			t.Errorf("with %d for %s: got %q, %v", c.status, c.path, got, m.Unread)
		}
	}
}

func TestMemoryIsOneRequestWithExpand(t *testing.T) {
	b := serverWithParts()
	b.set("~", `{"ProtocolFeaturesSupported": {"ExpandQuery": {"NoLinks": true}}}`)
	b.set("~/Memory?$expand=.", `{"Members": [{"@odata.id": "~/Memory/1", "Id": "1"}, {"@odata.id": "~/Memory/2", "Id": "2"}]}`)
	m := mustRead(t, b.reader(t), target(drift.PartMemory))
	requests := slices.DeleteFunc(b.drain(), func(r string) bool { return !strings.Contains(r, "Memory") })
	if len(m.Parts) != 2 || len(requests) != 1 {
		t.Errorf("%d parts in %q", len(m.Parts), requests)
	}
}

// logPage lists the entries from one number to another, a minute apart. Only the 150th is a fault.
func logPage(from, to int, more string) string {
	var members []string
	for n, step := from, min(max(to-from, -1), 1); n != to+step; n += step {
		severity := map[bool]string{false: "OK", true: "Critical"}[n == 150]
		members = append(members, fmt.Sprintf(`{"@odata.id": "~/Log/%d", "Id": "%[1]d", "Created": %q, "Severity": %q, "Message": "entry %[1]d"}`,
			n, time.Date(2030, 1, 1, 0, n, 0, 0, time.UTC).Format(time.RFC3339), severity))
	}
	return `{"Members@odata.count": 180, ` + more + ` "Members": [` + strings.Join(members, ",") + `]}`
}

func TestTheEndOfALogIsFoundInEitherOrder(t *testing.T) {
	next := func(page string) string { return `"Members@odata.nextLink": "~/` + page + `",` }
	for name, pages := range map[string]map[string]string{
		"oldest first": {"Log": logPage(1, 180, "")},
		"newest first": {"Log": logPage(180, 131, next("Unasked"))},
		"with $skip":   {"Log": logPage(1, 50, next("Unasked")), "Log?$skip=130": logPage(131, 180, "")},
		"page by page": {"Log": logPage(1, 60, next("Two")), "Two": logPage(61, 120, next("Three")), "Three": logPage(121, 180, "")},
	} {
		b := serverWithParts()
		b.set("~/Logs", listing("~/Logs/AuditLog", "~/Logs/SEL"))
		b.set("~/Logs/SEL", `{"Entries": {"@odata.id": "~/Log"}}`)
		for path, body := range pages {
			b.set("~/"+path, body)
		}
		m := mustRead(t, b.reader(t), target(drift.PartLog))
		fault := drift.LogEntry{At: time.Date(2030, 1, 1, 2, 30, 0, 0, time.UTC), Severity: "Critical", Message: "entry 150"}
		if len(m.Log) != 21 || m.Log[0] != fault || m.Log[1].Message != "entry 161" || m.Log[20].Message != "entry 180" || len(m.Unread) > 0 {
			t.Errorf("%s: got %v, %v", name, m.Log, m.Unread)
		}
		if want := (drift.BootProgress{State: "None", At: time.Date(2030, 1, 1, 1, 0, 0, 0, time.UTC)}); *m.BootProgress != want {
			t.Errorf("%s: boot progress %v", name, m.BootProgress)
		}
	}
}

func TestAManagersLogOfLinksIsBounded(t *testing.T) {
	b := serverWithParts()
	b.set("~/Logs", listing())
	b.set("~/Managers/1", `{"LogServices": {"@odata.id": "~/Own"}}`)
	b.set("~/Own", listing("~/Own/Sel"))
	b.set("~/Own/Sel", `{"Entries": {"@odata.id": "~/Log"}}`)
	b.set("~/Log", listing("~/Log/1"))
	b.set("~/Log/1", `{"Created": "9999-12-31T23:59:59-10:00", "Message": "a\u001b[2J\nb`+strings.Repeat("x", 5000)+`"}`)
	m := mustRead(t, b.reader(t), target(drift.PartLog))
	if len(m.Log) != 1 || !strings.HasPrefix(m.Log[0].Message, "a [2J bx") || len(m.Log[0].Message) > 260 || !m.Log[0].At.IsZero() {
		t.Errorf("got %v", m.Log)
	}

	b.set("~/Log", logPage(1, 2, `"Members@odata.nextLink": "~/Log",`))
	if m := mustRead(t, b.reader(t), target(drift.PartLog)); len(m.Log) > 0 || !strings.Contains(m.Unread[drift.PartLog], "over 8 pages away") {
		t.Errorf("a log without end gave %v, %v", m.Log, m.Unread)
	}
}

func TestABladeHasTheSuppliesOfItsEnclosure(t *testing.T) {
	for links, want := range map[string]int{`"PoweredBy": [{"@odata.id": "~/Power#/PowerSupplies/0"}],`: 2, "": 0} {
		b := serverWithParts()
		b.set("~/Chassis/1", `{"Links": {`+links+` "ContainedBy": {"@odata.id": "~/Enclosure"}}}`)
		b.set("~/Enclosure", `{"Power": {"@odata.id": "~/Power"}}`)
		if m := mustRead(t, b.reader(t), target(drift.PartPowerSupplies)); len(m.Parts) != want {
			t.Errorf("with %q: got %q, %v", links, partLines(m), m.Unread)
		}
	}
}

func TestOnlyTheSoleServerHasTheGPUsOfATray(t *testing.T) {
	for want, systems := range [][]string{{"~/Systems/1", "~/Systems/2", "~/Systems/HGX_0"}, {"~/Systems/1", "~/Systems/HGX_0"}} {
		b := serverWithParts()
		b.set("~/Systems", listing(systems...))
		b.set("~/CPUs", listing("~/CPUs/1"))
		b.set("~/Systems/HGX_0", `{"Processors": {"@odata.id": "~/Tray"}}`)
		b.set("~/Tray", listing("~/CPUs/1", "~/CPUs/3"))
		if m := mustRead(t, b.reader(t), target(drift.PartProcessors).at("", systemsPath+"/1")); len(m.Parts) != 1+want || len(m.Unread) > 0 {
			t.Errorf("of %q: got %q, %v", systems, partLines(m), m.Unread)
		}
	}
}

func TestHowTheSystemReachesADrive(t *testing.T) {
	const inVolume = `"Links": {"Volumes": [{"@odata.id": "~/Volumes/Disk.0"}]}`
	const volume = "/redfish/v1/Volumes/Disk.0"
	const ready = `"Oem": {"Dell": {"DellPhysicalDisk": {"RaidStatus": "Ready"}}}`
	for _, c := range []struct {
		drive, neighbour, raid string
		want                   drift.Disk
	}{
		{drive: `"Protocol": "NVMe", "HotspareType": "None"`, want: drift.Disk{NVMe: true}},
		{drive: `"Protocol": "NVMe"`, raid: `"RAID1"`},
		{drive: `"HotspareType": "Dedicated", ` + inVolume, want: drift.Disk{InVolume: true, Withheld: true, Volumes: volume}},
		{drive: `"Status": {"State": "StandbySpare"}`, want: drift.Disk{Withheld: true}},
		{drive: `"Model": "Virtual CDROM0 Device", "SerialNumber": "N/A"`, want: drift.Disk{Virtual: true}},
		{drive: ready, want: drift.Disk{Withheld: true}},
		{drive: `"Id": "Disk.0", ` + ready + ", " + inVolume, want: drift.Disk{InVolume: true, OwnVolume: true, Slot: "Disk.0"}},
		{drive: `"Id": "0"`, neighbour: ", " + inVolume, want: drift.Disk{Unassigned: true}},
	} {
		b := serverWithParts()
		b.set("~/Storage", listing("~/Storage/a"))
		b.set("~/Storage/a", `{"StorageControllers": [{"SupportedRAIDTypes": [`+c.raid+`]}], "Drives": [{"@odata.id": "~/D/0"}, {"@odata.id": "~/D/1"}]}`)
		b.set("~/D/0", `{"@odata.id": "~/D/0", `+c.drive+"}")
		c.want.Slot = cmp.Or(c.want.Slot, "0")
		b.set("~/D/1", `{"Id": "1"`+c.neighbour+"}")
		if m := mustRead(t, b.reader(t), target(drift.PartDisks)); len(m.Drives) != 2 || m.Drives[0] != c.want {
			t.Errorf("%+v: got %+v", c, m.Drives)
		}
	}
}

func TestPartsThatOnlyTheirFirmwareLeadsTo(t *testing.T) {
	b := serverWithParts()
	b.set("~", `{"Systems": {"@odata.id": "~/Systems"}, "UpdateService": {"@odata.id": "~/Update"}}`)
	b.set("~/Systems/1", `{"Id": "1", "PowerState": "On", "Manufacturer": "Supermicro", "Links": {"Chassis": [{"@odata.id": "~/Chassis/1"}]}}`)
	b.set("~/Chassis/1", `{"Power": {"@odata.id": "~/Nowhere"}}`)
	b.set("~/Update", `{"FirmwareInventory": {"@odata.id": "~/F"}}`)
	b.set("~/F", listing("~/F/GPU1", "~/F/GPU2", "~/F/PSU1", "~/F/Previous-1__PSU.Slot.1"))
	for _, id := range []string{"GPU1", "GPU2", "PSU1", "Previous-1__PSU.Slot.1"} {
		b.set("~/F/"+id, `{"Id": "`+id+`", "Version": "9", "Status": {"Health": "OK"}, "RelatedItem": [{"@odata.id": "~/Devices/`+id+`"}]}`)
	}
	b.set("~/Devices/GPU1", `{"Model": "H", "SerialNumber": "G1", "Status": {"Health": "Critical"}}`)
	m := mustRead(t, b.reader(t), target(drift.PartProcessors, drift.PartPowerSupplies))
	if got, want := partLines(m), []string{"gpu|GPU1|H|G1|9|Critical|0", "gpu|GPU2|||9||0", "power-supply|PSU1|||9||0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, m.Unread)
	}

	b.fail(rootPath+"Devices/GPU1", http.StatusServiceUnavailable, "")
	if m := mustRead(t, b.reader(t), target(drift.PartProcessors)); m.Unread[drift.PartProcessors] == "" {
		t.Errorf("%q passes for the whole list", partLines(m))
	}
}
