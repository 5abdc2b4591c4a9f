// Package discovery finds the machines of some networks, and compares them with the inventory. It
// probes only within bmc.allow, sends credentials only to what has answered as a Redfish service,
// and changes nothing. It proposes no host that could be another host's machine.
package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// Options say where to look, and what to write for what is found.
type Options struct {
	// Addresses are as redfish.Allow lists them. Port is zero for that of HTTPS or HTTP.
	Addresses      []netip.Addr
	Port           int
	HTTP, Insecure bool
	// Credentials name the secrets to try on a BMC that no host declares.
	Credentials []string

	// Scheme is empty for the one that each BMC suggests. Manifest may be nil.
	Profile, Scheme string
	Manifest        *convert.Manifest

	BMCs *redfish.Reader
	// ReaderCredentials, if set, is used in place of each declared host's own.
	ReaderCredentials string
	// Logins is the budget of an account. OnLogin is told, from any goroutine, of each login that
	// changes its count. failure is nil for one that was accepted.
	Logins  int
	OnLogin func(account plan.Account, failure *redfish.Error)
	Reads   int
	LookUp  func(ctx context.Context, name string) ([]string, error)
	Now     func() time.Time
}

// Result is in the order of addresses, and holds no secret.
type Result struct {
	// Hosts are the machines that no host declares.
	Hosts []Host
	Moves []Move
	// Declared counts the machines that are where their hosts say.
	Declared int
	// Unread are the BMCs and systems that answered, and could not be read.
	Unread []Note
	// Conflicts are the machines that need a person: neither a new host nor a move would be right.
	Conflicts []Note
	// PassedOver is what answered and is no server.
	PassedOver []Note
	// Missing are the rows of the manifest that no machine fits.
	Missing []convert.Ordered
}

// Move is a declared machine at a new address. From and To are values of bmc.address.
type Move struct{ Host, From, To string }

// Note says something of an address.
type Note struct{ Address, Message string }

// Run scans the addresses.
func Run(ctx context.Context, o Options, site *engine.Declared) (*Result, error) {
	inv := site.Inventory
	if i := slices.IndexFunc(inv.Unparsed, func(f inventory.UnparsedFile) bool { return f.Ours }); i >= 0 {
		return nil, fmt.Errorf("%s cannot be read, and may declare any machine that is found; \"metalsync validate\" says why", inv.Unparsed[i].Path)
	}
	s, err := newScanner(ctx, o, site)
	if err != nil {
		return nil, err
	}
	c := newComparison(o, site, s.scan(ctx, s.inNetworks()))
	// A machine may have two addresses or a twin, so it has moved only if its old address no longer shows it.
	c = newComparison(o, site, append(c.bmcs, s.scan(ctx, s.at(c.unvisited()))...))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return c.result(), nil
}

// Pending returns the result without what a later inventory has settled.
func (r *Result) Pending(inv *inventory.Inventory) *Result {
	pending := *r
	byName, taken := map[string]*inventory.Host{}, map[string]bool{}
	for _, h := range inv.All() {
		byName[h.Name] = h
		for _, value := range append(declaredMACs(h), h.Spec.Expect.UUID) {
			taken[value] = true
		}
		if !ended(h) {
			taken[h.Address.Key()] = true
		}
	}
	delete(taken, "")
	pending.Hosts = slices.DeleteFunc(slices.Clone(r.Hosts), func(h Host) bool {
		address, _ := inventory.ParseAddress(h.Address) // we wrote it
		whole := inventory.Address{Host: address.Host, Port: address.Port}
		return byName[h.Name] != nil || taken[address.Key()] || taken[whole.Key()] || taken[h.BootMAC] || taken[h.UUID]
	})
	pending.Moves = slices.DeleteFunc(slices.Clone(r.Moves), func(m Move) bool {
		return byName[m.Host] == nil || byName[m.Host].Spec.BMC.Address != m.From
	})
	return &pending
}

// Addresses lists those that it proposes, for hosts and for moves.
func (r *Result) Addresses() (addresses []string) {
	for _, h := range r.Hosts {
		addresses = append(addresses, h.Address)
	}
	for _, m := range r.Moves {
		addresses = append(addresses, m.To)
	}
	return addresses
}
