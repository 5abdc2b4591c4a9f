package redfish

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

// captures holds trees from real BMCs and DMTF's mock-ups. They are not ours to distribute.
const captures = "../../../shared/data/redfish/"

type capturedSystem struct {
	Manufacturer, Model, Serial, UUID, Health string
	PowerState                                string `json:"power_state"`
	BIOSVersion                               string `json:"bios_version"`
	MACs                                      []string
}

func load(t testing.TB, name string, into any) {
	t.Helper()
	data, err := os.ReadFile(captures + name)
	if errors.Is(err, fs.ErrNotExist) && name == "expected.json" {
		t.Skip("the captures are absent")
	}
	if err := errors.Join(err, json.Unmarshal(data, into)); err != nil {
		t.Fatal(err)
	}
}

// capturedBMC ignores $expand, which the captures do not record.
func capturedBMC(t testing.TB, name string) *fakeBMC {
	var tree map[string]json.RawMessage
	load(t, name, &tree)
	b := &fakeBMC{tree: map[string]string{}}
	for path, body := range tree {
		b.tree[path] = string(body)
	}
	b.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		r.URL.RawQuery = ""
		return false
	}
	return b
}

func TestCapturedBMCs(t *testing.T) {
	var expected map[string]struct{ Systems map[string]capturedSystem }
	load(t, "expected.json", &expected)
	for name, tree := range expected {
		t.Run(name, func(t *testing.T) {
			r := capturedBMC(t, name).reader(t)
			for path, want := range tree.Systems {
				want.check(t, mustRead(t, r, target(allParts...).at("", path)))
			}
			if len(tree.Systems) > 1 {
				_ = mustFail(t, r, target().at("", ""), Ambiguous, "must name one")
				return
			}
			m := mustRead(t, r, target(drift.PartNICs).at("", ""))
			tree.Systems[m.System].check(t, m)
		})
	}
}

func (want capturedSystem) check(t *testing.T, m drift.Machine) {
	t.Helper()
	if want.Manufacturer == "https://www.mellanox.com" { // filler, as is a serial of spaces
		want.Manufacturer = ""
	}
	got := []string{m.Manufacturer, m.Model, m.Serial, m.UUID, m.Health, m.PowerState, m.BIOSVersion}
	values := []string{want.Manufacturer, want.Model, strings.TrimSpace(want.Serial), strings.ToLower(want.UUID), want.Health, want.PowerState, want.BIOSVersion}
	if !slices.Equal(got, values) || !slices.Equal(m.MACs, want.MACs) || m.Unread[drift.PartNICs] != "" {
		t.Errorf("%s: got %q %q %v, want %q %q", m.System, got, m.MACs, m.Unread, values, want.MACs)
	}
}
