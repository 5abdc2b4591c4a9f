package redfish

import (
	"cmp"
	"path"
	"slices"
	"strings"

	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
)

// partReader adds to a machine what its system links to. It keeps the MACs, slots and versions that
// it found in a part that it could not finish.
type partReader struct {
	tree        tree
	system      system
	biosNames   []string
	firmware    map[string]string
	allFirmware bool
	machine     *drift.Machine
	// onNIC, if set, is shown each NIC that has an address.
	onNIC func(nic document, mac string)
}

// partOrder is that of need: identity first, the long firmware inventory last.
var partOrder = []struct {
	part drift.Part
	read func(partReader) error
}{
	{drift.PartNICs, partReader.readNICs},
	{drift.PartMedia, partReader.readMedia},
	{drift.PartSecureBoot, partReader.readSecureBoot},
	{drift.PartBootMode, partReader.readBootMode},
	{drift.PartBIOS, partReader.readBIOS},
	{drift.PartDisks, partReader.readDisks},
	{drift.PartVolumes, partReader.readVolumes},
	{drift.PartDrives, partReader.readDrives},
	{drift.PartMemory, partReader.readMemory},
	{drift.PartProcessors, partReader.readProcessors},
	{drift.PartPowerSupplies, partReader.readPowerSupplies},
	{drift.PartAdapters, partReader.readNetworkAdapters},
	{drift.PartLog, partReader.readLog},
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

// readMedia prefers the system's slots. A BMC that has both shows the same ones twice.
func (p partReader) readMedia() error {
	systemErr := p.readSlots(p.system.document)
	if len(p.machine.Media) > 0 || systemErr != nil && refusalOf(systemErr) != drift.RefusalNotOffered {
		return systemErr
	}
	managers, err := p.managers()
	for _, manager := range managers {
		err = cmp.Or(err, p.readSlots(manager))
	}
	if len(p.machine.Media) == 0 {
		return cmp.Or(err, systemErr)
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
		inserted, known := isInserted(slot, media.Image)
		if !known && (slot.has("Inserted") || media.Image != "") {
			return failf(Malformed, "the virtual media slot %s does not say whether it is in use", media.ID)
		}
		types := strings.ToUpper(slot["MediaTypes"])
		takesOthers := strings.Contains(types, `"FLOPPY"`) || strings.Contains(types, `"USBSTICK"`)
		media.Inserted, media.TakesNoISO = inserted, takesOthers && !strings.Contains(types, `"CD"`) && !strings.Contains(types, `"DVD"`)
		p.machine.Media = append(p.machine.Media, media)
		return nil
	})
	slices.SortStableFunc(p.machine.Media, func(a, b drift.Media) int { return strings.Compare(a.ID, b.ID) })
	return err
}

// isInserted also asks how a slot is connected: some BMCs leave Inserted out, or on after an ejection.
func isInserted(slot document, image string) (inserted, known bool) {
	via := slot.text("ConnectedVia")
	unconnected := oneOf(via, schema.NotConnectedConnectedVia) != ""
	if unconnected && image == "" && slot.text("ImageName") == "" {
		return false, true
	}
	if inserted, known = slot.flag("Inserted"); known {
		return inserted, true
	}
	return via != "" && !unconnected, via != ""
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
	if len(links) == 0 {
		links, first = p.soleManager()
	}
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

// soleManager is the one that Ironic takes for a system that names none.
func (p partReader) soleManager() ([]document, error) {
	root, err := p.tree.rootFacts()
	if root.managers == "" {
		return nil, err
	}
	links, err := p.tree.members(root.managers)
	if len(links) != 1 || err != nil {
		return nil, err
	}
	return links, nil
}

func (p partReader) readBIOS() error {
	if !p.system.has("Bios") || len(p.biosNames) == 0 {
		return nil
	}
	bios, err := p.tree.conn.getOnce(p.system.link("Bios"))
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
	if refusalOf(err) == drift.RefusalNotOffered {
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
