//go:build linux

package machines

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

const (
	bmcUser, bmcPassword = "operator", "lab-bmc-secret"

	// These are in a machine's directory.
	consoleFile = "console.log"
	eventsFile  = "events.log"
	isoFile     = "cd.iso"
	nvramFile   = "nvram.fd"
)

// Spec describes a machine.
type Spec struct {
	// RootGiB and DataGiB default to 5 and 6. Without hints, the ramdisk takes the smallest disk of 4 or more.
	RootGiB, DataGiB int
	// HideSerials makes the BMC list the drives without their serial numbers.
	HideSerials bool
}

// Drive is a disk in a machine.
type Drive struct {
	Disk
	Serial string

	file string
	gib  int
}

// Machine has UEFI firmware, two disks, a CD drive and a NIC. Its directory holds the disks,
// console.log, and events.log, which says what was done to it.
type Machine struct {
	// IP is the address that its ramdisk takes.
	Name, MAC, IP string
	// Address is the inventory's bmc.address.
	Address    string
	Root, Data *Drive

	dir string

	// mu keeps the BMC and QEMU in step.
	mu  sync.Mutex
	bmc *sim.Machine
	// slots is the order in which the kernel finds the disks.
	slots []*Drive
	// qemu is nil while the machine is off.
	qemu *qemu
	// restarting is set while the system shuts down for a graceful restart.
	restarting   bool
	consoleStart int64
}

// Add makes the machine m1, m2 and so on. It is off, with a blank root disk and a seeded data disk.
func (l *Lab) Add(spec Spec) (*Machine, error) {
	number := l.added.Add(1)
	name, address := fmt.Sprint("m", number), fmt.Sprint("127.0.0.1:", 8000+number)
	m := &Machine{
		Name: name, Address: "redfish-virtualmedia+http://" + address + sim.SystemPath,
		// The ramdisk takes its address from the last byte.
		MAC: fmt.Sprintf("52:54:00:1a:b0:%02x", 10+number), IP: fmt.Sprint("192.0.2.", 10+number),
		dir: filepath.Join(l.dir, name),
	}
	m.Root = m.newDrive("root.raw", fmt.Sprint("ROOT-", number), cmp.Or(spec.RootGiB, 5))
	m.Data = m.newDrive("data.raw", fmt.Sprint("DATA-", number), cmp.Or(spec.DataGiB, 6))
	m.slots = []*Drive{m.Root, m.Data}
	m.bmc = l.fleet.Add(sim.MachineSpec{
		Name: name, Serial: fmt.Sprintf("LAB-%04d", number), Manufacturer: "Lab", Model: "QEMU", MACs: []string{m.MAC},
		Username: bmcUser, Password: bmcPassword, MemoryGiB: 2, CPUs: 1,
	})
	// The guest decides what comes of the power button.
	m.bmc.SetFaults(sim.Faults{IgnoreGracefulShutdown: true, HideDiskSerials: spec.HideSerials})
	m.listDrives()

	if err := errors.Join(m.makeFiles(), l.makeTap(name)); err != nil {
		return nil, err
	}
	l.onClose(func() error { m.Unplug(); return nil })
	return m, l.serve(address, http.HandlerFunc(m.serveBMC))
}

func (m *Machine) newDrive(file, serial string, gib int) *Drive {
	return &Drive{Disk: Disk(m.path(file)), Serial: serial, file: file, gib: gib}
}

func (m *Machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *Machine) makeFiles() error {
	nvram, err := os.ReadFile(filepath.Join(firmwareDir, "OVMF_VARS.fd"))
	if err != nil {
		return err
	}
	return errors.Join(
		os.Mkdir(m.dir, 0o700), os.WriteFile(m.path(nvramFile), nvram, 0o600), os.WriteFile(m.path(consoleFile), nil, 0o600),
		m.Root.blank(m.Root.gib), m.Data.blank(m.Data.gib), m.Data.Seed(),
	)
}

func (m *Machine) listDrives() {
	m.bmc.Change(func(s *sim.State) {
		s.Disks, s.DiskSerials = []int{m.Root.gib, m.Data.gib}, []string{m.Root.Serial, m.Data.Serial}
	})
}

// SwapDisks makes the disks swap names, such as /dev/sda, from the next boot. The BMC shows no change.
func (m *Machine) SwapDisks() {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.Reverse(m.slots)
}

// ReplaceData puts in another seeded data disk, with another serial. The system sees it from its next boot.
func (m *Machine) ReplaceData(gib int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Data.gib = gib
	m.Data.Serial += "R"
	m.listDrives()
	return errors.Join(m.Data.blank(gib), m.Data.Seed())
}

// AsBMCShows returns the state of the BMC. What that says that the disks hold and the machine runs is only a simulation.
func (m *Machine) AsBMCShows() sim.State { return m.bmc.State() }

// PowerOn presses the power button of a machine that is off.
func (m *Machine) PowerOn() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.qemu != nil {
		return nil
	}
	return m.boot(m.bmc.State())
}

// CutPower pulls the plug.
func (m *Machine) CutPower() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stop("power cut")
	m.bmc.PowerOff()
}

// Unplug cuts the power for good, the BMC's too, so that Ironic cannot start the machine again.
func (m *Machine) Unplug() {
	m.bmc.SetFaults(sim.Faults{Down: true})
	m.CutPower()
}

// Hang stops the processor until the next reset. The BMC goes on showing the machine as on.
func (m *Machine) Hang() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.qemu != nil {
		m.qemu.pause()
		m.note("hung")
	}
}

// EjectMedia empties the CD drive, as a BMC does when it restarts.
func (m *Machine) EjectMedia() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bmc.SetMedia("")
	return m.eject()
}

// boot obeys the override that the BMC had before, and uses up one that lasts for one boot.
func (m *Machine) boot(before sim.State) error {
	console, err := os.Stat(m.path(consoleFile))
	if err != nil {
		return err
	}
	fromCD := before.BootEnabled != "Disabled" && before.BootTarget == "Cd" && before.Media != ""
	q, err := startQEMU(m.dir, m.arguments(fromCD))
	if err != nil {
		return err
	}
	m.qemu, m.restarting, m.consoleStart = q, false, console.Size()
	m.bmc.Change(func(s *sim.State) {
		s.On = true
		if s.BootEnabled == "Once" {
			s.BootTarget, s.BootEnabled = "None", "Disabled"
		}
	})
	if fromCD {
		m.note("on, from the CD")
	} else {
		m.note("on, from disk")
	}
	go m.watch(q)
	return nil
}

func (m *Machine) stop(why string) {
	if m.qemu != nil {
		m.qemu.kill()
		m.qemu = nil
		m.note("%s", why)
	}
}

// watch tells the BMC when the system turns itself off.
func (m *Machine) watch(q *qemu) {
	rebooted := q.waitForReboot()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.qemu != q {
		return
	}
	m.qemu = nil
	m.note("the system stopped (%s)", q.cmd.ProcessState)
	if rebooted || m.restarting {
		err := m.boot(m.bmc.State())
		if err == nil {
			return
		}
		m.note("it cannot restart: %v", err)
	}
	m.bmc.PowerOff()
}

func (m *Machine) note(format string, args ...any) {
	// A full disk shows soon enough elsewhere.
	if file, err := os.OpenFile(m.path(eventsFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		defer file.Close()
		fmt.Fprintln(file, time.Now().UTC().Format(time.TimeOnly), fmt.Sprintf(format, args...))
	}
}

// Events returns events.log.
func (m *Machine) Events() string {
	text, _ := os.ReadFile(m.path(eventsFile)) // there is none before the first event
	return string(text)
}
