// Package pass runs the loop of observing, deciding, acting and reporting. One goroutine owns
// all state and makes every decision; BMC reads and steps run beside it and hand their results
// back. It chooses nothing itself, and no step that must be journaled is sent before it is.
package pass

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// Options are an engine's policy and adapters.
type Options struct {
	Policy plan.Policy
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
	// Verify, if set, must accept a commit before it is acted on.
	Verify func(commit string) error
	// Local, if set, stands in for the inventory branch.
	Local *Local

	Ironic *ironic.Client
	// MovedFrom is the address that a person says this Ironic had.
	MovedFrom string

	BMCs  *redfish.Reader
	Allow redfish.Allow
	// LookUp resolves the name of a BMC. It defaults to the system's resolver.
	LookUp func(ctx context.Context, name string) ([]string, error)
	// ReaderCredentials names a separate account for our own reads.
	ReaderCredentials string
	Secrets           *secrets.Store
	// AgeDir is where the repository holds encrypted secrets, if it does.
	AgeDir string

	Images        *hooks.ImageChecker
	CheckImages   bool
	Drain, Health hooks.Hook

	// Reads and Writes bound the BMC reads and the Ironic writes at once.
	Reads, Writes int
	// Now and Skip are a virtual clock. With one, reads and steps run one after another within
	// Round, which makes the engine deterministic, and it skips to a time instead of waiting.
	Now  func() time.Time
	Skip func(until time.Time)
	Log  *slog.Logger

	// OnStep is told of each step that was sent, and OnReport of each report that is up to date.
	OnStep   func(host string, step drift.Step, outcome plan.Outcome)
	OnReport func(*Snapshot)
}

// Local is an inventory outside Git.
type Local struct {
	Files fs.FS
	Path  string
}

// Trigger is a reason to look again.
type Trigger uint8

// The triggers. They combine.
const (
	// Changes asks for the Git refs and the nodes that were updated.
	Changes Trigger = 1 << iota
	// Power asks each BMC for its power, health and identity.
	Power
	// Full asks for everything.
	Full
)

// Engine is one site's loop. Only Wake and a Snapshot's methods may be called from other goroutines.
type Engine struct {
	o Options

	source    source
	ledger    ledger
	nodes     nodeCache
	sights    sights
	images    map[inventory.Image]*imageCheck
	flights   map[string]*flight
	mark      mark
	inquiries inquiries
	// planning is set for an engine that writes nothing.
	planning bool
	// spoiling is set once an answer has shown that Ironic spoils the nodes that are patched.
	spoiling atomic.Bool

	// last is the latest round's decisions. stale is set when anything has happened since.
	last      round
	stale     bool
	published publication
	// outage is why Ironic cannot be compared with, and since when.
	outage      *plan.Cause
	outageSince time.Time

	// jobs ends the reads and hooks that are still running when the engine closes.
	jobs     context.Context
	stopJobs context.CancelFunc
	reads    *pool
	writes   chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	results []func()
	// unhurried results wake the loop together, a little later.
	unhurried []func()
	triggers  Trigger
	woken     chan struct{}
}

// New returns an engine that has read nothing yet.
func New(o Options) *Engine {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.LookUp == nil {
		o.LookUp = net.DefaultResolver.LookupHost
	}
	e := &Engine{
		o: o, images: map[inventory.Image]*imageCheck{}, flights: map[string]*flight{},
		reads: &pool{size: max(o.Reads, 1), inline: o.Skip != nil}, writes: make(chan struct{}, max(o.Writes, 1)),
		triggers: Full, woken: make(chan struct{}, 1),
	}
	e.sights.byHost = map[string]*sight{}
	e.jobs, e.stopJobs = context.WithCancel(context.Background())
	return e
}

// Close ends the reads and hooks that are under way, and waits for the steps that have been sent.
func (e *Engine) Close() {
	e.stopJobs()
	e.reads.wait()
	e.running.Wait()
	e.collect()
}

// Progress is where a round has left the site.
type Progress struct {
	// Busy is set while steps or reads are out, or Ironic is at work on a node of ours.
	Busy bool
	// Retry is the next time at which a step that had to wait may go.
	Retry time.Time
	// Next is when another round is due even if nothing wakes the engine. It is zero for never.
	Next time.Time
}

// errJournalMoved means that another agent has written since we last looked.
var errJournalMoved = errors.New("the journal has moved")

// Round takes in what has happened, decides for every host, and starts the steps that may start.
func (e *Engine) Round(ctx context.Context) (Progress, error) {
	e.collect()
	triggers := e.takeTriggers()
	if err := e.refresh(ctx, triggers); err != nil {
		return Progress{}, err
	}
	if now := e.o.Now(); e.stale || !e.last.wake.IsZero() && !now.Before(e.last.wake) {
		e.decide()
		if err := e.act(ctx); errors.Is(err, errJournalMoved) {
			e.Wake(Changes)
			return Progress{Busy: true, Next: now}, nil
		} else if err != nil {
			e.stale = true
			e.keepTriggers(Changes)
			return Progress{}, err
		}
	}
	return e.progress(), nil
}

// refresh reads what the triggers ask for. BMC reads start first, so that they overlap the listing.
func (e *Engine) refresh(ctx context.Context, triggers Trigger) error {
	if triggers&(Changes|Full) != 0 {
		if _, err := e.readGit(ctx); err != nil {
			e.keepTriggers(triggers)
			return err
		}
	}
	e.sweep(triggers)
	e.startReads()
	if err := e.readIronic(ctx, triggers); err != nil {
		// A read that we cut short says nothing of Ironic.
		if ctx.Err() == nil {
			e.noteOutage(plan.Cause{Reason: plan.IronicUnreachable, Message: err.Error()})
		}
		return err
	}
	e.openJournal()
	e.collect()
	e.startReads()
	return nil
}

func (e *Engine) progress() Progress {
	e.mu.Lock()
	waiting := len(e.results) > 0 || e.triggers != 0
	e.mu.Unlock()
	p := Progress{Retry: e.last.retry}
	p.Busy = waiting || e.stale || e.last.moving || len(e.flights) > 0 || e.reading() || e.nodes.wanted()
	p.Next = plan.Earliest(e.last.wake, e.sights.nextRetry)
	if e.last.moving || e.nodes.wanted() {
		p.Next = plan.Earliest(p.Next, e.nodes.nextPoll)
	}
	if waiting || e.stale {
		p.Next = e.o.Now()
	}
	return p
}

// reading reports whether some decision waits for a read that is out.
func (e *Engine) reading() bool {
	return e.sights.awaited() || e.checkingImages() || e.inquiries.out > 0
}

func (e *Engine) noteOutage(cause plan.Cause) {
	if e.outage == nil {
		e.outageSince = e.o.Now()
	}
	// The first words stand for the whole outage, so that it stays one incident.
	if e.outage == nil || e.outage.Reason != cause.Reason {
		cause.Message = e.o.Secrets.Scrub(cause.Message)
		e.outage, e.stale, e.published.due = &cause, true, true
	}
}
