package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// maxEntries bounds each list of addresses, routes or name servers.
const maxEntries = 256

// parseIP takes only what network data can hold.
func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" || ip.Is4In6() {
		return netip.Addr{}, errors.New("expected an IP address with no prefix, such as 192.0.2.1 or 2001:db8::1")
	}
	if ip.IsUnspecified() || ip.IsMulticast() {
		return netip.Addr{}, fmt.Errorf("%s is not the address of one machine", ip)
	}
	return ip, nil
}

func parsePrefix(text, expected string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return netip.Prefix{}, errors.New("expected " + expected)
	}
	if prefix.Addr().Is4() && prefix.IsSingleIP() {
		return netip.Prefix{}, errors.New("Ironic's schema for network data has no netmask of 32 bits; use a shorter prefix") //nolint:staticcheck // a name
	}
	return prefix, nil
}

func parseAddress(text string) (netip.Prefix, error) {
	prefix, err := parsePrefix(text, "an address with the length of its prefix, such as 192.0.2.11/24 or 2001:db8::11/64")
	if err != nil {
		return prefix, err
	}
	if ip := prefix.Addr(); ip.IsUnspecified() || ip.IsMulticast() || ip.IsLoopback() || prefix.Bits() == 0 {
		return netip.Prefix{}, fmt.Errorf("%s cannot be the address of a NIC", prefix)
	}
	return prefix, reserved(prefix.Addr(), prefix)
}

// reserved says so if an address is the first or last of an IPv4 subnet. A /31 uses both.
func reserved(ip netip.Addr, subnet netip.Prefix) error {
	switch subnet = subnet.Masked(); {
	case !ip.Is4() || subnet.Bits() > 30:
	case ip == subnet.Addr():
		return fmt.Errorf("%s is the network address of %s", ip, subnet)
	case !subnet.Contains(ip.Next()):
		return fmt.Errorf("%s is the broadcast address of %s", ip, subnet)
	}
	return nil
}

func family(ip netip.Addr) string {
	if ip.Is4() {
		return "IPv4"
	}
	return "IPv6"
}

// addressedLink is a link with those of its addresses that could be read.
type addressedLink struct {
	Link
	*Addressing
	subnets []netip.Prefix
}

func (c networkChecker) addressing() {
	holders, gateways := map[netip.Addr]Link{}, map[string]string{}
	for name, addressing := range c.Links() {
		link := addressedLink{Link: name, Addressing: addressing}
		if max(len(link.Addresses), len(link.Routes)) > maxEntries {
			c.fail("network."+link.Kind+"."+link.Name, fmt.Sprintf("has more than %d addresses or routes", maxEntries))
			continue
		}
		link.subnets = c.addresses(link, holders)
		c.mtu(link)
		c.routes(link, gateways)
	}
	for i, text := range c.Nameservers[:min(len(c.Nameservers), maxEntries)] {
		if _, err := parseIP(text); err != nil {
			c.fail(fmt.Sprintf("network.nameservers[%d]", i), err.Error())
		}
	}
	if len(c.Nameservers) > maxEntries {
		c.fail("network.nameservers", fmt.Sprintf("has more than %d", maxEntries))
	}
}

func (c networkChecker) addresses(link addressedLink, holders map[netip.Addr]Link) (subnets []netip.Prefix) {
	for i, text := range link.Addresses {
		prefix, err := parseAddress(text)
		if err != nil {
			c.fail(link.field(fmt.Sprintf("addresses[%d]", i)), err.Error())
			continue
		}
		ip := prefix.Addr()
		if other, taken := holders[ip]; taken && (!ip.IsLinkLocalUnicast() || other == link.Link) {
			c.conflict(Error, link.field("addresses"), other.field("addresses"), fmt.Sprintf("duplicate address %s: %s has it too", ip, other.Name))
		}
		holders[ip], subnets = link.Link, append(subnets, prefix)
	}
	return subnets
}

func (c networkChecker) mtu(link addressedLink) {
	least := 68
	if link.DHCP6 || slices.ContainsFunc(link.subnets, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		least = 1280
	}
	if link.MTU != 0 && (link.MTU < least || link.MTU > 65535) {
		c.fail(link.field("mtu"), fmt.Sprintf("expected a number from %d to 65535", least))
	}
}

// routes takes the fields that have given a default route so far, by family.
func (c networkChecker) routes(link addressedLink, gateways map[string]string) {
	byDefault := func(field string, via netip.Addr) {
		if other := gateways[family(via)]; other != "" && via.IsValid() {
			c.conflict(Error, field, other, "a second default route for "+family(via)+", beside "+other+"; give routes to other networks instead")
		} else if via.IsValid() {
			gateways[family(via)] = field
		}
	}
	if link.Gateway != "" {
		byDefault(link.field("gateway"), c.nextHop(link, link.field("gateway"), link.Gateway))
	}
	if field := link.field("gateway6"); link.Gateway6 != "" && !strings.Contains(link.Gateway6, ":") {
		c.fail(field, "expected an IPv6 address, such as 2001:db8::1")
	} else if link.Gateway6 != "" {
		byDefault(field, c.nextHop(link, field, link.Gateway6))
	}
	for i, route := range link.Routes {
		field := link.field(fmt.Sprintf("routes[%d]", i))
		via := c.nextHop(link, field+".via", route.Via)
		switch to, err := parsePrefix(route.To, "default, or a network such as 198.51.100.0/24"); {
		case route.To == "default":
			byDefault(field, via)
		case err != nil:
			c.fail(field+".to", err.Error())
		case to != to.Masked():
			c.fail(field+".to", fmt.Sprintf("is an address, not a network; did you mean %s?", to.Masked()))
		case via.IsValid() && via.Is4() != to.Addr().Is4():
			c.fail(field, fmt.Sprintf("an %s network cannot be reached through an %s address", family(to.Addr()), family(via)))
		case to.Bits() == 0:
			byDefault(field, via)
		}
	}
}

// nextHop checks that a link can reach a router. It returns the zero address for text that is none.
func (c networkChecker) nextHop(link addressedLink, field, text string) netip.Addr {
	via, err := parseIP(text)
	if err != nil {
		c.fail(field, err.Error())
		return via
	}
	var near []string
	for _, subnet := range link.subnets {
		switch {
		case subnet.Addr() == via:
			c.conflict(Error, field, link.field("addresses"), fmt.Sprintf("%s is the link's own address", via))
			return via
		case subnet.Contains(via), via.Is6() && via.IsLinkLocalUnicast() && subnet.Addr().Is6():
			if err := reserved(via, subnet); err != nil {
				c.conflict(Error, field, link.field("addresses"), err.Error())
			}
			return via
		case subnet.Addr().Is4() == via.Is4():
			near = append(near, subnet.Masked().String())
		}
	}
	switch {
	case via.Is4() && link.DHCP4, via.Is6() && link.DHCP6, len(link.subnets) < len(link.Addresses):
	case len(near) > 0:
		c.conflict(Error, field, link.field("addresses"), fmt.Sprintf("%s is outside the link's subnet, %s", via, near[0]))
	default:
		// A spare may wait for its address.
		c.lacks(errorIf(c.deploys()), field, link.field("addresses"), fmt.Sprintf("%s cannot be reached, because %s has no %s address", via, link.Name, family(via)))
	}
	return via
}
