package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// The kinds of error that end a round before anything is decided. Each begins its error's words.
var (
	ErrGit    = errors.New("read Git")
	ErrIronic = errors.New("read Ironic")
)

// observe reads what the triggers ask for. BMC reads start first, so that they overlap the listing.
func (e *Engine) observe(ctx context.Context, triggers Trigger) error {
	defer e.nodes.early.drop()
	routine := triggers&(Routine|Full) == Routine
	if routine {
		triggers |= Full | Changes
	}
	if triggers&(Changes|Full) != 0 {
		if _, err := e.readGit(ctx); err != nil {
			e.triggers |= triggers
			return err
		}
	}
	if sweep := triggers & (Power | Full); sweep != 0 {
		e.bmcs.sweep(sweep, &e.source.declared)
	}
	if triggers&Full != 0 {
		e.questions.forgetFailures()
		e.images.forget()
		e.parts.sweep()
		// Only the loop's own listing looks for a host's node in other conductor groups and shards.
		if routine && len(e.nodes.unlistedHosts(e.nodes.list(), e.hostsNeedingNodes)) == 0 {
			e.nodes.refresh(e.jobs)
			// The hosts that are awake are decided again, and the report is brought up to date.
			e.nodes.changes.add("")
		} else {
			e.nodes.invalidate()
		}
	}
	e.bmcs.startReads()
	if err := e.readIronic(ctx, triggers); err != nil {
		// A read that we cut short says nothing of Ironic.
		if ctx.Err() == nil {
			e.noteUnobserved(reason.Status{Reason: drift.ReasonIronicUnreachable, Message: err.Error()})
		}
		return err
	}
	e.openJournal()
	if err := e.source.readForgotten(ctx, e.journal.working); err != nil {
		return fmt.Errorf("%w: %w", ErrGit, err)
	}
	e.jobs.collect()
	e.bmcs.startReads()
	return nil
}

// readGit takes in whatever has moved on the remote, and reports whether that outdates the last decisions.
func (e *state) readGit(ctx context.Context) (moved bool, err error) {
	// A ref may move between the listing and the fetch.
	for range 3 {
		var once bool
		once, err = e.readRefs(ctx)
		moved = moved || once
		if !errors.Is(err, gitrepo.ErrMoved) {
			break
		}
	}
	if err != nil {
		return moved, fmt.Errorf("%w: %w", ErrGit, err)
	}
	return moved, nil
}

func (e *state) readRefs(ctx context.Context) (bool, error) {
	refs, err := e.o.Repo.Refs(ctx)
	if err != nil {
		return false, err
	}
	// No sooner: a journal is believed only with nodes that were listed after it was pushed.
	e.nodes.early.start(ctx, e.o)
	journalMoved, err := e.journal.read(ctx, refs)
	if err != nil {
		return false, err
	}
	if journalMoved {
		// What the other agent did must be seen in Ironic before its journal is believed.
		e.nodes.invalidate()
	}
	before := e.source.inventory
	inventoryMoved, err := e.source.read(ctx, refs, e.journal)
	if e.source.inventory != before {
		e.questions.forget(e.bmcs.redeclare(&e.source.declared))
		if inventoryMoved && len(e.nodes.unlistedHosts(e.nodes.list(), e.hostsNeedingNodes)) > 0 {
			e.nodes.invalidate()
		}
	}
	return journalMoved || inventoryMoved, err
}

// hostsNeedingNodes leaves out the hosts that have ended.
func (e *state) hostsNeedingNodes(yield func(*inventory.Host) bool) {
	stored := e.journal.stored
	for _, host := range e.source.hosts {
		ended := host.Spec.State.Ends() && stored != nil && stored.Records.Of(host.Name).Ended != nil
		if !ended && !yield(host) {
			return
		}
	}
}

// readIronic reads the nodes if a trigger, a deadline or work in progress calls for it.
func (e *Engine) readIronic(ctx context.Context, triggers Trigger) error {
	c, now := e.nodes, e.o.Now()
	expired := e.last.expired(now) && c.polled.Before(e.last.wake)
	following := !now.Before(c.nextPoll) && (e.last.moving || c.incomplete() || e.mustDecide())
	if c.listed && triggers&Changes == 0 && !expired && !following {
		return nil
	}
	relisted, err := c.read(ctx, pollHints{erasing: e.last.erasing, writing: e.sender.out > 0}, e.hostsNeedingNodes)
	if relisted {
		e.sender.selfParenting.Store(false)
	}
	return err
}

// openJournal readies the working journal, and stops the site if that is another Ironic's or repository's.
func (e *state) openJournal() {
	store := e.journal
	fresh := store.open(e.nodes, e.source.commit)
	if cause := store.bindIronic(e.o.Ironic.Address()); cause != nil {
		e.noteUnobserved(*cause)
		return
	}
	if fresh || e.unobserved != nil || e.nodes.changes.any() {
		store.rival = store.rivalClaim(e.nodes)
	}
	if store.rival == "" {
		store.bindRepository()
	} else if !e.planning && !e.o.Observe {
		e.noteUnobserved(reason.Status{Reason: drift.ReasonSiteClaimed, Message: store.rival})
		return
	}
	e.unobserved = nil
}

func (e *state) noteUnobserved(cause reason.Status) {
	cause.Message = e.o.Secrets.Scrub(cause.Message)
	// The first words stand for the whole outage, so that it stays one incident.
	if e.unobserved == nil {
		e.unobserved = &unobserved{cause, e.o.Now()}
	} else if e.unobserved.Reason != cause.Reason {
		e.unobserved = &unobserved{cause, e.unobserved.since}
	}
}
