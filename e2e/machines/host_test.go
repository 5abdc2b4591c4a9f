//go:build e2e && machines && linux

package machines

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

// smallData is a machine whose data disk the ramdisk takes for the root disk, unless it is told otherwise.
var smallData = machines.Spec{RootGiB: 6, DataGiB: 5}

// host is a declared host, and its machine.
type host struct {
	inventory.Spec
	*machines.Machine
	t *testing.T
	// data is what the data disk held when it was put in.
	data machines.Contents
}

// add declares a machine that is off, with a blank root disk. Cleaning is disabled, since the
// first would erase the data disk.
func (s *site) add(spec machines.Spec) *host {
	s.t.Helper()
	m, err := s.lab.Add(spec)
	must(s.t, err)
	h := &host{Machine: m, t: s.t, Spec: inventory.Spec{
		BMC:            inventory.BMC{Address: m.Address, CredentialsName: machines.Credentials},
		BootMACAddress: m.MAC, AutomatedCleaningMode: inventory.CleanDisabled,
	}}
	h.data = h.read(m.Data)
	s.hosts = append(s.hosts, h)
	s.t.Cleanup(func() {
		m.Unplug()
		if s.t.Failed() {
			log, _ := os.ReadFile(s.lab.Ironic.LogPath())
			s.t.Logf("%s:\n%s\nIts console:\n%s\nIronic:\n%s", m.Name, m.Events(),
				lastLines(h.console(), consoleNews), lastLines(string(log), ironicNews))
		}
	})
	return h
}

var (
	consoleNews = regexp.MustCompile(`.*(LAB |BdsDxe|INFO root|WARNING|ERROR|panic).*`)
	ironicNews  = regexp.MustCompile(`.*(WARNING|ERROR|moved to provision state).*`)
)

func lastLines(log string, worthReading *regexp.Regexp) string {
	lines := worthReading.FindAllString(log, -1)
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}

// adopt brings in a machine that already runs image a, which saves a boot of the ramdisk. The host
// has cleaning on and a hint that names its root disk, and may be reimaged from the next commit.
func (s *site) adopt(spec machines.Spec) *host {
	s.t.Helper()
	return s.adoptAs(spec, func(h *host) { h.RootDeviceHints = hintFor(h.Root) })
}

func (s *site) adoptAs(spec machines.Spec, declare func(*host)) *host {
	s.t.Helper()
	h := s.add(spec)
	h.installByHand("a")
	h.Image, h.Online, h.AutomatedCleaningMode = s.image("a"), new(true), inventory.CleanMetadata
	declare(h)
	h.ExternallyProvisioned = true
	s.apply().expect(h, "in-sync")
	h.ExternallyProvisioned = false
	return h
}

func hintFor(d *machines.Drive) *inventory.RootDeviceHints {
	return &inventory.RootDeviceHints{SerialNumber: d.Serial}
}

func (h *host) installByHand(image string) {
	h.t.Helper()
	must(h.t, h.Root.Install(image))
	must(h.t, h.PowerOn())
}

func (h *host) read(d *machines.Drive) machines.Contents {
	h.t.Helper()
	contents, err := d.Read()
	must(h.t, err)
	return contents
}

func (h *host) console() string {
	h.t.Helper()
	text, err := h.Console()
	must(h.t, err)
	return text
}

func (h *host) said() []string {
	h.t.Helper()
	lines, err := h.Said()
	must(h.t, err)
	return lines
}

// expectRuns waits for the guest that is booting, and returns what it said.
func (h *host) expectRuns(image string) string {
	h.t.Helper()
	eventually(h.t, h.Name+" has booted a guest", func() bool {
		// The firmware starts its shell when it finds nothing to boot.
		if text := h.console(); !h.AsBMCShows().On || strings.Contains(text, "LAB ramdisk") || strings.Contains(text, "UEFI Interactive Shell") {
			h.t.Fatalf("%s is not booting a guest", h.Name)
		}
		return slices.Contains(h.said(), "guest ready")
	})
	said := h.said()
	if !slices.Contains(said, "guest image "+image) {
		h.t.Fatalf("%s should run image %s, and said %q", h.Name, image, said)
	}
	return strings.Join(said, "\n")
}

func (h *host) expectHolds(d *machines.Drive, image string) {
	h.t.Helper()
	if got := h.read(d); got.Image != image || !got.Table {
		h.t.Fatalf("%s should hold image %s, and holds %s", d.Serial, image, got)
	}
}

func (h *host) expectSame(d *machines.Drive, before machines.Contents) {
	h.t.Helper()
	if got := h.read(d); got != before {
		h.t.Fatalf("%s held\n%s\nand holds\n%s", d.Serial, before, got)
	}
}

// expectDataKept fails the test if any byte of the data disk has changed.
func (h *host) expectDataKept() {
	h.t.Helper()
	h.expectSame(h.Data, h.data)
}

func (h *host) expectErased(drives ...*machines.Drive) {
	h.t.Helper()
	for _, d := range drives {
		if got := h.read(d); !got.Erased() {
			h.t.Errorf("%s should be erased, and holds %s", d.Serial, got)
		}
	}
}

// watch returns a check that, since this call, no byte of either disk has changed, and nothing was
// done to the machine's power or media.
func (h *host) watch() (untouched func()) {
	h.t.Helper()
	root, data, events := h.read(h.Root), h.read(h.Data), h.Events()
	return func() {
		h.t.Helper()
		h.expectSame(h.Root, root)
		h.expectSame(h.Data, data)
		if since := strings.TrimPrefix(h.Events(), events); since != "" {
			h.t.Fatalf("%s was not left alone:\n%s", h.Name, since)
		}
	}
}
