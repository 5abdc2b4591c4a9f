package facts

import (
	"cmp"
	"time"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// Policy is the part of the agent's configuration that decisions obey.
type Policy struct {
	Site       string
	DriverInfo map[string]any
	// DriverInfoFor takes its place for each architecture that has a ramdisk of its own.
	DriverInfoFor map[string]map[string]any

	AtOnce, WipesPerHour, Attempts, Logins int
	Backoff                                time.Duration
	// Overdue replaces the default deadlines, by provision state.
	Overdue map[string]time.Duration
	// DistrustNew gives a machine that was never seen unknown contents even when it is off.
	DistrustNew bool
	// Tenants takes a watched host that declares no image as pooled.
	Tenants bool
	// GrantLifetime is how long a grant lasts with nothing waiting on it.
	GrantLifetime time.Duration
	// StopsPerChange is how many running hosts may be switched off or abandoned without a grant.
	// Nil is no limit.
	StopsPerChange *int
	// Approvals is how many people must have approved a grant before it is spent.
	Approvals int

	Canary, MaxFailures int
	PerLabel            []LabelLimit
	Windows             []Window
	// Soak is how long the canaries run before the rest follow, which with PromoteManually takes a Promotion too.
	Soak            time.Duration
	PromoteManually bool
	// Drain, Health and Recover say which hooks are configured.
	Drain, Health, Recover bool
}

// DefaultGrantLifetime stands where a policy gives none.
const DefaultGrantLifetime = 168 * time.Hour

// GrantsAt returns the terms on which grants live, with none on offer.
func (p *Policy) GrantsAt(now time.Time) disks.Grants {
	return disks.Grants{Now: now, Lifetime: cmp.Or(p.GrantLifetime, DefaultGrantLifetime)}
}

// RepairLimit is how often one repair is made. It leaves room for the first, which Git asked for.
func (p *Policy) RepairLimit() int { return max(p.Attempts, 2) }

// LabelLimit caps the hosts that are down for each value of a label, or for one Value.
type LabelLimit struct {
	Label, Value string
	AtOnce       int
}

// Window is a recurring time in which hosts may be taken out of service.
type Window interface {
	Open(now time.Time) bool
	Next(now time.Time) time.Time
}

// Site is what the hosts of one round share.
type Site struct {
	Policy
	// Now is no later than the reading of Ironic.
	Now          time.Time
	Capabilities nodespec.Capabilities
	Commit       string
	Epoch        int
	// Repository tells this site's tags from those of a copy of its repository.
	Repository string
	Offers     Offers
	Promotions []inventory.Promotion
	// Origins holds what the forge has said of grants, by token. It is nil where no forge is asked.
	Origins map[string]Origin
	// Lapsed holds the grants that outlasted their lifetime while no host was declared for them.
	Lapsed map[string]bool
	// ReadOnly is set where no step will be sent, so that no check may write either.
	ReadOnly bool
	// Unasked is set where no question will be answered, so that decisions do without.
	Unasked bool
	// Unparsed holds the files that could not be parsed, and Frozen names one of them that may
	// declare hosts.
	Unparsed map[string]bool
	Frozen   string

	// The match stage fills in the rest. TooManyStops says that StopsPerChange is exceeded, and
	// SelfParent names a node that shows this Ironic to spoil each node that is patched.
	TooManyStops bool
	SelfParent   string
	// MustClaim is set while steps are taken and no node names the repository, as after release 1.
	MustClaim bool
}

// Offers finds the tokens of an inventory's grants by the host's name or the machine's, so that a
// grant outlasts a rename.
type Offers map[string][]string

// OffersOf indexes an inventory's grants.
func OffersOf(grants []inventory.Grant) Offers {
	offers := Offers{}
	for _, g := range grants {
		for _, key := range []string{"host " + g.Host, g.Machine} {
			offers[key] = append(offers[key], g.Token)
		}
	}
	return offers
}

// ForHost returns the tokens that are offered under a host's name.
func (o Offers) ForHost(name string) []string { return o["host "+name] }
