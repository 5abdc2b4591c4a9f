package ironic

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/macaddr"
	"github.com/metalsync/metalsync/internal/oneline"
)

// These bound what a switch, or a ramdisk, can have stored in the journal.
const (
	maxNeighbours = 64
	longestLLDP   = 100
)

// inspection is as much of a node's inventory as holds LLDP. The packets are a ramdisk's, and
// Ironic stores them unchecked.
type inspection struct {
	Inventory struct {
		Interfaces []struct {
			Name string
			MAC  string `json:"mac_address"`
			LLDP any
		}
	}
	Plugins struct {
		Raw    map[string]any            `json:"lldp_raw"`
		Parsed map[string]map[string]any `json:"parsed_lldp"`
	} `json:"plugin_data"`
}

// Neighbours returns what a node's NICs heard by LLDP at its last inspection, sorted by MAC. It needs
// API 1.81. There are none if Ironic has stored no inventory.
func (c *Client) Neighbours(ctx context.Context, uuid string) ([]drift.Neighbour, error) {
	var answer inspection
	if err := c.inquire(ctx, uuid, "/inventory", &answer); err != nil {
		return nil, unlessGone(err)
	}
	return answer.neighbours(), nil
}

func (in *inspection) neighbours() (all []drift.Neighbour) {
	for _, nic := range in.Inventory.Interfaces {
		// Ironic parses the packets only with a hook that is off by default.
		packet := in.Plugins.Raw[nic.Name]
		if packet == nil {
			packet = nic.LLDP
		}
		n, parsed := readPacket(packet), in.Plugins.Parsed[nic.Name]
		for key, field := range map[string]*string{
			"switch_system_name": &n.Switch, "switch_chassis_id": &n.SwitchID, "switch_port_id": &n.Port, "switch_port_description": &n.PortDescription,
		} {
			text, _ := parsed[key].(string)
			text = strings.Trim(cmp.Or(text, *field), " \x00")
			*field = oneline.Escape(strings.ToValidUTF8(text[:min(len(text), longestLLDP)], ""))
		}
		if mac, err := macaddr.Parse(nic.MAC); err == nil && n != (drift.Neighbour{}) && len(all) < maxNeighbours {
			n.MAC = mac
			all = append(all, n)
		}
	}
	slices.SortStableFunc(all, func(a, b drift.Neighbour) int { return strings.Compare(a.MAC, b.MAC) })
	return all
}

// The types of value in IEEE 802.1AB, and the subtypes of the two IDs that are a MAC.
const (
	chassisID, portID, portDescription, systemName = 1, 2, 4, 5
	chassisMAC, portMAC                            = 4, 3
)

// readPacket takes a list of pairs: a type, and its value in hexadecimal. What is malformed is passed over.
func readPacket(packet any) (n drift.Neighbour) {
	pairs, _ := packet.([]any)
	for _, entry := range pairs {
		pair, _ := entry.([]any)
		if len(pair) != 2 {
			continue
		}
		digits, _ := pair[1].(string)
		value, err := hex.DecodeString(digits)
		if err != nil || len(value) == 0 {
			continue
		}
		switch kind, _ := strconv.Atoi(fmt.Sprint(pair[0])); kind {
		case chassisID:
			n.SwitchID = readID(value, chassisMAC)
		case portID:
			n.Port = readID(value, portMAC)
		case portDescription:
			n.PortDescription = string(value)
		case systemName:
			n.Switch = string(value)
		}
	}
	return n
}

// readID gives nothing for a network address, whose subtype follows the MAC's.
func readID(value []byte, macSubtype byte) string {
	switch value[0] {
	case macSubtype:
		return net.HardwareAddr(value[1:]).String()
	case macSubtype + 1:
		return ""
	}
	return string(value[1:])
}
