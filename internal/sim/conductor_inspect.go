package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

func (i *Ironic) inspect(n *node) error {
	if n.Interfaces["inspect"] == "no-inspect" {
		return n.errUnsupported("inspect")
	}
	if err := n.checkPowerInfo(); err != nil {
		return err
	}
	j := i.begin(n, inspecting)
	n.InspectionStartedAt = n.ProvisionUpdatedAt
	n.InspectionFinishedAt = time.Time{}
	j.fail = func(err error) { j.giveUp(inspectFailed, "Failed to inspect hardware. Reason: "+err.Error()) }
	inBand := n.Interfaces["inspect"] == "agent"
	if inBand {
		j.bootRamdisk(inspectWait)
		j.then(j.enter(inspecting), j.powerOff, j.eject)
	}
	j.then(j.onBMC(func(m *Machine) error {
		if m.faults.NoProcessors && !inBand {
			return failf("The attribute Processors/@odata.id is missing from the resource %s", SystemPath)
		}
		i.recordHardware(n, m)
		return nil
	}), j.finish(manageable))
	return nil
}

func (i *Ironic) recordHardware(n *node, m *Machine) {
	s := &m.state
	// Ironic gives the sizes as text, and keeps 1 GiB of the disk for partitioning.
	found := object{
		"cpus": s.CPUs * threadsPerCPU, "cpu_arch": "x86_64",
		"memory_mb": strconv.Itoa(s.MemoryGiB * 1024), "local_gb": "0",
	}
	if len(s.Disks) > 0 {
		found["local_gb"] = strconv.Itoa(slices.Min(s.Disks) - 1)
	}
	if capabilities := text(n.Properties["capabilities"]); !strings.Contains(capabilities, "boot_mode:") {
		n.noteBootMode(m)
		found["capabilities"] = strings.TrimSuffix("boot_mode:"+n.BootMode+","+capabilities, ",")
	}
	n.Properties = merged(n.Properties, found)
	n.InspectionFinishedAt = i.stamp(n.InspectionStartedAt)
	n.InspectionStartedAt = time.Time{}
	for _, mac := range s.MACs {
		_ = i.insertPort(&port{node: n, address: strings.ToLower(mac), pxe: true}) // one that exists is left alone
	}
}
