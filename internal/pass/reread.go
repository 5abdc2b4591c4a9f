package pass

import (
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// A BMC that was readable and fails once is tried again soon, since many stall during a reset.
const (
	quickRetries   = 2
	quickRetryWait = 2 * time.Second
	// powerRetries outlasts a machine that is on its way on or off.
	powerRetries = 15
)

// sweep asks for every BMC to be read again, with the secrets as they are now.
func (e *Engine) sweep(triggers Trigger) {
	triggers &= Power | Full
	if triggers == 0 {
		return
	}
	e.sights.view = e.o.Secrets.View(e.source.files, e.source.inventory.Secrets)
	for _, s := range e.sights.byHost {
		if s.flight == nil {
			s.sweep |= triggers
		}
	}
	if triggers&Full != 0 {
		e.forgetAnswers()
		maps.DeleteFunc(e.images, func(_ inventory.Image, check *imageCheck) bool { return !check.running })
	}
}

// startReads starts the reads that are wanted, and notes which readings the nodes have outdated.
func (e *Engine) startReads() {
	now := e.o.Now()
	e.sights.nextRetry = time.Time{}
	for _, host := range e.source.hosts {
		s := e.sights.byHost[host.Name]
		node := e.nodes.byUUID[s.node]
		e.checkMark(s, node)
		switch {
		case s.outdated && (s.flight == nil || !s.flight.awaited) && !now.Before(s.retryAt):
			e.startRead(s, node)
		case s.flight != nil:
		case s.outdated:
			e.sights.nextRetry = plan.Earliest(e.sights.nextRetry, s.retryAt)
		case s.sweep != 0:
			e.startRead(s, node)
		}
	}
}

// checkMark outdates a reading if the node has moved since, and has come to rest or is overdue.
func (e *Engine) checkMark(s *sight, node *drift.Node) {
	// Only the lock shows that Ironic is still ejecting media, or setting secure boot.
	stepRuns := node != nil && node.Reservation != "" && s.mark.steps != s.steps
	nodeUnsettled := (!plan.AtRest(node) || stepRuns) && !s.overdue || node != nil && e.nodes.outdated[node.UUID]
	if !s.readable() || s.outdated || nodeUnsettled {
		return
	}
	mark := markOf(node, s.steps)
	if s.mark == unmarked && node == nil {
		return
	}
	if s.mark == unmarked && (node.UpdatedAt.Before(s.began) || e.nodes.polled.Before(s.began)) {
		s.mark = mark
	}
	// The end of a lock outdates what was read under it. A new lock is no news.
	mark.locked = mark.locked && s.mark.locked
	if s.mark != mark {
		s.outdated, e.stale = true, true
	}
}

// startRead starts an urgent read if decisions wait for it, and otherwise one of a sweep.
func (e *Engine) startRead(s *sight, node *drift.Node) {
	e.dropRead(s)
	flight := &readFlight{awaited: s.outdated, mark: markOf(node, s.steps), began: e.o.Now()}
	job := e.newRead(s.host)
	if (!flight.awaited || s.brief) && s.sweep&Full == 0 && s.readable() {
		job.previous = s.reading.machine
	}
	if s.node == "" && s.reading == nil {
		flight.mark = unmarked
	}
	s.flight, s.sweep, s.brief = flight, 0, false
	run := func(post func(func())) {
		result := job.run(e.jobs)
		post(func() {
			e.countLogins(result)
			if s.flight == flight {
				e.dropRead(s)
				e.finishRead(s, flight, result)
			}
		})
	}
	if flight.awaited {
		e.sights.out++
		e.reads.addUrgent(func() { run(e.post) })
	} else {
		e.reads.addRoutine(func() {
			e.reads.pace(e.jobs)
			run(e.postUnhurried)
		})
	}
}

func (e *Engine) dropRead(s *sight) {
	if s == nil || s.flight == nil {
		return
	}
	if s.flight.awaited {
		e.sights.out--
	}
	s.flight = nil
}

func (e *Engine) finishRead(s *sight, flight *readFlight, result *reading) {
	wasReadable := s.readable()
	switch {
	case e.jobs.Err() != nil:
		return
	case result.moreToSee:
		s.outdated, e.stale = true, true
		return
	case inPowerChange(result.machine) && wasReadable && !inPowerChange(s.reading.machine) && s.retries < powerRetries,
		wasReadable && result.unreadable != nil && result.unreadable.Reason == plan.BMCUnreachable && s.retries < quickRetries:
		s.retries++
		s.outdated, s.retryAt, e.stale = true, e.o.Now().Add(quickRetryWait), true
		return
	}
	e.stale = e.stale || flight.awaited || !reflect.DeepEqual(s.reading.inputs(), result.inputs())
	if result.machine == nil || !wasReadable || result.machine != s.reading.machine {
		s.mark, s.began = flight.mark, flight.began
	}
	s.reading, s.retries = result, 0
	s.outdated = s.outdated && !flight.awaited
}

// countLogins keeps the budget of the account that a read used.
func (e *Engine) countLogins(result *reading) {
	logins, key := e.ledger.logins, result.readAccount.Key
	if _, counted := logins[key]; counted && result.machine != nil {
		delete(logins, key)
		e.published.due = true
	}
	if result.refusals > 0 {
		e.refuseLogin(result.readAccount, result.refusals)
	}
}

func (e *Engine) refuseLogin(account plan.Account, refusals int) {
	e.ledger.logins[account.Key] = account.Refused(e.ledger.logins[account.Key], refusals, e.o.Now())
	e.published.due = true
}

func inPowerChange(machine *drift.Machine) bool {
	return machine != nil && strings.HasPrefix(machine.PowerState, "Powering")
}
