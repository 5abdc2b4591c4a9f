package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// EraseOptions turn the conductor's settings in [deploy] from their defaults.
type EraseOptions struct {
	// SkipReadOnly is erase_skip_read_only, and FallBack continue_if_disk_secure_erase_fails.
	SkipReadOnly, FallBack bool
	// NoNVMe turns enable_nvme_secure_erase off, and NoPasses both of shred's kinds of pass.
	NoNVMe, NoPasses bool
}

// forRamdisk is what the conductor puts in driver_internal_info as it boots the ramdisk to clean.
func (o EraseOptions) forRamdisk() object {
	passes := 1
	if o.NoPasses {
		passes = 0
	}
	return object{
		"agent_erase_devices_iterations": passes, "agent_erase_devices_zeroize": !o.NoPasses, "agent_erase_skip_read_only": o.SkipReadOnly,
		"agent_continue_if_secure_erase_failed": o.FallBack, "agent_enable_nvme_secure_erase": !o.NoNVMe, "agent_enable_ata_secure_erase": true,
	}
}

// Sanitising is what erase_devices did to a device.
type Sanitising string

// The methods.
const (
	Overwritten Sanitising = "overwritten"
	Formatted   Sanitising = "formatted"
)

// sanitise is erase_devices. Like the real one, it succeeds whatever it has passed over.
func (st *storage) sanitise(a assignment) error {
	state := &st.machine.state
	devices, _ := st.usableDevices(a.Properties)
	if slices.ContainsFunc(state.Volumes, func(v Volume) bool { return v.Software }) {
		// The array is overwritten, and the drives that it lies on are skipped.
		devices = nil
	}
	done := map[string]Sanitising{}
	for _, d := range devices {
		method, err := st.sanitiseDevice(d, a.Internal)
		if err != nil {
			return err
		}
		if method != "" {
			done[d.serial] = method
		}
	}
	st.eraseDevices(a.Properties)
	state.Sanitised = done
	return nil
}

func (st *storage) sanitiseDevice(d device, settings object) (Sanitising, error) {
	faults, last := st.machine.faults, d.slot == len(st.machine.state.Disks)-1
	on := func(key string) bool { return settings[key] == true }
	formats := strings.HasPrefix(d.name, "/dev/nvme") && on("agent_enable_nvme_secure_erase")
	switch {
	case last && (faults.DeadDisk || faults.ReadOnlyDisk && on("agent_erase_skip_read_only")):
		return "", nil
	case last && faults.ReadOnlyDisk:
		return "", failf("Failed to invoke erase of device %s as the device is flagged read-only", d.name)
	case formats && (!last || !faults.RefusesFormat):
		return Formatted, nil
	case formats && !on("agent_continue_if_secure_erase_failed"):
		return "", failf("Failed to invoke secure erase, fallback to shred is not enabled: Failed to nvme format device %s", d.name)
	case fmt.Sprint(settings["agent_erase_devices_iterations"]) == "0" && !on("agent_erase_devices_zeroize"):
		return "", nil
	}
	return Overwritten, nil
}

// forgetRAID is what Ironic does once the ramdisk has deleted its arrays, even to a record of hardware volumes.
func (n *node) forgetRAID() {
	n.RAIDConfig, n.Properties = nil, maps.Clone(n.Properties)
	delete(n.Properties, "root_device")
}
