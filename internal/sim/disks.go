package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"
)

// storage reads and changes the disks and volumes in a machine's state.
type storage struct {
	machine *Machine
	// writingUntil is when the image that the ramdisk is writing will be whole.
	writingUntil time.Time
}

// Rejected starts what a disk holds once a raw image was written to it and then failed its
// checksum. The image's URL follows. It boots, and losing it is no harm.
const Rejected = "rejected:"

const (
	diskModel, diskVendor = "Sim SSD", "ATA"
	// smallestRoot is the least that the ramdisk takes for a root disk when it has no hints.
	smallestRoot = 4 * gibibyte
)

// device is a block device as the ramdisk sees it.
type device struct {
	name, serial string
	bytes        int64
	// slot is the device's place on the controller, and -1 for a software volume.
	slot int
	// root is set on the device whose contents are State.Root. The others share State.Data.
	root bool
}

// WWN returns the 16 hex digits of the world wide name of the drive with this serial.
func WWN(serial string) string {
	sum := fnv.New64a()
	sum.Write([]byte(serial))
	return fmt.Sprintf("5%015x", sum.Sum64()>>4)
}

// document is the device in the ramdisk's inventory.
func (d device) document() object {
	doc := object{"name": d.name, "size": d.bytes, "rotational": false}
	if d.slot < 0 {
		return doc
	}
	wwn := "0x" + WWN(d.serial)
	return merged(doc, object{
		"serial": d.serial, "wwn": wwn, "wwn_with_extension": wwn, "model": diskModel, "vendor": diskVendor,
		"hctl": fmt.Sprintf("0:0:%d:0", d.slot), "by_path": fmt.Sprintf("/dev/disk/by-path/pci-0000:00:17.0-scsi-0:0:%d:0", d.slot),
	})
}

// withDiskSerials gives each drive that lacks a serial one from the machine's number.
func (s MachineSpec) withDiskSerials(number int) MachineSpec {
	s.DiskSerials = slices.Clip(s.DiskSerials[:min(len(s.DiskSerials), len(s.Disks))])
	for at := len(s.DiskSerials); at < len(s.Disks); at++ {
		s.DiskSerials = append(s.DiskSerials, fmt.Sprintf("DISK%07d%c", number, 'A'+at))
	}
	return s
}

// devices lists what the ramdisk sees, by name. A RAID controller shows its volumes, with serials
// of their own, and hides the drives that they are made of.
func (st *storage) devices() []device {
	var disks, arrays []device
	hidden := 0
	for _, v := range st.machine.state.Volumes {
		if v.Software {
			// The array's superblock makes it a little smaller than its members.
			name := fmt.Sprint("/dev/md", len(arrays))
			arrays = append(arrays, device{name: name, bytes: v.Bytes - 1<<20, slot: -1, root: len(arrays) == 0})
		} else {
			disks = append(disks, device{serial: fmt.Sprintf("VOLUME%07d-%s", st.machine.number, v.ID), bytes: v.Bytes})
			hidden += raidDrives[v.ironicLevel()]
		}
	}
	for at := hidden; at < len(st.machine.state.Disks); at++ {
		disks = append(disks, device{serial: st.machine.state.DiskSerials[at], bytes: int64(st.machine.state.Disks[at]) * gibibyte})
	}
	if st.machine.faults.UnseenDisk && len(disks) > 0 {
		disks = disks[:len(disks)-1]
	}
	for at := range disks {
		disks[at].slot, disks[at].root = at, at == 0
	}
	if st.machine.faults.SwapDiskNames && len(disks) > 1 {
		disks[0], disks[1] = disks[1], disks[0]
	}
	for at := range disks {
		disks[at].name = fmt.Sprintf("/dev/sd%c", 'a'+at)
		if st.machine.state.NVMe && hidden == 0 {
			disks[at].name = fmt.Sprintf("/dev/nvme%dn1", at)
		}
	}
	return append(disks, arrays...)
}

// usableDevices parts the devices by properties.skip_block_devices.
func (st *storage) usableDevices(properties object) (usable, skipped []device) {
	for _, d := range st.devices() {
		if slices.ContainsFunc(objects(properties["skip_block_devices"]), d.matches) {
			skipped = append(skipped, d)
		} else {
			usable = append(usable, d)
		}
	}
	return usable, skipped
}

// installDevice chooses the disk for an image as ironic-python-agent does.
func (st *storage) installDevice(instance, properties object) (device, error) {
	devices, _ := st.usableDevices(properties)
	if hints := rootHints(instance, properties); len(hints) > 0 {
		if at := slices.IndexFunc(devices, func(d device) bool { return d.matches(hints) }); at >= 0 {
			return devices[at], nil
		}
		return device{}, failf("No suitable device was found for deployment using these hints %s", pythonRepr(hints))
	}
	devices = slices.DeleteFunc(devices, func(d device) bool { return d.bytes < smallestRoot })
	if len(devices) == 0 {
		return device{}, failf("No suitable device was found for deployment - root device hints were not provided and all "+
			"found block devices are smaller than %dB.", int64(smallestRoot))
	}
	return slices.MinFunc(devices, func(a, b device) int {
		return cmp.Or(cmp.Compare(a.bytes, b.bytes), strings.Compare(a.name, b.name))
	}), nil
}

// eraseDevices counts a wipe only if it skipped nothing. Data stays while any drive that holds it does:
// it lies on whole drives here. The real ramdisk would still erase a skipped drive's partitions.
func (st *storage) eraseDevices(properties object) {
	erased, skipped := st.usableDevices(properties)
	if len(skipped) == 0 {
		st.destroyDisks()
		st.machine.state.Wipes++
		return
	}
	isRoot, isData := func(d device) bool { return d.root }, func(d device) bool { return !d.root }
	if slices.ContainsFunc(erased, isRoot) {
		st.destroyRoot()
	}
	if slices.ContainsFunc(erased, isData) {
		st.machine.harm(DataDestroyed, st.machine.state.Data)
		if !slices.ContainsFunc(skipped, isData) {
			st.machine.state.Data = ""
		}
	}
}

func (st *storage) destroyRoot() {
	st.machine.harm(RootDestroyed, st.machine.state.Root)
	st.machine.state.Root = ""
}

func (st *storage) destroyData() {
	st.machine.harm(DataDestroyed, st.machine.state.Data)
	st.machine.state.Data, st.machine.state.BootsData = "", false
}

func (st *storage) destroyDisks() {
	st.destroyRoot()
	st.destroyData()
}

// writeDevice also makes the device the one that boots, as the ramdisk's UEFI entry does.
func (st *storage) writeDevice(d device, contents string) {
	if d.root {
		st.destroyRoot()
	} else {
		st.destroyData()
	}
	st.machine.state.BootsData, st.machine.state.Sanitised = !d.root, nil
	*st.bootDisk() = contents
}

func (st *storage) bootDisk() *string {
	if st.machine.state.BootsData {
		return &st.machine.state.Data
	}
	return &st.machine.state.Root
}

// interruptWrite leaves nothing that boots on a disk that was still being written.
func (st *storage) interruptWrite() {
	if st.machine.fleet.now.Before(st.writingUntil) {
		*st.bootDisk() = ""
	}
	st.writingUntil = time.Time{}
}

// volumeOf returns the ID of the controller's volume that a drive is part of. Volumes take drives in order.
func (st *storage) volumeOf(drive int) string {
	for _, v := range st.machine.state.Volumes {
		if v.Software {
			continue
		}
		if drive -= raidDrives[v.ironicLevel()]; drive < 0 {
			return v.ID
		}
	}
	return ""
}

// drive is a drive as Redfish shows it.
func (st *storage) drive(at int) object {
	doc := object{
		"CapacityBytes": int64(st.machine.state.Disks[at]) * gibibyte, "MediaType": "SSD", "Protocol": "SATA", "Model": diskModel, "Status": healthy,
	}
	if st.machine.state.NVMe {
		doc["Protocol"] = "NVMe"
	}
	if st.machine.faults.DeadDisk && at == len(st.machine.state.Disks)-1 {
		doc["Status"] = object{"State": "Enabled", "Health": "Critical"}
	}
	if volume := st.volumeOf(at); volume != "" {
		doc["Links"] = object{"Volumes": links(volumesPath, []string{volume})}
	}
	serial := st.machine.state.DiskSerials[at]
	if st.machine.faults.OtherDiskSerials {
		serial = "BMC" + strings.ToUpper(WWN(serial)[8:])
	}
	if !st.machine.faults.HideDiskSerials {
		doc["SerialNumber"] = serial
		doc["Identifiers"] = []object{{"DurableNameFormat": "NAA", "DurableName": strings.ToUpper(WWN(serial))}}
	}
	return doc
}
