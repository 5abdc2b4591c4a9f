package identity

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/plan/facts"
)

// Successors pairs the NICs that a host was seen with, and that its machine no longer has, with those
// in their place. A board's NICs are numbered in order, so as many new ones pair by that.
func Successors(f *facts.Facts) map[string]string {
	if len(MACs(f.Machine)) == 0 {
		return nil
	}
	departed := slices.DeleteFunc(slices.Sorted(slices.Values(f.Record.MACs)), f.Machine.HasMAC)
	arrived := slices.DeleteFunc(MACs(f.Machine), func(mac string) bool { return slices.Contains(f.Record.MACs, mac) })
	pairs := map[string]string{}
	if old, boot := FormerBootMAC(f), f.Spec().BootMACAddress; old != "" && slices.Contains(arrived, boot) {
		pairs[old] = boot
		departed = slices.DeleteFunc(departed, func(mac string) bool { return mac == old })
		arrived = slices.DeleteFunc(arrived, func(mac string) bool { return mac == boot })
	}
	for i, old := range departed {
		if len(departed) == len(arrived) {
			pairs[old] = arrived[i]
		}
	}
	return pairs
}

// FormerBootMAC returns the NIC that the machine booted from and no longer has, or "" if that is not certain.
func FormerBootMAC(f *facts.Facts) string {
	if len(MACs(f.Machine)) == 0 {
		return ""
	}
	var departed []string
	for _, port := range f.Record.Node.Ports {
		if slices.Contains(f.Record.MACs, port.MAC) && !f.Machine.HasMAC(port.MAC) {
			if port.MAC == f.Record.Node.BootMAC {
				return port.MAC
			}
			if port.PXE {
				departed = append(departed, port.MAC)
			}
		}
	}
	if len(departed) != 1 {
		return ""
	}
	return departed[0]
}

// proposeNICs adds the MACs of a new board to the edit that accepts it.
func proposeNICs(f *facts.Facts, set map[string]string) {
	pairs := Successors(f)
	if LacksBootMAC(f) {
		set["bootMACAddress"] = MACs(f.Machine)[0]
		if mac := pairs[f.Spec().BootMACAddress]; mac != "" {
			set["bootMACAddress"] = mac
		}
	}
	for name, nic := range f.Spec().Network.NICs() {
		// The paths of an edit are parted by dots.
		if mac := pairs[nic.MACAddress]; mac != "" && !strings.Contains(name, ".") {
			set["network.ethernets."+name+".macAddress"] = mac
		}
	}
}
