package redfish

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Allow lists the places that BMC credentials may go. The zero value allows none.
type Allow struct {
	networks []netip.Prefix
	names    map[string]bool
	// suffixes start with a dot.
	suffixes []string
	// resolve replaces the DNS in tests.
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// ParseAllow reads networks in CIDR form, single addresses, host names and "*.suffix" patterns.
func ParseAllow(entries []string) (Allow, error) {
	a := Allow{names: map[string]bool{}}
	for _, entry := range entries {
		text := canonicalHost(strings.TrimSpace(entry))
		network, isNetwork := parseNetwork(text)
		suffix, isPattern := strings.CutPrefix(text, "*.")
		switch {
		case isNetwork:
			a.networks = append(a.networks, network)
		case isPattern && isHostName(suffix):
			a.suffixes = append(a.suffixes, "."+suffix)
		case isHostName(text):
			a.names[text] = true
		default:
			return Allow{}, fmt.Errorf("%q is not a network (10.20.0.0/16), an address, a host name or a pattern (*.bmc.example.com)", entry)
		}
	}
	return a, nil
}

// parseNetwork takes an address for a network of one, and gives IPv4 in its own form.
func parseNetwork(text string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = addr.Unmap()
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, false
	}
	const mappingBits = 96 // the ::ffff: in front of an IPv4 address
	if network.Addr().Is4In6() && network.Bits() >= mappingBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappingBits)
	}
	return network.Masked(), true
}

// Check returns nil if credentials may go to host: an address in a listed network, a listed name,
// or a name that resolves to such addresses only. The error is an *Error of kind NotAllowed, or
// Unreachable if the name could not be resolved.
func (a Allow) Check(ctx context.Context, host string) error {
	host = canonicalHost(host)
	if addr, err := netip.ParseAddr(host); err == nil {
		return a.checkAddress(addr)
	}
	if !isHostName(host) {
		return failf(NotAllowed, "%q is neither an address nor a host name", oneLine(host, maxText))
	}
	if a.listsName(host) {
		return nil
	}
	if len(a.networks) == 0 {
		return failf(NotAllowed, "%s is not in bmc.allow", host)
	}
	return a.checkResolved(ctx, host)
}

func (a Allow) checkResolved(ctx context.Context, host string) error {
	resolve := a.resolve
	if resolve == nil {
		resolve = net.DefaultResolver.LookupNetIP
	}
	addrs, err := resolve(ctx, "ip", host)
	if err != nil {
		return classify(err)
	}
	if len(addrs) == 0 {
		return failf(Unreachable, "the name %s has no address", host)
	}
	slices.SortFunc(addrs, netip.Addr.Compare) // the message must not change with the order of the DNS
	for _, addr := range addrs {
		if a.checkAddress(addr) != nil {
			return failf(NotAllowed, "%s resolves to %s, which is not in bmc.allow", host, addr.Unmap())
		}
	}
	return nil
}

func (a Allow) checkAddress(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if slices.ContainsFunc(a.networks, func(n netip.Prefix) bool { return n.Contains(addr) }) {
		return nil
	}
	return failf(NotAllowed, "%s is not in bmc.allow", addr)
}

func (a Allow) listsName(host string) bool {
	return a.names[host] || slices.ContainsFunc(a.suffixes, func(s string) bool { return strings.HasSuffix(host, s) })
}

func canonicalHost(host string) string {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	// Only ASCII is folded: the Kelvin sign must not pass for a k.
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(host, "."))
}

var (
	hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_][a-z0-9_-]*)*$`)
	// The C library, and so Ironic, takes 010.1 and 0x7f000001 for addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

func isHostName(s string) bool {
	const longestName = 253
	return len(s) <= longestName && hostName.MatchString(s) && !endsInNumber.MatchString(s)
}
