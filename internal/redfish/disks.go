package redfish

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

// storageLayouts name a system's link to its controllers, and each controller's list of disks.
var storageLayouts = []struct{ controllers, disks string }{{"Storage", "Drives"}, {"SimpleStorage", "Devices"}}

// readDisks leaves the count unknown on a BMC that shows no controller, since it cannot see disks.
func (p partReader) readDisks() error {
	for _, layout := range storageLayouts {
		if !p.system.has(layout.controllers) {
			continue
		}
		var drives []drift.Disk
		var places partList
		controllers := 0
		seen := map[string]bool{}
		err := p.tree.eachMember(p.system.link(layout.controllers), layout.disks, func(controller document) error {
			found, err := p.listDisks(controller.objects(layout.disks), seen, &places)
			controllers++
			drives = append(drives, behind(controller, found)...)
			return err
		})
		if err != nil {
			return err
		}
		for i, slot := range places.slots() {
			drives[i].Slot = slot
		}
		if controllers > 0 {
			p.machine.Disks, p.machine.Drives = new(len(drives)), drives
			break
		}
	}
	return nil
}

// readVolumes leaves the size of a volume unknown if the BMC will never give it.
func (p partReader) readVolumes() error {
	for _, drive := range p.machine.Drives {
		for link := range strings.FieldsSeq(drive.Volumes) {
			if _, known := p.machine.VolumeBytes[link]; known {
				continue
			}
			if len(p.machine.VolumeBytes) >= maxParts {
				return failf(Malformed, "the BMC lists over %d volumes", maxParts)
			}
			volume, err := p.tree.conn.get(link)
			if err != nil && !refusalOf(err).Lasts() {
				return err
			}
			put(&p.machine.VolumeBytes, link, volume.size("CapacityBytes", 1))
		}
	}
	return nil
}

// listDisks leaves out empty bays, and disks that were seen through another controller. It adds one
// place for each drive.
func (p partReader) listDisks(disks []document, seen map[string]bool, places *partList) (drives []drift.Disk, firstErr error) {
	for _, disk := range disks {
		id, name := strings.TrimSuffix(disk.self(), "/"), disk.text("Name")
		if describedInPlace := id == "" && len(disk) > 0; !describedInPlace {
			if seen[id] {
				continue
			}
			seen[id], name = true, ""
			var err error
			if disk, err = p.tree.resolve(disk, "Status"); err != nil {
				firstErr = cmp.Or(firstErr, ofMember(err))
				continue
			}
		}
		if oneOf(string(disk.status().State), common.AbsentState) == "" {
			drives = append(drives, driveOf(disk))
			places.add(disk, drift.HardwarePart{Kind: drift.KindDrive}, disk.label(), name)
		}
	}
	return drives, firstErr
}

// behind adds to a controller's drives what follows from that. One that can do RAID shows even an NVMe
// drive that it passes through as a SCSI disk.
func behind(controller document, drives []drift.Disk) []drift.Disk {
	hasVolumes := slices.ContainsFunc(drives, func(d drift.Disk) bool { return d.InVolume })
	doesRAID := slices.ContainsFunc(controller.objects("StorageControllers"), func(d document) bool {
		return strings.Contains(d["SupportedRAIDTypes"], "RAID")
	})
	for i, d := range drives {
		drives[i].Unassigned, drives[i].NVMe = hasVolumes && !d.InVolume, d.NVMe && !doesRAID
	}
	return drives
}

// isVirtualMedia is for AMI, which lists the BMC's own among the drives.
func isVirtualMedia(disk document) bool {
	model := disk.text("Model")
	return strings.HasPrefix(model, "Virtual ") && strings.HasSuffix(model, " Device")
}

func isSpare(disk document) bool {
	return oneOf(disk.scalar("HotspareType"), "Global", "Chassis", "Dedicated") != "" || oneOf(string(disk.status().State), common.StandbySpareState) != ""
}

func driveOf(disk document) drift.Disk {
	volumes := disk.object("Links").objects("Volumes")
	drive := drift.Disk{Serial: serial(disk.text("SerialNumber")), InVolume: len(volumes) > 0, Virtual: isVirtualMedia(disk)}
	// Dell gives each drive that the system sees as it is a volume of the drive's name. Others number both from 0.
	id := memberID(disk)
	drive.OwnVolume = len(volumes) == 1 && strings.HasPrefix(id, "Disk.") && path.Base(volumes[0].self()) == id
	for _, volume := range volumes {
		if !drive.OwnVolume {
			drive.Volumes = strings.TrimSpace(drive.Volumes + " " + strings.TrimSuffix(volume.self(), "/"))
		}
	}
	unconfigured := oneOf(disk.object("Oem").object("Dell").object("DellPhysicalDisk").scalar("RaidStatus"), "Ready", "Foreign") != ""
	drive.Withheld = isSpare(disk) || unconfigured && !drive.InVolume
	drive.NVMe = oneOf(disk.scalar("Protocol"), common.NVMeProtocol) != ""
	drive.Failed = oneOf(string(disk.status().Health), common.CriticalHealth) != ""
	drive.Bytes = disk.size("CapacityBytes", 1)
	if medium := oneOf(disk.scalar("MediaType"), schema.HDDMediaType, schema.SSDMediaType, schema.SMRMediaType); medium != "" {
		drive.Rotational = new(medium != schema.SSDMediaType)
	}
	return drive
}
