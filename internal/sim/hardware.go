package sim

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// This file is what a machine does when asked, whether over Redfish or by the simulated Ironic.

// errPending means that there is no answer yet: ask again when the machine has changed.
var errPending = errors.New("no answer yet")

var (
	errInternal     = refuse(http.StatusInternalServerError, "The request failed due to an internal service error.")
	errUnauthorized = refuse(http.StatusUnauthorized, "The credentials were not accepted.")
)

const gibibyte = 1 << 30

func (b *bmc) logIn(username, password string) error {
	if !b.lockedOut && username == b.machine.state.Username && password == b.machine.state.Password {
		b.failuresInARow = 0
		return nil
	}
	b.machine.state.FailedLogins++
	b.failuresInARow++
	if limit := b.machine.faults.LockoutAfter; limit > 0 && b.failuresInARow >= limit {
		b.lockedOut = true
	}
	return errUnauthorized
}

// harm notes a loss, unless there was nothing to lose.
func (m *Machine) harm(kind HarmKind, lost string) {
	if f := m.fleet; f.onHarm != nil && lost != "" && lost != Ramdisk && !strings.HasPrefix(lost, Rejected) {
		f.harms = append(f.harms, Harm{At: f.now, Machine: m, Kind: kind, Lost: lost})
	}
}

func (m *Machine) boot() {
	s := &m.state
	if len(s.PendingBIOS) > 0 && !m.faults.BIOSNeverApplies {
		s.BIOS = merged(s.BIOS, s.PendingBIOS)
		s.PendingBIOS = nil
	}
	if s.PendingSecureBoot != nil {
		s.SecureBoot, s.PendingSecureBoot = *s.PendingSecureBoot, nil
	}
	s.BootedSecurely = s.SecureBoot
	m.finishFlashes(func(string) bool { return true })
	m.storage.interruptWrite()
	s.On, s.Running = true, *m.storage.bootDisk()
	if s.BootEnabled != "Disabled" {
		switch {
		case s.BootTarget == "Cd" && s.Media != "":
			s.Running = s.Media
		case s.BootTarget == "Pxe" && m.netboot != "":
			s.Running = m.netboot
		case s.BootTarget == "Pxe" && m.offersRamdisk:
			s.Running = Ramdisk
		}
	}
	if s.BootEnabled == "Once" {
		s.BootTarget, s.BootEnabled = "None", "Disabled"
	}
	m.boots++
	if m.fleet.isDeployISO(s.Running) {
		s.Running = Ramdisk
	}
	if s.Running == Ramdisk && m.fleet.ramdisks != nil {
		m.fleet.ramdisks.start(m)
	}
	m.wakeWaiters()
}

func (m *Machine) halt() {
	m.storage.interruptWrite()
	m.state.On, m.state.Running = false, ""
	m.wakeWaiters()
}

var resetTypes = []string{"On", "ForceOn", "ForceOff", "GracefulShutdown", "ForceRestart", "GracefulRestart"}

func (m *Machine) reset(kind string) error {
	if m.faults.HangOnReset {
		return errPending
	}
	m.state.Writes++
	switch {
	case !slices.Contains(resetTypes, kind):
		return refuse(http.StatusBadRequest, "The reset type %q is not supported.", kind)
	case kind == "ForceOff" && m.faults.FailForceOff:
		return errInternal
	case strings.HasPrefix(kind, "Graceful") && m.faults.IgnoreGracefulShutdown:
		return nil
	case strings.HasSuffix(kind, "Restart"):
		m.harm(Restarted, m.state.Running)
		m.boot()
	case strings.HasSuffix(kind, "On") == m.state.On:
		return nil // it is already as wanted
	case m.state.On:
		m.harm(PoweredOff, m.state.Running)
		m.halt()
	default:
		m.boot()
	}
	m.state.Resets++
	return nil
}

func (m *Machine) insertMedia(url string) error {
	if m.faults.HangOnInsert {
		return errPending
	}
	m.state.Writes++
	switch {
	case m.faults.FailInsert, m.faults.RefuseSecondInsert && m.state.Media != "":
		return errInternal
	case url == "" || !m.fleet.images.whole(url):
		return refuse(http.StatusBadRequest, "The image could not be mounted.")
	}
	m.state.Media = url
	return nil
}

func (m *Machine) ejectMedia() error {
	m.state.Writes++
	if m.faults.FailEject {
		return errInternal
	}
	m.state.Media = ""
	return nil
}

// setSecureBoot takes effect at the next boot. A BMC that stages it also shows it only then.
func (m *Machine) setSecureBoot(enabled bool) {
	m.state.Writes++
	if m.faults.StagesSecureBoot {
		m.state.PendingSecureBoot = &enabled
	} else {
		m.state.SecureBoot = enabled
	}
}

func (st *storage) createVolume(v Volume) Volume {
	st.destroyDisks()
	st.machine.lastID++
	v.ID = strconv.Itoa(st.machine.lastID)
	st.machine.state.Volumes = append(slices.Clip(st.machine.state.Volumes), v)
	return v
}

func (st *storage) deleteVolumes(doomed func(Volume) bool) {
	if slices.ContainsFunc(st.machine.state.Volumes, doomed) {
		st.destroyDisks()
		st.machine.state.Volumes = slices.DeleteFunc(slices.Clone(st.machine.state.Volumes), doomed)
	}
}

// logicalVolumes reads an Ironic RAID configuration. "MAX" is taken for the size of one drive.
func (st *storage) logicalVolumes(config object) []Volume {
	var volumes []Volume
	for _, disk := range objects(config["logical_disks"]) {
		size, err := strconv.Atoi(fmt.Sprint(disk["size_gb"]))
		if err != nil && len(st.machine.state.Disks) > 0 {
			size = slices.Min(st.machine.state.Disks)
		}
		level := "RAID" + strings.ReplaceAll(text(disk["raid_level"]), "+", "")
		volumes = append(volumes, Volume{Level: level, Bytes: int64(size) * gibibyte, Software: disk["controller"] == "software"})
	}
	return volumes
}
