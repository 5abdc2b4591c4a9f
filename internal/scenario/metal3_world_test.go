package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/internal/sim/metal3"
)

const claim = `metalsync.io/take-over: "true"`

// metal3Site is a site whose nodes the baremetal-operator has made. Hosts go by their names in the recording.
type metal3Site struct {
	*World
	hosts map[string]metal3.Host
}

func underMetal3(t *testing.T, names ...string) *metal3Site {
	t.Helper()
	return underMetal3With(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion}, names...)
}

func underMetal3With(t *testing.T, options sim.IronicOptions, names ...string) *metal3Site {
	t.Helper()
	options.FastTrack, options.AutomatedClean, options.NoHistory, options.PowerSyncOnlyRecords = true, true, true, true
	s := &metal3Site{New(t, options), map[string]metal3.Host{}}
	for _, name := range names {
		machine := sim.MachineSpec{Name: name}
		if name == "external" {
			machine.On, machine.Root = true, "their-os"
		}
		h := metal3.Host{Name: name, Namespace: "edge", Machine: s.Fleet.Add(machine), Images: s.Fleet.Images()}
		s.hosts[name], s.Files[name+".yaml"] = h, h.Manifest("")
		s.Must(h.Replay(s.asOperator, func() { s.Sleep(5 * time.Minute) }))
	}
	return s
}

// asOperator sends Ironic a request that must succeed.
func (s *metal3Site) asOperator(method, path string, body json.RawMessage) []byte {
	s.T.Helper()
	request, err := http.NewRequestWithContext(s.T.Context(), method, s.Ironic.URL()+"/v1"+path, bytes.NewReader(body))
	s.Must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-OpenStack-Ironic-API-Version", fmt.Sprint("1.", sim.Ironic29Microversion))
	response, err := s.Ironic.RoundTrip(request)
	s.Must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if s.Must(err); response.StatusCode >= http.StatusBadRequest {
		s.T.Fatalf("%s %s %s: %s", method, path, body, answer)
	}
	return answer
}

// edit replaces the first occurrence of a text in a host's file.
func (s *metal3Site) edit(name, old, replacement string) {
	s.T.Helper()
	if !strings.Contains(s.Files[name+".yaml"], old) {
		s.T.Fatalf("%s has no %q", name, old)
	}
	s.Files[name+".yaml"] = strings.Replace(s.Files[name+".yaml"], old, replacement, 1)
}

func (s *metal3Site) annotate(name, annotation string) {
	s.T.Helper()
	s.edit(name, "annotations: {", "annotations: {"+annotation+", ")
}

// add gives a host one more line of spec.
func (s *metal3Site) add(name, line string) {
	s.T.Helper()
	s.edit(name, "spec:\n", "spec:\n  "+line+"\n")
}

func (s *metal3Site) newImage(name string) {
	s.T.Helper()
	s.edit(name, "v1.qcow2", "v2.qcow2")
	s.edit(name, s.Fleet.Images().Checksum("v1.qcow2"), s.Fleet.Images().Checksum("v2.qcow2"))
}

// expect applies, and returns the entry of one host, which must have a verdict.
func (s *metal3Site) expect(name, verdict string) *drift.HostReport {
	s.T.Helper()
	report := s.Apply()
	s.Expect(report, verdicts{"edge~" + name: verdict})
	return report.Host("edge~" + name)
}

// takeOver watches a host, and then claims it.
func (s *metal3Site) takeOver(name string) {
	s.T.Helper()
	s.expect(name, "in-sync")
	s.annotate(name, claim)
	s.expect(name, "in-sync")
}

func (s *metal3Site) node(name string) sim.Node {
	s.T.Helper()
	node, found := s.Ironic.Node("edge~" + name)
	if !found {
		s.T.Fatalf("%s has no node", name)
	}
	return node
}

// drop deletes a node, as the operator does for a detached host.
func (s *metal3Site) drop(name string) {
	s.T.Helper()
	path := "/nodes/" + s.node(name).UUID
	s.asOperator(http.MethodPut, path+"/maintenance", []byte(`{"reason":"forcing deletion in baremetal-operator"}`))
	s.asOperator(http.MethodDelete, path, nil)
}

func (s *metal3Site) configDrive(name string) map[string]any {
	drive, _ := s.node(name).InstanceInfo["configdrive"].(map[string]any)
	return drive
}

// bmcWrites counts the requests so far that changed a machine.
func (s *metal3Site) bmcWrites() (writes int) {
	for _, h := range s.hosts {
		writes += h.Machine.State().Writes
	}
	return writes
}

func warns(host *drift.HostReport, text string) bool {
	return slices.ContainsFunc(host.Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}

func expectWarning(t *testing.T, host *drift.HostReport, text string) {
	t.Helper()
	if !warns(host, text) {
		t.Errorf("%s has no warning of %q: %q", host.Name, text, host.Warnings)
	}
}
