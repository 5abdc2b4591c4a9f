package engine

import (
	"cmp"
	"reflect"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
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
func (p *bmcPoller) sweep(triggers Trigger, d *declared) {
	p.secrets = p.o.Secrets.View(d.files, d.inventory.Secrets)
	for _, h := range p.inOrder {
		if h.pending == nil {
			h.sweep |= triggers
		}
	}
}

// startReads starts the reads that are wanted, and notes which readings the nodes have outdated.
func (p *bmcPoller) startReads() {
	now := p.o.Now()
	p.nextRetry = time.Time{}
	touched := p.nodes.takeTouched()
	for uuid := range touched.keys {
		if h := p.byNode[uuid]; h != nil {
			h.compared = false
		}
	}
	for _, h := range p.inOrder {
		if h.compared && !touched.everything && !h.outdated && h.sweep == 0 {
			continue
		}
		node := p.nodes.byUUID[h.node]
		p.compareStamp(h, node)
		h.compared = h.stamp != unknownStamp && (h.node == "" || p.byNode[h.node] == h)
		switch {
		case h.outdated && (h.pending == nil || !h.pending.awaited) && !now.Before(h.retryAt):
			p.startRead(h, node)
		case h.pending != nil:
		case h.outdated:
			p.nextRetry = journal.Earliest(p.nextRetry, h.retryAt)
		case h.sweep != 0:
			p.startRead(h, node)
		}
	}
}

func (p *bmcPoller) outdate(h *polledHost) {
	h.outdated = true
	p.changes.add(h.host.Name)
}

// compareStamp outdates a reading if the node has moved since, and has come to rest or is overdue.
func (p *bmcPoller) compareStamp(h *polledHost, node *drift.Node) {
	// Only the lock shows that Ironic is still ejecting media, or setting secure boot.
	stepRuns := node != nil && node.Reservation != "" && h.stamp.steps != h.steps
	nodeUnsettled := (!provision.AtRest(node) || stepRuns) && !h.overdue || node != nil && p.nodes.outdated[node.UUID]
	if !h.readable() || h.outdated || nodeUnsettled || h.stamp == unknownStamp && node == nil {
		return
	}
	stamp := stampOf(node, h.steps)
	// MariaDB cuts a time to the whole second.
	if h.stamp == unknownStamp && (node.UpdatedAt.Before(h.began.Truncate(time.Second)) || p.nodes.polled.Before(h.began)) {
		h.stamp = stamp
	}
	// The end of a lock outdates what was read under it. A new lock is no news.
	stamp.locked = stamp.locked && h.stamp.locked
	if h.stamp != stamp {
		p.outdate(h)
	}
}

func (p *bmcPoller) newRead(host *inventory.Host) *readJob {
	name := cmp.Or(p.o.ReaderCredentials, host.Spec.BMC.CredentialsName)
	return &readJob{o: p.o, host: host, view: p.secrets, now: p.o.Now(), logins: p.logins.byAccount[plan.AccountOf(host, name, "").Key]}
}

// startRead starts an urgent read if decisions wait for it, and otherwise one of a sweep.
func (p *bmcPoller) startRead(h *polledHost, node *drift.Node) {
	p.dropRead(h)
	pending, job, lane := &pendingRead{awaited: h.outdated, stamp: stampOf(node, h.steps), began: p.o.Now()}, p.newRead(h.host), SweepLane
	if (!pending.awaited || h.brief) && h.sweep&Full == 0 && h.readable() {
		job.previous = h.reading.machine
	}
	job.triedVersions = h.reading.inputs().Secrets.Versions
	if h.node == "" && h.reading == nil {
		pending.stamp = unknownStamp
	}
	if pending.awaited {
		p.awaited++
		lane = ReadLane
	}
	h.pending, h.sweep, h.brief = pending, 0, false
	p.run(lane, job, func(result *reading) {
		if h.pending == pending {
			p.dropRead(h)
			p.finishRead(h, pending, result)
		}
	})
}

// run calls done in the loop, once the logins of the read have been counted.
func (p *bmcPoller) run(lane Lane, job *readJob, done func(*reading)) {
	p.jobs.start(lane, func() func() {
		result := job.run(p.jobs.ctx)
		return func() {
			if result.machine != nil {
				p.logins.accepted(result.readAccount)
			}
			p.logins.refused(result.readAccount, result.refusals)
			p.logins.explain(result.readAccount, result.refusal)
			p.logins.noteHold(result.readAccount)
			done(result)
		}
	})
}

func (p *bmcPoller) dropRead(h *polledHost) {
	if h.pending != nil && h.pending.awaited {
		p.awaited--
	}
	h.pending = nil
}

func (p *bmcPoller) finishRead(h *polledHost, pending *pendingRead, result *reading) {
	wasReadable := h.readable()
	switch {
	case p.jobs.closing():
		return
	case result.differs:
		p.outdate(h)
		return
	case inPowerChange(result.machine) && wasReadable && !inPowerChange(h.reading.machine) && h.retries < powerRetries,
		wasReadable && result.unreadable != nil && result.unreadable.Reason == drift.ReasonBMCUnreachable && h.retries < quickRetries:
		h.retries++
		h.retryAt = p.o.Now().Add(quickRetryWait)
		p.outdate(h)
		return
	}
	if pending.awaited || !reflect.DeepEqual(h.reading.inputs(), result.inputs()) {
		p.changes.add(h.host.Name)
	}
	if result.machine == nil || !wasReadable || result.machine != h.reading.machine {
		h.stamp, h.began = pending.stamp, pending.began
	}
	if h.node == "" && h.reading != nil && !wasReadable && result.machine != nil && p.o.Ironic.Narrowed() {
		// While it was out of sight it may have got a node in another conductor group or shard, which no poll shows.
		p.nodes.invalidate()
	}
	if h.reading != nil && identity.Of(h.reading.machine) != identity.Of(result.machine) {
		p.onMove()
	}
	if wasReadable && reflect.DeepEqual(result.machine, h.reading.machine) {
		// Resting hosts and snapshots hold the old one, so a second copy is only weight.
		result.machine = h.reading.machine
	}
	h.reading, h.retries, h.compared = result, 0, false
	h.outdated = h.outdated && !pending.awaited
}

func inPowerChange(machine *drift.Machine) bool {
	return machine != nil && strings.HasPrefix(machine.PowerState, "Powering")
}
