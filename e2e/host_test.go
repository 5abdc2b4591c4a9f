//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// host is a declared host, and the machine that it was made for.
type host struct {
	inventory.Spec
	name    string
	labels  map[string]string
	machine *sim.Machine
	// dir is where its file goes, below hosts/.
	dir string
}

// mac returns an address that no other site uses.
func (s *site) mac(nic int) string {
	machine := len(s.fleet.Machines())
	return fmt.Sprintf("52:54:%02x:%02x:%02x:%02x", s.number, machine>>8, machine&0xff, nic)
}

// newMachine starts a machine whose BMC listens on loopback.
func (s *site) newMachine(name string, spec sim.MachineSpec) *sim.Machine {
	s.t.Helper()
	index := len(s.fleet.Machines())
	spec.Name = s.name + "-" + name
	if spec.MACs == nil {
		spec.MACs = []string{s.mac(1)}
	}
	if spec.Serial == "" {
		spec.Serial = fmt.Sprintf("SN%02d%04d", s.number, index)
	}
	if spec.UUID == "" {
		spec.UUID = fmt.Sprintf("4c4c4544-%04x-4000-8000-%012x", s.number, index+1)
	}
	m := s.fleet.Add(spec)
	must(s.t, m.Listen())
	return m
}

// add makes a machine and declares a host for it, named "<site>-<name>". With an image, which is
// a live ISO if it ends in .iso, the host is online.
func (s *site) add(name, image string, spec sim.MachineSpec) *host {
	s.t.Helper()
	m := s.newMachine(name, spec)
	h := &host{name: m.Name(), machine: m, Spec: inventory.Spec{
		BMC: inventory.BMC{Address: m.Address(), CredentialsName: "bmc"}, BootMACAddress: m.State().MACs[0],
	}}
	if image != "" {
		h.Image, h.Online = s.image(image), new(true)
	}
	s.hosts = append(s.hosts, h)
	return h
}

// addQuick is add without inspection or cleaning, which saves Ironic most of its work.
func (s *site) addQuick(name, image string) *host {
	s.t.Helper()
	h := s.add(name, image, sim.MachineSpec{})
	h.InspectionMode, h.AutomatedCleaningMode = inventory.InspectDisabled, inventory.CleanDisabled
	return h
}

// addRunning declares a machine that already runs "their-os", with "their-data", for adoption.
// It is the cheapest way to an active node.
func (s *site) addRunning(name string) *host {
	s.t.Helper()
	h := s.add(name, "", sim.MachineSpec{On: true, Root: "their-os", Data: "their-data"})
	h.ExternallyProvisioned, h.Online, h.InspectionMode = true, new(true), inventory.InspectDisabled
	return h
}

func (s *site) image(name string) *inventory.Image {
	images := s.fleet.Images()
	if filepath.Ext(name) == ".iso" {
		return &inventory.Image{URL: images.URL(name), Format: inventory.LiveISO}
	}
	return &inventory.Image{URL: images.URL(name), Checksum: images.Checksum(name), Format: "qcow2"}
}

// document returns the host's file.
func (h *host) document(t testing.TB) string {
	t.Helper()
	metadata := object{"name": h.name}
	if len(h.labels) > 0 {
		metadata["labels"] = h.labels
	}
	text, err := yaml.Marshal(object{"apiVersion": "metalsync/v1", "kind": "Host", "metadata": metadata, "spec": h.Spec})
	must(t, err)
	return string(text)
}

// file returns the path of the host's file in the repository.
func (h *host) file() string { return filepath.Join("hosts", h.dir, h.name+".yaml") }
