package redfish

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// maxChassis bounds those that one system links to.
const maxChassis = 64

// inChassis lists what the system's chassis hold. If those that it links to hold nothing, it turns
// to those that link to it: NVIDIA's systems name only the chassis of their BMC.
func (p partReader) inChassis(list func(chassis document, found *partList) error) (found partList, firstErr error) {
	links, seen := p.system.object("Links").objects("Chassis"), map[string]bool{}
	for _, link := range links[:min(len(links), maxChassis)] {
		if id := pathKey(link.self()); !seen[id] {
			seen[id] = true
			chassis, err := p.tree.conn.getOnce(link.self())
			firstErr = cmp.Or(firstErr, err, list(chassis, &found))
		}
	}
	if len(found) > 0 || firstErr != nil && refusalOf(firstErr) != drift.RefusalNotOffered {
		return found, firstErr
	}
	others, err := p.otherChassis(seen)
	for _, chassis := range others {
		err = cmp.Or(err, list(chassis, &found))
	}
	if len(found) > 0 && refusalOf(err) == drift.RefusalNotOffered {
		// One of many chassis links to something that it does not have.
		return found, nil
	}
	if len(found) > 0 {
		return found, err
	}
	return nil, cmp.Or(err, firstErr)
}

func pathKey(link string) string { return strings.ToLower(strings.TrimSuffix(link, "/")) }

// otherChassis returns those that name the system, and have not been seen.
func (p partReader) otherChassis(seen map[string]bool) (others []document, firstErr error) {
	root, err := p.tree.root()
	if !root.has("Chassis") {
		return nil, err
	}
	members, firstErr := p.tree.expandedMembers(root.link("Chassis"))
	for _, chassis := range members {
		if seen[pathKey(chassis.self())] {
			continue
		}
		if !chassis.has(idKey) {
			chassis, err = p.tree.conn.getOnce(chassis.self())
			firstErr = cmp.Or(firstErr, ofMember(err))
		}
		if slices.ContainsFunc(chassis.object("Links").objects("ComputerSystems"), func(d document) bool { return pathKey(d.self()) == pathKey(p.system.path) }) {
			others = append(others, chassis)
		}
	}
	return others, firstErr
}

// readNetworkAdapters lists the system's Ethernet interfaces where the BMC knows of no adapter.
func (p partReader) readNetworkAdapters() error {
	found, err := p.inChassis(func(chassis document, found *partList) error {
		return p.eachIn(chassis, "NetworkAdapters", idKey, func(d document) {
			part, label := drift.HardwarePart{Kind: drift.KindNIC}, d.label()
			for _, controller := range d.objects("Controllers") {
				part.Firmware, label = cmp.Or(part.Firmware, controller.text("FirmwarePackageVersion")), cmp.Or(label, controller.label())
			}
			found.add(d, part, label)
		})
	})
	if len(found) > 0 || err != nil && !refusalOf(err).Lasts() {
		return p.keep(found, err)
	}
	err = p.eachIn(p.system.document, "EthernetInterfaces", "MACAddress", func(d document) {
		if !isLinkToBMC(d) && !strings.EqualFold(d.text("EthernetInterfaceType"), "Virtual") {
			found.add(d, drift.HardwarePart{Kind: drift.KindNIC})
		}
	})
	return p.keep(found, err)
}

// readPowerSupplies turns to the enclosure for a blade, which has none and says that it is powered from there.
func (p partReader) readPowerSupplies() error {
	var enclosure string
	found, err := p.inChassis(func(chassis document, found *partList) error {
		if links := chassis.object("Links"); len(links.objects("PoweredBy")) > 0 {
			enclosure = cmp.Or(enclosure, links.link("ContainedBy"))
		}
		return p.listPowerSupplies(chassis, found)
	})
	if len(found) == 0 && enclosure != "" && (err == nil || refusalOf(err).Lasts()) {
		chassis, chassisErr := p.tree.conn.getOnce(enclosure)
		err = cmp.Or(chassisErr, p.listPowerSupplies(chassis, &found))
	}
	if len(found) == 0 && refusalOf(err) == drift.RefusalNotOffered && !isGPUTray(p.system.path) {
		found = p.listSuppliesByFirmware()
	}
	return p.keep(found, err)
}

// listPowerSupplies prefers the older resource, which has them all in one answer.
func (p partReader) listPowerSupplies(chassis document, found *partList) (err error) {
	add := func(d document) {
		if len(d) > 0 {
			found.add(d, drift.HardwarePart{Kind: drift.KindPowerSupply, Firmware: d.text("FirmwareVersion")}, d.label(), d.text("Name"))
		}
	}
	if chassis.has("Power") {
		var power document
		power, err = p.tree.conn.get(chassis.link("Power"))
		supplies := power.objects("PowerSupplies")
		for _, supply := range supplies {
			add(supply)
		}
		if len(supplies) > 0 || err != nil && !refusalOf(err).Lasts() {
			return err
		}
	}
	if !chassis.has("PowerSubsystem") {
		return err
	}
	subsystem, err := p.tree.conn.get(chassis.link("PowerSubsystem"))
	return cmp.Or(err, p.eachIn(subsystem, "PowerSupplies", idKey, add))
}
