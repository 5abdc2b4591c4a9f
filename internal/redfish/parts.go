package redfish

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
)

// partReaders are in the order of need: identity first, the long firmware inventory last.
var partReaders = []struct {
	part drift.Part
	read func(*visit, system, *drift.Machine) error
}{
	{drift.PartNICs, (*visit).readNICs},
	{drift.PartMedia, (*visit).readMedia},
	{drift.PartSecureBoot, (*visit).readSecureBoot},
	{drift.PartBIOS, (*visit).readBIOS},
	{drift.PartDisks, (*visit).readDisks},
	{drift.PartFirmware, (*visit).readFirmware},
}

// readParts keeps the MACs, slots and versions that it found in a part that it could not finish.
func (v *visit) readParts(s system, m *drift.Machine) {
	for _, r := range partReaders {
		if !slices.Contains(v.target.Parts, r.part) {
			continue
		}
		if err := r.read(v, s, m); err != nil {
			put(&m.Unread, r.part, v.report(err).Message)
		}
	}
}

// put makes a map with its first entry, so that most machines of a fleet hold none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (v *visit) readNICs(s system, m *drift.Machine) error {
	if !s.has("EthernetInterfaces") {
		return nil
	}
	err := v.eachMember(s.link("EthernetInterfaces"), "MACAddress", func(nic document) error {
		current, permanent := canonicalMAC(nic.text("MACAddress")), canonicalMAC(nic.text("PermanentMACAddress"))
		if mac := cmp.Or(current, permanent); mac != "" {
			m.MACs = append(m.MACs, mac)
		}
		return nil
	})
	slices.Sort(m.MACs)
	m.MACs = slices.Compact(m.MACs)
	return err
}

// readMedia prefers the system's slots. A BMC that has both shows the same ones twice.
func (v *visit) readMedia(s system, m *drift.Machine) error {
	systemErr := v.readSlots(s.document, m)
	if len(m.Media) > 0 || systemErr != nil && statusOf(systemErr) != http.StatusNotFound {
		return systemErr
	}
	managers, err := v.managers(s)
	for _, manager := range managers {
		err = cmp.Or(err, v.readSlots(manager, m))
	}
	if len(m.Media) == 0 {
		return cmp.Or(systemErr, err)
	}
	return err
}

func (v *visit) readSlots(owner document, m *drift.Machine) error {
	if !owner.has("VirtualMedia") {
		return nil
	}
	err := v.eachMember(owner.link("VirtualMedia"), "Inserted", func(slot document) error {
		media := drift.Media{ID: memberID(slot)}
		if image := slot.scalar("Image"); !isFiller(image) {
			media.Image = oneLine(withoutSecrets(image), maxLink)
		}
		inserted, known := slot.flag("Inserted")
		if !known && (slot.has("Inserted") || media.Image != "") {
			return failf(Malformed, "the virtual media slot %s does not say whether it is in use", media.ID)
		}
		media.Inserted = inserted
		m.Media = append(m.Media, media)
		return nil
	})
	slices.SortStableFunc(m.Media, func(a, b drift.Media) int { return strings.Compare(a.ID, b.ID) })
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
func (v *visit) managers(s system) (managers []document, first error) {
	const maxManagers = 16
	links := s.object("Links").objects("ManagedBy")
	if len(links) > maxManagers {
		return nil, failf(Malformed, "the system has over %d managers", maxManagers)
	}
	for _, link := range links {
		manager, err := v.getOnce(link.self())
		first = cmp.Or(first, err)
		if err == nil {
			managers = append(managers, manager)
		}
	}
	return managers, first
}

func (v *visit) readSecureBoot(s system, m *drift.Machine) error {
	if !s.has("SecureBoot") {
		return nil
	}
	doc, err := v.get(s.link("SecureBoot"))
	if enabled, known := doc.flag("SecureBootEnable"); known {
		m.SecureBoot = &enabled
	}
	if current := doc.enum("SecureBootCurrentBoot", "Enabled", "Disabled"); current != "" {
		m.BootedSecurely = new(current == "Enabled")
	}
	return err
}

func (v *visit) readBIOS(s system, m *drift.Machine) error {
	if !s.has("Bios") || len(v.target.BIOS) == 0 {
		return nil
	}
	bios, err := v.get(s.link("Bios"))
	if err != nil {
		return err
	}
	current := bios.object("Attributes")
	if len(current) == 0 {
		return failf(Malformed, "%s lists no attributes", s.link("Bios"))
	}
	m.BIOS = pickAttributes(current, v.target.BIOS)
	for name := range m.BIOS {
		if !current.isString(name) {
			put(&m.TypedBIOS, name, true)
		}
	}
	return v.readPendingBIOS(bios.object("@Redfish.Settings"), m)
}

// readPendingBIOS counts as pending only what differs: some BMCs repeat every current value there.
func (v *visit) readPendingBIOS(settings document, m *drift.Machine) error {
	if !settings.has("SettingsObject") {
		return nil
	}
	pending, err := v.get(settings.link("SettingsObject"))
	if statusOf(err) == http.StatusNotFound {
		return nil // some BMCs have the resource only while something is pending
	}
	for name, value := range pickAttributes(pending.object("Attributes"), v.target.BIOS) {
		if now, ok := m.BIOS[name]; !ok || now != value {
			put(&m.PendingBIOS, name, value)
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
func (v *visit) readDisks(s system, m *drift.Machine) error {
	for _, layout := range storageLayouts {
		if !s.has(layout.controllers) {
			continue
		}
		var drives []drift.Disk
		controllers := 0
		seen := map[string]bool{}
		err := v.eachMember(s.link(layout.controllers), layout.disks, func(controller document) error {
			found, err := v.listDisks(controller.objects(layout.disks), seen)
			controllers++
			drives = append(drives, found...)
			return err
		})
		if err != nil {
			return err
		}
		if controllers > 0 {
			m.Disks, m.Drives = new(len(drives)), drives
			break
		}
	}
	return nil
}

// listDisks leaves out empty bays, and disks that were seen through another controller.
func (v *visit) listDisks(disks []document, seen map[string]bool) (drives []drift.Disk, firstErr error) {
	for _, disk := range disks {
		id := strings.TrimSuffix(disk.self(), "/")
		if describedInPlace := id == "" && len(disk) > 0; !describedInPlace {
			if seen[id] {
				continue
			}
			seen[id] = true
			var err error
			if disk, err = v.resolve(disk, "Status"); err != nil {
				firstErr = cmp.Or(firstErr, err)
				continue
			}
		}
		if disk.object("Status").enum("State", "Absent") == "" {
			drives = append(drives, driveOf(disk))
		}
	}
	return drives, firstErr
}

func driveOf(disk document) drift.Disk {
	drive := drift.Disk{Serial: disk.text("SerialNumber"), InVolume: len(disk.object("Links").objects("Volumes")) > 0}
	// A size that cannot be read stays unknown.
	drive.Bytes, _ = strconv.ParseInt(disk.scalar("CapacityBytes"), 10, 64)
	if medium := disk.enum("MediaType", "HDD", "SSD"); medium != "" {
		drive.Rotational = new(medium == "HDD")
	}
	return drive
}

func (v *visit) readFirmware(s system, m *drift.Machine) error {
	note := func(component, version string) {
		if version != "" && m.Firmware[component] == "" {
			put(&m.Firmware, component, version)
		}
	}
	note("bios", m.BIOSVersion)
	managers, err := v.managers(s)
	// A blade is also managed by its enclosure.
	soleManager := len(managers) == 1 && err == nil
	for _, manager := range managers {
		if soleManager || manager.enum("ManagerType", "BMC") != "" {
			note("bmc", manager.text("FirmwareVersion"))
		}
	}
	return cmp.Or(err, v.eachFirmware(func(item document) error {
		note(memberID(item), item.text("Version"))
		return nil
	}))
}

func (v *visit) eachFirmware(use func(document) error) error {
	root, err := v.root()
	if !root.has("UpdateService") {
		return err
	}
	service, err := v.get(root.link("UpdateService"))
	if !service.has("FirmwareInventory") {
		return err
	}
	return v.eachMember(service.link("FirmwareInventory"), "Version", use)
}
