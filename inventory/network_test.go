package inventory

import (
	"fmt"
	"strings"
	"testing"
)

const (
	nic0 = `eth0: {macAddress: "00:00:5e:00:53:01"}`
	nic1 = `eth1: {macAddress: "00:00:5e:00:53:02"}`
)

// bonded has its bond on line 8 and its VLAN on line 9.
var bonded = profileDoc("worker", diskImage, "network:",
	"  bonds: {bond0: {interfaces: [eth0, eth1], mode: 802.3ad, mtu: 9000}}",
	"  vlans: {prod: {link: bond0, id: 100, gateway: 192.0.2.1, dhcp6: true}, old: {link: bond0, id: 7}}",
	"  nameservers: [192.0.2.53]")

// worker has the lines of its network from line 9.
func worker(n int, network ...string) string {
	return hostDoc(fmt.Sprint("w", n), "profile: worker", bmcAt(100+n), "network:\n    "+strings.Join(network, "\n    "))
}

func nics(n int) string {
	return fmt.Sprintf(`ethernets: {eth0: {macAddress: "00:00:5E:00:53:%d1"}, eth1: {macAddress: 0000.5e00.53%d2}}`, n, n)
}

func TestAHostsNetworkIsMergedOverItsProfiles(t *testing.T) {
	inv := load(t, files{"p.yaml": bonded,
		"a.yaml": worker(1, nics(1), "vlans: {prod: {addresses: [192.0.2.11/24], id: null}}"),
		"b.yaml": worker(2, nics(2), "vlans: {prod: {addresses: [192.0.2.12/24], gateway: '', dhcp6: false}, old: {}}", "nameservers: []"),
		"c.yaml": hostDoc("w3", "profile: worker", bmcAt(3), "network: {}"),
	})
	wantProblems(t, inv)
	bonds := map[string]*Bond{"bond0": {Interfaces: []string{"eth0", "eth1"}, Mode: "802.3ad", Addressing: Addressing{MTU: 9000}}}
	a, b := inv.Hosts[0].Spec.Network, inv.Hosts[1].Spec.Network
	wantEqual(t, a, &Network{
		Ethernets: map[string]*Ethernet{"eth0": {MACAddress: "00:00:5e:00:53:11"}, "eth1": {MACAddress: "00:00:5e:00:53:12"}},
		Bonds:     bonds,
		VLANs: map[string]*VLAN{
			"prod": {Link: "bond0", ID: 100, Addressing: Addressing{Addresses: []string{"192.0.2.11/24"}, Gateway: "192.0.2.1", DHCP6: true}},
			"old":  {Link: "bond0", ID: 7},
		},
		Nameservers: []string{"192.0.2.53"},
		// Deployments are stored with it: another value would ask for a reimage of every host.
		Digest: "16d6347c1eb1ab8e",
	})
	wantEqual(t, b.VLANs, map[string]*VLAN{"prod": {Link: "bond0", ID: 100, Addressing: Addressing{Addresses: []string{"192.0.2.12/24"}}}})
	wantEqual(t, b.Bonds, bonds)
	wantEqual(t, len(b.Nameservers), 0)
	wantEqual(t, inv.Hosts[2].Spec.Network, nil)
}

func TestAnAddressThatIsLeftBlankDropsNoLink(t *testing.T) {
	inv := load(t, files{"p.yaml": bonded, "a.yaml": worker(1, nics(1), "vlans: {prod: {addresses: }}")})
	wantProblems(t, inv, "a.yaml:10: error*prod has no IPv4 address")
}

func TestOnlyWhatTheSystemIsToldChangesTheDigest(t *testing.T) {
	digest := func(nics string) string {
		inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1), "network: {ethernets: {"+nics+"}}")})
		wantProblems(t, inv)
		return inv.Hosts[0].Spec.Network.Digest
	}
	const nic = `eth0: {macAddress: "00:00:5e:00:53:01", addresses: [192.0.2.11/24]`
	plain := digest(nic + "}")
	wantEqual(t, digest(nic+", switch: leaf, port: p1, physicalNetwork: n}, "+nic1), plain)
	wantEqual(t, digest(nic0), "")
	if digest(nic+", mtu: 9000}") == plain || digest(strings.Replace(nic, "53:01", "53:09", 1)+"}") == plain {
		t.Error("a new MTU or MAC would go unnoticed")
	}
}

func TestMistakesInOneNetwork(t *testing.T) {
	eth0 := func(fields string) string {
		return `ethernets: {eth0: {macAddress: "00:00:5e:00:53:01", ` + fields + "}}"
	}
	const (
		both   = "ethernets: {" + nic0 + ", " + nic1 + "}|"
		bond   = both + "bonds: {b: {interfaces: [eth0, eth1], mode: 802.3ad}}|"
		static = "addresses: [192.0.2.11/24], "
	)
	// The network's lines are parted by |, and start on line 9.
	for network, want := range map[string]string{
		eth0(static + "gateway: 198.51.100.1"):                                       "9: error*eth0.gateway: 198.51.100.1 is outside the link's subnet, 192.0.2.0/24",
		eth0(static + "gateway: 192.0.2.11"):                                         "9: error*link's own address",
		eth0(static + "gateway: 192.0.2.255"):                                        "9: error*broadcast address",
		eth0(static + "gateway: 192.0.2.1/24"):                                       "9: error*with no prefix",
		eth0(static + "gateway6: 192.0.2.1"):                                         "9: error*expected an IPv6",
		eth0(static + "gateway6: '2001:db8::1'"):                                     "9: error*eth0 has no IPv6 address",
		eth0("addresses: ['2001:db8::2/64'], gateway: 'fe80::1'"):                    "",
		eth0("addresses: [192.0.2.0/31], gateway: 192.0.2.1"):                        "",
		eth0("dhcp4: true, routes: [{to: 10.0.0.0/8, via: 192.0.2.1}]"):              "",
		eth0("addresses: [192.0.2.11]"):                                              "9: error*addresses[0]: expected an address with the length",
		eth0("addresses: [192.0.2.011/24], gateway: 192.0.2.1"):                      "9: error*addresses[0]: expected",
		eth0("addresses: [192.0.2.0/24]"):                                            "9: error*network address",
		eth0("addresses: [192.0.2.7/32]"):                                            "9: error*no netmask of 32 bits",
		eth0("addresses: [224.0.0.7/24]"):                                            "9: error*cannot be the address",
		eth0("addresses: [192.0.2.7/24, 192.0.2.7/25]"):                              "9: error*duplicate address 192.0.2.7",
		eth0(static + "routes: [{to: 10.0.0.1/8, via: 192.0.2.1}]"):                  "9: error*did you mean 10.0.0.0/8?",
		eth0(static + "routes: [{to: '2001:db8::/32', via: 192.0.2.1}]"):             "9: error*an IPv6 network cannot",
		eth0(static + "routes: [{to: 10.0.0.0/8}]"):                                  "9: error*routes[0].via: expected an IP",
		eth0(static + "routes: [{via: 192.0.2.1}]"):                                  "9: error*routes[0].to: expected default",
		eth0(static + "gateway: 192.0.2.1, routes: [{to: default, via: 192.0.2.2}]"): "9: error*a second default route",
		eth0("addresses: ['2001:db8::2/64'], mtu: 1000"):                             "9: error*from 1280 to 65535",
		eth0("switch: leaf"):                                                         "9: error*switch: needs a port",
		eth0("port: p1"):                                                             "9: error*port: needs a switch",
		eth0("switchID: leaf, port: p1"):                                             "9: error*its name goes in switch",
		eth0(`switch: "a\nb", port: p1`):                                             "9: error*expected one line",
		eth0("adresses: []"):                                                         `9: error*did you mean "addresses"`,
		"ethernets: {eth0: {dhcp4: true}}":                                           "9: error*macAddress: is required",
		"ethernets: {eth0: {macAddress: nonsense}}":                                  "9: error*expected a MAC",
		"ethernets: {eth0: {macAddress: '01:00:5e:00:53:01'}}":                       "9: error*multicast",
		"ethernets: {'a b': {dhcp4: true}}":                                          `9: error*the name "a b"`,
		"ethernets: {a-very-long-nic-name: {macAddress: '00:00:5e:00:53:01'}}":       "9: error*at most 15",
		"ethernets:|  " + nic0 + "|  eth1: {macAddress: 00-00-5E-00-53-01}":          "11: error*duplicate MAC: eth0",
		both + "bonds: {b: {interfaces: [eth0, eht1], mode: 802.3ad}}":               `10: error*"eht1" is not declared in ethernets; did you mean "eth1"?`,
		both + "bonds: {b: {interfaces: [eth0, eth0], mode: 802.3ad}}":               "10: error*eth0 is in b already",
		both + "bonds: {b: {interfaces: [eth0]}}":                                    "10: error*mode: is required",
		both + "bonds: {b: {interfaces: [eth0], mode: lacp}}":                        "10: error*expected one of 802.3ad",
		both + "bonds: {b: {interfaces: [eth0], mode: broadcast, lacpRate: fast}}":   "10: error*only for the mode 802.3ad",
		both + "bonds: {b: {mode: 802.3ad}}":                                         "10: error*interfaces: is required",
		both + "bonds: {eth1: {interfaces: [eth0], mode: 802.3ad}}":                  "10: error*also used in ethernets",
		eth0("dhcp4: true") + "|bonds: {b: {interfaces: [eth0], mode: 802.3ad}}":     "9: error*give that to b",
		eth0("mtu: 9000") + "|bonds: {b: {interfaces: [eth0], mode: 802.3ad}}":       "9: error*has the bond's MTU",
		bond + "vlans: {v: {link: b, id: 4095}}":                                     "11: error*from 1 to 4094",
		bond + "vlans: {v: {link: b}}":                                               "11: error*id: is required",
		bond + "vlans: {v: {link: c, id: 1}}":                                        `11: error*"c" is not declared`,
		bond + "vlans: {v: {link: eth0, id: 1}}":                                     "11: error*name b instead",
		bond + "vlans: {v: {link: b, id: 1, mtu: 9000}}":                             "11: error*more than the 1500 of b",
		bond + "vlans:|  b.1: {link: b, id: 1}|  w: {link: b, id: 1}":                "13: error*b.1 has the same ID",
		eth0("dhcp4: true") + "|nameservers: [dns.example]":                          "10: error*nameservers[0]: expected an IP",
		both + "nameservers: [192.0.2.53]":                                           "10: warning*no link has addresses",
		bond + "vlans: {v: {link: b, id: 1}}":                                        "11: warning*vlans: not acted on",
		both + "version: 2":                                                          `10: error*"version"; leave it out`,
		eth0("match: {name: en0}"):                                                   "9: error*give the NIC a macAddress",
		eth0("nameservers: {addresses: [192.0.2.53]}"):                               "9: error*as network.nameservers",
		both + "nameservers: {addresses: [192.0.2.53]}":                              "10: error*list the addresses alone",
		both + "bonds: {b: {interfaces: [eth0], parameters: {mode: 802.3ad}}}":       "10: error*on the bond itself",
		both + "ramdisk: declared":                                                   "10: error*needs a link with addresses",
	} {
		t.Run(want, func(t *testing.T) {
			inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1), diskImage, "network:\n    "+strings.ReplaceAll(network, "|", "\n    "))})
			if want == "" {
				wantProblems(t, inv)
			} else {
				wantProblems(t, inv, "a.yaml:"+want)
			}
		})
	}
}

func TestAMistakeBetweenAHostAndItsProfileIsTheHosts(t *testing.T) {
	inv := load(t, files{"p.yaml": bonded,
		"a.yaml": worker(1, nics(1), "vlans: {prod: {addresses: [198.51.100.11/24]}}"),
		"b.yaml": worker(2, "vlans: {prod: {addresses: [192.0.2.12/24]}}", "ethernets: {"+nic0+"}"),
		"c.yaml": worker(3, nics(3)),
		"d.yaml": worker(4, nics(4), "vlans: {prod: {addresses: [192.0.2.14/24]}}"),
		"e.yaml": worker(5, nics(5)) + "  image: {}\n",
	})
	wantProblems(t, inv,
		`a.yaml:10: error: Host "w1": spec.network.vlans.prod.gateway: 192.0.2.1 is outside the link's subnet, 198.51.100.0/24 (see p.yaml:9)`,
		`b.yaml:10: error: Host "w2": spec.network.bonds.bond0.interfaces: "eth1" is not declared in ethernets*(see p.yaml:8)`,
		`c.yaml:8: error: Host "w3"*prod has no IPv4 address (see p.yaml:9)`,
		`e.yaml:8: warning: Host "w5"*prod has no IPv4 address`)
	wantHosts(t, inv, "w1! w2! w3! w4 w5")
}

func TestTwoHostsCannotShareAnAddressANICOrAPort(t *testing.T) {
	host := func(n int, fields string, more ...string) string {
		return hostDoc(fmt.Sprint("h", n), append([]string{bmcAt(n), "network:", "  ethernets:", "    eth0: {" + fields + "}"}, more...)...)
	}
	const first = `macAddress: "00:00:5e:00:53:01", switch: leaf, port: Eth1, addresses: ["2001:db8::a/64", "fe80::1/64"]`
	const other = `macAddress: "00:00:5e:00:53:02"`
	for second, want := range map[string]string{
		host(2, other+`, addresses: ["2001:DB8:0::A/48"]`):            `duplicate address "2001:db8::a"`,
		host(2, other+", switch: Leaf, port: eth1"):                   `duplicate switch port "leaf eth1"`,
		host(2, "macAddress: 00005e005301"):                           `duplicate MAC "00:00:5e:00:53:01"`,
		host(2, other, "bootMACAddress: 00005e005301"):                `duplicate MAC`,
		host(2, other+`, addresses: ["fe80::1/64"]`):                  "",
		host(2, other, "bootMACAddress: 00005e005302"):                "",
		host(2, first, "state: abandoned", "reason: it was replaced"): "",
	} {
		inv := load(t, files{"a.yaml": host(1, first), "b.yaml": second})
		if want == "" {
			wantProblems(t, inv)
			continue
		}
		wantProblems(t, inv, "a.yaml:9: error*"+want+`*shared with "h2" at b.yaml`, "b.yaml:*error*"+want+`*shared with "h1" at a.yaml`)
		wantHosts(t, inv, "h1! h2!")
	}
}

func TestAddressesThatReachNoSystemGiveAWarning(t *testing.T) {
	const network = `network: {ethernets: {eth0: {macAddress: "00:00:5e:00:53:01", dhcp4: true}}}`
	inv := load(t, files{"a.yaml": hostDoc("a", bmcAt(1), network, liveImage)})
	wantProblems(t, inv, "a.yaml:7: warning*a live ISO has no config drive")
	wantEqual(t, inv.Hosts[0].Spec.DriveNetwork(), nil)
	inv = load(t, files{"a.yaml": hostDoc("a", bmcAt(1), network, diskImage, "networkData: {name: n}")})
	wantProblems(t, inv, "a.yaml:7: warning*because networkData is set")
	wantEqual(t, inv.Hosts[0].Spec.DriveNetwork(), nil)
}
