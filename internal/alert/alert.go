// Package alert announces each incident once when it begins and once when it ends: hosts that are
// stuck for one cause, hosts that stay unknown, failed parts, machines that come back after leaving, a
// rollout that a canary has halted, or an Ironic that cannot be used. It posts first and records afterwards,
// so a crash between the two repeats a message and never loses one.
package alert

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

const (
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// notePatience is how long a note has to show in the journal before it is made again.
	notePatience = 10 * time.Second
)

// Options say where alerts go and where they are remembered.
type Options struct {
	Post func(ctx context.Context, message Message) error
	// Note changes the journal, and must not block.
	Note func(change func(*journal.Site))
	// ReadingAge is how old the BMC readings of a report may be. An unknown host is given that
	// much longer, since its BMC may have been back for so long.
	ReadingAge time.Duration
	// PullsURL is the forge's list of pull requests, where commands are given.
	PullsURL string
	// Now defaults to time.Now.
	Now func() time.Time
	Log *slog.Logger
}

// Alerter serves one engine. Use either Announce, or Observe and Run.
type Alerter struct {
	o      Options
	latest chan observation
	// memory is nil until the first report, whose journal fills it.
	memory *memory
	noted  time.Time
}

type observation struct {
	report *drift.Report
	site   journal.Site
}

// New returns an alerter that has seen no report.
func New(o Options) *Alerter {
	if o.Now == nil {
		o.Now = time.Now
	}
	return &Alerter{o: o, latest: make(chan observation, 1)}
}

// Observe hands a report to Run in place of any that still waits. It never blocks, provided that
// one goroutine makes all the calls.
func (a *Alerter) Observe(report *drift.Report, site journal.Site) {
	select {
	case <-a.latest:
	default:
	}
	a.latest <- observation{report, site}
}

// Run announces what it observes until the context ends, and tries failed posts again.
func (a *Alerter) Run(ctx context.Context) {
	var seen observation
	var retry, due <-chan time.Time
	pause := firstRetry
	for {
		select {
		case <-ctx.Done():
			return
		case seen = <-a.latest:
			if retry != nil {
				continue
			}
		case <-retry:
		case <-due:
		}
		began := a.o.Now()
		if err := a.Announce(ctx, seen.report, seen.site); err != nil && ctx.Err() == nil {
			a.o.Log.Warn("an alert could not be sent", "error", err, "retryIn", pause.String())
			retry, due = time.After(pause), nil
			pause = min(2*pause, longestRetry)
		} else {
			retry, due = nil, a.nextDue(began)
			pause = firstRetry
		}
	}
}

func (a *Alerter) patience() time.Duration { return blip + a.o.ReadingAge }

// nextDue delivers when the first host that was still within its patience runs out of it, since a
// BMC that stays dead causes no new report. It is nil if there is none.
func (a *Alerter) nextDue(checked time.Time) <-chan time.Time {
	since := a.memory.firstUnknownAfter(checked.Add(-a.patience()))
	if since.IsZero() {
		return nil
	}
	return time.After(since.Add(a.patience()).Sub(a.o.Now()))
}

// Announce posts what has begun or ended, up to the first post that fails, and notes what is open.
func (a *Alerter) Announce(ctx context.Context, report *drift.Report, site journal.Site) error {
	stored := memoryOf(site)
	if a.memory == nil {
		a.memory = stored
	}
	now := a.o.Now()
	next, changes := a.memory.compare(report, now, a.patience())
	err := a.post(ctx, report, changes, next)
	// The journal falls behind when it is read afresh before a note has been pushed.
	noteLost := !next.equal(stored) && now.Sub(a.noted) >= notePatience
	if !next.equal(a.memory) || noteLost {
		a.o.Note(next.store)
		a.noted = a.o.Now()
	}
	a.memory = next
	return err
}

func (a *Alerter) post(ctx context.Context, report *drift.Report, changes []change, into *memory) error {
	for _, c := range changes {
		message := c.message(report.Site)
		message.point(report, a.o.PullsURL)
		if err := a.o.Post(ctx, message); err != nil {
			return fmt.Errorf("announce %s: %w", c.Reason, err)
		}
		into.record(c)
		a.o.Log.Info("sent an alert", "status", c.status, "id", c.ID, "reason", c.Reason, "hosts", len(c.Hosts))
	}
	return nil
}
