package redfish

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stmcginnis/gofish/common"
	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
)

// partReader adds to a machine what its system links to. It keeps the MACs, slots and versions that
// it found in a part that it could not finish.
type partReader struct {
	tree      tree
	system    system
	biosNames []string
	machine   *drift.Machine
}

// partOrder is that of need: identity first, the long firmware inventory last.
var partOrder = []struct {
	part drift.Part
	read func(partReader) error
}{
	{drift.PartNICs, partReader.readNICs},
	{drift.PartMedia, partReader.readMedia},
	{drift.PartSecureBoot, partReader.readSecureBoot},
	{drift.PartBIOS, partReader.readBIOS},
	{drift.PartDisks, partReader.readDisks},
	{drift.PartFirmware, partReader.readFirmware},
}

// read returns why each of the wanted parts that failed did so.
func (p partReader) read(wanted []drift.Part) (failed map[drift.Part]error) {
	for _, r := range partOrder {
		if !slices.Contains(wanted, r.part) {
			continue
		}
		if err := r.read(p); err != nil {
			put(&failed, r.part, err)
		}
	}
	return failed
}

// put makes a map with its first entry, so that most machines of a fleet hold none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (p partReader) readNICs() error {
	if !p.system.has("EthernetInterfaces") {
		return nil
	}
	err := p.tree.eachMember(p.system.link("EthernetInterfaces"), "MACAddress", func(nic document) error {
		current, permanent := canonicalMAC(nic.text("MACAddress")), canonicalMAC(nic.text("PermanentMACAddress"))
		if mac := cmp.Or(current, permanent); mac != "" {
			p.machine.MACs = append(p.machine.MACs, mac)
		}
		return nil
	})
	slices.Sort(p.machine.MACs)
	p.machine.MACs = slices.Compact(p.machine.MACs)
	return err
}

// readMedia prefers the system's slots. A BMC that has both shows the same ones twice.
func (p partReader) readMedia() error {
	systemErr := p.readSlots(p.system.document)
	if len(p.machine.Media) > 0 || systemErr != nil && statusOf(systemErr) != http.StatusNotFound {
		return systemErr
	}
	managers, err := p.managers()
	for _, manager := range managers {
		err = cmp.Or(err, p.readSlots(manager))
	}
	if len(p.machine.Media) == 0 {
		return cmp.Or(systemErr, err)
	}
	return err
}

func (p partReader) readSlots(owner document) error {
	if !owner.has("VirtualMedia") {
		return nil
	}
	err := p.tree.eachMember(owner.link("VirtualMedia"), "Inserted", func(slot document) error {
		media := drift.Media{ID: memberID(slot)}
		if image := slot.scalar("Image"); !isFiller(image) {
			media.Image = oneLine(withoutSecrets(image), maxLink)
		}
		inserted, known := slot.flag("Inserted")
		if !known && (slot.has("Inserted") || media.Image != "") {
			return failf(Malformed, "the virtual media slot %s does not say whether it is in use", media.ID)
		}
		media.Inserted = inserted
		p.machine.Media = append(p.machine.Media, media)
		return nil
	})
	slices.SortStableFunc(p.machine.Media, func(a, b drift.Media) int { return strings.Compare(a.ID, b.ID) })
	return err
}

func withoutSecrets(image string) string {
	image, _, _ = strings.Cut(redact.URL(strings.TrimSpace(image)), "?")
	return image
}

func memberID(d document) string {
	return oneLine(cmp.Or(d.scalar("Id"), path.Base("/"+d.self())), maxText)
}

// managers returns those of the system's managers that can be read, and the first failure.
func (p partReader) managers() (managers []document, first error) {
	const maxManagers = 16
	links := p.system.object("Links").objects("ManagedBy")
	if len(links) > maxManagers {
		return nil, failf(Malformed, "the system has over %d managers", maxManagers)
	}
	for _, link := range links {
		manager, err := p.tree.conn.getOnce(link.self())
		first = cmp.Or(first, err)
		if err == nil {
			managers = append(managers, manager)
		}
	}
	return managers, first
}

func (p partReader) readSecureBoot() error {
	if !p.system.has("SecureBoot") {
		return nil
	}
	doc, err := p.tree.conn.get(p.system.link("SecureBoot"))
	if enabled, known := doc.flag("SecureBootEnable"); known {
		p.machine.SecureBoot = &enabled
	}
	const on, off = schema.EnabledSecureBootCurrentBootType, schema.DisabledSecureBootCurrentBootType
	if current := oneOf(doc.scalar("SecureBootCurrentBoot"), on, off); current != "" {
		p.machine.BootedSecurely = new(current == on)
	}
	return err
}

func (p partReader) readBIOS() error {
	if !p.system.has("Bios") || len(p.biosNames) == 0 {
		return nil
	}
	bios, err := p.tree.conn.get(p.system.link("Bios"))
	if err != nil {
		return err
	}
	current := bios.object("Attributes")
	if len(current) == 0 {
		return failf(Malformed, "%s lists no attributes", p.system.link("Bios"))
	}
	p.machine.BIOS = pickAttributes(current, p.biosNames)
	for name := range p.machine.BIOS {
		if !current.isString(name) {
			put(&p.machine.TypedBIOS, name, true)
		}
	}
	return p.readPendingBIOS(bios.object("@Redfish.Settings"))
}

// readPendingBIOS counts as pending only what differs: some BMCs repeat every current value there.
func (p partReader) readPendingBIOS(settings document) error {
	if !settings.has("SettingsObject") {
		return nil
	}
	pending, err := p.tree.conn.get(settings.link("SettingsObject"))
	if statusOf(err) == http.StatusNotFound {
		return nil // some BMCs have the resource only while something is pending
	}
	for name, value := range pickAttributes(pending.object("Attributes"), p.biosNames) {
		if now, ok := p.machine.BIOS[name]; !ok || now != value {
			put(&p.machine.PendingBIOS, name, value)
		}
	}
	return err
}

// pickAttributes knows no filler: "None" and "" are real settings. Null is how a BMC hides one.
func pickAttributes(attributes document, names []string) map[string]string {
	picked := map[string]string{}
	for _, name := range names {
		if value := attributes.scalar(name); value != "" || attributes.isString(name) {
			picked[name] = oneLine(value, maxLink)
		}
	}
	return picked
}

// storageLayouts name a system's link to its controllers, and each controller's list of disks.
var storageLayouts = []struct{ controllers, disks string }{{"Storage", "Drives"}, {"SimpleStorage", "Devices"}}

// readDisks leaves the count unknown on a BMC that shows no controller, since it cannot see disks.
func (p partReader) readDisks() error {
	for _, layout := range storageLayouts {
		if !p.system.has(layout.controllers) {
			continue
		}
		var drives []drift.Disk
		controllers := 0
		seen := map[string]bool{}
		err := p.tree.eachMember(p.system.link(layout.controllers), layout.disks, func(controller document) error {
			found, err := p.listDisks(controller.objects(layout.disks), seen)
			controllers++
			drives = append(drives, found...)
			return err
		})
		if err != nil {
			return err
		}
		if controllers > 0 {
			p.machine.Disks, p.machine.Drives = new(len(drives)), drives
			break
		}
	}
	return nil
}

// listDisks leaves out empty bays, and disks that were seen through another controller.
func (p partReader) listDisks(disks []document, seen map[string]bool) (drives []drift.Disk, firstErr error) {
	for _, disk := range disks {
		id := strings.TrimSuffix(disk.self(), "/")
		if describedInPlace := id == "" && len(disk) > 0; !describedInPlace {
			if seen[id] {
				continue
			}
			seen[id] = true
			var err error
			if disk, err = p.tree.resolve(disk, "Status"); err != nil {
				firstErr = cmp.Or(firstErr, err)
				continue
			}
		}
		if oneOf(string(disk.status().State), common.AbsentState) == "" {
			drives = append(drives, driveOf(disk))
		}
	}
	return drives, firstErr
}

func driveOf(disk document) drift.Disk {
	drive := drift.Disk{Serial: disk.text("SerialNumber"), InVolume: len(disk.object("Links").objects("Volumes")) > 0}
	// A size that cannot be read stays unknown.
	drive.Bytes, _ = strconv.ParseInt(disk.scalar("CapacityBytes"), 10, 64)
	if medium := oneOf(disk.scalar("MediaType"), schema.HDDMediaType, schema.SSDMediaType); medium != "" {
		drive.Rotational = new(medium == schema.HDDMediaType)
	}
	return drive
}

func (p partReader) readFirmware() error {
	note := func(component, version string) {
		if version != "" && p.machine.Firmware[component] == "" {
			put(&p.machine.Firmware, component, version)
		}
	}
	note("bios", p.machine.BIOSVersion)
	managers, err := p.managers()
	// A blade is also managed by its enclosure.
	soleManager := len(managers) == 1 && err == nil
	for _, manager := range managers {
		if soleManager || oneOf(manager.scalar("ManagerType"), schema.BMCManagerType) != "" {
			note("bmc", manager.text("FirmwareVersion"))
		}
	}
	return cmp.Or(err, p.eachFirmware(func(item document) error {
		note(memberID(item), item.text("Version"))
		return nil
	}))
}

func (p partReader) eachFirmware(use func(document) error) error {
	root, err := p.tree.root()
	if !root.has("UpdateService") {
		return err
	}
	service, err := p.tree.conn.get(root.link("UpdateService"))
	if !service.has("FirmwareInventory") {
		return err
	}
	return p.tree.eachMember(service.link("FirmwareInventory"), "Version", use)
}
