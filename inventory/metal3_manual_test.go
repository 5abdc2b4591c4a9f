package inventory

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
)

const bootMAC = "bootMACAddress: 00:00:5e:00:53:01"

// listedDifferences returns the first cell of each row in the manual's tables: those that are warnings, and those that are notes.
func listedDifferences(t *testing.T) (warned, noted []string) {
	page, err := os.ReadFile("../docs/metal3.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## What differs\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var tables [][]string
	for paragraph := range strings.SplitSeq(section, "\n\n") {
		if rows := strings.Split(strings.TrimSpace(paragraph), "\n"); strings.HasPrefix(paragraph, "|") {
			var cells []string
			for _, row := range rows[2:] {
				cells = append(cells, strings.TrimSpace(strings.ReplaceAll(strings.Split(row, "|")[1], "`", "")))
			}
			tables = append(tables, cells)
		}
	}
	if len(tables) != 2 {
		t.Fatalf("the manual has %d tables of differences", len(tables))
	}
	return tables[0], tables[1]
}

func TestValidateWarnsOfEachDifferenceThatTheManualLists(t *testing.T) {
	const claimed, disk = `a, annotations: {metalsync.io/take-over: "true"`, diskImage + "|" + bySerial
	updates := doc(metal3Version, kindComponents, "a", "updates: [{component: bios, url: 'http://a/b'}]")
	type example struct{ row, metadata, spec, beside, says string }
	examples := []example{
		{row: "A disk image and no rootDeviceHints", spec: diskImage, says: "/dev/sda"},
		{row: "A claim, a disk image and cleaning", metadata: claimed + "}", spec: disk, says: "keeps the data disks"},
		{row: "A network secret without", spec: "preprovisioningNetworkDataName: s", beside: plainSecret("s", "{nmstate: x}"), says: "no key networkData"},
		{row: "A secret of another namespace", metadata: "a, namespace: n", spec: disk + "|userData: {name: u, namespace: o}", says: "own namespace"},
		{row: "no, 0123 or 1.10", spec: disk + "|metaData: {name: s}", beside: plainSecret("s", "{value: 'a: no'}"), says: "stays text"},
		{row: "No namespace", spec: disk + "|userData: {name: u}", beside: plainSecret("u", "{userData: metal3-namespace}"), says: "no namespace"},
		{row: "hardwareRAIDVolumes beside", spec: "raid: {hardwareRAIDVolumes: [], softwareRAIDVolumes: []}", says: "Metal3 ignores"},
		{row: "RAID volumes, and no image", spec: "raid: {softwareRAIDVolumes: [{level: '1'}]}", says: "trusts the host's status"},
		{row: "No architecture", spec: "inspectionMode: disabled|" + bootMAC, says: "the operator's own"},
		{row: "A claim, an image and externallyProvisioned", metadata: claimed + "}", spec: disk + "|externallyProvisioned: true", says: "grant to reimage"},
		{row: "A HostUpdatePolicy", beside: updates + doc(metal3Version, kindUpdatePolicy, "a", "firmwareUpdates: onReboot"), says: "switched on"},
		{row: "A claim and a HostFirmwareComponents", metadata: claimed + "}", beside: updates, says: "counts as flashed"},
		{row: "A claim and detached", metadata: claimed + ", " + detachedAnnotation + ": ''}", says: "detached host"},
		{row: "A query in bmc.address", spec: "bmc: {address: 'redfish://192.0.2.1?a=b', credentialsName: c}", says: "a query"},
		{row: "The annotations to reboot", metadata: "a, annotations: {reboot.metal3.io: ''}", says: "metalsync.io/reboot"},
		{row: "The annotations to reboot", metadata: "a, annotations: {inspect.metal3.io: ''}", says: "metalsync.io/reinspect"},
		{row: "consumerRef", spec: "consumerRef: {name: m}", says: "consumerRef: not acted on"},
		{row: "consumerRef", spec: "networkInterfaces: [{name: a}]", says: "networkInterfaces: not acted on"},
		{row: "consumerRef", beside: doc(metal3Version, "DataImage", "a", "url: http://a/b"), says: `"DataImage": not acted on`},
		{row: "consumerRef", beside: doc(metal3Version, "PreprovisioningImage", "a", "architecture: x86_64"), says: `"PreprovisioningImage": not acted on`},
	}
	warned, _ := listedDifferences(t)
	for _, row := range warned {
		if !slices.ContainsFunc(examples, func(e example) bool { return strings.HasPrefix(row, e.row) }) {
			t.Errorf("the manual lists %q, and no example shows its warning", row)
		}
	}
	for _, e := range examples {
		if !slices.ContainsFunc(warned, func(row string) bool { return strings.HasPrefix(row, e.row) }) {
			t.Errorf("the manual does not list %q", e.row)
		}
		if !strings.HasPrefix(e.spec, "bmc:") {
			e.spec = bmcAt(1) + "|" + e.spec
		}
		inv := load(t, files{"h.yaml": metal3Doc(cmp.Or(e.metadata, "a"), strings.Split(e.spec, "|")...) + e.beside})
		wantProblems(t, inv, "warning*"+e.says)
	}
}

func TestTheNotesNameEachOtherDifferenceAndItsHosts(t *testing.T) {
	inv := load(t, files{"h.yaml": metal3Doc("plain", bmcAt(1), "inspectionMode: disabled", bootMAC, "architecture: x86_64") +
		metal3Doc("mirror", bmcAt(2), diskImage, "raid: {softwareRAIDVolumes: [{level: '1', rootVolume: true}]}") +
		metal3Doc("gone, annotations: {metalsync.io/state: released}", bmcAt(3)) + hostDoc("own", bmcAt(4))})
	wantProblems(t, inv)
	notes := inv.Notes()
	if len(notes) != 2 {
		t.Fatalf("got %v", notes)
	}
	wantEqual(t, notes[0].Hosts, []string{"mirror", "plain"})
	wantEqual(t, notes[1].Hosts, []string{"plain"})

	_, noted := listedDifferences(t)
	if !strings.HasPrefix(noted[0], "Software RAID") || !strings.Contains(notes[1].Message, "software RAID") {
		t.Errorf("the manual has %q, and the note %q", noted[0], notes[1].Message)
	}
	_, subjects, _ := strings.Cut(notes[0].Message, ": ")
	subjects, _, _ = strings.Cut(subjects, ". See ")
	wantEqual(t, subjects, strings.ToLower(strings.Join(noted[1:], "; ")))

	wantEqual(t, load(t, files{"h.yaml": hostDoc("own", bmcAt(4))}).Notes(), nil)
}
