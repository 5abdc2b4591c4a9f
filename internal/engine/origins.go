package engine

import (
	"context"
	"maps"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// OriginFinder says, by token, how some grants of a commit of the inventory branch came there.
type OriginFinder func(ctx context.Context, commit string, grants []inventory.Grant) (map[string]facts.Origin, error)

const (
	// A question is put again after firstOriginPause, and then after twice as long each time.
	firstOriginPause, longestOriginPause = 2 * time.Second, 2 * time.Minute
	// mostOriginTries is for a grant that seems to have no pull request: a forge may move the branch
	// before it shows the merge.
	mostOriginTries = 5
	originTimeout   = 2 * time.Minute
)

// origins holds what the forge has said of the grants of one commit. It asks only about a grant
// that is about to be spent, or whose record lacks the answer.
type origins struct {
	o    *Options
	jobs *jobs
	// commit is the one to ask about. The answers hold from the commit since on.
	commit, since string
	// byToken is replaced, never changed, since snapshots share it.
	byToken map[string]facts.Origin
	tries   map[string]int
	retryAt map[string]time.Time
	// out is 1 while a question is.
	out     int
	changes changes
}

// of returns nil where no forge is asked. A new inventory may have withdrawn a grant and brought it
// again, so nothing is kept from the last. After any other commit the answers stand until they are renewed.
func (c *origins) of(d *declared) map[string]facts.Origin {
	if c.o.FindOrigins == nil {
		return nil
	}
	if c.byToken == nil || c.commit != d.commit || c.since != d.since {
		c.commit, c.tries, c.retryAt = d.commit, map[string]int{}, map[string]time.Time{}
	}
	if c.byToken == nil || c.since != d.since {
		c.since, c.byToken = d.since, map[string]facts.Origin{}
	}
	return c.byToken
}

// ask puts the questions that a round has left open, and returns when the next is due.
func (c *origins) ask(out *plan.Output, grants []inventory.Grant) (next time.Time) {
	if c.o.FindOrigins == nil || len(grants) == 0 || c.out > 0 || out.Site.ReadOnly && out.Site.Approvals == 0 {
		return next
	}
	var due []inventory.Grant
	wanted, now := wantedOrigins(out), c.o.Now()
	for _, g := range grants {
		switch at := c.retryAt[g.Token]; {
		case !wanted[g.Token] || !c.open(g.Token):
		case now.Before(at):
			next = journal.Earliest(next, at)
		default:
			due = append(due, g)
		}
	}
	if len(due) > 0 {
		c.start(due)
	}
	return next
}

func wantedOrigins(out *plan.Output) map[string]bool {
	wanted := map[string]bool{}
	for i := range out.Hosts {
		for _, step := range []*action.Step{out.Decisions[i].Step, out.Decisions[i].Withheld} {
			if step != nil && step.Spends() {
				wanted[step.Permit.Token()] = true
			}
		}
		if r := &out.Hosts[i].Record; r.Approval != nil && (r.Approval.Commit == "" || r.Approval.PullRequest == 0 && r.Disks.Operating()) {
			wanted[r.Approval.Token] = true
		}
	}
	return wanted
}

// open reports whether to ask again could give another answer.
func (c *origins) open(token string) bool {
	origin := c.byToken[token]
	return c.tries[token] == 0 || origin.Failed != "" || origin.PullRequest == 0 && c.tries[token] < mostOriginTries
}

func (c *origins) start(grants []inventory.Grant) {
	commit, since := c.commit, c.since
	c.out++
	// No lane of reads: a fleet's worth of BMCs must not come first.
	c.jobs.start(StepLane, func() func() {
		ctx, cancel := context.WithTimeout(c.jobs.ctx, originTimeout)
		defer cancel()
		found, err := c.o.FindOrigins(ctx, commit, grants)
		return func() {
			c.out--
			c.changes.add(commit)
			if c.since == since {
				c.note(grants, found, err)
			}
		}
	})
}

func (c *origins) note(grants []inventory.Grant, found map[string]facts.Origin, err error) {
	c.byToken = maps.Clone(c.byToken)
	var failure facts.Origin
	if err != nil {
		failure.Failed = c.o.Secrets.Scrub(err.Error())
		c.o.Log.Warn("who approved a grant could not be found out", "error", failure.Failed)
	}
	for _, g := range grants {
		if c.byToken[g.Token] = failure; err == nil {
			c.byToken[g.Token] = found[g.Token]
		}
		c.retryAt[g.Token] = c.o.Now().Add(min(firstOriginPause<<min(c.tries[g.Token], 8), longestOriginPause))
		c.tries[g.Token]++
	}
}
