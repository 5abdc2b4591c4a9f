package redfish

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

const (
	password     = "m4rker p@ss"
	systemOne    = "/redfish/v1/Systems/1"
	nics         = systemOne + "/NICs"
	sessionsLink = "/redfish/v1/SessionService/Sessions"
)

var allParts = []drift.Part{drift.PartNICs, drift.PartMedia, drift.PartDisks, drift.PartBIOS, drift.PartFirmware, drift.PartSecureBoot}

// fakeBMC serves a tree of bodies, in memory or behind a server.
type fakeBMC struct {
	// tree is keyed by path and query, without a trailing slash.
	tree map[string]string
	// intercept may answer a request itself. It runs outside the lock.
	intercept                  func(http.ResponseWriter, *http.Request) bool
	sessionsOnly, protectsRoot bool
	// offersBasicAnyway is for a BMC that takes only sessions.
	offersBasicAnyway bool
	maxSessions       int

	mu                          sync.Mutex
	requests                    []string
	sessions                    map[string]bool
	opened, refused, busy, peak int
}

// newBMC has one system with every part. In its bodies "~" stands for /redfish/v1.
func newBMC() *fakeBMC {
	b := &fakeBMC{tree: map[string]string{}, maxSessions: 4}
	b.set("~", `{"Systems": {"@odata.id": "~/Systems"}, "UpdateService": {"@odata.id": "~/Update"},
		"Links": {"Sessions": {"@odata.id": "~/SessionService/Sessions"}}}`)
	b.set("~/Systems", listing("~/Systems/1"))
	b.set("~/Systems/1", `{"Id": "1", "Manufacturer": "Acme ", "Model": "R1", "SerialNumber": "SN1", "PowerState": "On",
		"UUID": "4C4C4544-0000-1000-8000-000000000001", "BiosVersion": "1.2", "Status": {"Health": "OK", "HealthRollup": "Warning"},
		"Boot": {"BootSourceOverrideEnabled": "Once", "BootSourceOverrideTarget": "Cd", "BootSourceOverrideMode": "UEFI"},
		"MemorySummary": {"TotalSystemMemoryGiB": 64}, "ProcessorSummary": {"Count": 2},
		"EthernetInterfaces": {"@odata.id": "~/Systems/1/NICs"}, "Bios": {"@odata.id": "~/Bios"}, "Storage": {"@odata.id": "~/Storage"},
		"SecureBoot": {"@odata.id": "~/SecureBoot"}, "Links": {"ManagedBy": [{"@odata.id": "~/Managers/1"}]}}`)
	b.set(nics, listing(nics+"/2", nics+"/1"))
	b.set(nics+"/1", `{"MACAddress": "52-54-00-AA-00-01"}`)
	b.set(nics+"/2", `{"MACAddress": "Not Available", "PermanentMACAddress": "525400aa0002"}`)
	b.set("~/Managers/1", `{"FirmwareVersion": "7.0", "VirtualMedia": {"@odata.id": "~/Media"}}`)
	b.set("~/Media", listing("~/Media/CD"))
	b.set("~/Media/CD", `{"Id": "CD", "Inserted": true, "Image": "https://u:p@images.example.com/a.iso?sig=1"}`)
	b.set("~/SecureBoot", `{"SecureBootEnable": false}`)
	b.set("~/Bios", `{"Attributes": {"Turbo": "On", "Cores": 8, "Hash": "ab"}, "@Redfish.Settings": {"SettingsObject": {"@odata.id": "~/Bios/SD"}}}`)
	b.set("~/Bios/SD", `{"Attributes": {"Turbo": "Off", "Cores": 8}}`)
	b.set("~/Storage", listing("~/Storage/1"))
	b.set("~/Storage/1", `{"Drives": [{"@odata.id": "~/Drives/1"}, {"@odata.id": "~/Drives/1/"}, {"@odata.id": "~/Drives/2"}]}`)
	b.set("~/Drives/1", `{"Status": {"State": "Enabled"}}`)
	b.set("~/Drives/2", `{"Status": {"State": "Absent"}}`)
	b.set("~/Update", `{"FirmwareInventory": {"@odata.id": "~/Firmware"}}`)
	b.set("~/Firmware", listing("~/Firmware/NIC1"))
	b.set("~/Firmware/NIC1", `{"Id": "NIC1", "Version": "22.1"}`)
	return b
}

func (b *fakeBMC) set(path, body string) {
	b.tree[strings.Replace(path, "~", "/redfish/v1", 1)] = strings.ReplaceAll(body, "~", "/redfish/v1")
}

func listing(links ...string) string {
	members := []map[string]string{}
	for _, link := range links {
		members = append(members, map[string]string{"@odata.id": link})
	}
	body, _ := json.Marshal(map[string]any{"Members": members})
	return string(body)
}

// fail makes one path answer with a status.
func (b *fakeBMC) fail(path string, status int, body string) {
	b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			http.Error(w, body, status)
		}
		return r.URL.Path == path
	}
}

// hang makes one path wait until the client gives up.
func (b *fakeBMC) hang(path string) {
	b.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			<-r.Context().Done()
		}
		return r.URL.Path == path
	}
}

func (b *fakeBMC) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	b.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (b *fakeBMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	b.requests = append(b.requests, r.Method+" "+r.URL.RequestURI())
	b.busy++
	b.peak = max(b.peak, b.busy)
	b.mu.Unlock()
	answered := b.intercept != nil && b.intercept(w, r)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.busy--
	if !answered {
		b.answer(w, r)
	}
}

func (b *fakeBMC) answer(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimSuffix(r.URL.RequestURI(), "/")
	user, given, hasBasic := r.BasicAuth()
	body, exists := b.tree[path]
	public := path == "/redfish/v1" && !b.protectsRoot
	loggedIn := b.sessions[r.Header.Get("X-Auth-Token")] || !b.sessionsOnly && user == "root" && given == password
	switch {
	case r.Method == http.MethodPost && path == sessionsLink:
		b.openSession(w, r)
	case !public && !loggedIn:
		if hasBasic {
			b.refused++
		}
		if !b.sessionsOnly || b.offersBasicAnyway {
			w.Header().Set("WWW-Authenticate", `Basic realm="bmc"`)
		}
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodDelete:
		delete(b.sessions, "token-"+strings.TrimPrefix(path, sessionsLink+"/"))
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = io.WriteString(w, body)
	}
}

func (b *fakeBMC) openSession(w http.ResponseWriter, r *http.Request) {
	var login struct{ UserName, Password string }
	switch err := json.NewDecoder(r.Body).Decode(&login); {
	case err != nil || login.UserName != "root" || login.Password != password:
		b.refused++
		w.WriteHeader(http.StatusUnauthorized)
	case len(b.sessions) >= b.maxSessions:
		http.Error(w, `{"error": {"@Message.ExtendedInfo": [{"MessageId": "Base.1.0.SessionLimitExceeded"}]}}`, http.StatusBadRequest)
	default:
		b.opened++
		token := fmt.Sprint("token-", b.opened)
		put(&b.sessions, token, true)
		w.Header().Set("X-Auth-Token", token)
		w.Header().Set("Location", fmt.Sprint("https://behind-nat.invalid", sessionsLink, "/", b.opened))
		w.WriteHeader(http.StatusCreated)
	}
}

// drain returns the requests since the last call.
func (b *fakeBMC) drain() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests := slices.Clone(b.requests)
	b.requests = nil
	return requests
}

func allowing(t testing.TB, entries ...string) Allow {
	t.Helper()
	allow, err := ParseAllow(entries)
	if err != nil {
		t.Fatal(err)
	}
	return allow
}

func loopback(t testing.TB) Allow { return allowing(t, "127.0.0.0/8", "::1") }

// reader reaches the fake without a socket.
func (b *fakeBMC) reader(t testing.TB) *Reader {
	return NewReader(Options{Allow: loopback(t), Base: b})
}

func target(parts ...drift.Part) Target {
	return Target{Origin: "https://127.0.0.1", System: systemOne, Username: "root", Password: password, Parts: parts, BIOS: []string{"Turbo", "Cores"}}
}

func (t Target) at(origin, system string) Target {
	t.Origin, t.System = cmp.Or(origin, t.Origin), system
	return t
}

func mustRead(t testing.TB, r *Reader, target Target) drift.Machine {
	t.Helper()
	m, err := r.Read(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// mustFail also checks that the message is one short line without the password.
func mustFail(t testing.TB, r *Reader, target Target, kind Kind, text string) *Error {
	t.Helper()
	_, err := r.Read(t.Context(), target)
	e, ok := errors.AsType[*Error](err)
	if !ok || KindOf(err) != kind || !strings.Contains(e.Message, text) {
		t.Fatalf("got %s: %v; want %s with %q", KindOf(err), err, kind, text)
	}
	if strings.Contains(e.Message, "m4rker") || strings.Contains(e.Message, "\n") || len(e.Message) > maxMessage+len("…") {
		t.Fatalf("%q is not one short line without the password", e.Message)
	}
	return e
}
