package redfish

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/stmcginnis/gofish/common"
)

// linkToBMC matches the Id of the USB link between host and BMC, where no HostInterface marks it.
var linkToBMC = regexp.MustCompile(`(?i)^(ToManager|ToHost|usb\d*)$`)

func isLinkToBMC(nic document) bool {
	return nic.object("Links").has("HostInterface") || linkToBMC.MatchString(memberID(nic))
}

func (p partReader) readNICs() error {
	if !p.system.has("EthernetInterfaces") {
		return nil
	}
	m := p.machine
	err := p.tree.eachMember(p.system.link("EthernetInterfaces"), "MACAddress", func(nic document) error {
		permanent := canonicalMAC(nic.text("PermanentMACAddress"))
		mac := cmp.Or(canonicalMAC(nic.text("MACAddress")), permanent)
		isLink := isLinkToBMC(nic)
		switch {
		case mac == "":
			// An InfiniBand port gives a longer address, and hides no MAC.
			const macDigits = 12
			otherKind := len(separators.Replace(nic.text("MACAddress"))) > macDigits
			if !isLink && !otherKind && oneOf(string(nic.status().State), common.AbsentState) == "" {
				m.BlankNICs++
			}
			return nil
		case isLink:
			m.LinkMACs = append(m.LinkMACs, mac)
		case permanent != "":
			m.PermanentMACs = append(m.PermanentMACs, permanent)
		}
		m.MACs = append(m.MACs, mac)
		if p.onNIC != nil {
			p.onNIC(nic, mac)
		}
		return nil
	})
	m.MACs = sortedSet(m.MACs)
	m.PermanentMACs = sortedSet(slices.DeleteFunc(m.PermanentMACs, func(mac string) bool { return slices.Contains(m.MACs, mac) }))
	return err
}

// sortedSet returns nil for an empty one.
func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
