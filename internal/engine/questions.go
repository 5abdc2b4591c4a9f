package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// optionalAnswers bounds the validations that no step waits for, in one full pass. What is wrong
// for a whole rollout shows in its first few hosts, and each host is validated when its turn comes.
const optionalAnswers = 20

// questions holds the answers to what decisions have asked, which cost requests of their own.
type questions struct {
	o     *Options
	jobs  *jobs
	nodes *nodeCache
	bmcs  *bmcPoller

	byHost map[string]*hostQuestions
	// out counts the questions that are out, and optional those asked in this full pass that no step waits for.
	out, optional int
	// names holds the addresses of BMC names. It is replaced, never changed.
	names     map[string][]string
	resolving bool
	changes   changes
}

type hostQuestions struct {
	// answers is replaced, never changed. asking holds the questions that are out.
	answers map[facts.Topic]facts.Answer
	asking  map[facts.Topic]bool
}

func (qs *questions) answers(host string) map[facts.Topic]facts.Answer {
	if h := qs.byHost[host]; h != nil {
		return h.answers
	}
	return nil
}

// forget drops what was answered about some hosts, and what is yet to be.
func (qs *questions) forget(hosts []string) {
	if len(hosts) > 0 {
		qs.forgetNames()
	}
	for _, host := range hosts {
		delete(qs.byHost, host)
	}
}

// forgetNames is for when a BMC may have moved, and its name with it.
func (qs *questions) forgetNames() {
	if !qs.resolving {
		qs.names = map[string][]string{}
	}
}

// forgetFailures lets a full pass ask again what could not be answered.
func (qs *questions) forgetFailures() {
	qs.optional = 0
	qs.forgetNames()
	for name, h := range qs.byHost {
		if slices.ContainsFunc(slices.Collect(maps.Values(h.answers)), facts.Answer.Lacking) {
			h.answers = nil
			qs.changes.add(name)
		}
	}
}

// ask starts to find the answer to a question, unless that is under way or not worth it.
func (qs *questions) ask(polled *polledHost, node *drift.Node, q facts.Question) {
	if q.Optional {
		q.Trial = nil
	}
	name := polled.host.Name
	old, answered := qs.answers(name)[q.Topic]
	if answered && old.Key == q.Key && q.Topic == facts.AboutDeployment && q.Trial == nil && qs.o.Now().Sub(old.At) < facts.ValidationLife ||
		q.Optional && !answered && qs.optional >= optionalAnswers {
		return
	}
	h := cmp.Or(qs.byHost[name], &hostQuestions{asking: map[facts.Topic]bool{}})
	if h.asking[q.Topic] {
		return
	}
	if q.Optional {
		qs.optional++
	}
	qs.byHost[name], h.asking[q.Topic] = h, true
	qs.out++
	job := &questionJob{Question: q, o: qs.o, host: polled.host, node: node, reading: polled.reading}
	qs.jobs.start(ReadLane, func() func() {
		answer := job.run(qs.jobs.ctx)
		return func() { qs.finish(h, polled, job, answer) }
	})
}

func (qs *questions) finish(h *hostQuestions, polled *polledHost, job *questionJob, answer facts.Answer) {
	qs.out--
	delete(h.asking, job.Topic)
	if job.refusals > 0 {
		qs.bmcs.logins.refused(job.reading.readAccount, job.refusals)
		qs.bmcs.outdate(polled)
	}
	if job.Trial != nil {
		qs.nodes.remove(trialUUID(job.node))
	}
	if qs.jobs.closing() {
		return
	}
	answers := map[facts.Topic]facts.Answer{}
	maps.Copy(answers, h.answers)
	answer.Key, answer.At = job.Key, qs.o.Now()
	answers[job.Topic], h.answers = answer, answers
	qs.changes.add(job.host.Name)
}

// lookupTimeout bounds the look-up of one name.
const lookupTimeout = 10 * time.Second

// resolve looks up the names of BMCs, to see whether someone else's node has a new host's machine.
func (qs *questions) resolve(names []string) {
	if len(names) == 0 || qs.resolving {
		return
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	found, left := maps.Clone(qs.names), len(names)
	qs.resolving = true
	qs.out++
	for _, name := range names {
		qs.jobs.start(ReadLane, func() func() {
			ctx, cancel := context.WithTimeout(qs.jobs.ctx, lookupTimeout)
			defer cancel()
			// A name that leads nowhere counts against the new machine.
			addresses, _ := qs.o.LookUp(ctx, name)
			return func() {
				found[name] = addresses
				if left--; left == 0 {
					qs.out--
					qs.names, qs.resolving, qs.changes.everything = found, false, true
				}
			}
		})
	}
}
