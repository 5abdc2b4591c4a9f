package redfish

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	schema "github.com/stmcginnis/gofish/redfish"

	"github.com/metalsync/metalsync/drift"
)

// inventoryIDs match what vendors call the running BIOS and BMC in their firmware inventories, and
// none of the backups, pending images or roots of trust beside them.
var inventoryIDs = map[string]*regexp.Regexp{
	"bios": regexp.MustCompile(`(?i)^(bios|uefi|dpu_uefi|hostbios_0|bios_active|installed-.*__bios\.setup\..*)$`),
	"bmc":  regexp.MustCompile(`(?i)^(bmc|bmc-primary|bmc_firmware|fw_bmc_0|hostbmc_0|bmc_active|installed-.*__idrac\.embedded\..*)$`),
}

// buildOnly is a BiosVersion as Lenovo gives it. The number that goes with it is in the inventory.
var buildOnly = regexp.MustCompile(`^[A-Z0-9]{4}\d\d[A-Z]$`)

func (p partReader) noteVersion(component, version string) {
	if version != "" && p.machine.Firmware[component] == "" {
		put(&p.machine.Firmware, component, version)
	}
}

func (p partReader) readFirmware() error {
	p.noteVersion("bios", p.machine.BIOSVersion)
	if p.firmware == nil {
		return p.listFirmware()
	}
	err := p.confirmFirmware()
	if err == nil && p.allFirmware {
		_ = p.listFirmware() // nothing is compared with the rest
	}
	return err
}

func (p partReader) listFirmware() (err error) {
	if p.machine.Firmware["bmc"] == "" {
		err = p.readBMCVersion()
	}
	return cmp.Or(err, p.eachFirmware(nil, func(item document) { p.noteVersion(memberID(item), item.text("Version")) }))
}

// confirmFirmware looks for each component where Ironic does, and only then in the inventory.
func (p partReader) confirmFirmware() (err error) {
	if _, wanted := p.firmware["bmc"]; wanted {
		err = p.readBMCVersion()
	}
	err = cmp.Or(err, p.readAdapters())
	if missing := p.missingVersions(); len(missing) > 0 {
		err = cmp.Or(err, p.readInventory(missing))
	}
	missing := p.missingVersions()
	if len(missing) == 0 {
		return nil
	}
	if r := refusalOf(err); err != nil && r != drift.RefusalNotOffered && r != drift.RefusalMissingMember {
		return err
	}
	p.machine.UnlistedFirmware = slices.DeleteFunc(missing, func(component string) bool { return p.machine.Firmware[component] != "" })
	return nil
}

// missingVersions returns the components that have a version to compare, and too little to compare it with.
func (p partReader) missingVersions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.firmware)), func(component string) bool {
		want, have := p.firmware[component], p.machine.Firmware[component]
		lacksNumber := component == "bios" && buildOnly.MatchString(have) && strings.Contains(want, ".")
		return want == "" || have != "" && !lacksNumber
	})
}

func (p partReader) readBMCVersion() error {
	managers, err := p.managers()
	// A blade is also managed by its enclosure.
	soleManager := len(managers) == 1 && err == nil
	for _, manager := range managers {
		if soleManager || oneOf(manager.scalar("ManagerType"), schema.BMCManagerType) != "" {
			p.noteVersion("bmc", manager.text("FirmwareVersion"))
		}
	}
	return err
}

// readAdapters finds nic:NAME by a network adapter's serial or Id. Ironic has used both.
func (p partReader) readAdapters() (firstErr error) {
	missing := func() []string {
		return slices.DeleteFunc(p.missingVersions(), func(component string) bool { return !strings.HasPrefix(component, "nic:") })
	}
	for _, link := range p.system.object("Links").objects("Chassis") {
		if len(missing()) == 0 {
			break
		}
		chassis, err := p.tree.conn.get(link.self())
		var adapters []document
		if chassis.has("NetworkAdapters") {
			adapters, err = p.tree.expandedMembers(chassis.link("NetworkAdapters"))
		}
		firstErr = cmp.Or(firstErr, err)
		// One that is named by its Id spares the requests for the others.
		named := slices.DeleteFunc(slices.Clone(adapters), func(d document) bool { return !namesNIC(missing(), path.Base(d.self())) })
		others := slices.DeleteFunc(adapters, func(d document) bool { return namesNIC(missing(), path.Base(d.self())) })
		for _, member := range append(named, others...) {
			if len(missing()) == 0 {
				break
			}
			adapter, err := p.tree.resolve(member, "Controllers")
			firstErr = cmp.Or(firstErr, ofMember(err))
			p.noteAdapter(adapter, missing())
		}
	}
	return firstErr
}

func (p partReader) noteAdapter(adapter document, components []string) {
	for _, component := range components {
		if one := []string{component}; namesNIC(one, memberID(adapter)) || namesNIC(one, adapter.text("SerialNumber")) {
			for _, controller := range adapter.objects("Controllers") {
				p.noteVersion(component, controller.text("FirmwarePackageVersion"))
			}
		}
	}
}

func namesNIC(components []string, name string) bool {
	return slices.ContainsFunc(components, func(component string) bool { return strings.EqualFold(strings.TrimSpace(component), "nic:"+name) })
}

func (p partReader) readInventory(components []string) error {
	componentOf := func(id string) string {
		for _, component := range components {
			if ids := inventoryIDs[component]; ids != nil && ids.MatchString(id) || namesNIC([]string{component}, id) {
				return component
			}
		}
		return ""
	}
	return p.eachFirmware(func(id string) bool { return componentOf(id) != "" }, func(item document) {
		component, version := componentOf(memberID(item)), item.text("Version")
		build, _, _ := strings.Cut(version, "-")
		switch have := p.machine.Firmware[component]; {
		case component == "":
		case have == "":
			p.noteVersion(component, version)
		case build != "" && strings.HasSuffix(have, build):
			// An inventory may be ahead of what runs, so the number counts only with the same build.
			p.machine.Firmware[component] = have + " (" + version + ")"
		}
	})
}

// eachFirmware spends requests only on the items whose IDs are wanted, or with nil on all.
func (p partReader) eachFirmware(wanted func(id string) bool, use func(document)) error {
	root, err := p.tree.root()
	if !root.has("UpdateService") {
		return err
	}
	service, err := p.tree.conn.get(root.link("UpdateService"))
	if !service.has("FirmwareInventory") {
		return err
	}
	members, firstErr := p.tree.expandedMembers(service.link("FirmwareInventory"))
	for _, member := range members {
		if wanted == nil || wanted(memberID(member)) {
			item, err := p.tree.resolve(member, "Version")
			firstErr = cmp.Or(firstErr, ofMember(err))
			use(item)
		}
	}
	return firstErr
}
