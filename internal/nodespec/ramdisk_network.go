package nodespec

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// LACPSince is from when Ironic is known to take the bond mode 802.3ad for a ramdisk. The schema of 21.4 misspells it.
const LACPSince = 96

// networkMark is the key by which a node's network_data says that it came from a host's network. Its
// value names that network, and ends in a sum of the rest of the data.
const networkMark = "metalsync"

// ramdiskNetwork returns the network that the ramdisk is given, or nil. A machine that boots from the
// network, or whose system asks for an address, has DHCP.
func (in Input) ramdiskNetwork() *inventory.Network {
	spec := &in.Host.Spec
	switch n := spec.Network; {
	case n == nil || n.Digest == "" || n.Ramdisk == inventory.RamdiskDHCP || spec.PreprovisioningNetworkDataName != "":
		return nil
	case n.Ramdisk == inventory.RamdiskDeclared:
		return n
	case n.UsesDHCP():
		return nil
	}
	boot, _ := in.bootInterface()
	if in.Node != nil {
		boot = cmp.Or(boot, in.Node.Interfaces["boot"])
	}
	if strings.HasSuffix(boot, "virtual-media") || boot == "redfish-https" {
		return spec.Network
	}
	return nil
}

// RamdiskLacksLACP reports whether the ramdisk gets an 802.3ad bond as active-backup.
func (in Input) RamdiskLacksLACP() bool {
	if n := in.ramdiskNetwork(); n != nil && in.Capabilities.Microversion < LACPSince {
		for _, bond := range n.Bonds {
			if bond.Mode == "802.3ad" {
				return true
			}
		}
	}
	return false
}

// ramdiskFields renders the network only for a node that does not have it, and removes only what it once gave.
func (in Input) ramdiskFields() []Field {
	const path = "/network_data"
	var have map[string]any
	if in.Node != nil {
		have = in.Node.NetworkData
	}
	mark, marked := have[networkMark].(string)
	n := in.ramdiskNetwork()
	switch {
	case in.NetworkData != nil:
		return []Field{{Path: path, Value: in.NetworkData}}
	case n == nil && marked && in.Host.Spec.PreprovisioningNetworkDataName == "":
		return []Field{{Path: path}}
	case n == nil:
		return nil
	}
	name, plainBonds := n.Digest+" ", in.RamdiskLacksLACP()
	if plainBonds {
		name = n.Digest + "-without-lacp "
	}
	if strings.HasPrefix(mark, name) && len(CompactNetworkData(have)) == 1 {
		return nil
	}
	data := NetworkData(n)
	for _, link := range data["links"].([]any) {
		if link := link.(object); plainBonds && link["bond_mode"] == "802.3ad" {
			link["bond_mode"] = "active-backup"
			delete(link, "bond_lacp_rate")
		}
	}
	data[networkMark] = name + sumOf(data)
	return []Field{{Path: path, Value: data}}
}

// CompactNetworkData returns only the mark of data that is as we wrote it, and any other data whole.
// The rest would be kilobytes for each node.
func CompactNetworkData(data map[string]any) map[string]any {
	mark, marked := data[networkMark].(string)
	if !marked || len(data) == 1 {
		return data
	}
	rest := maps.Clone(data)
	if delete(rest, networkMark); !strings.HasSuffix(mark, " "+sumOf(rest)) {
		return data
	}
	return object{networkMark: mark}
}

func sumOf(data map[string]any) string {
	sum := sha256.Sum256([]byte(Text(data)))
	return fmt.Sprintf("%x", sum[:8])
}
