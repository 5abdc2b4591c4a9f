package redfish

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"
)

// If a type of gofish comes to take its odd value, that reason for not using it is gone.
func TestOddValueThatGofishRefusesSpoilsNothing(t *testing.T) {
	want := mustRead(t, newBMC().reader(t), target(allParts...))
	for _, c := range []struct {
		path, odd string
		theirs    any
	}{
		{"", `"ProtocolFeaturesSupported": {"SelectQuery": "true"}`, new(gofish.Service)},
		{"/Systems/1", `"Redundancy@odata.count": 1`, new(schema.ComputerSystem)},
		{"/Systems/1/NICs", `"Members@odata.count": "2"`, new(common.Collection)},
		{"/Systems/1/NICs/1", `"SpeedMbps": "1000"`, new(schema.EthernetInterface)},
		{"/Managers/1", `"Model": 7`, new(schema.Manager)},
		{"/Media/CD", `"MediaTypes": "CD"`, new(schema.VirtualMedia)},
		{"/SecureBoot", `"Name": 1`, new(schema.SecureBoot)},
		{"/Bios", `"Id": 1`, new(schema.Bios)},
		{"/Storage/1", `"Drives@odata.count": 2.0`, new(schema.Storage)},
		{"/Drives/1", `"BlockSizeBytes": "512"`, new(schema.Drive)},
		{"/Update", `"ServiceEnabled": "true"`, new(schema.UpdateService)},
		{"/Firmware/NIC1", `"@odata.etag": 1234`, new(schema.SoftwareInventory)},
	} {
		b, path := newBMC(), "/redfish/v1"+c.path
		before := json.Unmarshal([]byte(b.tree[path]), c.theirs)
		b.tree[path] = strings.Replace(b.tree[path], "{", "{"+c.odd+", ", 1)
		if after := json.Unmarshal([]byte(b.tree[path]), c.theirs); before != nil || after == nil {
			t.Errorf("%T gives %v without %s, and %v with it", c.theirs, before, c.odd, after)
		}
		if diff := cmp.Diff(want, mustRead(t, b.reader(t), target(allParts...))); diff != "" {
			t.Errorf("%s: %s", c.odd, diff)
		}
	}
}

func TestOddStatusKeepsItsOtherValues(t *testing.T) {
	b := newBMC()
	b.set(systemOne, `{"Status": {"Health": 1, "HealthRollUp": "warning"}}`)
	if m := mustRead(t, b.reader(t), target()); m.Health != "" || m.HealthRollup != "Warning" {
		t.Errorf("got %+v", m)
	}
}

func TestSessionWithoutALocationIsClosedOverTheSameConnection(t *testing.T) {
	for _, body := range []string{`{"Id": "1"}`, `{"@odata.id": "` + sessionsLink + `/1"}`} {
		b, last := sessionBMC(), target()
		b.sessions, last.LastLogin = map[string]bool{"token-1": true}, true
		b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				w.Header().Set("X-Auth-Token", "token-1")
				http.Error(w, body, http.StatusCreated)
			}
			return r.Method == http.MethodPost
		}
		s := serveTLS(t, b, "127.0.0.1:0")
		mustRead(t, NewReader(Options{Allow: loopback(t), TLS: s.trust}), last.at(s.url, systemOne))
		if got := b.drain(); len(b.sessions) != 0 || s.connections.Load() != 1 {
			t.Errorf("%s: sent %q over %d connections", body, got, s.connections.Load())
		}
	}
}
