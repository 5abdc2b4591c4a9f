package review

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// awaited is what a plan asks to be granted. It outlasts the plan's reports.
type awaited struct {
	grants []inventory.Grant
	// loss is a digest of the grants and of the disks that they cost.
	loss string
	// stale has the stale grants and their hosts.
	stale *drift.Report
}

func awaitedBy(review render.Review) (a awaited) {
	if review.After == nil {
		return a
	}
	losses, unprobed := map[string][]byte{}, slices.Sorted(slices.Values(review.Unprobed))
	for _, name := range review.Touched {
		_, unread := slices.BinarySearch(unprobed, name)
		if host := review.After.Host(name); host != nil && host.Grant != nil && !unread {
			a.grants = append(a.grants, *host.Grant)
			losses[name] = fmt.Appendf(nil, "%s %s %s", host.Grant.Token, host.Loses, host.Loss)
		}
	}
	if len(a.grants) == 0 {
		return a
	}
	a.loss, a.stale = seal(losses), &drift.Report{StaleGrants: review.After.StaleGrants}
	hasStale := map[string]bool{}
	for _, grant := range a.stale.StaleGrants {
		hasStale[grant.Host] = true
	}
	for i := range review.After.Hosts {
		if host := &review.After.Hosts[i]; hasStale[host.Name] {
			a.stale.Hosts = append(a.stale.Hosts, *host)
		}
	}
	return a
}

// planMark is the hidden last line of a plan that asks for a grant. It tells any later leader
// what a commenter can have seen.
type planMark struct {
	head, loss string
	// after is the last comment that was written before this head and loss were shown. Dates in
	// whole seconds cannot tell that.
	after int64
}

// planMarkRoom is kept free in each comment.
const planMarkRoom = 200

var planMarkLine = regexp.MustCompile(`\n<!-- plan of ([0-9a-f]+) loses ([0-9a-f]+) after (\d+) -->\s*$`)

func (m planMark) String() string {
	return fmt.Sprintf("\n\n<!-- plan of %s loses %s after %d -->", m.head, m.loss, m.after)
}

func (m planMark) shows(head, loss string) bool { return m.head == head && m.loss == loss }

// shownPlan finds our plan in a conversation. Both results are zero if it asks for no grant.
func (c *commands) shownPlan(conversation []forge.Comment) (forge.Comment, planMark) {
	if i := slices.IndexFunc(conversation, func(one forge.Comment) bool { return one.Has(c.o.name()) }); i >= 0 {
		if parts := planMarkLine.FindStringSubmatch(conversation[i].Body); parts != nil {
			if after, err := strconv.ParseInt(parts[3], 10, 64); err == nil {
				return conversation[i], planMark{parts[1], parts[2], after}
			}
		}
	}
	return forge.Comment{}, planMark{}
}

// postPlan sets the comment of an open pull request, with its mark.
func (c *commands) postPlan(ctx context.Context, pull forge.PullRequest, p *openPull) error {
	mark, loss := p.mark, p.outcome.awaited.loss
	// Until the comment is known to be posted, later commands may still be about the one before.
	p.mark = planMark{}
	if !c.o.Commands || loss == "" {
		return c.r.setComment(ctx, pull.Number, &p.comment)
	}
	if !mark.shows(p.head, loss) {
		conversation, err := c.o.Forge.Comments(ctx, pull.Number)
		if err != nil {
			return err
		}
		if _, mark = c.shownPlan(conversation); !mark.shows(p.head, loss) {
			mark = planMark{head: p.head, loss: loss}
			if len(conversation) > 0 {
				mark.after = conversation[len(conversation)-1].ID
			}
		}
	}
	marked := p.comment
	marked.body += mark.String()
	err := c.r.setComment(ctx, pull.Number, &marked)
	p.comment.whole = marked.whole
	if err == nil {
		p.mark = mark
	}
	return err
}

// planSeen returns the mark of the plan that stood when a command was written, or a zero one.
func (c *commands) planSeen(req request) planMark {
	plan, mark := c.shownPlan(req.conversation)
	if max(plan.ID, mark.after) >= req.comment.ID || plan.Updated.After(req.comment.Created) {
		return planMark{}
	}
	return mark
}
