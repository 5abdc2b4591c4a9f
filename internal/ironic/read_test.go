package ironic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestHalfAnswersAreNeverAnEmptyFleet(t *testing.T) {
	node := `{"uuid": "a", "driver": "ipmi", "provision_state": "active", "extra": {}}`
	for name, handler := range map[string]http.HandlerFunc{
		"no list":       answer(200, `{}`),
		"null list":     answer(200, `{"nodes": null}`),
		"no content":    answer(204, ``),
		"login page":    answer(200, `<html>Sign in</html>`),
		"cut short":     answer(200, `{"nodes": [`+node),
		"trailing text": answer(200, `{"nodes": []} oops`),
		"null node":     answer(200, `{"nodes": [null]}`),
		"no extra":      answer(200, `{"nodes": [{"uuid": "a", "driver": "ipmi", "provision_state": "active"}]}`),
		"wrong type":    answer(200, `{"nodes": [`+strings.Replace(node, "{}", "[]", 1)+`]}`),
		"no ports":      answer(200, `{"nodes": [`+node+`]}`),
		"endless":       answer(200, `{"nodes": [`+node+`], "next": "x"}`),
		"empty, more":   answer(200, `{"nodes": [], "next": "x"}`),
		"proxy's 404":   answer(404, `not found`),
	} {
		t.Run(name, func(t *testing.T) {
			nodes, err := newFake(t, handler).client(t).Nodes(t.Context())
			wantKind(t, err, Unreachable)
			if nodes != nil {
				t.Errorf("got nodes: %v", nodes)
			}
		})
	}
}

func TestErrorThatIronicGivesAsTheReasonForMaintenanceStaysEqualToIt(t *testing.T) {
	const fault = "Clean step failed: GET https://u:stored@images.example.com/ipa.iso?sig=stored returned 403"
	row := record(1, nil)
	row["last_error"], row["maintenance_reason"] = fault, fault
	body, err := json.Marshal(row)
	must(t, err)
	node, err := newFake(t, answer(200, string(body))).client(t).Node(t.Context(), someUUID)
	must(t, err)
	const want = "Clean step failed: GET https://******@images.example.com/ipa.iso?****** returned 403"
	if node.LastError != want || node.MaintenanceReason != want {
		t.Errorf("the error is %q, and the reason %q", node.LastError, node.MaintenanceReason)
	}
}

func TestListingRestartsWhenItsMarkerIsDeleted(t *testing.T) {
	var pages atomic.Int64
	f := newFake(t, func(w http.ResponseWriter, r *http.Request) {
		rows := []object{record(1, nil), record(2, nil), record(3, nil), record(4, nil)}
		if r.URL.Path == "/v1/ports" {
			rows = nil
		} else if r.FormValue("limit") != "1" && pages.Add(1) > 1 {
			rows = slices.Delete(rows, 1, 2)
		}
		servePage(w, r, rows, 2)
	})
	nodes, err := connect(t, Options{URL: f.URL, Shard: "s1", ConductorGroup: "Row-A"}).Nodes(t.Context())
	must(t, err)
	if len(nodes) != 3 || nodes[1].UUID != uuidOf(3) {
		t.Errorf("got %d nodes", len(nodes))
	}
	for _, r := range f.requests() {
		if r.FormValue("shard") != "s1" || r.URL.Path == "/v1/nodes" && r.FormValue("conductor_group") != "row-a" {
			t.Errorf("%s lost a filter", r.URL)
		}
	}
}

func TestNearlyFullPageOfPortsIsNotTheLast(t *testing.T) {
	var ports []object
	for i := range pageSize + 5 {
		ports = append(ports, object{"uuid": uuidOf(i), "node_uuid": someUUID, "address": fmt.Sprint(i)})
	}
	f := newFake(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("marker") == "" {
			servePage(w, r, ports[:pageSize-1], pageSize)
		} else {
			servePage(w, r, ports, pageSize)
		}
	})
	got, err := f.client(t).Ports(t.Context(), someUUID)
	if err != nil || len(got) != len(ports) {
		t.Errorf("got %d ports, %v", len(got), err)
	}
}

func TestVersionIsNegotiatedAndFollowsADowngrade(t *testing.T) {
	f := newFake(t, answer(200, `{"nodes": []}`))
	c := f.client(t)
	for _, step := range []struct {
		theirs         int64
		sent, children string
	}{
		{200, "1.115", "true"},
		{82, "1.82", ""},
		{60, "1.60", ""},
	} {
		f.newest.Store(step.theirs)
		_, err := c.Nodes(t.Context())
		must(t, err)
		r := f.requests()[len(f.requests())-1]
		sent, children := r.Header.Get("X-OpenStack-Ironic-API-Version"), r.FormValue("include_children")
		if sent != step.sent || children != step.children {
			t.Errorf("against 1.%d: version %s, include_children %q", step.theirs, sent, children)
		}
	}
	f.newest.Store(58)
	wantKind(t, c.Power(t.Context(), someUUID, "power on"), Busy)
	f.newest.Store(40)
	_, err := c.Capabilities(t.Context())
	wantKind(t, err, Refused)
}

func TestChangedSinceWithEitherOrderOfNulls(t *testing.T) {
	for _, test := range []struct {
		name                                string
		nullsFirst                          bool
		dated, nulls, expect, want, request int
	}{
		{"SQLite", false, 50, 50, 3, 3, 1},
		{"more than expected", false, 50, 50, 0, 20, 2},
		{"all changed", false, 4, 50, 0, 4, 1},
		{"none ever updated", false, 0, 3, 0, 0, 1},
		{"PostgreSQL", true, 50, 2, 3, 3, 1},
		{"PostgreSQL, a page of nulls", true, 50, 10, 0, 3, 2},
		{"PostgreSQL, too many nulls", true, 50, 1200, 1000, 3, 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			var dated, nulls []object
			for i := range test.dated {
				dated = append(dated, record(i, epoch.Add(-time.Duration(i)*time.Second)))
			}
			for i := range test.nulls {
				nulls = append(nulls, record(1000+i, nil))
			}
			f := newFake(t, func(w http.ResponseWriter, r *http.Request) {
				rows := slices.Concat(dated, nulls)
				if sorted := r.FormValue("sort_key") != ""; sorted && test.nullsFirst {
					rows = slices.Concat(nulls, dated)
					if r.FormValue("marker") >= uuidOf(1000) {
						t.Error("a null was used as a marker, which skips nodes")
					}
				}
				servePage(w, r, rows, pageSize)
			})
			got, newest, err := f.client(t).ChangedSince(t.Context(), epoch.Add(-time.Duration(test.want-1)*time.Second), test.expect)
			if must(t, err); !newest.Equal(epoch) && (test.want > 0 || !newest.IsZero()) {
				t.Errorf("the newest update is %s", newest)
			}
			if len(got) != test.want || len(got) > 0 && got[0].UUID != uuidOf(0) || len(f.requests()) != test.request {
				t.Errorf("%d nodes in %d requests, want %d in %d", len(got), len(f.requests()), test.want, test.request)
			}
		})
	}
}

func TestAddress(t *testing.T) {
	for want, spellings := range map[string][]string{
		"http://ironic:6385":       {"http://ironic:6385", "HTTP://Ironic:6385/v1/", " http://u:p@ironic:6385//v1 "},
		"https://ironic/baremetal": {"https://ironic:443/baremetal/v1", "https://ironic/baremetal/"},
		"http://[::1]":             {"http://[::1]:80/"},
		"http://ironic:8080":       {"http://ironic:8080"},
	} {
		for _, spelling := range spellings {
			if got := connect(t, Options{URL: spelling}).Address(); got != want {
				t.Errorf("%q gives %q, want %q", spelling, got, want)
			}
		}
	}
	for _, bad := range []string{"", "ironic:6385", "u:hunter2@ironic", "http://u:hunter2/x@ironic", "http://u:12/hunter2@ironic", "http://ironic?hunter2"} {
		if _, err := New(Options{URL: bad}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}

// BenchmarkNodes reports what a listing of 100,000 deployed nodes with a port each keeps in memory.
func BenchmarkNodes(b *testing.B) {
	const fleet = 100_000
	const node = `{"uuid": "%s", "name": "host-%[2]d", "driver": "redfish", "provision_state": "active", "power_state": "power on",
		"boot_interface": "redfish-virtual-media", "deploy_interface": "direct", "updated_at": "2026-01-01T00:00:00.123456+00:00",
		"driver_info": {"redfish_address": "https://bmc-%[2]d", "redfish_system_id": "/redfish/v1/Systems/1", "redfish_username": "root", "redfish_password": "******"},
		"instance_info": {"image_source": "http://images/os.qcow2"}, "properties": {"cpus": 64, "cpu_arch": "x86_64"},
		"extra": {"metalsync": {"version": 1, "site": "lab", "identity": {"serial": "S%[2]d"}}}}`
	f := newFake(b, func(w http.ResponseWriter, r *http.Request) {
		collection, row := "nodes", node
		if r.URL.Path == "/v1/ports" {
			collection, row = "ports", `{"uuid": "%s", "node_uuid": "%[1]s", "address": "52:54:00:%[2]d"}`
		}
		after, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("marker"), someUUID[:24]))
		var rows []string
		for i := after + 1; i <= min(after+pageSize, fleet); i++ {
			rows = append(rows, fmt.Sprintf(row, uuidOf(i), i))
		}
		fmt.Fprintf(w, `{%q: [%s]}`, collection, strings.Join(rows, ","))
	})
	for b.Loop() {
		nodes, err := f.client(b).Nodes(b.Context())
		if err != nil || len(nodes) != fleet {
			b.Fatal(len(nodes), err)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB-kept")
		runtime.KeepAlive(nodes)
	}
}
