package review

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/grantfile"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// replyRoom is kept free in a reply for the words around a plan.
const replyRoom = 1000

func (c *commands) grant(ctx context.Context, req request) (string, error) {
	switch {
	case !c.takesCommits(req.pull):
		return "", decline("A grant belongs to an open pull request whose plan shows the loss. " +
			"For a change that is merged already, open one with the output of `metalsync grant -c FILE HOST`.")
	case req.pull.Fork && !c.o.Forks:
		return "", decline("This fork has no plan, so there is nothing to grant. Push the change to a branch of this repository.")
	case req.pull.Fork:
		return c.grantToPaste(ctx, req)
	}
	return c.commit(ctx, req, func(d destination) (change, error) {
		req.pull.HeadCommit = c.beforeOtherSites(req, d.tip)
		plan, err := c.confirmPlan(ctx, req)
		if err != nil {
			return change{}, err
		}
		tree, inv, err := c.source(ctx, d.parent)
		if err != nil {
			return change{}, err
		}
		grants, names, err := c.chooseGrants(req, plan)
		if err != nil {
			return change{}, err
		}
		edit, err := grantfile.Add(grantfile.Source{Files: tree, Dir: c.o.Path, Inventory: inv}, grants, c.toClear(req.pull.Number, plan.stale))
		if err != nil {
			return change{}, decline("The grant cannot be written: %s. Paste it from the plan.", err.Error())
		}
		for file := range edit.Files {
			c.cleared[file] = req.pull.Number
		}
		summary := "It grants the loss that the plan shows for " + render.Names(names) + render.Quoting(", in %s.", edit.Path)
		if edit.Cleared > 0 {
			summary += " It also clears away grants that authorise nothing."
		}
		return change{subject: render.CommandSubject("Grant the loss on", names), files: edit.Files, summary: summary}, nil
	})
}

// toClear leaves out the stale grants that another pull request clears. Git takes the removal of one grant's
// file and the addition of another's for a rename, and two renames of one file conflict.
func (c *commands) toClear(number int, stale *drift.Report) *drift.Report {
	maps.DeleteFunc(c.cleared, func(_ string, by int) bool {
		_, followed := c.r.merged.following[by]
		return !followed
	})
	taken := func(grant drift.StaleGrant) bool { by := c.cleared[grant.File]; return by != 0 && by != number }
	return &drift.Report{Hosts: stale.Hosts, StaleGrants: slices.DeleteFunc(slices.Clone(stale.StaleGrants), taken)}
}

// beforeOtherSites steps back over the commits that other shards have made for the same comment.
func (c *commands) beforeOtherSites(req request, head string) string {
	for entry, err := range c.o.Repo.Log(head) {
		if err != nil || !strings.Contains(entry.Message, commentTrailer(req)) {
			break
		}
		head = entry.Parent
	}
	return head
}

// confirmPlan returns what the plan asks for now, if that is what the commenter saw.
func (c *commands) confirmPlan(ctx context.Context, req request) (awaited, error) {
	seen, head := c.planSeen(req), req.pull.HeadCommit
	r, p := c.r, c.r.open[req.pull.Number]
	current := p != nil && p.outcome != nil && p.head == head && p.base == r.view.Report.Commit && p.revision == r.view.revision && !r.view.pending
	if current && seen.shows(head, p.outcome.awaited.loss) {
		return p.outcome.awaited, nil
	}
	now, err := c.freshPlan(ctx, req.pull)
	switch {
	case err != nil:
		return awaited{}, err
	case seen.shows(head, now.awaited.loss):
		return now.awaited, nil
	case now.merged:
		return awaited{}, decline("This change is merged already.")
	}
	// The comment that holds the plan must not wait its turn.
	r.view.next = time.Time{}
	r.Hear(forge.Event{})
	why := "The plan has changed since you can have read it"
	switch {
	case len(now.awaited.grants) == 0:
		why = "The plan asks this site for no grant"
	case seen.head != "" && seen.head != head:
		why = "The pull request has other commits than the plan that you can have read"
	case seen.head != "":
		why = "The loss is no longer that of the plan that you can have read"
	}
	now.review.WithoutGrant, now.review.Commands = true, !req.pull.Fork
	plan, _ := render.Comment(now.review, c.o.Forge.BodyLimit()-replyRoom)
	return awaited{}, declined(why + ". This is the plan now.\n\n---\n\n" + plan)
}

func (c *commands) freshPlan(ctx context.Context, pull forge.PullRequest) (*outcome, error) {
	r, probed := c.r, &probes{}
	if r.baseline.Snapshot != r.view.Snapshot {
		r.baseline = newBaseline(r.view.Snapshot)
	}
	if p := r.open[pull.Number]; p != nil && p.head == pull.HeadCommit {
		probed = &p.probes
	}
	return r.preview(ctx, r.baseline, pull, probed)
}

// chooseGrants returns those of the hosts that a command names, or all. It takes no reason, since a
// mistyped name must not mean every host.
func (c *commands) chooseGrants(req request, plan awaited) (grants []inventory.Grant, names []string, err error) {
	known := &inventory.Inventory{Stable: slices.Clone(c.r.view.Inventory.All())}
	waiting, declared := map[string]bool{}, hostsByName(c.r.view.Inventory)
	for _, grant := range plan.grants {
		if waiting[grant.Host] = true; declared[grant.Host] == nil {
			known.Stable = append(known.Stable, &inventory.Host{Name: grant.Host})
		}
	}
	hosts, rest, err := hostsNamed(known, req.words)
	switch {
	case err != nil:
		return nil, nil, err
	case len(rest) > 0 || len(hosts) == 0 && len(req.words) > 0:
		return nil, nil, decline("`grant` takes only the names of hosts.")
	}
	named := namesOf(c.ownHosts(hosts))
	if len(named) == 0 && len(req.words) > 0 {
		return nil, nil, errNotOurs
	}
	if i := slices.IndexFunc(named, func(name string) bool { return !waiting[name] }); i >= 0 {
		return nil, nil, decline("The plan asks for no grant for %s.", named[i])
	}
	for _, grant := range plan.grants {
		if len(named) == 0 || slices.Contains(named, grant.Host) {
			grants, names = append(grants, grant), append(names, grant.Host)
		}
	}
	return grants, names, nil
}

func (c *commands) grantToPaste(ctx context.Context, req request) (string, error) {
	plan, err := c.confirmPlan(ctx, req)
	if err != nil {
		return "", err
	}
	grants, _, err := c.chooseGrants(req, plan)
	if err != nil {
		return "", err
	}
	document, err := inventory.GroupedGrantDocument(grantfile.Name(grants), grants)
	block := render.Paste(document)
	if len(block) > c.o.Forge.BodyLimit()-replyRoom {
		return forkPreamble + "The grant is too long for a comment: copy it from the whole text of the plan.", err
	}
	return forkPreamble + "Commit this as a new file in the inventory.\n\n" + block, err
}
