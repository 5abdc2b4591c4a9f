package redfish

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestSurveyTellsServersFromTheRest(t *testing.T) {
	b := newBMC()
	b.set("~/Systems", listing("~/Systems/1", "~/Systems/Bay2", "~/Systems/Gone", "~/Systems/HGX_Baseboard_0", "~/Systems/Hypervisor", "~/Systems/Tray"))
	b.set("~/Systems/Bay2", `{"Id": "Bay2", "Boot": {}, "Status": {"State": "Absent"}}`)
	b.set("~/Systems/HGX_Baseboard_0", `{"Id": "HGX_Baseboard_0", "Boot": {}}`)
	b.set("~/Systems/Hypervisor", `{"Id": "Hypervisor", "Boot": {}, "SystemType": "OS"}`)
	b.set("~/Systems/Tray", `{"Id": "Tray", "SerialNumber": "T1"}`)
	systems, err := b.reader(t).Survey(t.Context(), target())
	var got []string
	for _, s := range systems {
		got = append(got, fmt.Sprint(s.NoServer, s.Failure, len(s.NICs)))
	}
	want := []string{"2", "an empty bay0", "/redfish/v1/Systems/Gone answered 404 Not Found0", "a GPU tray0", "an operating system's view of a machine0", "a part of a server: it cannot boot0"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSurveyGivesWhatChoosesABootNIC(t *testing.T) {
	b := newBMC()
	b.set("~/Systems/1", `{"Id": "1", "EthernetInterfaces": {"@odata.id": "~/Systems/1/NICs"},
		"Boot": {"BootOptions": {"@odata.id": "~/Options"}, "BootOrder": ["Boot0003", "Boot0001", "Boot0002"]}}`)
	b.set("~/Options", listing("~/Options/1", "~/Options/2", "~/Options/3"))
	b.set("~/Options/1", `{"BootOptionReference": "Boot0001", "BootOptionEnabled": false, "UefiDevicePath": "PciRoot(0x0)/MAC(525400AA0001,0x1)/IPv4(0.0.0.0)"}`)
	b.set("~/Options/2", `{"BootOptionReference": "Boot0002", "UefiDevicePath": "PciRoot(0x0)/MAC(525400AA0002,0x1)/IPv4(0.0.0.0)"}`)
	b.set("~/Options/3", `{"BootOptionReference": "Boot0003", "UefiDevicePath": "HD(1,GPT)"}`)
	b.set(nics, listing(nics+"/1", nics+"/2", nics+"/ToManager", nics+"/VLAN"))
	b.set(nics+"/1", `{"Id": "1", "MACAddress": "52:54:00:AA:00:01", "LinkStatus": "LinkUp"}`)
	b.set(nics+"/2", `{"Id": "2", "MACAddress": "52:54:00:AA:00:02", "LinkStatus": "NoLink", "InterfaceEnabled": false}`)
	b.set(nics+"/ToManager", `{"Id": "ToManager", "MACAddress": "52:54:00:AA:00:03", "LinkStatus": "LinkUp"}`)
	b.set(nics+"/VLAN", `{"Id": "VLAN", "MACAddress": "52:54:00:AA:00:04", "EthernetInterfaceType": "Virtual"}`)
	systems, err := b.reader(t).Survey(t.Context(), target())
	want := []NIC{{ID: "1", MAC: "52:54:00:aa:00:01", LinkUp: true}, {ID: "2", MAC: "52:54:00:aa:00:02", Disabled: true, BootRank: 1}}
	if err != nil || !slices.Equal(systems[0].NICs, want) {
		t.Errorf("got %+v, %v", systems, err)
	}
}

func TestSurveyCostsOneRefusedLogin(t *testing.T) {
	for _, bySession := range []bool{false, true} {
		b, wrong := newBMC(), target()
		wrong.Password, wrong.LastLogin = "wrong", bySession
		// Some BMCs list their systems to anyone.
		b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == systemsPath {
				fmt.Fprint(w, listing(systemOne, systemOne+"0"))
			}
			return r.URL.Path == systemsPath
		}
		_, err := b.reader(t).Survey(t.Context(), wrong)
		if e, ok := errors.AsType[*Error](err); !ok || e.Kind != LoginRefused || e.Logins != 1 || b.refused != 1 {
			t.Errorf("by session %t: %d refusals, and %v", bySession, b.refused, err)
		}
	}
	b, second := newBMC(), target()
	b.sessionsOnly, second.LastLogin = true, true
	if systems, err := b.reader(t).Survey(t.Context(), second); err != nil || len(systems) != 1 || b.refused+len(b.sessions) != 0 {
		t.Errorf("%v, with %d refusals and the sessions %v", err, b.refused, b.sessions)
	}
}

func TestProbeTakesTheListOfVersionsWhereTheRootIsProtected(t *testing.T) {
	b := newBMC()
	b.protectsRoot = true
	if err := b.reader(t).Probe(t.Context(), target()); KindOf(err) != Malformed {
		t.Errorf("got %v", err)
	}
	b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/redfish" {
			fmt.Fprint(w, `{"v1": "/redfish/v1/"}`)
		}
		return r.URL.Path == "/redfish"
	}
	if err := b.reader(t).Probe(t.Context(), target()); err != nil || b.refused != 0 {
		t.Errorf("got %v after %d logins", err, b.refused)
	}
}

func TestAddressesOfAScan(t *testing.T) {
	allow := allowing(t, "127.1.0.0/16", "127.2.0.1", "fd00::/8")
	got, outside, err := allow.Addresses([]string{"127.2.0.0/30", "127.1.0.5/31", " 127.1.0.4", "FD00::1"})
	if fmt.Sprint(got) != "[127.1.0.4 127.1.0.5 127.2.0.1 fd00::1]" || outside != 3 || err != nil {
		t.Errorf("got %v, %d, %v", got, outside, err)
	}
	if got, _, err = allow.Addresses([]string{"127.1.0.0/18"}); len(got) != MaxScan || got[MaxScan-1] != netip.MustParseAddr("127.1.63.255") {
		t.Errorf("got %d, %v", len(got), err)
	}
	for networks, want := range map[string]string{
		"127.1.0.0/18 127.1.64.0": "together are too large", "fd00::/64": "too large", "127.3.0.0/24": "not in bmc.allow",
		"bmc.example.com": "expected a network", "fd00::1%eth0": "expected a network",
	} {
		if _, _, err := allow.Addresses(strings.Fields(networks)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", networks, err)
		}
	}
}
