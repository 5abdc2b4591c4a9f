package scenario

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// withServicing is the first Ironic that can change a running host.
var withServicing = sim.IronicOptions{Microversion: 87}

// withFlashing is the first Ironic that can flash one.
var withFlashing = sim.IronicOptions{Microversion: 91}

func sriovOn() map[string]string { return map[string]string{"SriovGlobalEnable": "Enabled"} }

func TestBIOSIsSetBeforeTheFirstDeploymentAndOnSpares(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a, spare := w.Add("a", "v1.qcow2", sim.MachineSpec{}), w.Add("spare", "", sim.MachineSpec{})
	a.BIOS = map[string]string{"SriovGlobalEnable": "Enabled", "LogicalProc": "Enabled"}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync", "spare": "in-sync"})
	spare.BIOS = sriovOn()
	w.Expect(applyAsPlanned(w), verdicts{"spare": "in-sync"})
	for _, host := range []*Host{a, spare} {
		if got := host.Machine.State(); got.BIOS["SriovGlobalEnable"] != "Enabled" || got.Wipes != 1 || timesAsked(w, got.Name+" clean") != 1 {
			t.Errorf("%s has %v after %d wipes: %q", got.Name, got.BIOS, got.Wipes, w.Writes(0))
		}
	}
	w.Quiet()
}

func TestBIOSNumbersAndBooleansKeepTheirTypes(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{BIOS: map[string]string{"PowerOnDelay": "60", "QuietBoot": "true", "AssetTag": "none"}})
	a.BIOS = map[string]string{"PowerOnDelay": "120", "QuietBoot": "false", "AssetTag": "4711"}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State().BIOS; !maps.Equal(got, a.BIOS) {
		t.Error(got)
	}
	w.Quiet()
}

func TestIncident20PendingBIOSSettingGetsItsReboot(t *testing.T) {
	w, a := running(t, withServicing)
	a.BIOS = sriovOn()
	a.Machine.Change(func(s *sim.State) { s.PendingBIOS = sriovOn() })
	w.Commit()
	expectFinding(t, w.Plan().Report.Host("a"), drift.Finding{Code: "bios-pending", Field: "SriovGlobalEnable", Git: "Enabled", BMC: "Disabled"})
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.BIOS["SriovGlobalEnable"] != "Enabled" || got.Running != a.Image.URL || got.Installs != 1 {
		t.Errorf("%+v", got)
	}
	w.Quiet()
}

func TestIncident20BIOSSettingThatNeverTakesIsStuck(t *testing.T) {
	for name, tc := range map[string]struct {
		options    sim.IronicOptions
		image, ask string
	}{
		"cleaning that hides its failure": {sim.IronicOptions{}, "", "a clean"},
		"cleaning":                        {withServicing, "", "a clean"},
		"the first servicing":             {withServicing, "v1.qcow2", "a service"},
		"the newest servicing":            {sim.IronicOptions{Microversion: sim.NewestMicroversion}, "v1.qcow2", "a service"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, tc.options)
			a := w.Add("a", tc.image, sim.MachineSpec{})
			w.Apply()
			a.BIOS = sriovOn()
			a.Machine.SetFaults(sim.Faults{BIOSNeverApplies: true})
			for range 2 {
				report := w.Apply()
				w.Expect(report, verdicts{"a": "stuck settings-failed"})
				expectFinding(t, report.Host("a"), drift.Finding{Code: "bios-pending", Field: "SriovGlobalEnable", Git: "Enabled", BMC: "Disabled"})
			}
			if got := timesAsked(w, tc.ask); got != w.Options.Policy.Attempts {
				t.Errorf("%d attempts: %q", got, w.Writes(0))
			}
			w.Quiet()
			a.Machine.SetFaults(sim.Faults{})
			a.Retry = "1"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			if got := a.Machine.State(); got.Wipes != 1 || got.Installs > 1 {
				t.Errorf("%d wipes and %d installs: %q", got.Wipes, got.Installs, w.Writes(0))
			}
			w.Quiet()
		})
	}
}

func TestFailedServicingCanBeReverted(t *testing.T) {
	for _, version := range []int{87, sim.NewestMicroversion} {
		w, a := running(t, sim.IronicOptions{Microversion: version})
		a.BIOS = sriovOn()
		a.Machine.SetFaults(sim.Faults{BIOSNeverApplies: true})
		w.Expect(w.Apply(), verdicts{"a": "stuck settings-failed"})
		a.BIOS = nil
		// An older Ironic has no way back to active but a servicing that works.
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		if got := a.Machine.State(); got.Running != a.Image.URL || got.Installs != 1 {
			t.Errorf("%+v", got)
		}
		w.Quiet()
	}
}

func TestUnknownBIOSAttributeIsRefusedBeforeAnyReboot(t *testing.T) {
	w, a := running(t, withServicing)
	before := a.Machine.State().Writes
	a.BIOS = map[string]string{"SriovGlobalEnabel": "Enabled"}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked unsupported"})
	if got := report.Host("a").Message; !strings.Contains(got, "SriovGlobalEnabel") || a.Machine.State().Writes != before {
		t.Error(got)
	}
	w.Quiet()
}

func TestSecretBIOSAttributesAreNeverPrinted(t *testing.T) {
	for _, faults := range []sim.Faults{{}, {BIOSNeverApplies: true}} {
		for _, secret := range []string{"hunter2hunter2", "it's hunter2, ok"} {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{BIOS: map[string]string{"SriovGlobalEnable": "Disabled", "SetupPassword": "hunter1"}})
			a.BIOS = map[string]string{"SriovGlobalEnable": "Enabled", "SetupPassword": secret}
			a.Machine.SetFaults(faults)
			w.Commit()
			said, err := json.Marshal([]*drift.Report{w.Plan().Report, w.Apply()})
			w.Must(err)
			said = append(said, statusHistory(w)...)
			if strings.Contains(string(said), "hunter") {
				at := strings.Index(string(said), "hunter")
				t.Errorf("with %+v: %s", faults, said[max(at-200, 0):at+20])
			}
			if !faults.BIOSNeverApplies {
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
				if a.Machine.State().BIOS["SetupPassword"] != secret {
					t.Error("the password was not set")
				}
			}
			w.Quiet()
		}
	}
}

// statusHistory returns the message and the files of every commit of the status branch.
func statusHistory(w *World) []byte {
	var all []byte
	tip := w.Ref(StatusRef)
	reader := w.Remote.Open()
	w.Must(reader.Fetch(w.T.Context(), tip))
	for entry, err := range reader.Log(tip) {
		w.Must(err)
		tree, err := reader.Tree(entry.Commit)
		w.Must(err)
		all = append(all, entry.Message...)
		w.Must(fs.WalkDir(tree, ".", func(path string, file fs.DirEntry, err error) error {
			if err != nil || file.IsDir() {
				return err
			}
			data, err := fs.ReadFile(tree, path)
			all = append(all, data...)
			return err
		}))
	}
	return all
}

func TestMetal3FirmwareDocumentsAreApplied(t *testing.T) {
	w := New(t, withServicing)
	m := w.Fleet.Add(sim.MachineSpec{Name: "a"})
	const head = "apiVersion: metal3.io/v1alpha1\nmetadata: {name: a}\n"
	w.Files["a.yaml"] = head + "kind: BareMetalHost\nspec:\n  online: false\n  bootMACAddress: '" + m.State().MACs[0] + "'\n" +
		"  bmc: {address: '" + m.Address() + "', credentialsName: bmc}\n---\n" +
		head + "kind: HostFirmwareSettings\nspec:\n  settings: {SriovGlobalEnable: Enabled}\n---\n" +
		head + "kind: HostFirmwareComponents\nspec:\n  updates: [{component: bmc, url: '" + w.Fleet.Images().URL("bmc-7.1.bin") + "'}]\n"
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := m.State(); got.BIOS["SriovGlobalEnable"] != "Enabled" || got.Firmware["bmc"] != "7.1" {
		t.Errorf("%v, %v", got.BIOS, got.Firmware)
	}
	w.Quiet()
}

func TestServicingRollsSettingsAndFirmwareThroughRunningHosts(t *testing.T) {
	c := newCluster(t, 3, 1, withFlashing)
	for _, host := range c.Hosts {
		host.BIOS = sriovOn()
		host.FirmwareVersions = []inventory.Firmware{{Component: "bios", Version: "2.1.0", URL: c.Fleet.Images().URL("bios-2.1.0.bin")}}
	}
	c.expectAll(applyAsPlanned(c.World), "in-sync")
	for name, host := range c.Hosts {
		got := host.Machine.State()
		if got.Firmware["bios"] != "2.1.0" || got.BIOS["SriovGlobalEnable"] != "Enabled" || got.Running != host.Image.URL || got.Installs != 1 || c.story(name) != "drain harm health" {
			t.Errorf("%s: %+v", c.story(name), got)
		}
	}
	if got := wavesTaken(c); !slices.Equal(got, []int{1, 2, 2}) {
		t.Errorf("waves %v", got)
	}
	c.Quiet()
}

func TestWithoutServicingSettingsWaitForTheNextReimage(t *testing.T) {
	for name, reimage := range map[string]func(*World, *Host){
		"a new image": func(w *World, a *Host) { a.Image = w.Image("v2.qcow2"); w.Grant() },
		"a grant":     func(w *World, _ *Host) { grantOffered(w, "a") },
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{Microversion: 86})
			a.BIOS = sriovOn()
			a.FirmwareVersions = []inventory.Firmware{{Component: "bmc", Version: "7.1", URL: w.Fleet.Images().URL("bmc-7.1.bin")}}
			before := len(w.Ironic.Writes())
			w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
			if len(w.Writes(before)) > 0 {
				t.Fatalf("wrote %q", w.Writes(before))
			}
			w.Quiet()
			reimage(w, a)
			w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
			if got := a.Machine.State(); got.BIOS["SriovGlobalEnable"] != "Enabled" || got.Firmware["bmc"] != "7.1" || got.Running != a.Image.URL || got.Data != "ceph" {
				t.Errorf("%+v", got)
			}
			w.Quiet()
		})
	}
}

func TestFirmwareThatCannotBeFlashedIsReported(t *testing.T) {
	for name, tc := range map[string]struct {
		options    sim.IronicOptions
		file, want string
		flashes    int
	}{
		"no URL":          {withServicing, "", "drifted desynced", 0},
		"an old Ironic":   {sim.IronicOptions{}, "bmc-7.1.bin", "drifted desynced", 0},
		"another version": {sim.IronicOptions{Microversion: 91}, "bmc-7.0.bin", "stuck settings-failed", 3},
		"a corrupt file":  {sim.IronicOptions{Microversion: 91}, "corrupt.bin", "stuck settings-failed", 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, tc.options)
			w.Fleet.Images().Set("corrupt.bin", sim.ImageBad)
			a.FirmwareVersions = []inventory.Firmware{{Component: "bmc", Version: "7.1"}}
			if tc.file != "" {
				a.FirmwareVersions[0].URL = w.Fleet.Images().URL(tc.file)
			}
			report := w.Apply()
			w.Expect(report, verdicts{"a": tc.want})
			expectFinding(t, report.Host("a"), drift.Finding{Code: "firmware", Field: "bmc", Git: "7.1", BMC: a.Machine.State().Firmware["bmc"]})
			if got := timesAsked(w, "a service"); got != tc.flashes {
				t.Errorf("flashed %d times", got)
			}
			w.Quiet()
		})
	}
}

func TestFirmwareWithoutAVersionIsFlashedOnce(t *testing.T) {
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w, a := running(t, withFlashing)
		a.FirmwareVersions = []inventory.Firmware{{Component: "bmc", URL: w.Fleet.Images().URL("bmc-7.1.bin")}}
		return w, func(report *drift.Report) {
			if got := timesAsked(w, "a service"); got != 1 || !report.Settled() || a.Machine.State().Firmware["bmc"] != "7.1" {
				t.Errorf("flashed %d times: %+v", got, report.Host("a"))
			}
		}
	})
}

func TestARunningHostStaysUpWhereServicingCannotFlash(t *testing.T) {
	w, a := running(t, withServicing)
	before := a.Machine.State().Writes
	a.FirmwareVersions = []inventory.Firmware{{Component: "bios", Version: "2.1.0", URL: w.Fleet.Images().URL("bios-2.1.0.bin")}}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked unsupported"})
	if got := report.Host("a").Message; !strings.Contains(got, "API 1.91") || a.Machine.State().Writes != before {
		t.Error(got)
	}
	w.Quiet()
}

func TestFirmwareWithoutAVersionWaitsForAReimageInPlainSight(t *testing.T) {
	w, a := running(t, sim.IronicOptions{Microversion: 86})
	a.FirmwareVersions = []inventory.Firmware{{Component: "bmc", URL: w.Fleet.Images().URL("bmc-7.1.bin")}}
	w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
	w.Quiet()
}

func TestABIOSSettingThatKeepsBeingUndoneIsStuckWithItsHostInService(t *testing.T) {
	c := newCluster(t, 1, 1, withServicing)
	for name, host := range c.Hosts {
		host.BIOS = sriovOn()
		for range c.Options.Policy.Attempts {
			c.Expect(c.Apply(), verdicts{name: "in-sync"})
			c.Sleep(time.Hour)
			host.Machine.Change(func(s *sim.State) { s.BIOS["SriovGlobalEnable"] = "Disabled" })
		}
		before := c.story(name)
		c.Expect(c.Apply(), verdicts{name: "stuck repair-repeats"})
		if got := c.story(name); got != before {
			t.Errorf("after %q came %q", before, strings.TrimPrefix(got, before))
		}
		c.Quiet()
		host.Retry = "1"
		c.Expect(c.Apply(), verdicts{name: "in-sync"})
	}
}
