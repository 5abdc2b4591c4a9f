// Package engine runs the loop of observing, deciding, acting and reporting. It chooses nothing
// itself, and sends no step that must be journaled before it is.
//
// The loop is made of parts that each own one piece of state, and say what has changed in it. One
// goroutine runs them all. Whatever waits for a BMC, a hook or a write runs beside it as a job, and
// hands its result back.
package engine

import (
	"context"
	"errors"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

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
	// Routine is Full where no step need wait for the answers, as on the schedule.
	Routine
)

// Engine is one site's loop. Only Wake, Note and a Snapshot's methods may be called from other goroutines.
type Engine struct {
	state
	// triggers are those that no round has served yet.
	triggers Trigger
	last     round
	resting  plan.Resting
}

// state is the engine's parts. Its methods pass news between them, and know nothing of rounds.
type state struct {
	o    *Options
	jobs *jobs

	source    *source
	journal   *journalStore
	nodes     *nodeCache
	bmcs      *bmcPoller
	parts     *partsPoller
	images    *imageChecks
	questions *questions
	origins   *origins
	sender    *sender
	publisher *publisher

	// unobserved is nil while Ironic can be compared with.
	unobserved *unobserved
	// planning is set for an engine that writes nothing.
	planning bool
}

// unobserved is why Ironic cannot be compared with. It is replaced, never changed.
type unobserved struct {
	reason.Status
	since time.Time
}

// New returns an engine that has read nothing yet.
func New(options Options) *Engine {
	o := options.withDefaults()
	e := &Engine{state: state{o: o, jobs: newJobs(o.Scheduler), source: &source{o: o, loader: inventory.Loader{OnlyStable: true}}, journal: newJournalStore(o), nodes: &nodeCache{o: o}}, triggers: Full}
	e.bmcs = &bmcPoller{o: o, jobs: e.jobs, nodes: e.nodes, logins: &e.journal.logins, byHost: map[string]*polledHost{}, byNode: map[string]*polledHost{}}
	e.parts = &partsPoller{o: o, jobs: e.jobs, bmcs: e.bmcs, journal: e.journal}
	e.images = &imageChecks{o: o, jobs: e.jobs, byImage: map[inventory.Image]*imageCheck{}}
	e.questions = &questions{o: o, jobs: e.jobs, nodes: e.nodes, bmcs: e.bmcs, byHost: map[string]*hostQuestions{}}
	e.bmcs.onMove = e.questions.forgetNames
	e.origins = &origins{o: o, jobs: e.jobs}
	e.sender = newSender(o, e.jobs)
	e.publisher = &publisher{o: o, journal: e.journal}
	return e
}

// Loader is the one that reads the inventory branch, for others to build on.
func (e *Engine) Loader() *inventory.Loader { return &e.source.loader }

// Close ends the reads and hooks that are under way, and waits for the steps that have been sent.
func (e *Engine) Close() { e.jobs.close() }

// Wake makes the next round look again. Triggers that come in a burst are served together.
func (e *Engine) Wake(trigger Trigger) { e.jobs.Post(func() { e.triggers |= trigger }) }

// Note changes the part of the journal that concerns no single host. It is pushed with the next report.
func (e *Engine) Note(change func(*journal.Site)) { e.jobs.Post(func() { e.journal.note(change) }) }

// Progress is where a round has left the site.
type Progress struct {
	// Busy is set while steps or reads are out, or Ironic is at work on a node of ours.
	Busy bool
	// Retry is the next time at which a step that had to wait may go.
	Retry time.Time
	// Next is when another round is due even if nothing wakes the engine. It is zero for never.
	Next time.Time
	// ReadGit and ReadIronic say what has answered in this round. Most rounds only take in results.
	ReadGit, ReadIronic bool
}

// Round takes in what has happened, decides for the hosts that it bears on, and starts the steps that may start.
func (e *Engine) Round(ctx context.Context) (Progress, error) {
	// In a large fleet a sweep's own rounds follow each other with no pause, and must not slow it.
	if e.triggers != 0 || e.jobs.Ready() {
		defer e.jobs.Hurry()()
	}
	e.jobs.collect()
	gitReads, ironicReads := e.journal.reads, e.nodes.reads
	if err := e.observe(ctx, e.takeTriggers()); err != nil {
		return Progress{}, err
	}
	if now := e.o.Now(); e.mustDecide() || e.last.expired(now) {
		e.decide()
		if err := e.act(ctx); errors.Is(err, errJournalMoved) {
			e.Wake(Changes)
			return Progress{Busy: true, Next: now}, nil
		} else if err != nil {
			e.triggers |= Changes
			return Progress{}, err
		}
	}
	p := e.progress()
	p.ReadGit, p.ReadIronic = e.journal.reads > gitReads, e.nodes.reads > ironicReads
	return p, nil
}

func (e *Engine) takeTriggers() (triggers Trigger) {
	if !e.settling() {
		triggers, e.triggers = e.triggers, 0
	}
	return triggers
}

func (e *Engine) progress() Progress {
	more := e.jobs.Ready() || e.triggers != 0 && !e.settling() || e.mustDecide()
	polling := e.last.moving || e.nodes.incomplete()
	p := Progress{Busy: more || polling || e.nodes.refreshing || e.sender.out > 0 || e.awaitsReads(), Retry: e.last.retry}
	p.Next = journal.Earliest(e.last.wake, e.bmcs.nextRetry)
	if polling {
		p.Next = journal.Earliest(p.Next, e.nodes.nextPoll)
	}
	if e.settling() {
		p.Next = journal.Earliest(p.Next, e.source.settlesBy)
	}
	if more {
		p.Next = e.o.Now()
	}
	return p
}

// awaitsReads reports whether some decision waits for a read that is out.
func (e *state) awaitsReads() bool {
	return e.bmcs.awaited+e.parts.out+e.images.out+e.questions.out+e.origins.out > 0
}

// Wait returns when the engine is woken, at a time, or when the context ends. A zero time is never.
func (e *Engine) Wait(ctx context.Context, until time.Time) {
	var linger time.Duration
	if e.bmcs.awaited+e.sender.out > 1 {
		// More results are on their way. A pause lets one round serve many, and leaves the reads a core.
		linger = min(max(e.last.took, 5*time.Millisecond), 100*time.Millisecond)
		// Each round matches every host that is still being read, which after a start is the whole fleet.
		linger = max(linger, min(time.Duration(e.bmcs.awaited)*100*time.Microsecond, 4*e.last.took))
	}
	e.jobs.Wait(ctx, until, linger)
}
