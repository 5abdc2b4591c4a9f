package scenario

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const (
	nicsPath   = sim.SystemPath + "/EthernetInterfaces"
	biosPath   = sim.SystemPath + "/Bios"
	mediaPath  = "/redfish/v1/Managers/1/VirtualMedia"
	unlicensed = `{"error": {"@Message.ExtendedInfo": [{"MessageId": "Acme.1.0.LicenseMissing"}]}}`
)

// adopted returns a world with one running host, a, whose system is someone else's.
func adopted(t *testing.T, options sim.IronicOptions) (*World, *Host) {
	w := New(t, options)
	a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs"})
	a.ExternallyProvisioned, a.Online = true, new(true)
	return w, a
}

func expectWords(t *testing.T, host *drift.HostReport, words ...string) {
	t.Helper()
	text, _ := json.Marshal([]any{host.Message, host.Remedy, host.Warnings, host.Findings})
	for _, word := range words {
		if !strings.Contains(string(text), word) {
			t.Errorf("no %q in %s", word, text)
		}
	}
}

func TestWhatABMCSaysOfARunningHost(t *testing.T) {
	type overlays = map[string]string
	system := func(fields string) overlays { return overlays{sim.SystemPath: fields} }
	override := func(enabled, target, mode string) string {
		return fmt.Sprintf(`{"Boot": {"BootSourceOverrideEnabled": %q, "BootSourceOverrideTarget": %q, "BootSourceOverrideMode": %q}}`, enabled, target, mode)
	}
	uefi := func(a *Host) { a.BootMode = inventory.UEFI }
	for name, c := range map[string]struct {
		says        overlays
		declare     func(*Host)
		want, words string
	}{
		"paused":            {says: system(`{"PowerState": "Paused"}`), want: "unknown bmc-partial", words: "Paused"},
		"its own power":     {says: system(`{"PowerState": "Hibernating"}`), want: "unknown bmc-partial"},
		"other spellings":   {says: system(`{"PowerState": " ON", "Status": {"State": "enabled", "Health": "Ok", "HealthRollup": null}}`), want: "in-sync"},
		"its own health":    {says: system(`{"Status": {"Health": "Fatal"}}`), want: "drifted", words: "Fatal"},
		"quiesced":          {says: system(`{"Status": {"State": "Quiesced", "Health": "OK"}}`), want: "drifted", words: "Quiesced"},
		"its own state":     {says: system(`{"Status": {"State": "Wedged"}}`), want: "drifted", words: "Wedged"},
		"starting":          {says: system(`{"Status": {"State": "Starting"}}`), want: "unknown bmc-partial", words: "Starting"},
		"updating":          {says: system(`{"Status": {"State": "Updating"}}`), declare: func(a *Host) { a.Online = new(false) }, want: "unknown bmc-partial"},
		"a disabled mode":   {says: system(override("Disabled", "Pxe", "Legacy")), declare: uefi, want: "in-sync"},
		"one boot's mode":   {says: system(override("Once", "Pxe", "Legacy")), declare: uefi, want: "in-sync"},
		"a lasting mode":    {says: system(override("Continuous", "Hdd", "Legacy")), declare: uefi, want: "drifted", words: "boot-mode"},
		"the BIOS's mode":   {says: overlays{sim.SystemPath: override("Disabled", "None", "UEFI"), biosPath: `{"Attributes": {"BootMode": "Bios"}}`}, declare: uefi, want: "drifted", words: "boot-mode"},
		"not booted secure": {says: overlays{sim.SystemPath + "/SecureBoot": `{"SecureBootEnable": "true"}`}, declare: func(a *Host) { a.BootMode = inventory.UEFISecureBoot }, want: "drifted", words: "currentBoot"},
		"a staged setting": {
			says:    overlays{biosPath + "/Settings": `{"Attributes": {"LogicalProc": "Disabled"}}`},
			declare: func(a *Host) { a.BIOS = map[string]string{"LogicalProc": "Enabled"} }, want: "drifted", words: `"git":"Enabled","bmc":"Disabled"`,
		},
		"settings in other forms": {
			says:    overlays{biosPath: `{"Attributes": {"Turbo": "ENABLED ", "Cores": 16.0}}`, biosPath + "/Settings": `{"Attributes": {"Turbo": "Enabled", "Cores": "16"}}`},
			declare: func(a *Host) { a.BIOS = map[string]string{"Turbo": "Enabled", "Cores": "16"} }, want: "in-sync",
		},
		"a labelled version": {
			says:    system(`{"BiosVersion": "U30 v2.10 (05/21/2019)"}`),
			declare: func(a *Host) { a.FirmwareVersions = []inventory.Firmware{{Component: "bios", Version: "2.10"}} }, want: "in-sync",
		},
		"no such NIC": {
			declare: func(a *Host) { a.FirmwareVersions = []inventory.Firmware{{Component: "nic:7", Version: "2.10"}} }, want: "unknown bmc-partial", words: "nic:7",
		},
	} {
		for _, watched := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " watched ", watched), func(t *testing.T) {
				w, a := adopted(t, withFlashing)
				if watched {
					seedNode(w, "a", "active", func(n *sim.Node) { n.PowerState = "power on" })
				}
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
				untouched(w)
				for path, fields := range c.says {
					w.Must(a.Machine.Overlay(path, fields))
				}
				if c.declare != nil {
					c.declare(a)
				}
				got := w.Apply().Host("a")
				if !strings.HasPrefix(fmt.Sprint(got.Verdict, " ", got.Reason), c.want) {
					t.Errorf("got %s %s (%s) %+v, want %s", got.Verdict, got.Reason, got.Message, got.Findings, c.want)
				}
				expectWords(t, got, c.words)
			})
		}
	}
}

func TestAnyLastingOverrideButTheDiskIsAFinding(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	for _, target := range []string{"BiosSetup", "UsbCd"} {
		a.Machine.Change(func(s *sim.State) { s.BootTarget, s.BootEnabled = target, "Continuous" })
		expectFinding(t, w.Apply().Host("a"), drift.Finding{Code: drift.FindingBootOverride, Git: "disk", BMC: target})
	}
}

func TestSupermicrosNameForTheDiskIsNoOverrideElsewhere(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	w.Must(a.Machine.Overlay(sim.SystemPath, `{"Boot": {"BootSourceOverrideEnabled": "Continuous", "BootSourceOverrideTarget": "UefiHdd"}}`))
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestTheReportListsTheWholeFirmwareInventory(t *testing.T) {
	const service = "/redfish/v1/UpdateService"
	w, a := running(t, sim.IronicOptions{})
	a.FirmwareVersions = []inventory.Firmware{{Component: "bios", Version: "1.0.0"}}
	w.Must(a.Machine.Overlay(service+"/FirmwareInventory", `{"Members": [{"@odata.id": "/redfish/v1/Gone"}, {"@odata.id": "/redfish/v1/CPLD"}]}`))
	w.Must(a.Machine.Overlay("/redfish/v1/CPLD", `{"Id": "CPLD", "Version": "7"}`))
	if host := w.Apply().Host("a"); host.Verdict != drift.InSync || host.Machine.Firmware["CPLD"] != "7" || host.Machine.Firmware["bmc"] == "" {
		t.Errorf("it is %s, with %v", host.Verdict, host.Machine.Firmware)
	}
	w.Must(a.Machine.Refuse(service, http.StatusInternalServerError, `{}`))
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestAMachineWhoseSettingsAreRefusedIsNotOffered(t *testing.T) {
	for _, state := range []inventory.State{inventory.Available, inventory.Pooled} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "", sim.MachineSpec{})
		a.State, a.BIOS = state, sriovOn()
		w.Must(a.Machine.Refuse(biosPath, http.StatusForbidden, unlicensed))
		report := w.Apply()
		w.Expect(report, verdicts{"a": "blocked unsupported"})
		expectWords(t, report.Host("a"), "LicenseMissing", "Install the licence")
		if got := nodeOf(w, "a").ProvisionState; got != "manageable" {
			t.Errorf("%s: the node is %s", state, got)
		}
		w.Must(a.Machine.Overlay(biosPath, `{}`))
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	}
	w, a := running(t, sim.IronicOptions{})
	a.State, a.Image, a.BIOS = inventory.Available, nil, sriovOn()
	w.Grant()
	harmless(w)
	w.Must(a.Machine.Refuse(biosPath, http.StatusForbidden, unlicensed))
	w.Expect(w.Apply(), verdicts{"a": "blocked unsupported"})
}

func TestAStagedSettingIsWithdrawnFromAnIdleMachine(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.State, a.BIOS = inventory.Manageable, map[string]string{"LogicalProc": "Enabled"}
	a.Machine.Change(func(s *sim.State) { s.PendingBIOS = map[string]string{"LogicalProc": "Disabled"} })
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if s := a.Machine.State(); s.BIOS["LogicalProc"] != "Enabled" || len(s.PendingBIOS) > 0 {
		t.Errorf("it has %v, and %v is staged", s.BIOS, s.PendingBIOS)
	}
	w.Quiet()
}

func TestNICListsThatHideTheBootMAC(t *testing.T) {
	const boot, usb = "52:54:00:00:00:01", `{"MACAddress": "0a:00:00:00:00:9f", "Links": {"HostInterface": {"@odata.id": "/x"}}}`
	for name, c := range map[string]struct{ first, second, want string }{
		"blank":        {`{"MACAddress": "", "PermanentMACAddress": ""}`, `{}`, "in-sync"},
		"changed":      {`{"MACAddress": "02:00:00:00:00:77", "PermanentMACAddress": "52-54-00-00-00-01"}`, `{}`, "in-sync"},
		"only the USB": {usb, usb, "in-sync"},
		"an empty bay": {`{"MACAddress": null, "Status": {"State": "Absent"}}`, `{}`, "blocked mac-mismatch"},
		"InfiniBand":   {`{"MACAddress": "00:02:c9:03:00:aa:bb:cc"}`, `{}`, "blocked mac-mismatch"},
		"USB and more": {usb, `{}`, "blocked mac-mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "v1.iso", sim.MachineSpec{MACs: []string{boot, "52:54:00:00:00:02"}})
			w.Must(a.Machine.Overlay(nicsPath+"/0", c.first))
			w.Must(a.Machine.Overlay(nicsPath+"/1", c.second))
			w.Expect(w.Apply(), verdicts{"a": c.want})
		})
	}
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SwapBoard()
	a.Machine.Change(func(s *sim.State) { s.MACs = []string{"0a:00:00:00:00:9f", "b6:00:00:00:00:01"} })
	w.Must(a.Machine.Overlay(nicsPath+"/0", usb))
	if got := w.Apply().Host("a").Edit.Set["bootMACAddress"]; got != "b6:00:00:00:00:01" {
		t.Errorf("%s is proposed", got)
	}
}

func TestATwinIsNotTakenForItsSibling(t *testing.T) {
	for _, nics := range []int{0, http.StatusServiceUnavailable, http.StatusNotFound} {
		w := New(t, sim.IronicOptions{})
		blade := sim.MachineSpec{Serial: "CASE-1", UUID: "00000000-0000-0000-0000-000000000000"}
		a := w.Add("a", "v1.iso", blade)
		a.BootMACAddress = ""
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		blade.On, blade.Root = true, "theirs"
		twin := w.Fleet.Add(blade)
		w.Must(twin.Refuse(nicsPath, nics, `{}`))
		harmless(w)
		a.BMC.Address, a.Online = twin.Address(), new(false)
		w.Expect(w.Apply(), verdicts{"a": "blocked identity-mismatch"})
		w.Quiet()
	}
}

func TestAMachineThatFallsBackOffIsNeverInSync(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	var report *drift.Report
	for range 7 {
		a.Machine.PowerOff()
		w.Must(a.Machine.Overlay(sim.SystemPath, `{}`))
		w.Options.OnStep = func(string, drift.Step, action.Outcome) {
			w.Must(a.Machine.Overlay(sim.SystemPath, `{"PowerState": "PoweringOn"}`))
		}
		if report = w.Apply(); report.Host("a").Verdict == drift.InSync {
			t.Fatal("it is in sync")
		}
		w.Sleep(10 * time.Minute)
	}
	if host, tries := report.Host("a"), timesAsked(w, "a power on"); host.Verdict != drift.Stuck || tries != w.Options.Policy.Attempts {
		t.Errorf("it is %s %s after %d tries", host.Verdict, host.Reason, tries)
	}
}

func TestARefusalBlocksOnlyWhatNeedsTheResource(t *testing.T) {
	t.Run("an adopted host", func(t *testing.T) {
		w, a := adopted(t, withFlashing)
		w.Must(a.Machine.Refuse(mediaPath, http.StatusForbidden, unlicensed))
		report := w.Apply()
		w.Expect(report, verdicts{"a": "in-sync"})
		expectWords(t, report.Host("a"), "Acme.1.0.LicenseMissing", "Install the licence")
		w.Quiet()
		w.Must(a.Machine.Refuse(mediaPath, http.StatusServiceUnavailable, `{}`))
		w.Expect(w.Apply(), verdicts{"a": "unknown bmc-partial"})
	})
	t.Run("a reimage", func(t *testing.T) {
		w, a := running(t, sim.IronicOptions{})
		a.Image = w.Image("v2.qcow2")
		w.Grant()
		harmless(w)
		w.Must(a.Machine.Refuse(mediaPath, http.StatusForbidden, unlicensed))
		report := w.Apply()
		w.Expect(report, verdicts{"a": "blocked unsupported"})
		expectWords(t, report.Host("a"), "LicenseMissing", "Install the licence")
	})
	t.Run("a live ISO", func(t *testing.T) {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "v1.iso", sim.MachineSpec{})
		w.Apply()
		w.Must(a.Machine.Refuse(mediaPath, http.StatusForbidden, `{}`))
		report := w.Apply()
		w.Expect(report, verdicts{"a": "unknown bmc-partial"})
		expectWords(t, report.Host("a"), "privilege")
	})
	t.Run("settings", func(t *testing.T) {
		w, a := running(t, withFlashing)
		b := w.Add("b", "v1.qcow2", sim.MachineSpec{})
		for _, h := range []*Host{a, b} {
			h.BIOS = sriovOn()
			w.Must(h.Machine.Refuse(biosPath, http.StatusForbidden, unlicensed))
		}
		a.Machine.PowerOff()
		w.Expect(w.Apply(), verdicts{"a": "unknown bmc-partial", "b": "blocked unsupported"})
		if !a.Machine.State().On || b.Machine.State().Installs > 0 {
			t.Errorf("a is on: %t; Ironic got %q", a.Machine.State().On, w.Writes(0))
		}
	})
}

func TestARefusedLoginKeepsTheBMCsWords(t *testing.T) {
	for _, c := range []struct {
		status              int
		id, message, remedy string
	}{
		{http.StatusForbidden, "Base.1.8.PasswordChangeRequired", "Choose another.", "Change the password at the BMC"},
		{http.StatusForbidden, "Acme.1.0.No", "The account is locked.", "unlock the account"},
	} {
		w, a := running(t, sim.IronicOptions{})
		w.Must(a.Machine.Refuse(sim.SystemPath, c.status, fmt.Sprintf(`{"error": {"code": %q, "@Message.ExtendedInfo": [{"Message": %q}]}}`, c.id, c.message)))
		// The later runs may not ask the BMC.
		for range 4 {
			report := w.Apply()
			w.Expect(report, verdicts{"a": "unknown bmc-login-refused"})
			expectWords(t, report.Host("a"), c.message, c.remedy)
		}
		w.Quiet()
	}
}

// noHandshake is a network on which only Ironic can talk to the BMCs.
type noHandshake struct{}

func (noHandshake) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, &redfish.Error{Kind: redfish.OldTLS, Message: "no handshake"}
}

func applyWithOldTLS(w *World) *drift.Report {
	w.Commit()
	e := w.Engine(func(o *engine.Options) {
		o.BMCs = redfish.NewReader(redfish.Options{Allow: o.Allow, Base: noHandshake{}})
	})
	defer e.Close()
	snapshot, err := e.Apply(w.T.Context(), w.Now().Add(6*time.Hour))
	w.Must(err)
	return snapshot.Report
}

func TestIronicsWordIsTakenForABMCThatOnlyItCanRead(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a, used := w.Add("a", "v1.qcow2", sim.MachineSpec{}), w.Add("used", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
	report := applyWithOldTLS(w)
	w.Expect(report, verdicts{"used": "blocked wipe-not-granted"})
	if grant := report.Host("a").Grant; grant != nil {
		w.Grants = append(w.Grants, *grant)
		report = applyWithOldTLS(w)
	}
	w.Expect(report, verdicts{"a": "in-sync"})
	expectWords(t, report.Host("a"), "TLS handshake")
	if !report.Host("a").Unverified || a.Machine.State().Installs != 1 || used.Machine.State().Root != "theirs" {
		t.Errorf("got %+v", report.Host("a"))
	}
	a.Machine.SetFaults(sim.Faults{Down: true})
	w.Expect(w.Apply(), verdicts{"a": "unknown bmc-unreachable"})
	a.Machine.SetFaults(sim.Faults{})
	if host := w.Apply().Host("a"); host.Verdict != drift.InSync || host.Unverified {
		t.Errorf("once it can be read: %+v", host)
	}
}

func TestAMachineThatWasReadBeforeIsNotLeftToIronicsWord(t *testing.T) {
	for _, spec := range []sim.MachineSpec{{}, nameless(sim.MachineSpec{})} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "v1.qcow2", spec)
		if spec.Serial == filler {
			w.Must(a.Machine.Overlay(sim.SystemPath, `{"EthernetInterfaces": null}`))
		}
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		a.Image = w.Image("v2.qcow2")
		w.Grant()
		untouched(w)
		report := applyWithOldTLS(w)
		w.Expect(report, verdicts{"a": "unknown bmc-unreachable"})
		expectWords(t, report.Host("a"), "could be read before")
	}
}

func TestAPreviewOfACorrectedComponentIsNoLongerInDoubt(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.FirmwareVersions = []inventory.Firmware{{Component: "nic:7", Version: "1.0.0"}}
	w.Expect(w.Apply(), verdicts{"a": "unknown bmc-partial"})
	snapshot := w.Plan()
	proposed := *snapshot.Inventory
	proposed.Hosts, proposed.Stable = []inventory.Host{*proposed.HostAt(0)}, nil
	proposed.Hosts[0].Spec.FirmwareVersions = []inventory.Firmware{{Component: "bios", Version: "1.0.0"}}
	report, _ := snapshot.Preview(&proposed, nil)
	w.Expect(report, verdicts{"a": "in-sync"})
}
