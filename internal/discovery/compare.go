package discovery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// comparison sorts the machines of a scan into declared, moved, new and doubtful ones. It makes no request.
type comparison struct {
	o    Options
	site *engine.Declared
	bmcs []*bmc
	Result

	hosts index[*inventory.Host]
	// visited are the hosts whose addresses were read, and home those whose machines were there.
	visited, home map[*inventory.Host]bool
	// machines has each one once, and fresh those that no host could mean.
	machines, fresh []*machine
	// claims holds the machines, at other addresses, that are like each host's.
	claims   map[*inventory.Host][]*machine
	claimers []*inventory.Host
	// resembled are the hosts that share something with a machine at another address.
	resembled []*inventory.Host
}

func newComparison(o Options, site *engine.Declared, bmcs []*bmc) *comparison {
	c := &comparison{
		o: o, site: site, bmcs: bmcs, hosts: index[*inventory.Host]{},
		visited: map[*inventory.Host]bool{}, home: map[*inventory.Host]bool{}, claims: map[*inventory.Host][]*machine{},
	}
	for _, host := range site.Inventory.All() {
		c.hosts.add(host, marksOfHost(host, site.Seen[host.Name]))
	}
	var others []*machine
	for _, b := range bmcs {
		for _, m := range c.serversOf(b) {
			if c.isHome(m) {
				c.machines = append(c.machines, m)
			} else {
				others = append(others, m)
			}
		}
	}
	c.Declared = len(c.machines)
	for _, m := range c.distinct(others) {
		c.machines = append(c.machines, m)
		c.place(m)
	}
	return c
}

func note(notes *[]Note, address, format string, args ...any) {
	*notes = append(*notes, Note{address, fmt.Sprintf(format, args...)})
}

// serversOf notes whatever of a BMC is no server, or is not known well enough to be compared.
func (c *comparison) serversOf(b *bmc) (servers []*machine) {
	for _, host := range b.hosts {
		c.visited[host] = b.address.Redfish()
	}
	switch {
	case b.failure == nil, b.failure.Kind == redfish.Silent:
	case b.failure.Kind == redfish.NoBMC:
		note(&c.PassedOver, b.address.Origin, "%s", b.failure.Message)
	case len(b.hosts) > 0:
		note(&c.Unread, b.address.Origin, "the BMC of %s: %s", b.hosts[0].Name, b.failure.Message)
	default:
		note(&c.Unread, b.address.Origin, "%s", b.failure.Message)
	}
	for i := range b.systems {
		system := &b.systems[i]
		url := b.address.Origin + system.System
		address, err := inventory.ParseAddress("redfish+" + url)
		switch unread := system.Unread[drift.PartNICs]; {
		case system.Failure != "":
			note(&c.Unread, url, "%s", system.Failure)
		case system.NoServer != "":
			note(&c.PassedOver, url, "it is %s", system.NoServer)
		case err != nil || address.System == "":
			note(&c.Unread, url, "a bmc.address cannot hold the path of this system")
		case unread != "" && !system.Refusals[drift.PartNICs].Lasts():
			note(&c.Unread, url, "its NICs could not be read: %s", unread)
		default:
			holders := slices.DeleteFunc(slices.Clone(b.hosts), func(h *inventory.Host) bool {
				return h.Address.System != "" && !strings.EqualFold(h.Address.System, address.System)
			})
			// Of a BMC outside the networks, only the declared machines are of interest.
			if len(holders) > 0 || !b.outside {
				servers = append(servers, &machine{System: system, bmc: b, address: address, holders: holders})
			}
		}
	}
	return servers
}

func (c *comparison) likeness(m *machine, host *inventory.Host) journal.Likeness {
	return m.likenessTo(host, c.site.Seen[host.Name])
}

// isHome reports whether nothing speaks against a machine being the one that is declared at its address.
func (c *comparison) isHome(m *machine) (home bool) {
	for _, host := range m.holders {
		if !c.likeness(m, host).Other() {
			c.home[host], home = true, true
		}
	}
	return home
}

// distinct leaves out each second address of a machine.
func (c *comparison) distinct(others []*machine) (distinct []*machine) {
	known := index[*machine]{}
	for _, m := range c.machines {
		known.add(m, m.marks())
	}
	for _, m := range others {
		alike := known.find(m.marks())
		if i := slices.IndexFunc(alike, m.isSame); i >= 0 {
			note(&c.PassedOver, m.url(), "it is the same machine as %s", alike[i].url())
			continue
		}
		known.add(m, m.marks())
		distinct = append(distinct, m)
	}
	return distinct
}

// place finds whose machine one is that is not at home.
func (c *comparison) place(m *machine) {
	similar := c.hosts.find(m.marks())
	// A host that has its machine may share a serial with this one, but not what the inventory demands to be unique.
	similar = slices.DeleteFunc(similar, func(h *inventory.Host) bool { return c.home[h] && !slices.ContainsFunc(declaredMACs(h), m.HasMAC) })
	c.resembled = append(c.resembled, similar...)
	holders := slices.DeleteFunc(slices.Clone(m.holders), ended)
	alike := slices.DeleteFunc(slices.Clone(similar), func(h *inventory.Host) bool {
		return c.home[h] || c.likeness(m, h) != journal.Alike
	})
	// A host that has ended may share its machine with its successor.
	if going := slices.DeleteFunc(slices.Clone(alike), ended); len(going) > 0 {
		alike = going
	}
	switch {
	case len(alike) == 1:
		if c.claims[alike[0]] == nil {
			c.claimers = append(c.claimers, alike[0])
		}
		c.claims[alike[0]] = append(c.claims[alike[0]], m)
	case len(alike) > 1:
		note(&c.Conflicts, m.url(), "the machine with %s could be that of %s or of %s", m.describe(), alike[0].Name, alike[1].Name)
	case len(holders) > 0:
		note(&c.Conflicts, m.url(), "the machine with %s has the address of %s, and does not fit what is known of that host", m.describe(), holders[0].Name)
	case len(similar) > 0:
		note(&c.Conflicts, m.url(), "the machine with %s has some of the serial, UUID and MACs of %s, and not the rest", m.describe(), similar[0].Name)
	default:
		c.fresh = append(c.fresh, m)
	}
}

// unvisited returns the hosts outside the scan that a machine resembles.
func (c *comparison) unvisited() []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(c.resembled), func(h *inventory.Host) bool { return c.visited[h] || whyFixed(h) != "" })
}

// whyFixed says why no other address is proposed for a host, or is empty.
func whyFixed(host *inventory.Host) string {
	switch {
	case len(host.Errors) > 0:
		return "has errors"
	case ended(host):
		return "is " + string(host.Spec.State)
	case !host.Address.Redfish():
		return "has no Redfish address"
	case !isIP(host.Address.Host):
		return "names its BMC " + host.Address.Host + ", and that does not lead here"
	}
	return ""
}

// move proposes the moves that leave no two hosts with one address.
func (c *comparison) move() {
	moving := map[*inventory.Host]bool{}
	for _, host := range c.claimers {
		moving[host] = whyFixed(host) == "" && len(c.claims[host]) == 1
	}
	stays := func(h *inventory.Host) bool { return !moving[h] && !ended(h) }
	for settled := false; !settled; {
		settled = true
		for _, host := range c.claimers {
			if moving[host] && slices.ContainsFunc(c.claims[host][0].holders, stays) {
				moving[host], settled = false, false
			}
		}
	}
	for _, host := range c.claimers {
		for _, m := range c.claims[host] {
			switch why := whyFixed(host); {
			case moving[host]:
				c.Moves = append(c.Moves, Move{host.Name, host.Spec.BMC.Address, m.addressAs(host.Address.Scheme)})
			case why != "":
				note(&c.Conflicts, m.url(), "this is the machine of %s, which %s", host.Name, why)
			case len(c.claims[host]) > 1:
				note(&c.Conflicts, m.url(), "the machine with %s is one of %d that could be that of %s", m.describe(), len(c.claims[host]), host.Name)
			default:
				note(&c.Conflicts, m.url(), "this is the machine of %s, but %s has this address", host.Name, m.holders[slices.IndexFunc(m.holders, stays)].Name)
			}
		}
	}
}

func (c *comparison) result() *Result {
	c.move()
	deliveries := c.matchManifest()
	c.fresh = slices.DeleteFunc(c.fresh, func(m *machine) bool {
		isCard := m.DPU && deliveries[m].row == nil
		if isCard {
			note(&c.PassedOver, m.url(), "it is a DPU with %s, a card in another server; to have a host for it, list it in a manifest", m.describe())
		}
		return isCard
	})
	c.declare(deliveries)
	return new(c.Result) // a copy, so that the readings can be collected
}
