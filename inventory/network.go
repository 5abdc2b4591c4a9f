package inventory

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Network is a host's NICs, how they are cabled, and what its system does with them. The links are
// keyed by name, and a host's link is merged over its profile's, field by field.
type Network struct {
	Ethernets   map[string]*Ethernet `json:"ethernets,omitempty"`
	Bonds       map[string]*Bond     `json:"bonds,omitempty"`
	VLANs       map[string]*VLAN     `json:"vlans,omitempty"`
	Nameservers []string             `json:"nameservers,omitempty"`
	Ramdisk     RamdiskNetwork       `json:"ramdisk,omitempty" enum:"declared,dhcp"`

	// Digest is set by Load. It changes with what a system is told, and not with the cabling. It is
	// empty where no link has an address or asks for one, since there is then nothing to tell.
	Digest string `json:"-"`
}

// RamdiskNetwork says how Ironic's ramdisk gets its addresses. Empty leaves that to the way it boots.
type RamdiskNetwork string

// The ramdisk's networks.
const (
	RamdiskDeclared RamdiskNetwork = "declared"
	RamdiskDHCP     RamdiskNetwork = "dhcp"
)

// Addressing is what every kind of link has.
type Addressing struct {
	// Addresses are of either family, each with the length of its prefix.
	Addresses []string `json:"addresses,omitempty"`
	// Gateway is of either family. Gateway6 is for a link that has both.
	Gateway  string  `json:"gateway,omitempty"`
	Gateway6 string  `json:"gateway6,omitempty"`
	Routes   []Route `json:"routes,omitempty"`
	DHCP4    bool    `json:"dhcp4,omitempty"`
	DHCP6    bool    `json:"dhcp6,omitempty"`
	MTU      int     `json:"mtu,omitempty"`
}

// Route leads to a network, or to "default".
type Route struct {
	To  string `json:"to"`
	Via string `json:"via"`
}

// Ethernet is one NIC.
type Ethernet struct {
	MACAddress string `json:"macAddress,omitempty"`
	// Switch is the name of the switch that the NIC is cabled to, and SwitchID the MAC of its chassis.
	Switch   string `json:"switch,omitempty"`
	SwitchID string `json:"switchID,omitempty"`
	Port     string `json:"port,omitempty"`
	// PhysicalNetwork is Neutron's name for the network behind the port.
	PhysicalNetwork string `json:"physicalNetwork,omitempty"`
	// Unlisted is for a NIC that the BMC does not list, as many do not an add-in card.
	Unlisted bool `json:"unlisted,omitempty"`
	Addressing
}

// Bond joins NICs. It has the MAC of the first.
type Bond struct {
	Interfaces         []string `json:"interfaces,omitempty"`
	Mode               string   `json:"mode,omitempty" enum:"802.3ad,active-backup,balance-rr,balance-xor,broadcast,balance-tlb,balance-alb"`
	TransmitHashPolicy string   `json:"transmitHashPolicy,omitempty" enum:"layer2,layer2+3,layer3+4,encap2+3,encap3+4"`
	LACPRate           string   `json:"lacpRate,omitempty" enum:"slow,fast"`
	Addressing
}

// VLAN is a tagged network on a NIC or a bond.
type VLAN struct {
	Link string `json:"link,omitempty"`
	ID   int    `json:"id,omitempty"`
	Addressing
}

// IP returns the first address without its prefix, for templates.
func (a Addressing) IP() (string, error) {
	if len(a.Addresses) == 0 {
		return "", errors.New("the link has no address")
	}
	ip, _, _ := strings.Cut(a.Addresses[0], "/")
	return ip, nil
}

// AllRoutes returns the routes, with the gateways before them as routes to "default".
func (a Addressing) AllRoutes() []Route {
	var routes []Route
	for _, via := range []string{a.Gateway, a.Gateway6} {
		if via != "" {
			routes = append(routes, Route{To: "default", Via: via})
		}
	}
	return append(routes, a.Routes...)
}

func (a Addressing) addressed() bool { return len(a.Addresses) > 0 || a.DHCP4 || a.DHCP6 }

// Link names a link of a network.
type Link struct {
	// Kind is its key in a document: "ethernets", "bonds" or "vlans".
	Kind, Name string
}

func (l Link) field(key string) string { return "network." + l.Kind + "." + l.Name + "." + key }

// Links yields the NICs, the bonds and then the VLANs, each in order of name. The network may be nil.
func (n *Network) Links() iter.Seq2[Link, *Addressing] {
	return func(yield func(Link, *Addressing) bool) {
		if n == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(n.Ethernets)) {
			if !yield(Link{"ethernets", name}, &n.Ethernets[name].Addressing) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(n.Bonds)) {
			if !yield(Link{"bonds", name}, &n.Bonds[name].Addressing) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(n.VLANs)) {
			if !yield(Link{"vlans", name}, &n.VLANs[name].Addressing) {
				return
			}
		}
	}
}

// NICs yields the ethernets in order of name. The network may be nil.
func (n *Network) NICs() iter.Seq2[string, *Ethernet] {
	return func(yield func(string, *Ethernet) bool) {
		if n == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(n.Ethernets)) {
			if !yield(name, n.Ethernets[name]) {
				return
			}
		}
	}
}

// MainAddress returns one of the addresses, always the same one, or "".
func (n *Network) MainAddress() (main string) {
	for link := range n.unordered() {
		if len(link.Addresses) > 0 && (main == "" || link.Addresses[0] < main) {
			main = link.Addresses[0]
		}
	}
	return main
}

// unordered is Links without the cost of sorting.
func (n *Network) unordered() iter.Seq[*Addressing] {
	return func(yield func(*Addressing) bool) {
		more := true
		for _, nic := range n.Ethernets {
			more = more && yield(&nic.Addressing)
		}
		for _, bond := range n.Bonds {
			more = more && yield(&bond.Addressing)
		}
		for _, vlan := range n.VLANs {
			more = more && yield(&vlan.Addressing)
		}
	}
}

// NICWith returns the name of the NIC that has a MAC, or "". The network may be nil.
func (n *Network) NICWith(mac string) string {
	if n == nil {
		return ""
	}
	for name, nic := range n.Ethernets {
		if nic.MACAddress == mac {
			return name
		}
	}
	return ""
}

// Cabled reports whether some NIC has its switch port declared. The network may be nil.
func (n *Network) Cabled() bool {
	if n == nil {
		return false
	}
	for _, nic := range n.Ethernets {
		if nic.Port != "" {
			return true
		}
	}
	return false
}

// UsesDHCP reports whether some link asks for an address.
func (n *Network) UsesDHCP() bool {
	for link := range n.unordered() {
		if link.DHCP4 || link.DHCP6 {
			return true
		}
	}
	return false
}

// BondOf returns the name of the bond that a NIC is in, or "".
func (n *Network) BondOf(nic string) (bond string) {
	for name, b := range n.Bonds {
		if slices.Contains(b.Interfaces, nic) && (bond == "" || name < bond) {
			bond = name
		}
	}
	return bond
}

// Configures reports whether the system is told of a NIC. One that is declared only for its cabling is left out.
func (n *Network) Configures(nic string) bool {
	for _, vlan := range n.VLANs {
		if vlan.Link == nic {
			return true
		}
	}
	return n.Ethernets[nic].addressed() || n.Ethernets[nic].MTU != 0 || n.BondOf(nic) != ""
}

// DriveNetwork returns the network if it goes on the config drive, where networkData would win.
func (s *Spec) DriveNetwork() *Network {
	if s.Network == nil || s.Network.Digest == "" || s.NetworkData != nil || s.Image != nil && s.Image.Format == LiveISO {
		return nil
	}
	return s.Network
}
