package nodespec

import (
	"cmp"

	"github.com/metalsync/metalsync/drift"
)

// RescueInterface picks the interface that rescues the node: its own, unless that is the one that cannot.
func (in Input) RescueInterface() (string, error) {
	if own := cmp.Or(in.Node.Interfaces["rescue"], "no-rescue"); own != "no-rescue" {
		return in.Interface("rescue", own)
	}
	return in.Interface("rescue", "agent")
}

// RescueNeedsFastTrack reports whether Ironic would power the rescue ramdisk off as soon as that has
// booted. Only fast track makes it leave the ISO, and so the power, alone.
func (in Input) RescueNeedsFastTrack() bool {
	return in.Capabilities.Microversion >= ejectPowersOffSince && isVirtualMedia(in.Node.Interfaces["boot"])
}

// NamesRescueRamdisk reports whether a node does without the conductor's default, which no request shows.
func NamesRescueRamdisk(node *drift.Node) bool {
	info := node.DriverInfo
	return info["rescue_iso"] != nil || info["rescue_kernel"] != nil && info["rescue_ramdisk"] != nil
}
