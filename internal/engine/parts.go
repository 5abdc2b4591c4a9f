package engine

import (
	"hash/fnv"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// smallSite is the most hosts whose parts a plan reads, or a plan or an apply lists, unasked.
const smallSite = 100

// partsPoller decides when a machine's parts are read. That takes tens of requests, so it is rare,
// and no step waits for it.
type partsPoller struct {
	o       *Options
	jobs    *jobs
	bmcs    *bmcPoller
	journal *journalStore

	// urgent and routine wait for room. out counts the reads that have started, and asked all so far.
	urgent, routine []*partsJob
	out, asked      int
	// started is when the first full pass began.
	started time.Time
}

// hostParts is what the poller keeps of one host.
type hostParts struct {
	// recorded is the record's summary as of the last round. latest is that of our last reading, which
	// was made on the journal that loads tells.
	recorded, latest *journal.Parts
	loads            int
	// key is what Parts.For would be, for that machine and that node.
	key     string
	machine *drift.Machine
	node    *drift.Node

	// tried is the key for which they have been asked for in this full pass.
	tried string
	// checked is when they were last read, and due says that the schedule has come round since.
	checked time.Time
	due     bool
	// atStake is set while the host's disks may be about to be lost, and busy while a read is queued or out.
	atStake, busy bool
}

// input is what the planner is given. What another agent has stored since our reading stands.
func (p *partsPoller) input(h *polledHost) *journal.Parts {
	if h.parts.loads != p.journal.loads && p.journal.parts[h.host.Name] == nil {
		h.parts.latest = nil
	}
	return h.parts.latest
}

// sweep begins a full pass. Each host has its own moment in the period, so that the reads are spread.
// No date of a reading is stored, so a process takes on the moments that passed just before it began.
func (p *partsPoller) sweep() {
	every, now := p.o.PartsEvery, p.o.Now()
	if every <= 0 {
		return
	}
	if p.started.IsZero() {
		p.started = now.Add(-max(every/24, min(every, 5*time.Minute)))
	}
	for _, h := range p.bmcs.inOrder {
		name := fnv.New64a()
		_, _ = name.Write([]byte(h.host.Name))
		period := func(t time.Time) uint64 { return (uint64(t.UnixNano()) + name.Sum64()%uint64(every)) / uint64(every) }
		s := &h.parts
		if period(now) > period(latest(p.started, s.checked)) {
			s.due, s.checked = true, now
		}
		// A drive may be swapped while a grant is awaited.
		if s.due || s.tried != "" || s.atStake {
			s.tried, s.atStake = "", false
			p.bmcs.changes.add(h.host.Name)
		}
	}
}

// follow asks for a host's parts if its decision shows a need.
func (p *partsPoller) follow(h *polledHost, f *facts.Facts, d *authorise.Decision, planning bool) {
	s := &h.parts
	s.recorded = f.Record.Parts
	untaken := f.Parts != nil && f.Parts != s.recorded
	if p.o.PartsEvery <= 0 || s.busy || untaken || !partsReadable(f) {
		return
	}
	known := s.recorded.Known()
	urgent := known.Health != parts.Ailment(f.Machine) || p.o.AllParts && s.key == ""
	if planning && !p.o.AllParts && (p.asked >= smallSite || !urgent && !p.small()) {
		return
	}
	s.stand(f)
	atRest := provision.AtRest(f.Node) && !f.Sending
	workDone := atRest && (f.ReadOnly || d.Step == nil && d.Verdict() != drift.Working)
	// Parts that have just changed were read just now.
	s.due = s.due && p.o.Now().Sub(known.Since) >= p.o.PartsEvery/2
	whole := s.tried != s.key && (urgent || known.Incomplete || workDone && known.For != s.key || atRest && s.due)

	// A grant is to be for the drives that are there, and a first erasure is to find them listed.
	wasAtStake := s.atStake
	s.atStake = known.Drives != "" && (d.Grant != nil || planning && d.Step != nil) ||
		s.recorded == nil && d.Step != nil && d.Step.Risk == drift.Destructive
	if (whole || s.atStake && !wasAtStake) && identity.Check(f) == nil {
		p.enqueue(&partsJob{o: p.o, polled: h, key: s.key, drivesOnly: !whole}, urgent)
	}
}

func partsReadable(f *facts.Facts) bool {
	return f.Declared() && f.Machine != nil && !f.Awaited && !f.Machine.Unsettled() && f.Record.Ended == nil &&
		f.Spec().State != inventory.Abandoned && f.Spec().State != inventory.Released
}

// stand works out the key, unless it has for these readings. Parts are changed with the power off,
// and firmware by work on the node.
func (s *hostParts) stand(f *facts.Facts) {
	m := f.Machine
	if s.machine == m && s.node == f.Node {
		return
	}
	var entered time.Time
	if f.Node != nil && provision.AtRest(f.Node) {
		entered = f.Node.ProvisionUpdatedAt
	}
	s.machine, s.node = m, f.Node
	s.key = journal.Digest(f.Host.Name, identity.Of(m), m.PowerState, parts.Ailment(m), m.BIOSVersion, m.MemoryGiB, m.CPUs, entered.Unix())
}

func (p *partsPoller) small() bool { return len(p.bmcs.inOrder) <= smallSite || p.o.Only != nil }

func (p *partsPoller) enqueue(job *partsJob, urgent bool) {
	s := &job.polled.parts
	s.busy = true
	if !job.drivesOnly {
		s.tried, s.due, s.checked = s.key, false, p.o.Now()
	}
	if p.asked++; urgent {
		p.urgent = append(p.urgent, job)
	} else {
		p.routine = append(p.routine, job)
	}
}

// startReads leaves most of the readers to what decisions wait for.
func (p *partsPoller) startReads() {
	const share = 4
	for _, queue := range []*[]*partsJob{&p.urgent, &p.routine} {
		for len(*queue) > 0 && p.out < max(p.o.Reads/share, 1) {
			job, lane := (*queue)[0], ReadLane
			if *queue = (*queue)[1:]; len(*queue) == 0 {
				*queue = nil
			}
			if p.out+len(*queue) > smallSite {
				lane = SweepLane
			}
			p.start(job, lane)
		}
	}
}

func (p *partsPoller) start(job *partsJob, lane Lane) {
	h := job.polled
	if !h.readable() || p.bmcs.byHost[h.host.Name] != h || p.jobs.closing() {
		h.parts.busy = false
		return
	}
	job.reading = h.reading
	p.out++
	p.jobs.start(lane, func() func() {
		machine := job.run(p.jobs.ctx)
		return func() {
			p.out--
			h.parts.busy = false
			p.finish(job, machine)
			p.startReads()
		}
	})
}

func (p *partsPoller) finish(job *partsJob, machine *drift.Machine) {
	h, was := job.polled, job.reading.machine
	p.bmcs.logins.refused(job.reading.readAccount, job.refusals)
	switch {
	case p.jobs.closing() || p.bmcs.byHost[h.host.Name] != h:
	case machine == nil || identity.Of(machine) != identity.Of(was) || parts.Ailment(machine) != parts.Ailment(was):
		// The reading that this was asked for no longer holds.
		p.bmcs.outdate(h)
	case job.drivesOnly:
		p.takeDrives(h, machine)
	default:
		reading := parts.ReadingOf(machine, partSources, p.o.Now())
		summary := reading.Summary(p.current(h), job.key, machine)
		if !summary.Incomplete {
			h.parts.tried = ""
		}
		p.take(h, reading, summary)
	}
}

func (p *partsPoller) takeDrives(h *polledHost, machine *drift.Machine) {
	reading := parts.ReadingOf(machine, driveSource, p.o.Now())
	p.take(h, reading, reading.WithDrives(p.current(h)))
}

func (p *partsPoller) current(h *polledHost) *journal.Parts {
	if latest := p.input(h); latest != nil {
		return latest
	}
	return h.parts.recorded
}

func (p *partsPoller) take(h *polledHost, reading *parts.Reading, summary *journal.Parts) {
	h.parts.latest, h.parts.loads = summary, p.journal.loads
	p.journal.parts.add(h.host.Name, reading)
	p.bmcs.changes.add(h.host.Name)
}
