package pass

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// optionalAnswers bounds the validations that no step waits for, in one full pass. What is wrong
// for a whole rollout shows in its first few hosts, and each host is validated when its turn comes.
const optionalAnswers = 20

// inquiries is the bookkeeping of what decisions have asked.
type inquiries struct {
	out, optional int
	// names holds the addresses of BMC names. It is replaced, never changed.
	names     map[string][]string
	resolving bool
}

// inquiry is one question on its way. It touches no state of the engine.
type inquiry struct {
	plan.Question
	o      *Options
	host   *inventory.Host
	node   *drift.Node
	target redfish.Target
	// refusals are the logins that the BMC refused.
	refusals int
}

// ask starts to find the answer to a question, unless that is under way or not worth it.
func (e *Engine) ask(s *plan.Situation, sight *sight, q plan.Question) {
	if q.Optional {
		q.Trial = nil
	}
	old, answered := sight.answers[q.Topic]
	if answered && old.Key == q.Key && q.Topic == plan.AboutDeployment && q.Trial == nil && e.o.Now().Sub(old.At) < plan.ValidationLife {
		return
	}
	if sight.asking[q.Topic] || q.Optional && !answered && e.inquiries.optional >= optionalAnswers {
		return
	}
	if q.Optional {
		e.inquiries.optional++
	}
	if sight.asking == nil {
		sight.asking = map[plan.Topic]bool{}
	}
	sight.asking[q.Topic] = true
	e.inquiries.out++
	job, account := &inquiry{Question: q, o: &e.o, host: s.Host, node: s.Node, target: sight.reading.target}, sight.reading.readAccount
	e.reads.addUrgent(func() {
		answer := job.run(e.jobs)
		e.post(func() {
			e.inquiries.out--
			delete(sight.asking, q.Topic)
			if job.refusals > 0 {
				e.refuseLogin(account, job.refusals)
				sight.outdated = true
			}
			if job.Trial != nil {
				e.nodes.remove(trialUUID(job.node))
			}
			if e.jobs.Err() == nil {
				answers := map[plan.Topic]plan.Answer{}
				maps.Copy(answers, sight.answers)
				answer.Key, answer.At = q.Key, e.o.Now()
				answers[q.Topic], sight.answers, e.stale = answer, answers, true
			}
		})
	})
}

func (q *inquiry) run(ctx context.Context) (answer plan.Answer) {
	var err error
	switch q.Topic {
	case plan.AboutDisks:
		answer.Disks, err = q.disks(ctx)
	case plan.AboutDeployment:
		answer.Objections, err = q.validate(ctx, q.node.UUID)
		if answer.Tried = q.Trial != nil; err == nil && answer.Tried {
			answer.TrialObjections, err = q.try(ctx)
		}
	case plan.AboutErrors:
		var logged []ironic.LoggedError
		logged, err = q.o.Ironic.Errors(ctx, q.node.UUID)
		for _, entry := range logged {
			answer.Errors = append(answer.Errors, plan.LoggedError{At: entry.At, Text: q.o.Secrets.Scrub(withoutBIOSSecrets(entry.Text, q.host))})
		}
	case plan.AboutPower:
		var machine drift.Machine
		machine, err = q.readBMC(ctx)
		answer.Power = machine.Power()
	}
	// A site's own policy may keep from us what the default one gives.
	if err != nil && ironic.KindOf(err) != ironic.Denied {
		answer.Failed = q.o.Secrets.Scrub(err.Error())
	}
	return answer
}

func (q *inquiry) readBMC(ctx context.Context, parts ...drift.Part) (drift.Machine, error) {
	target := q.target
	target.Parts, target.LastLogin = parts, true
	machine, err := q.o.BMCs.Read(ctx, target)
	q.refusals = refusalsOf(err)
	return machine, err
}

// disks prefers the ramdisk's list, which has the disks as the system sees them.
func (q *inquiry) disks(ctx context.Context) ([]drift.Disk, error) {
	if q.Inspected {
		if disks, err := q.o.Ironic.InspectedDisks(ctx, q.node.UUID); len(disks) > 0 || !q.host.Address.Redfish() {
			return disks, err
		}
	}
	machine, err := q.readBMC(ctx, drift.PartDisks)
	if machine.Unread[drift.PartDisks] != "" {
		return nil, err
	}
	return machine.Drives, err
}

func (q *inquiry) validate(ctx context.Context, uuid string) (map[string]string, error) {
	objections, err := q.o.Ironic.Validate(ctx, uuid)
	for kind, text := range objections {
		objections[kind] = q.o.Secrets.Scrub(text)
	}
	return objections, err
}

// trialUUID is the same each time, so that a trial which was cut off is cleared away by the next.
func trialUUID(node *drift.Node) string {
	sum := sha256.Sum256([]byte("trial " + node.UUID))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[0:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// try validates a node that exists only for that.
func (q *inquiry) try(ctx context.Context) (objections map[string]string, err error) {
	client, uuid := q.o.Ironic, trialUUID(q.node)
	fields := append(slices.Clone(q.Trial), nodespec.Change{Path: "/uuid", Value: uuid}, nodespec.Change{Path: "/name", Value: plan.TrialPrefix + q.node.UUID})
	node, err := client.Create(ctx, fields)
	if ironic.KindOf(err) == ironic.Duplicate && client.Delete(ctx, uuid) == nil {
		node, err = client.Create(ctx, fields)
	}
	if err != nil {
		return nil, err
	}
	if strings.Contains(node.Interfaces["boot"], "pxe") {
		// Without a port, that is all that Ironic would say.
		_, err = client.CreatePort(ctx, drift.Port{NodeUUID: uuid, PXE: true, MAC: "02:00:" + uuid[0:2] + ":" + uuid[2:4] + ":" + uuid[4:6] + ":" + uuid[6:8]})
	}
	if err == nil {
		objections, err = q.validate(ctx, uuid)
	}
	return objections, cmp.Or(err, client.Delete(context.WithoutCancel(ctx), uuid))
}

// lookupTimeout bounds the look-up of one name.
const lookupTimeout = 10 * time.Second

// resolve looks up the names of BMCs, to see whether someone else's node has a new host's machine.
func (e *Engine) resolve(names []string) {
	if len(names) == 0 || e.inquiries.resolving {
		return
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	found, left := maps.Clone(e.inquiries.names), len(names)
	e.inquiries.resolving = true
	e.inquiries.out++
	for _, name := range names {
		e.reads.addUrgent(func() {
			ctx, cancel := context.WithTimeout(e.jobs, lookupTimeout)
			defer cancel()
			// A name that leads nowhere counts against the new machine.
			addresses, _ := e.o.LookUp(ctx, name)
			e.post(func() {
				found[name] = addresses
				if left--; left == 0 {
					e.inquiries.out--
					e.inquiries.names, e.inquiries.resolving, e.stale = found, false, true
				}
			})
		})
	}
}

// forgetAnswers lets a full pass ask again what could not be answered.
func (e *Engine) forgetAnswers() {
	e.inquiries.optional = 0
	if !e.inquiries.resolving {
		e.inquiries.names = map[string][]string{}
	}
	for _, s := range e.sights.byHost {
		if slices.ContainsFunc(slices.Collect(maps.Values(s.answers)), func(a plan.Answer) bool { return a.Failed != "" }) {
			s.answers = nil
		}
	}
}
