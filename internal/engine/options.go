package engine

import (
	"context"
	"io/fs"
	"log/slog"
	"net"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// Options are an engine's policy and adapters.
type Options struct {
	Policy facts.Policy
	// Observe reports to Git and never writes to Ironic.
	Observe bool
	// Paused, if set, is asked before each batch of steps.
	Paused func() bool
	// Selects, if set, narrows the site to some hosts.
	Selects func(*inventory.Host) bool
	// Only, if set, names the hosts whose BMCs are read. The others are reported as unread.
	Only func(*inventory.Host) bool

	Repo                       *gitrepo.Repo
	Branch, Path, StatusBranch string
	// Repository names the remote, as gitrepo.Name does, and RepositoryWas the one that a person
	// says it has moved from.
	Repository, RepositoryWas string
	// LineURL, if set, gives the web page of a line of the inventory. Commands says that comments can be commands.
	LineURL  func(file string, line int) string
	Commands bool
	// Verify, if set, must accept a commit before it is acted on.
	Verify func(commit string) error
	// FindOrigins is set where there is a forge. Policy.Approvals needs it.
	FindOrigins OriginFinder
	// Local, if set, stands in for the inventory branch.
	Local *Local

	Ironic *ironic.Client
	// ListAhead makes the first listing of the nodes while the first commits are read. It is no job of
	// the Scheduler, so the order of requests is then left to chance.
	ListAhead bool
	// MovedFrom is the address that a person says this Ironic had.
	MovedFrom string

	BMCs  *redfish.Reader
	Allow redfish.Allow
	// LookUp resolves the name of a BMC. It defaults to the system's resolver.
	LookUp func(ctx context.Context, name string) ([]string, error)
	// PartsEvery is the period in which each machine's parts are read, unless something calls for them sooner.
	// With zero they are never read. AllParts reads them all at once, and lists them in a plan or an apply.
	PartsEvery time.Duration
	AllParts   bool
	// ReaderCredentials names a separate account for our own reads.
	ReaderCredentials string
	Secrets           *secrets.Store
	// AgeDir is where the repository holds encrypted secrets, if it does.
	AgeDir string

	Images        *hooks.ImageChecker
	CheckImages   bool
	Drain, Health hooks.Hook
	Recover       hooks.Hook

	// Reads and Writes bound the BMC reads and the Ironic writes at once.
	Reads, Writes int
	Now           func() time.Time
	// Scheduler belongs to one engine. It defaults to NewScheduler's.
	Scheduler Scheduler
	Log       *slog.Logger

	// OnStep is told of each step that was sent, and OnReport of each report that is up to date.
	OnStep   func(host string, step drift.Step, outcome action.Outcome)
	OnReport func(*Snapshot)
	// Audit, if set, has each round or preview in which some hosts rest made again with every host
	// awake. It is told how many rested, and of any difference.
	Audit func(resting int, difference error)
}

// Local is an inventory outside Git.
type Local struct {
	Files fs.FS
	Path  string
}

func (o Options) withDefaults() *Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.LookUp == nil {
		o.LookUp = net.DefaultResolver.LookupHost
	}
	if o.Scheduler == nil {
		o.Scheduler = NewScheduler(max(o.Reads, 1), sweepGap, o.Now)
	}
	return &o
}
