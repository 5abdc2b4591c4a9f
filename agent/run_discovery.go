package agent

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/discovery"
	"github.com/metalsync/metalsync/internal/sleep"
	"github.com/metalsync/metalsync/inventory"
)

// discoveryRetry is the longest wait after a scan that failed.
const discoveryRetry = time.Minute

// discoverer scans on a schedule, for one term.
type discoverer struct {
	term *term
	// shown is the last result that was passed on. held is set if the scan after it lacked something.
	shown *discovery.Result
	held  bool
}

// discover scans once there is a report, and then on the schedule.
func (t *term) discover(ctx context.Context) {
	select {
	case <-t.reported:
	case <-ctx.Done():
	}
	a, d := t.daemon.agent, &discoverer{term: t}
	if t.reviewer == nil {
		a.log.Warn("discovery has no forge to open its pull request on, so it only logs what it finds")
	}
	for ctx.Err() == nil {
		err := d.scan(ctx)
		next := a.config.Discovery.Schedule.Next(time.Now())
		if next.IsZero() {
			return
		}
		wait := time.Until(next)
		if err != nil && ctx.Err() == nil {
			wait = min(wait, discoveryRetry)
			a.log.Warn("discovery failed", "error", a.wired.Secrets.Scrub(err.Error()), "retryIn", wait.Round(time.Second))
		}
		sleep.For(ctx, wait)
	}
}

func (d *discoverer) scan(ctx context.Context) error {
	a, loop := d.term.daemon.agent, d.term.engine
	options, _, err := a.discoveryOptions(DiscoverOptions{})
	if err != nil {
		return err
	}
	site, err := loop.Declared(ctx)
	if err != nil {
		return err
	}
	// The command's refusals count too, where it has run with this cache.
	path, _ := a.loginsPath()
	if _, err := discovery.OpenLoginFile(path, site.Logins); err != nil {
		a.log.Debug("the refused logins of the discover command cannot be read", "error", err)
	}
	options.OnLogin = loop.CountLogins
	result, err := discovery.Run(ctx, options, site)
	if err != nil {
		return err
	}
	a.log.Debug("scanned", "addresses", len(options.Addresses), "declared", result.Declared)
	d.take(result, site.Inventory)
	return nil
}

// take holds a result back once if it lacks a machine: a BMC that misses one scan should not leave
// the pull request, only to come back.
func (d *discoverer) take(result *discovery.Result, inv *inventory.Inventory) {
	d.held = !d.held && d.shown != nil && lacksAny(result, d.shown.Pending(inv))
	if !d.held && !reflect.DeepEqual(result, d.shown) {
		d.show(result)
	}
}

func lacksAny(result, before *discovery.Result) bool {
	found := result.Addresses()
	return slices.ContainsFunc(before.Addresses(), func(address string) bool { return !slices.Contains(found, address) })
}

// show logs what is new in a result, and has it proposed.
func (d *discoverer) show(result *discovery.Result) {
	log, before := d.term.daemon.agent.log, &discovery.Result{}
	if d.shown != nil {
		before = d.shown
	}
	known := before.Addresses()
	for _, h := range result.Hosts {
		if !slices.Contains(known, h.Address) {
			log.Info("discovered a machine", "address", h.Address, "serial", h.Serial)
		}
	}
	for _, move := range result.Moves {
		if !slices.Contains(known, move.To) {
			log.Info("discovered a move", "host", move.Host, "address", move.To)
		}
	}
	for _, note := range slices.Concat(result.Conflicts, result.Unread) {
		if !slices.Contains(before.Conflicts, note) && !slices.Contains(before.Unread, note) {
			log.Warn("discovery proposes nothing for an address", "address", note.Address, "reason", note.Message)
		}
	}
	d.shown = result
	if d.term.reviewer != nil {
		d.term.reviewer.Propose(result)
	}
}
