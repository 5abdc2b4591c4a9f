//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const bmcPassword = "sim-bmc-secret"

type object = map[string]any

// site is one agent's world: an Ironic behind a recording proxy, machines, a repository, secrets
// and a configuration. A test changes hosts and files, and then calls apply, plan or commit.
type site struct {
	t *testing.T
	// name is also the prefix of its hosts' names, which keeps them apart in a shared Ironic.
	name string
	// dir holds metalsync.yaml, secrets/, cache/ and the checkout.
	dir    string
	ironic *lab.IronicServer
	proxy  *proxy
	fleet  *sim.Fleet
	gitURL string

	// hosts and files are what the next commit declares. Files are keyed by their path in the repository.
	hosts []*host
	files map[string]string

	number   int
	settings object
}

// siteOptions adjusts a site. The zero value shares an Ironic and has a local bare repository.
type siteOptions struct {
	// ownIronic starts an Ironic for this site alone, with ironicConf over the usual settings.
	ownIronic  bool
	ironicConf string
	// ironic is one that the test has started, for several sites to share.
	ironic *lab.IronicServer
	// gitURL is an empty repository, with any credentials in the URL.
	gitURL string
	// config is given to configure.
	config string
}

var siteCount atomic.Int32

func newSite(t *testing.T, o siteOptions) *site {
	t.Helper()
	number := int(siteCount.Add(1))
	s := &site{
		t: t, name: fmt.Sprintf("s%02d", number), number: number, dir: t.TempDir(), ironic: o.ironic, gitURL: o.gitURL,
		fleet: sim.NewFleet(time.Now), files: map[string]string{"README.md": "The fleet.\n"}, settings: object{},
	}
	switch {
	case o.ownIronic:
		s.ironic = lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync + o.ironicConf}).IronicServer
	case s.ironic == nil:
		s.ironic = sharedIronic(t)
		t.Cleanup(s.removeNodes)
	}
	t.Cleanup(s.fleet.Close)
	must(t, s.fleet.Images().Listen())
	must(t, s.fleet.ConnectRamdisks(s.ironic.URL))
	s.proxy = newProxy(t, s.ironic.URL, s.name+"-")
	s.initRepository()
	s.setSecret("bmc", "username", "admin")
	s.setSecret("bmc", "password", bmcPassword)
	s.configure(`
site: %s
git: {url: %q, path: hosts}
ironic: {url: %q, driverInfo: {deploy_iso: %q}}
secrets: {dir: secrets}
bmc: {allow: [127.0.0.0/8], timeout: 30s}
cacheDir: cache
limits: {backoff: 500ms, wipesPerHour: 100}
`, s.name, s.gitURL, s.proxy.url, s.fleet.Images().DeployISO())
	s.configure("%s", o.config)
	return s
}

func (s *site) path(elem ...string) string { return filepath.Join(s.dir, filepath.Join(elem...)) }

func (s *site) configFile() string { return s.path("metalsync.yaml") }

// write makes a file below the site's directory, and returns its path.
func (s *site) write(name, text string) string {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

func (s *site) setSecret(name, key, value string) {
	s.t.Helper()
	s.write(filepath.Join("secrets", name, key), value)
}

// configure merges YAML into the configuration file. A null removes a key.
func (s *site) configure(format string, args ...any) {
	s.t.Helper()
	var changes object
	must(s.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &changes))
	mergeSettings(s.settings, changes)
	text, err := yaml.Marshal(s.settings)
	must(s.t, err)
	s.write("metalsync.yaml", string(text))
}

func mergeSettings(settings, changes object) {
	for key, value := range changes {
		old, wasObject := settings[key].(object)
		if inner, isObject := value.(object); isObject && wasObject {
			mergeSettings(old, inner)
		} else if settings[key] = value; value == nil {
			delete(settings, key)
		}
	}
}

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
