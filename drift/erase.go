package drift

// EraseSettings are those that the conductor gave the ramdisk at a node's last cleaning. They are the
// only sign of what the step erase_devices does, since Ironic keeps no result of it.
type EraseSettings struct {
	// RandomPasses and Zeros say how a disk is overwritten. With neither, it is not, and the step succeeds.
	RandomPasses int
	Zeros        bool
	// NVMe and ATA say whether a drive of that kind is first asked to erase itself.
	NVMe, ATA bool
	// FallsBack lets a drive be overwritten after that has failed.
	FallsBack bool
	// SkipsReadOnly lets the step succeed although a disk takes no writes.
	SkipsReadOnly bool
}
