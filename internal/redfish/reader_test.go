package redfish

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

var bothMACs = []string{"52:54:00:aa:00:01", "52:54:00:aa:00:02"}

func TestEveryPart(t *testing.T) {
	want := drift.Machine{
		System: systemOne, Manufacturer: "Acme", Model: "R1", Serial: "SN1", UUID: "4c4c4544-0000-1000-8000-000000000001",
		PowerState: "On", Health: "OK", HealthRollup: "Warning", BIOSVersion: "1.2", MACs: bothMACs,
		Media:        []drift.Media{{ID: "CD", Inserted: true, Image: "https://images.example.com/a.iso"}},
		BootOverride: "Cd", BootOverrideOnce: true, BootMode: "UEFI", SecureBoot: new(false), MemoryGiB: 64, CPUs: 2, Disks: new(1), Drives: []drift.Disk{{Slot: "drive"}},
		BIOS: map[string]string{"Turbo": "On", "Cores": "8"}, PendingBIOS: map[string]string{"Turbo": "Off"}, TypedBIOS: map[string]bool{"Cores": true},
		Firmware: map[string]string{"bios": "1.2", "bmc": "7.0", "NIC1": "22.1"},
	}
	b := newBMC()
	if diff := cmp.Diff(want, mustRead(t, b.reader(t), target(allParts...))); diff != "" {
		t.Error(diff)
	}
	for _, request := range b.drain() {
		if !strings.HasPrefix(request, "GET ") {
			t.Errorf("sent %s", request)
		}
	}
}

func TestReadWithoutPartsTakesAtMostTwoRequests(t *testing.T) {
	b := newBMC()
	r := b.reader(t)
	for _, c := range []struct {
		system   string
		requests int
	}{{systemOne, 1}, {"", 2}, {"", 1}} {
		m := mustRead(t, r, target().at("", c.system))
		if got := b.drain(); len(got) != c.requests || m.Serial != "SN1" {
			t.Errorf("%+v: sent %q for %q", c, got, m.Serial)
		}
	}
}

func TestSeveralSystems(t *testing.T) {
	b := newBMC()
	r := b.reader(t)
	mustRead(t, r, target().at("", ""))
	b.set("~/Systems", listing("~/Systems/2", "~/Systems/1"))
	b.set("~/Systems/2", `{"SerialNumber": "SN2"}`)
	_ = mustFail(t, r, target(drift.PartNICs).at("", ""), Ambiguous, "/redfish/v1/Systems/1, /redfish/v1/Systems/2")
	_ = mustFail(t, r, target().at("", ""), Ambiguous, "2 systems")
	_ = mustFail(t, r, target().at("", "/redfish/v1/Systems/3"), NoSuchSystem, "it has /redfish/v1/Systems/1")
	_ = mustFail(t, r, target().at("", "/redfish/v1/Systems"), NoSuchSystem, "is not a system")
	b.drain()
	if m := mustRead(t, r, target().at("", "/redfish/v1/Systems/2")); m.Serial != "SN2" || len(b.drain()) != 1 {
		t.Errorf("got %+v, or more was read than the declared system", m)
	}
	b.set("~/Systems", listing())
	_ = mustFail(t, r, target().at("", ""), NoSuchSystem, "lists no system")
}

func TestSystemsAtAnotherPath(t *testing.T) {
	b := newBMC()
	delete(b.tree, systemsPath)
	b.set("~", `{"Systems": {"@odata.id": "~/systems"}}`)
	b.set("~/systems", listing("https://127.0.0.1:443~/Systems/1/"))
	if m := mustRead(t, b.reader(t), target().at("", "")); m.System != systemOne {
		t.Errorf("got %q", m.System)
	}
}

func TestPagedCollections(t *testing.T) {
	const next = `"~/Systems/1/NICs?$skip=1"`
	for name, c := range map[string]struct{ link, second, unread string }{
		"two pages":            {next, listing(nics+"/1", nics+"/2"), ""},
		"link as an object":    {`{"@odata.id": ` + next + `}`, listing(nics + "/2"), ""},
		"link as a query":      {`"?$skip=1"`, listing(nics + "/2"), ""},
		"link makes no sense":  {`[]`, "", "next page"},
		"second page is blank": {next, `{}`, "does not list its members"},
		"second page is null":  {next, `null`, "not a JSON object"},
		"pages in a loop":      {next, `{"Members": [], "Members@odata.nextLink": ` + next + `}`, "do not end"},
	} {
		b := newBMC()
		b.set(nics, `{"Members": [{"@odata.id": "~/Systems/1/NICs/1"}], "Members@odata.count": 7, "Members@odata.nextLink": `+c.link+`}`)
		b.set(nics+"?$skip=1", c.second)
		m := mustRead(t, b.reader(t), target(drift.PartNICs))
		unread, want := m.Unread[drift.PartNICs], bothMACs
		if c.unread != "" {
			want = want[:1]
		}
		if !cmp.Equal(m.MACs, want) || !strings.Contains(unread, c.unread) || (unread == "") != (c.unread == "") {
			t.Errorf("%s: got %q, unread %q", name, m.MACs, unread)
		}
	}
}

func TestASystemOnALaterPageCounts(t *testing.T) {
	b := newBMC()
	b.set("~/Systems", `{"Members": [{"@odata.id": "~/Systems/1"}], "Members@odata.nextLink": "~/Systems?page=2"}`)
	b.set("~/Systems?page=2", listing("~/Systems/2"))
	_ = mustFail(t, b.reader(t), target().at("", ""), Ambiguous, "2 systems")
	b.set("~/Systems?page=2", `{}`)
	_ = mustFail(t, b.reader(t), target().at("", ""), Malformed, "does not list its members")
}

func TestExpand(t *testing.T) {
	const query = "?$expand=.($levels=1)"
	inline := `{"Members": [{"@odata.id": "1", "MACAddress": "52:54:00:aa:00:01"}, {"@odata.id": "2", "MACAddress": "52:54:00:aa:00:02"}]}`
	// The requests are those of a second read, when the BMC is known.
	for expanded, requests := range map[string]int{inline: 2, listing(nics+"/1", nics+"/2"): 4, listing(): 4, `{"error": {}}`: 4} {
		b := newBMC()
		b.set("~", `{"ProtocolFeaturesSupported": {"ExpandQuery": {"NoLinks": true, "Levels": true}}}`)
		b.set(nics+query, expanded)
		r := b.reader(t)
		first := mustRead(t, r, target(drift.PartNICs))
		b.drain()
		second := mustRead(t, r, target(drift.PartNICs))
		if got := b.drain(); !cmp.Equal(first.MACs, bothMACs) || !cmp.Equal(first, second) || first.Unread != nil || len(got) != requests {
			t.Errorf("%s: got %q, %v by %q", expanded, first.MACs, first.Unread, got)
		}
	}
}

func TestDisksOfSimpleStorage(t *testing.T) {
	b := newBMC()
	b.set(systemOne, `{"Id": "1", "Storage": "~/Storage", "SimpleStorage": "~/Simple"}`)
	b.set("~/Storage", listing())
	b.set("~/Simple", listing("~/Simple/1"))
	b.set("~/Simple/1", `{"Devices": [{"Name": "a"}, {"Name": "b", "Status": {"State": "Enabled"}}, {"Status": {"State": "Absent"}}]}`)
	if m := mustRead(t, b.reader(t), target(drift.PartDisks)); !cmp.Equal(m.Disks, new(2)) {
		t.Errorf("got %+v", m)
	}
}

func TestOneFailingResourceSpoilsOnlyItsPart(t *testing.T) {
	for path, part := range map[string]drift.Part{
		nics + "/2": drift.PartNICs, "/redfish/v1/Media/CD": drift.PartMedia, "/redfish/v1/Drives/2": drift.PartDisks,
		"/redfish/v1/Bios/SD": drift.PartBIOS, "/redfish/v1/Update": drift.PartFirmware, "/redfish/v1/SecureBoot": drift.PartSecureBoot,
	} {
		for _, status := range []int{http.StatusForbidden, http.StatusServiceUnavailable} {
			b := newBMC()
			b.fail(path, status, `{"error": {"message": "not now"}}`)
			m := mustRead(t, b.reader(t), target(allParts...))
			want := map[drift.Part]string{part: fmt.Sprintf("%s answered %d %s: not now", path, status, http.StatusText(status))}
			if !cmp.Equal(m.Unread, want) || m.Serial != "SN1" || m.MACs[0] != bothMACs[0] || (m.Disks == nil) != (part == drift.PartDisks) {
				t.Errorf("%s, %d: got %+v", path, status, m)
			}
		}
	}
}

func TestIncident19OneBadValueIsUnknown(t *testing.T) {
	for members, want := range map[string]drift.Machine{
		`"@odata.etag": 1234, "Redundancy@odata.count": 1, "OperatingSystem": {"@odata.id": "/os"}, "Model": "R1"`: {Model: "R1"},

		`"SerialNumber": 12345678901234567890, "BiosVersion": 2.10`:                            {Serial: "12345678901234567890", BIOSVersion: "2.10"},
		`"MemorySummary": {"TotalSystemMemoryGiB": "64"}, "ProcessorSummary": {"Count": 2.0}`:  {MemoryGiB: 64, CPUs: 2},
		`"MemorySummary": {"TotalSystemMemoryGiB": "NaN"}, "ProcessorSummary": {"Count": -1}`:  {},
		`"PowerState": "OFF", "Status": {"Health": "ok"}, "Model": "a\nb\u001b"`:               {PowerState: "Off", Health: "OK", Model: "a b"},
		`"PowerState": "N/A", "Status": {"Health": "Unknown"}, "SerialNumber": "N/A"`:          {},
		`"PowerState": null, "Status": null, "UUID": null, "Boot": null, "Links": null`:        {},
		`"PowerState": 1, "Status": "OK", "Model": ["R1"], "SerialNumber": true, "Boot": []`:   {},
		`"SerialNumber": "To Be Filled By O.E.M.", "Model": "....", "Manufacturer": "Default"`: {},
		`"SerialNumber": "0123456789", "UUID": "00000000-0000-0000-0000-000000000000"`:         {},
		`"SerialNumber": "0000", "UUID": "03000200-0400-0500-0006-000700080009"`:               {},
	} {
		b := newBMC()
		b.set(systemOne, "\ufeff"+`{"Id": "1", `+members+`}`)
		want.System = systemOne
		if diff := cmp.Diff(want, mustRead(t, b.reader(t), target(drift.PartNICs, drift.PartMedia))); diff != "" {
			t.Errorf("%s: %s", members, diff)
		}
	}
}

func TestAnswersThatAreNoSystem(t *testing.T) {
	for _, body := range []string{
		"", "null", "[]", "{}", `{"Id": "1"`, "<html>Log in</html>", `{"error": {"message": "busy"}}`,
		`{"Id": ` + strings.Repeat("[", 50_000), `{"Id": "` + strings.Repeat("x", maxBody) + `"}`, `{"Id": [` + strings.Repeat("1,", maxValues+1) + `1]}`,
	} {
		b := newBMC()
		b.set(systemOne, body)
		_ = mustFail(t, b.reader(t), target(), Malformed, "")
	}
}

func TestBrokenCollectionIsNotEmpty(t *testing.T) {
	for _, body := range []string{`{}`, `{"Members": null}`, `{"Members": [null]}`, `{"Members": 3}`, `{"Members": [], "Members@odata.count": 2}`} {
		b := newBMC()
		b.set(nics, body)
		if m := mustRead(t, b.reader(t), target(drift.PartNICs)); m.Unread[drift.PartNICs] == "" {
			t.Errorf("%s passed for a machine without NICs", body)
		}
	}
}

func TestEchoedCredentialsAreRemoved(t *testing.T) {
	b := newBMC()
	var header string
	b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		header = r.Header.Get("Authorization")
		message, _ := json.Marshal(fmt.Sprint(header, "\n", url.QueryEscape(password), strings.Repeat(" "+password, 200)))
		http.Error(w, `{"error": {"message": `+string(message)+`}}`, http.StatusInternalServerError)
		return true
	}
	_ = mustFail(t, b.reader(t), target(), Unreachable, "Basic [redacted] [redacted] [redacted]")
	marshalled, _ := json.Marshal(target())
	if text := fmt.Sprintf("%v %+v %#v %s", target(), target(), target(), marshalled); strings.Contains(text, password) {
		t.Error(text)
	}
}

func FuzzAnswers(f *testing.F) {
	paths := slices.Sorted(maps.Keys(newBMC().tree))
	for i, path := range paths {
		f.Add(uint8(i), uint16(200), false, newBMC().tree[path])
		f.Add(uint8(i), uint16(200+13*i), true, `{"Members": [null, "@other/x", {"@odata.id": "//other/x"}], "error": 1}`)
	}
	f.Fuzz(func(t *testing.T, which uint8, status uint16, sessionsOnly bool, body string) {
		b := newBMC()
		b.sessionsOnly = sessionsOnly
		b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host != "127.0.0.1" || r.URL.Scheme != "https" {
				t.Errorf("a request went to %s", r.URL)
			}
			chosen := r.Method == http.MethodGet && strings.TrimSuffix(r.URL.Path, "/") == paths[int(which)%len(paths)]
			if chosen {
				w.Header().Set("Location", body)
				http.Error(w, body, 200+int(status-200)%400)
			}
			return chosen
		}
		m, err := b.reader(t).Read(t.Context(), target(allParts...).at("", ""))
		if text := fmt.Sprint(m.Model, m.Serial, m.Media, m.Firmware, m.Unread, err); !utf8.ValidString(text) || strings.ContainsAny(text, "\r\n\x1b") {
			t.Errorf("%q is not one line of text", text)
		}
		if len(b.sessions) > 0 {
			t.Error("a session was left open")
		}
	})
}

func TestASlotInOtherWords(t *testing.T) {
	for slot, want := range map[string]drift.Media{
		`"ConnectedVia": "URI", "Image": "http://x/a.iso"`:                {Inserted: true, Image: "http://x/a.iso"},
		`"ConnectedVia": "NotConnected", "Image": "http://x/a.iso"`:       {Image: "http://x/a.iso"},
		`"ConnectedVia": "NotConnected", "Inserted": true, "Image": null`: {},
		`"Inserted": "Yes", "MediaTypes": ["Floppy", "USBStick"]`:         {Inserted: true, TakesNoISO: true},
	} {
		b := newBMC()
		b.set(systemOne, `{"Id": "1"}`)
		b.set("~", `{"Managers": "~/Managers"}`)
		b.set("~/Managers", listing("redfish/v1/Managers/1"))
		b.set("~/Media/CD", `{"Id": "CD", `+slot+`}`)
		want.ID = "CD"
		if m := mustRead(t, b.reader(t), target(drift.PartMedia)); !cmp.Equal(m.Media, []drift.Media{want}) || m.Unread != nil {
			t.Errorf("%s: got %+v, %v", slot, m.Media, m.Unread)
		}
	}
}
