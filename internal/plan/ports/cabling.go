package ports

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/macaddr"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// Miscabled returns a finding for each NIC that the last inspection heard from another switch port than is declared.
func Miscabled(f *facts.Facts) (findings []drift.Finding) {
	heard := f.Record.Node.Cabling
	if heard == nil || len(heard.Neighbours) == 0 || f.Node == nil || !heard.At.Equal(f.Node.InspectionFinishedAt) {
		return nil
	}
	for name, nic := range f.Spec().Network.NICs() {
		i := slices.IndexFunc(heard.Neighbours, func(n drift.Neighbour) bool { return n.MAC == nic.MACAddress })
		if i < 0 || nic.Port == "" {
			continue
		}
		if n := heard.Neighbours[i]; otherSwitch(nic, n) || otherPort(nic.Port, n) {
			findings = append(findings, drift.Finding{Code: drift.FindingCabling, Field: name + " (" + nic.MACAddress + ")",
				Git: cmp.Or(nic.Switch, nic.SwitchID) + " " + nic.Port, Ironic: describeNeighbour(nic, n)})
		}
	}
	return findings
}

// Recabled reports whether a person has answered those findings with retry. Only a reimage would inspect a running host again.
func Recabled(f *facts.Facts) bool {
	heard := f.Record.Node.Cabling
	return heard != nil && heard.Waived
}

// otherSwitch is false where the two have no name or ID to compare. A name may come with its domain.
func otherSwitch(nic *inventory.Ethernet, n drift.Neighbour) bool {
	if nic.Switch != "" && n.Switch != "" {
		declared, heard := strings.ToLower(nic.Switch)+".", strings.ToLower(n.Switch)+"."
		return !strings.HasPrefix(declared, heard) && !strings.HasPrefix(heard, declared)
	}
	id, err := macaddr.Parse(n.SwitchID)
	return err == nil && strings.Contains(nic.SwitchID, ":") && id != nic.SwitchID
}

var (
	portName = regexp.MustCompile(`^([a-z-]*) ?(\d\S*)$`)
	// opaquePort is the index or the MAC that some switches give as the ID, with the name in the description.
	opaquePort = regexp.MustCompile(`^(\d+|[0-9a-f]{2}(:[0-9a-f]{2}){5})$`)
)

func otherPort(declared string, n drift.Neighbour) bool {
	declared, id, description := strings.ToLower(declared), strings.ToLower(n.Port), strings.ToLower(n.PortDescription)
	switch {
	case id == "" || samePort(declared, id) || samePort(declared, description):
		return false
	case opaquePort.MatchString(id) && !opaquePort.MatchString(declared):
		return portName.MatchString(description)
	}
	return true
}

// samePort knows that switches shorten names, as Ethernet1/1 to Eth1/1.
func samePort(a, b string) bool {
	x, y := portName.FindStringSubmatch(a), portName.FindStringSubmatch(b)
	return a == b || x != nil && y != nil && x[2] == y[2] && (strings.HasPrefix(x[1], y[1]) || strings.HasPrefix(y[1], x[1]))
}

func describeNeighbour(nic *inventory.Ethernet, n drift.Neighbour) string {
	name, port := cmp.Or(n.Switch, n.SwitchID), n.Port
	if nic.Switch == "" {
		name = cmp.Or(n.SwitchID, n.Switch)
	}
	if opaquePort.MatchString(port) && n.PortDescription != "" {
		port += " (" + n.PortDescription + ")"
	}
	return strings.TrimSpace(name + " " + port)
}
