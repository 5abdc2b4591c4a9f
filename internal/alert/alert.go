// Package alert announces each incident once when it begins and once when it ends: hosts that are
// stuck for one cause, or an Ironic that cannot be used. It posts first and records afterwards, so
// a crash between the two repeats a message and never loses one.
package alert

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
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
	Log  *slog.Logger
}

// Alerter serves one engine. Use either Announce, or Observe and Run.
type Alerter struct {
	o      Options
	latest chan observation
	// open is nil until the first report, whose journal fills it. It is replaced, never changed.
	open  announced
	noted time.Time
}

type observation struct {
	report *drift.Report
	site   journal.Site
}

// New returns an alerter that has seen no report.
func New(o Options) *Alerter { return &Alerter{o: o, latest: make(chan observation, 1)} }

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
	var retry <-chan time.Time
	for pause := firstRetry; ; {
		select {
		case <-ctx.Done():
			return
		case seen = <-a.latest:
			if retry != nil {
				continue
			}
		case <-retry:
		}
		if err := a.Announce(ctx, seen.report, seen.site); err != nil && ctx.Err() == nil {
			a.o.Log.Warn("an alert could not be sent", "error", err, "retryIn", pause.String())
			retry, pause = time.After(pause), min(2*pause, longestRetry)
		} else {
			retry, pause = nil, firstRetry
		}
	}
}

// Announce posts what has begun or ended, up to the first post that fails, and notes what is open.
func (a *Alerter) Announce(ctx context.Context, report *drift.Report, site journal.Site) error {
	if a.open == nil {
		a.open = site.Alerted
	}
	open, changes := compare(a.open, report)
	err := a.post(ctx, report.Site, changes, open)
	// The journal falls behind when it is read afresh before a note has been pushed.
	if !same(open, a.open) || !same(open, site.Alerted) && time.Since(a.noted) >= notePatience {
		a.o.Note(func(site *journal.Site) { site.Alerted = open })
		a.noted = time.Now()
	}
	a.open = open
	return err
}

func (a *Alerter) post(ctx context.Context, site string, changes []change, open announced) error {
	for _, c := range changes {
		if err := a.o.Post(ctx, c.message(site)); err != nil {
			return fmt.Errorf("announce %s: %w", c.Reason, err)
		}
		c.record(open)
		a.o.Log.Info("sent an alert", "status", c.status, "id", c.ID, "reason", c.Reason, "hosts", len(c.Hosts))
	}
	return nil
}

func same(a, b announced) bool {
	return maps.EqualFunc(a, b, func(a, b journal.Alert) bool { return a.Reason == b.Reason && slices.Equal(a.Hosts, b.Hosts) })
}
