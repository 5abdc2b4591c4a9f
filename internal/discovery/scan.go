package discovery

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/parallel"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// maxReads stays well below the 1,024 neighbours that Linux keeps by default. Each empty address
	// on the agent's own link takes one, and a full table would cut off the BMCs of declared hosts.
	maxReads = 256
	ipmiPort = 623
)

// bmc is one address of a scan.
type bmc struct {
	// address has no system. Where hosts declare the BMC, it is the first one's.
	address inventory.Address
	hosts   []*inventory.Host
	// outside is set if it is in none of the networks.
	outside bool

	// Either systems or failure is set, unless Ironic alone speaks to it.
	systems []redfish.System
	failure *redfish.Error
	// credentials is the name of those that it took.
	credentials string
}

type scanner struct {
	o    Options
	site *engine.Declared
	// logins are those to try where no host is declared.
	logins []login
	// declared holds the hosts by controller.
	declared map[string][]*inventory.Host
}

func newScanner(ctx context.Context, o Options, site *engine.Declared) (*scanner, error) {
	s := &scanner{o: o, site: site, declared: map[string][]*inventory.Host{}}
	for _, name := range o.Credentials {
		credentials, err := site.Secrets.Credentials(ctx, "", name)
		if err != nil {
			return nil, err
		}
		same := func(l login) bool {
			return l.Username == credentials.Username && l.Password.Reveal() == credentials.Password.Reveal()
		}
		if !slices.ContainsFunc(s.logins, same) {
			s.logins = append(s.logins, login{name: name, Credentials: credentials})
		}
	}
	hosts := site.Inventory.All()
	ips := make([][]string, len(hosts))
	parallel.Each(len(hosts), s.reads(), func(i int) { ips[i] = s.ipsOf(ctx, hosts[i].Address.Host) })
	for i := range hosts {
		for _, ip := range ips[i] {
			key := controller(inventory.Address{Host: ip, Port: hosts[i].Address.Port})
			s.declared[key] = append(s.declared[key], hosts[i])
		}
	}
	return s, nil
}

func (s *scanner) reads() int { return min(max(s.o.Reads, 1), maxReads) }

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (s *scanner) ipsOf(ctx context.Context, host string) []string {
	switch {
	case host == "":
		return nil
	case isIP(host):
		return []string{host}
	}
	// Without an answer, the host's machine is still known by its serial and MACs.
	ips, _ := s.o.LookUp(ctx, host)
	return ips
}

// controller is equal for a BMC's usual ports of IPMI, HTTP and HTTPS.
func controller(a inventory.Address) string {
	if a.Port == ipmiPort {
		a.Port = 443
	}
	return inventory.Address{Host: a.Host, Port: a.Port}.Key()
}

func (s *scanner) inNetworks() (bmcs []*bmc) {
	transport, port := "https", cmp.Or(s.o.Port, 443)
	if s.o.HTTP {
		transport, port = "http", cmp.Or(s.o.Port, 80)
	}
	seen := map[*inventory.Host]bool{}
	for _, ip := range s.o.Addresses {
		// It is made of an address and a port, so it parses.
		address, _ := inventory.ParseAddress("redfish+" + transport + "://" + net.JoinHostPort(ip.String(), strconv.Itoa(port)))
		switch hosts := s.declared[controller(address)]; {
		case len(hosts) == 0:
			bmcs = append(bmcs, &bmc{address: address})
		case !seen[hosts[0]]: // a name may have several addresses
			seen[hosts[0]] = true
			bmcs = append(bmcs, declaredBMC(hosts))
		}
	}
	return bmcs
}

// at returns the BMCs of some hosts outside the networks.
func (s *scanner) at(hosts []*inventory.Host) (bmcs []*bmc) {
	seen := map[string]bool{}
	for _, host := range hosts {
		if key := controller(host.Address); !seen[key] && len(s.declared[key]) > 0 {
			seen[key] = true
			b := declaredBMC(s.declared[key])
			b.outside, bmcs = true, append(bmcs, b)
		}
	}
	return bmcs
}

func ended(host *inventory.Host) bool { return host.Spec.State.Ends() }

// declaredBMC puts the hosts that have ended last.
func declaredBMC(hosts []*inventory.Host) *bmc {
	hosts = slices.SortedStableFunc(slices.Values(hosts), func(a, b *inventory.Host) int { return trueFirst(!ended(a), !ended(b)) })
	b := &bmc{address: hosts[0].Address, hosts: hosts}
	b.address.System = ""
	return b
}

func (s *scanner) scan(ctx context.Context, bmcs []*bmc) []*bmc {
	parallel.Each(len(bmcs), s.reads(), func(i int) {
		if b := bmcs[i]; b.address.Redfish() && ctx.Err() == nil {
			b.failure = s.read(ctx, b)
		}
	})
	return bmcs
}

func (s *scanner) read(ctx context.Context, b *bmc) *redfish.Error {
	owner := &inventory.Host{Address: b.address}
	if len(b.hosts) > 0 {
		owner = b.hosts[0]
	}
	// The scan's credentials never go to a BMC in use, where a failure could lock Ironic out. But the
	// address of a host that has ended may be another machine's by now.
	inUse := len(b.hosts) > 0 && !ended(owner)
	target := redfish.Target{Origin: b.address.Origin, Insecure: owner.Spec.BMC.DisableCertificateVerification || s.o.Insecure && !inUse}
	if failure := failureOf(s.o.BMCs.Probe(ctx, target)); failure != nil {
		if !inUse {
			failure.Message = adviceForScan.Replace(failure.Message)
		}
		return failure
	}
	logins := s.logins
	if inUse {
		own, err := s.loginOf(ctx, owner)
		if err != nil {
			return failureOf(err)
		}
		logins = []login{own}
	}
	return s.logIn(ctx, b, target, s.accounts(owner, logins))
}

// adviceForScan rewords what the reader advises for a host.
var adviceForScan = strings.NewReplacer(
	"add +http to the address's scheme", "scan with --http, or discovery.http",
	"set disableCertificateVerification", "scan with --insecure, or discovery.disableCertificateVerification",
)
