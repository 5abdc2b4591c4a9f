package inventory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/metalsync/metalsync/internal/macaddr"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

const (
	// maxLinks bounds checks that compare each link with every other.
	maxLinks = 256
	// longestInterface is the kernel's limit, and longestPhysicalNetwork Ironic's.
	longestInterface       = 15
	longestPhysicalNetwork = 64
	usualMTU               = 1500
)

var linkName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)

// networkChecker checks one host's merged network.
type networkChecker struct {
	*checker
	*Network
}

func checkNetwork(host *checker) {
	n := host.Spec.Network
	if n == nil {
		return
	}
	c := networkChecker{host, n}
	switch links := len(n.Ethernets) + len(n.Bonds) + len(n.VLANs); {
	case links > maxLinks:
		c.fail("network", fmt.Sprintf("has more than %d links", maxLinks))
		return
	case links == 0 && len(n.Nameservers) == 0:
		c.Spec.Network = nil
		return
	}
	if !c.names() {
		return
	}
	c.ethernets()
	c.bonds()
	c.vlans()
	c.addressing()
	n.Digest = n.digest()
	c.uses()
}

// conflict reports a field that does not agree with another. It points at the document that came
// later, since a profile's value may be right for its other hosts.
func (c networkChecker) conflict(severity Severity, field, other, message string) {
	l, line := c.locate(field)
	otherLayer, otherLine := c.locate(other)
	if slices.Index(c.layers, otherLayer) > slices.Index(c.layers, l) {
		l, line, otherLayer, otherLine = otherLayer, otherLine, l, line
	}
	if otherLayer != l {
		message += fmt.Sprintf(" (see %s:%d)", otherLayer.file, otherLine)
	}
	c.reportAt(severity, l, line, field, message)
}

// lacks reports what a field needs and no document gives. It points at the host, where that would go.
func (c networkChecker) lacks(severity Severity, field, needed, message string) {
	if c.incomplete {
		return
	}
	l, line := c.locate(field)
	if own := c.own(); l != own {
		message += fmt.Sprintf(" (see %s:%d)", l.file, line)
		hostOnly := checker{Host: c.Host, layers: []*layer{own}}
		l, line = hostOnly.locate(needed)
	}
	c.reportAt(severity, l, line, field, message)
}

// names reports whether the names are fit to be put into messages.
func (c networkChecker) names() bool {
	fit, kinds := true, map[string]string{}
	for link := range c.Links() {
		field := "network." + link.Kind + "." + link.Name
		switch {
		case !linkName.MatchString(link.Name):
			l, line := c.locate(field)
			c.reportAt(Error, l, line, "network."+link.Kind, "the name "+quote(link.Name)+" may have only letters, digits and - . _, and at most 63")
			fit = false
		case link.Kind == "ethernets" && len(link.Name) > longestInterface:
			c.fail(field, fmt.Sprintf("Linux takes names of at most %d characters", longestInterface))
		case kinds[link.Name] != "":
			c.conflict(Error, field, "network."+kinds[link.Name]+"."+link.Name, "the name is also used in "+kinds[link.Name])
		}
		kinds[link.Name] = link.Kind
	}
	return fit
}

func (c networkChecker) ethernets() {
	macs, ports := map[string]Link{}, map[string]Link{}
	for name, declared := range c.NICs() {
		link, nic := Link{"ethernets", name}, *declared
		c.mac(link, &nic)
		c.cabling(link, &nic)
		if nic.MACAddress != declared.MACAddress || nic.Switch != declared.Switch || nic.SwitchID != declared.SwitchID {
			c.Ethernets = maps.Clone(c.Ethernets) // the document's own, which is cached
			c.Ethernets[name] = new(nic)
		}
		if other, taken := macs[nic.MACAddress]; taken && nic.MACAddress != "" {
			c.conflict(Error, link.field("macAddress"), other.field("macAddress"), "duplicate MAC: "+other.Name+" has it too")
		}
		if other, taken := ports[nic.switchPort()]; taken && nic.switchPort() != "" {
			c.conflict(Error, link.field("port"), other.field("port"), "duplicate switch port: "+other.Name+" has it too")
		}
		macs[nic.MACAddress], ports[nic.switchPort()] = link, link
	}
}

func (c networkChecker) mac(link Link, nic *Ethernet) {
	field := link.field("macAddress")
	if nic.MACAddress == "" {
		c.lacks(Error, field, field, "is required")
		return
	}
	var err error
	if nic.MACAddress, err = macaddr.Parse(nic.MACAddress); err != nil {
		c.fail(field, err.Error())
	} else if nic.MACAddress == "00:00:00:00:00:00" || strings.ContainsAny(nic.MACAddress[1:2], "13579bdf") {
		c.fail(field, "no NIC has this address: it is zero, or a multicast address")
	}
}

// datapathID is OpenFlow's, which Ironic takes in place of a switch's MAC.
var datapathID = regexp.MustCompile(`^[0-9a-fA-F]{16}$`)

func (c networkChecker) cabling(link Link, nic *Ethernet) {
	if id, err := macaddr.Parse(nic.Switch); err == nil && nic.SwitchID == "" {
		nic.Switch, nic.SwitchID = "", id
	}
	if id, err := macaddr.Parse(nic.SwitchID); err == nil {
		nic.SwitchID = id
	} else if datapathID.MatchString(nic.SwitchID) {
		nic.SwitchID = strings.ToLower(nic.SwitchID)
	} else if nic.SwitchID != "" {
		c.fail(link.field("switchID"), "expected the MAC of the switch's chassis, or an OpenFlow datapath ID; its name goes in switch")
	}
	switch hasSwitch := nic.Switch != "" || nic.SwitchID != ""; {
	case hasSwitch && nic.Port == "":
		c.lacks(Error, link.field("switch"), link.field("port"), "needs a port")
	case !hasSwitch && nic.Port != "":
		c.lacks(Error, link.field("port"), link.field("switch"), "needs a switch")
	}
	c.plainName(link.field("switch"), nic.Switch, longestName)
	c.plainName(link.field("port"), nic.Port, longestName)
	c.plainName(link.field("physicalNetwork"), nic.PhysicalNetwork, longestPhysicalNetwork)
}

func (c networkChecker) plainName(field, text string, longest int) {
	if strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text) {
		c.fail(field, "expected one line, with no space at either end")
	}
	c.notLonger(field, text, longest)
}

// switchPort is equal for two NICs in one port, and empty where the cabling is not declared.
func (e *Ethernet) switchPort() string {
	if name := cmp.Or(e.Switch, e.SwitchID); name != "" && e.Port != "" {
		return strings.ToLower(name + " " + e.Port)
	}
	return ""
}

func (c networkChecker) bonds() {
	bonded := map[string]Link{}
	for _, name := range slices.Sorted(maps.Keys(c.Bonds)) {
		link, bond := Link{"bonds", name}, c.Bonds[name]
		field := link.field("interfaces")
		if len(bond.Interfaces) == 0 {
			c.lacks(Error, field, field, "is required")
		}
		if bond.Mode == "" {
			c.lacks(Error, link.field("mode"), link.field("mode"), "is required, such as 802.3ad or active-backup; it must suit the switch")
		} else if bond.LACPRate != "" && bond.Mode != "802.3ad" {
			c.conflict(Error, link.field("lacpRate"), link.field("mode"), "is only for the mode 802.3ad")
		}
		for _, member := range bond.Interfaces[:min(len(bond.Interfaces), maxLinks)] {
			switch other, taken := bonded[member]; {
			case c.Ethernets[member] == nil:
				advice := yamldoc.Suggest(member, slices.Sorted(maps.Keys(c.Ethernets)))
				c.lacks(Error, field, "network.ethernets", quote(member)+" is not declared in ethernets"+advice)
			case taken:
				c.conflict(Error, field, other.field("interfaces"), member+" is in "+other.Name+" already")
			default:
				c.member(link, Link{"ethernets", member})
			}
			bonded[member] = link
		}
	}
}

func (c networkChecker) member(link, member Link) {
	bond, nic := c.Bonds[link.Name], c.Ethernets[member.Name]
	if nic.addressed() {
		c.conflict(Error, "network.ethernets."+member.Name, link.field("interfaces"), "a NIC in a bond has no address of its own; give that to "+link.Name)
	}
	if nic.MTU != 0 && nic.MTU != cmp.Or(bond.MTU, usualMTU) {
		c.conflict(Error, member.field("mtu"), link.field("mtu"), "a NIC in a bond has the bond's MTU; give that to "+link.Name)
	}
	if first := c.Ethernets[bond.Interfaces[0]]; first != nil && first.PhysicalNetwork != nic.PhysicalNetwork {
		c.conflict(Error, member.field("physicalNetwork"), Link{"ethernets", bond.Interfaces[0]}.field("physicalNetwork"),
			"Ironic needs the NICs of a bond to have the same one, and "+bond.Interfaces[0]+" differs")
	}
}

func (c networkChecker) vlans() {
	tags := map[string]Link{}
	for _, name := range slices.Sorted(maps.Keys(c.VLANs)) {
		link, vlan := Link{"vlans", name}, c.VLANs[name]
		tag := fmt.Sprintf("%s.%d", vlan.Link, vlan.ID)
		if givenBy(c.checker, link.field("id")) == nil {
			c.lacks(Error, link.field("id"), link.field("id"), "is required")
		} else if vlan.ID < 1 || vlan.ID > 4094 {
			c.fail(link.field("id"), "expected a number from 1 to 4094")
		} else if other, taken := tags[tag]; taken {
			c.conflict(Error, link.field("id"), other.field("id"), other.Name+" has the same ID on the same link")
		}
		tags[tag] = link
		c.parent(link, vlan, tag)
	}
}

// parent checks what a VLAN lies on. device is the name that cloud-init gives a VLAN on a NIC.
func (c networkChecker) parent(link Link, vlan *VLAN, device string) {
	field, nic, bond := link.field("link"), c.Ethernets[vlan.Link], c.Bonds[vlan.Link]
	parent, mtu := Link{"ethernets", vlan.Link}, 0
	switch {
	case vlan.Link == "":
		c.lacks(Error, field, field, "is required")
		return
	case bond != nil:
		parent.Kind, mtu = "bonds", bond.MTU
	case nic == nil:
		names := slices.Concat(slices.Sorted(maps.Keys(c.Bonds)), slices.Sorted(maps.Keys(c.Ethernets)))
		c.lacks(Error, field, "network", quote(vlan.Link)+" is not declared in ethernets or bonds"+yamldoc.Suggest(vlan.Link, names))
		return
	case c.BondOf(vlan.Link) != "":
		in := Link{"bonds", c.BondOf(vlan.Link)}
		c.conflict(Error, field, in.field("interfaces"), vlan.Link+" is in a bond; name "+in.Name+" instead")
		return
	case len(device) > longestInterface:
		c.fail(field, fmt.Sprintf("the system would call this VLAN %s, and Linux takes names of at most %d characters; shorten the NIC's name", device, longestInterface))
		return
	default:
		mtu = nic.MTU
	}
	if mtu = cmp.Or(mtu, usualMTU); vlan.MTU > mtu {
		c.conflict(Error, link.field("mtu"), parent.field("mtu"), fmt.Sprintf("is more than the %d of %s", mtu, vlan.Link))
	}
}

// uses warns where what is declared does not reach the machine.
func (c networkChecker) uses() {
	s := &c.Spec
	switch {
	case c.Digest == "" && c.Ramdisk == RamdiskDeclared:
		c.lacks(Error, "network.ramdisk", "network", "declared needs a link with addresses, dhcp4 or dhcp6")
	case c.Ramdisk == RamdiskDeclared && s.PreprovisioningNetworkDataName != "":
		c.conflict(Warning, "network.ramdisk", "preprovisioningNetworkDataName", "not acted on, because preprovisioningNetworkDataName is set")
	case c.Digest == "" && len(c.Nameservers) > 0 && c.deploys():
		c.lacks(Warning, "network.nameservers", "network", "not acted on, because no link has addresses, dhcp4 or dhcp6")
	case c.Digest == "" && len(c.VLANs) > 0 && c.deploys() && s.NetworkData == nil && len(c.Errors) == 0:
		c.lacks(Warning, "network.vlans", "network", "not acted on, because no link has addresses, dhcp4 or dhcp6")
	case c.Digest == "" || !c.deploys():
	case s.Image != nil && s.Image.Format == LiveISO:
		c.conflict(Warning, "network", "image.format", "a live ISO has no config drive, so it is not given these addresses")
	case s.NetworkData != nil && s.NetworkData.Name != "":
		c.conflict(Warning, "network", "networkData", "the system is not given these addresses, because networkData is set")
	}
}

// digest is stored with each deployment, so it must be the same in every release.
func (n *Network) digest() string {
	addressed := false
	for link := range n.unordered() {
		addressed = addressed || link.addressed()
	}
	if !addressed {
		return ""
	}
	told := Network{Ethernets: make(map[string]*Ethernet, len(n.Ethernets)), Bonds: n.Bonds, VLANs: n.VLANs, Nameservers: n.Nameservers}
	for name, nic := range n.Ethernets {
		if n.Configures(name) {
			told.Ethernets[name] = &Ethernet{MACAddress: nic.MACAddress, Addressing: nic.Addressing}
		}
	}
	text, _ := json.Marshal(&told) // it has only text, numbers and booleans
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
