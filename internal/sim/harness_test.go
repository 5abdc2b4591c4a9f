package sim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

type object = map[string]any

// world is an Ironic, simulated or real, and the machines that it can reach.
type world struct {
	fleet   *sim.Fleet
	url     string
	client  *http.Client
	version string
	// release is the newest microversion of this Ironic.
	release int
	// tick lets some time pass, and attach makes a new machine reachable.
	tick   func()
	attach func(*sim.Machine) error
	// ironic is nil when the real one is in use.
	ironic *sim.Ironic
}

// The newest microversions of the releases at which behaviour changed.
const (
	ironic23, ironic24, ironic29, ironic31, ironic32 = 87, 89, 96, 99, 101
	ironic33, ironic34, ironic35, ironic38           = 104, 109, 111, 113
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func simulated(o sim.IronicOptions) *world {
	var seconds atomic.Int64
	fleet := sim.NewFleet(func() time.Time { return epoch.Add(time.Duration(seconds.Load()) * time.Second) })
	o.Durations = sim.Durations{BMC: time.Second, Boot: 5 * time.Second, Step: 5 * time.Second}
	ironic := sim.NewIronic(fleet, o)
	release := max(o.Microversion, sim.DefaultMicroversion)
	return &world{
		fleet: fleet, ironic: ironic, url: ironic.URL(), client: &http.Client{Transport: ironic},
		version: fmt.Sprintf("1.%d", release), release: release,
		tick:   func() { seconds.Add(1) },
		attach: func(*sim.Machine) error { return nil },
	}
}

// api is a world as one test uses it.
type api struct {
	*world
	t testing.TB
}

// needs skips a clause about something that this release lacks.
func (a api) needs(microversion int) {
	if a.release < microversion {
		a.t.Skipf("API 1.%d is older than 1.%d", a.release, microversion)
	}
}

// at is the same Ironic as a client of another microversion sees it.
func (a api) at(microversion int) api {
	w := *a.world
	w.version = fmt.Sprintf("1.%d", microversion)
	return api{&w, a.t}
}

func (a api) ticks(count int) {
	for range count {
		a.tick()
	}
}

type answer struct {
	status int
	header http.Header
	doc    object
	raw    string
}

func (a api) do(method, path string, body any) answer {
	a.t.Helper()
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	req, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, bytes.NewReader(encoded))
	must(a.t, err)
	req.Header.Set("X-OpenStack-Ironic-API-Version", a.version)
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.client.Do(req)
	must(a.t, err)
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	must(a.t, err)
	got := answer{status: resp.StatusCode, header: resp.Header, raw: string(raw)}
	_ = json.Unmarshal(raw, &got.doc) // many answers have no body
	return got
}

// fault unwraps the JSON that Ironic nests in a string.
func (r answer) fault() string {
	var inner struct{ Faultstring, Description string }
	_ = json.Unmarshal([]byte(fmt.Sprint(r.doc["error_message"])), &inner)
	return inner.Faultstring + inner.Description
}

// unlocked repeats a request that met a lock. The real Ironic takes one for a moment at each
// heartbeat and power sync.
func (a api) unlocked(r answer, method, path string, body any) answer {
	a.t.Helper()
	for tries := 0; a.ironic == nil && strings.Contains(r.fault(), locked) && tries < 20; tries++ {
		a.tick()
		r = a.do(method, path, body)
	}
	return r
}

func (a api) ok(method, path string, body any) object {
	a.t.Helper()
	r := a.unlocked(a.do(method, path, body), method, path, body)
	if r.status >= 300 {
		a.t.Fatalf("%s %s: %d %s", method, path, r.status, r.raw)
	}
	return r.doc
}

// expect checks a status and a phrase of the error.
func (a api) expect(status int, phrase, method, path string, body any) {
	a.t.Helper()
	r := a.do(method, path, body)
	if phrase != locked {
		r = a.unlocked(r, method, path, body)
	}
	if r.status != status || !strings.Contains(r.fault(), phrase) {
		a.t.Errorf("%s %s %v: got %d %q, want %d %q", method, path, body, r.status, r.fault(), status, phrase)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// same compares values by how they print, since JSON blurs their types.
func same(t testing.TB, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// host is a machine and its node.
type host struct {
	api
	Machine    *sim.Machine
	uuid, path string
}

func (a api) enrol(spec sim.MachineSpec, fields object) host {
	a.t.Helper()
	m := a.fleet.Add(spec)
	must(a.t, a.attach(m))
	info := sim.NodeFor(m).DriverInfo
	info["deploy_iso"] = a.fleet.Images().DeployISO()
	body := object{"name": m.Name(), "driver": "redfish", "driver_info": info}
	maps.Copy(body, fields)
	uuid := a.ok("POST", "/v1/nodes", body)["uuid"].(string)
	a.ok("POST", "/v1/ports", object{"node_uuid": uuid, "address": m.State().MACs[0]})
	if a.ironic == nil {
		// A ramdisk that went on calling would slow the other clauses down.
		a.t.Cleanup(func() { m.SetFaults(sim.Faults{NoCallback: true}) })
	}
	return host{a, m, uuid, "/v1/nodes/" + uuid}
}

func (a api) managed(spec sim.MachineSpec, fields object) host {
	a.t.Helper()
	h := a.enrol(spec, fields)
	h.move("manage", "manageable")
	return h
}

func (a api) available(spec sim.MachineSpec, fields object) host {
	a.t.Helper()
	h := a.managed(spec, fields)
	h.move("provide", "available")
	return h
}

func (a api) liveISO(name string) object {
	return object{"deploy_interface": "ramdisk", "instance_info": object{"boot_iso": a.fleet.Images().URL(name)}}
}

func (a api) diskImage(name string) object {
	images := a.fleet.Images()
	return object{"instance_info": object{
		"image_source": images.URL(name), "image_disk_format": "raw", "image_os_hash_algo": "sha256", "image_os_hash_value": images.Checksum(name),
	}}
}

func (h host) node() object { h.t.Helper(); return h.ok("GET", h.path, nil) }

func (h host) await(what string, reached func(object) bool) object {
	h.t.Helper()
	// A node that has failed is given up sooner, to spare the time of a real Ironic.
	const maxPolls, maxFailedPolls = 150, 20
	var n object
	for polls, failedPolls := 0, 0; polls < maxPolls && failedPolls <= maxFailedPolls; polls++ {
		n = h.node()
		if reached(n) {
			return n
		}
		if hasFailed(n) {
			failedPolls++
		}
		// Polling is most of a real Ironic's load, so it slows down.
		h.ticks(min(1+polls/2, 4))
	}
	h.t.Fatalf("never %s: state %v, locked by %v, error %v", what, n["provision_state"], n["reservation"], n["last_error"])
	return nil
}

func hasFailed(n object) bool { return n["last_error"] != nil && n["reservation"] == nil }

func (h host) settle(state string) object {
	h.t.Helper()
	return h.await(state, func(n object) bool { return n["provision_state"] == state && n["reservation"] == nil })
}

func (h host) order(body object) { h.t.Helper(); h.ok("PUT", h.path+"/states/provision", body) }

func (h host) move(verb, state string) object {
	h.t.Helper()
	h.order(object{"target": verb})
	return h.settle(state)
}

func (h host) clean(state string, steps ...object) object {
	h.t.Helper()
	h.order(object{"target": "clean", "clean_steps": steps})
	return h.settle(state)
}

func (h host) power(body object) object {
	h.t.Helper()
	h.ok("PUT", h.path+"/states/power", body)
	return h.await("unlocked", func(n object) bool { return n["reservation"] == nil })
}

func (h host) service(state string, steps ...object) object {
	h.t.Helper()
	h.order(object{"target": "service", "service_steps": steps})
	return h.settle(state)
}

// running is an adopted host whose machine runs its old system.
func (a api) running(fields object) host {
	a.t.Helper()
	h := a.managed(sim.MachineSpec{On: true, Root: used.Root, Data: used.Data}, fields)
	h.move("adopt", "active")
	return h
}

func internal(n object) object { return n["driver_internal_info"].(object) }

func add(path string, value any) []object {
	return []object{{"op": "add", "path": path, "value": value}}
}
func remove(path string) []object { return []object{{"op": "remove", "path": path}} }

func (h host) set(path string, value any) object {
	h.t.Helper()
	return h.ok("PATCH", h.path, add(path, value))
}

func (h host) has(n, want object) {
	h.t.Helper()
	for name, value := range want {
		same(h.t, name, n[name], value)
	}
}

func (h host) failedWith(n object, phrase string) {
	h.t.Helper()
	if !strings.Contains(fmt.Sprint(n["last_error"]), phrase) {
		h.t.Errorf("last_error is %q, want %q in it", n["last_error"], phrase)
	}
}

// truth is the part of a machine's state that both Ironics must leave the same.
type truth struct {
	On                         bool
	Running, Root, Data, Media string
	Wipes, Installs            int
}

// afterFailure is a machine whose ramdisk has failed: left running, but from Ironic 38 switched off.
func (a api) afterFailure(disks truth) truth {
	if a.release < ironic38 {
		disks.On, disks.Running = true, sim.Ramdisk
	}
	return disks
}

func (h host) is(want truth) {
	h.t.Helper()
	s := h.Machine.State()
	if got := (truth{s.On, s.Running, s.Root, s.Data, s.Media, s.Wipes, s.Installs}); got != want {
		h.t.Errorf("the machine is %+v, want %+v", got, want)
	}
}
