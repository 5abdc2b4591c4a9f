package redfish

import (
	"cmp"
	"net/http"
	"path"
	"slices"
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
			if m.Unread == nil {
				m.Unread = map[drift.Part]string{}
			}
			m.Unread[r.part] = v.report(err).Message
		}
	}
}

func (v *visit) readNICs(s system, m *drift.Machine) error {
	if !s.has("EthernetInterfaces") {
		return nil
	}
	err := v.eachMember(s.link("EthernetInterfaces"), "MACAddress", func(nic document) error {
		if mac := cmp.Or(canonicalMAC(nic.text("MACAddress")), canonicalMAC(nic.text("PermanentMACAddress"))); mac != "" {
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
		var known bool
		if media.Inserted, known = slot.flag("Inserted"); !known && (slot.has("Inserted") || media.Image != "") {
			return failf(Malformed, "the virtual media slot %s does not say whether it is in use", media.ID)
		}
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
		if first = cmp.Or(first, err); err == nil {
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
	return err
}

// readBIOS counts as pending only what differs: some BMCs repeat every current value there.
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
		if current[name][0] != '"' {
			if m.TypedBIOS == nil {
				m.TypedBIOS = map[string]bool{}
			}
			m.TypedBIOS[name] = true
		}
	}
	settings := bios.object("@Redfish.Settings")
	if !settings.has("SettingsObject") {
		return nil
	}
	pending, err := v.get(settings.link("SettingsObject"))
	if statusOf(err) == http.StatusNotFound {
		return nil // some BMCs have the resource only while something is pending
	}
	for name, value := range pickAttributes(pending.object("Attributes"), v.target.BIOS) {
		if now, ok := m.BIOS[name]; !ok || now != value {
			if m.PendingBIOS == nil {
				m.PendingBIOS = map[string]string{}
			}
			m.PendingBIOS[name] = value
		}
	}
	return err
}

// pickAttributes knows no filler: "None" and "" are real settings. Null is how a BMC hides one.
func pickAttributes(attributes document, names []string) map[string]string {
	picked := map[string]string{}
	for _, name := range names {
		if value := attributes.scalar(name); value != "" || string(attributes[name]) == `""` {
			picked[name] = oneLine(value, maxLink)
		}
	}
	return picked
}

// readDisks leaves the count unknown on a BMC that shows no controller, since it cannot see disks.
func (v *visit) readDisks(s system, m *drift.Machine) error {
	for _, layout := range [][2]string{{"Storage", "Drives"}, {"SimpleStorage", "Devices"}} {
		if !s.has(layout[0]) {
			continue
		}
		controllers, disks, err := v.countDisks(s.link(layout[0]), layout[1])
		if err != nil {
			return err
		}
		if controllers > 0 {
			m.Disks = &disks
			break
		}
	}
	return nil
}

func (v *visit) countDisks(link, list string) (controllers, disks int, err error) {
	// Two controllers can reach one drive.
	seen := map[string]bool{}
	count := func(drive document) error { //nolint:unparam // each wants this signature
		if drive.object("Status").enum("State", "Absent") == "" {
			disks++
		}
		return nil
	}
	err = v.eachMember(link, list, func(controller document) error {
		controllers++
		var first error
		for _, drive := range controller.objects(list) {
			id := strings.TrimSuffix(drive.self(), "/")
			switch {
			case id == "" && len(drive) > 0:
				first = cmp.Or(first, count(drive))
			case !seen[id]:
				seen[id] = true
				first = cmp.Or(first, v.each([]document{drive}, "Status", count))
			}
		}
		return first
	})
	return controllers, disks, err
}

func (v *visit) readFirmware(s system, m *drift.Machine) error {
	versions := map[string]string{}
	note := func(component, version string) {
		if version != "" && versions[component] == "" {
			versions[component] = version
			m.Firmware = versions
		}
	}
	note("bios", m.BIOSVersion)
	managers, err := v.managers(s)
	for _, manager := range managers {
		// A blade is also managed by its enclosure.
		if len(managers) == 1 && err == nil || manager.enum("ManagerType", "BMC") != "" {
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
