package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// sharedData returns a directory of other projects' files, which are not ours to distribute.
func sharedData(t *testing.T, name string) string {
	dir := filepath.Join("../../../shared/data", name)
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the captures are absent")
	}
	return dir
}

type capturedSystem struct {
	Manufacturer, Model, Serial, UUID, Health string
	PowerState                                string `json:"power_state"`
	BIOSVersion                               string `json:"bios_version"`
	MACs                                      []string
}

func serveCapture(t *testing.T, file string) string {
	var tree map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(readFile(t, file)), &tree))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, found := tree[strings.TrimSuffix(r.URL.Path, "/")]
		var answer struct{ Error any }
		if r.Method != http.MethodGet {
			t.Errorf("%s was sent %s %s", file, r.Method, r.URL)
		}
		if !found || json.Unmarshal(body, &answer) != nil || answer.Error != nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPlanReadsEveryCapturedSystem(t *testing.T) {
	t.Parallel()
	dir := sharedData(t, "redfish")
	var trees map[string]struct{ Systems map[string]capturedSystem }
	must(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "expected.json"))), &trees))
	s, expected := newSite(t, sim.IronicOptions{}), map[string]capturedSystem{}
	for file, tree := range trees {
		origin := serveCapture(t, filepath.Join(dir, file))
		for path, system := range tree.Systems {
			name := fmt.Sprint(strings.TrimSuffix(file, ".json"), "-", len(expected))
			expected[name] = system
			s.write("hosts/"+name+".yaml", hostDocument(name, "redfish-virtualmedia+"+origin+path, "state: manageable"))
		}
	}
	s.commit()
	report := s.run("plan", "-o", "json").exits(2).report()
	if len(report.Hosts) != len(expected) || len(expected) < len(trees) {
		t.Fatalf("%d hosts for %d systems", len(report.Hosts), len(expected))
	}
	for _, host := range report.Hosts {
		m, want := host.Machine, expected[host.Name]
		if m == nil {
			t.Errorf("%s was not read: %s", host.Name, host.Message)
			continue
		}
		if len(m.Parts) == 0 || len(m.UnreadParts) > 0 {
			t.Errorf("%s lists %d parts, and not %v", host.Name, len(m.Parts), m.UnreadParts)
		}
		// A URL for a manufacturer is filler, and so is a serial of spaces.
		if strings.HasPrefix(want.Manufacturer, "https://") {
			want.Manufacturer = ""
		}
		got := append([]string{m.Manufacturer, m.Model, m.Serial, m.UUID, m.Health, m.PowerState, m.BIOSVersion}, m.MACs...)
		values := append([]string{want.Manufacturer, want.Model, strings.TrimSpace(want.Serial), strings.ToLower(want.UUID), want.Health, want.PowerState, want.BIOSVersion}, want.MACs...)
		if !slices.Equal(got, values) {
			t.Errorf("%s: got %q, want %q", host.Name, got, values)
		}
	}
}

// Both commands are offline, so no address in these files is contacted.
func TestOtherToolsFilesConvertToHostsThatValidate(t *testing.T) {
	t.Parallel()
	dir := sharedData(t, "inventory")
	for file, hosts := range map[string]int{
		"openshift-installer--install-config.yaml":                             4,
		"openshift-kni-cnf-features-deploy--test-3node-siteconfig.yaml":        3,
		"openshift-kni-telco-reference--example-standard-clusterinstance.yaml": 7,
		"openstack-bifrost--baremetal.yml.example":                             2,
		"opnfv-apex--instackenv.json.example":                                  5,
		"opnfv-apex--nokia_pod1_settings.yaml":                                 5,
	} {
		run(t, "validate", filepath.Join(dir, file)).exits(0).prints("metalsync convert")
		converted := run(t, "convert", filepath.Join(dir, file)).exits(0)
		var got inventory.Inventory
		run(t, "validate", "-o", "json", writeFile(t, filepath.Join(t.TempDir(), "hosts.yaml"), converted.stdout)).decode(&got)
		if len(got.Hosts) != hosts || got.HasErrors() != strings.Contains(converted.stderr, "correct before use") {
			t.Errorf("%s: %d hosts, with %v after\n%s", file, len(got.Hosts), got.Problems, converted.stderr)
		}
	}
}
