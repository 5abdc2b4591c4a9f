package redfish

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/phrase"
)

// MaxScan is the most addresses that one scan may cover, which is an IPv4 /18.
const MaxScan = 1 << scanBits

const scanBits = 14

// Addresses lists those of some networks that are allowed, in order, and counts the others. A
// network with none that is allowed is an error. No error quotes what is not a network.
func (a Allow) Addresses(networks []string) (allowed []netip.Addr, outside int, err error) {
	all := map[netip.Addr]bool{}
	for _, text := range networks {
		network, isNetwork := parseNetwork(canonicalHost(strings.TrimSpace(text)))
		switch {
		case !isNetwork || strings.Contains(text, "%"):
			return nil, 0, errors.New("expected a network (10.20.3.0/24) or an address, with no scheme, port or zone")
		case network.Addr().BitLen()-network.Bits() > scanBits:
			return nil, 0, fmt.Errorf("%s is too large: %w", network, errScanLimit)
		case !slices.ContainsFunc(a.networks, network.Overlaps):
			return nil, 0, fmt.Errorf("%s is not in bmc.allow", network)
		}
		for addr := network.Addr(); network.Contains(addr); addr = addr.Next() {
			all[addr] = true
		}
		if len(all) > MaxScan {
			return nil, 0, fmt.Errorf("the networks together are too large: %w", errScanLimit)
		}
	}
	for addr := range all {
		if a.checkAddress(addr) == nil {
			allowed = append(allowed, addr)
		}
	}
	slices.SortFunc(allowed, netip.Addr.Compare)
	return allowed, len(all) - len(allowed), nil
}

var errScanLimit = fmt.Errorf("the limit of one scan is %s addresses, which is an IPv4 /%d", phrase.Grouped.Number(MaxScan), 32-scanBits)
