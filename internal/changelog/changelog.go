// Package changelog tells a fleet's history from Git: each edit of the inventory with the steps that
// followed it, the trouble that followed none, and the parts that came and went. It writes nothing.
package changelog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/inventory"
)

// lookBack is how long before a period an edit is looked for, to which a step in the period may belong.
const lookBack = 30 * 24 * time.Hour

// Source is one site's two branches.
type Source struct {
	// Repo has fetched the commits Inventory and Status, with their history.
	Repo              *gitrepo.Repo
	Inventory, Status string
	Branch, Path      string
	// Selects is true of the site's hosts.
	Selects func(*inventory.Host) bool
	// Forge may be nil.
	Forge *forge.Client
}

// Log is the changes that reach into a period, oldest first.
type Log struct {
	Changes []*drift.Change
	// Names has, in order, every host that was come across.
	Names []string
}

// Read returns the changes of a period. A zero time leaves that end open.
func (s Source) Read(ctx context.Context, since, until time.Time) (*Log, error) {
	horizon := since.Add(-lookBack)
	edits, err := s.readEdits(ctx, horizon)
	if err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", s.Branch, err)
	}
	work := newFollower(s.Repo, edits)
	if err := work.follow(ctx, s.Status, horizon); err != nil {
		return nil, fmt.Errorf("read the history of the status branch: %w", err)
	}
	changes, err := s.partChanges()
	if err != nil {
		return nil, err
	}
	edits.credit(work.approvals)
	changes = slices.Concat(work.changes, changes)
	for _, c := range changes {
		// An empty list is [], never null.
		c.Hosts = append([]*drift.HostChange{}, c.Hosts...)
		slices.SortFunc(c.Hosts, func(a, b *drift.HostChange) int { return cmp.Compare(a.Name, b.Name) })
		for _, h := range c.Hosts {
			work.names[h.Name] = true
		}
	}
	changes = slices.DeleteFunc(changes, func(c *drift.Change) bool {
		return len(c.Hosts)+len(c.Promotes) == 0 || c.Until.Before(since) || !until.IsZero() && c.Time.After(until)
	})
	slices.SortStableFunc(changes, func(a, b *drift.Change) int { return a.Time.Compare(b.Time) })
	return &Log{changes, slices.Sorted(maps.Keys(work.names))}, nil
}

// Keep narrows the log to some hosts.
func (l *Log) Keep(names []string) {
	l.Changes = slices.DeleteFunc(l.Changes, func(c *drift.Change) bool {
		c.Hosts = slices.DeleteFunc(c.Hosts, func(h *drift.HostChange) bool { return !slices.Contains(names, h.Name) })
		return len(c.Hosts) == 0
	})
}

func (s Source) partChanges() (changes []*drift.Change, err error) {
	tree, err := s.Repo.Tree(s.Status)
	if err != nil {
		return nil, err
	}
	byHost, err := parts.Changes(tree)
	for _, name := range slices.Sorted(maps.Keys(byHost)) {
		for _, part := range byHost[name] {
			changes = append(changes, &drift.Change{
				Kind: drift.ChangePart, Time: part.At.UTC(), Until: part.At.UTC(), Title: name + ": " + part.String(),
				Hosts: []*drift.HostChange{{Name: name, Part: &part}},
			})
		}
	}
	return changes, err
}

// commitsSince returns a branch's commits, oldest first, and the one before them. That is empty if there is none.
func commitsSince(repo *gitrepo.Repo, tip string, horizon time.Time) (commits []gitrepo.Entry, base string, err error) {
	for entry, err := range repo.Log(tip) {
		if err != nil {
			return nil, "", err
		}
		commits = append(commits, entry)
	}
	slices.Reverse(commits)
	// People's clocks and rebases leave times out of order, so one old commit does not end the search.
	first := slices.IndexFunc(commits, func(e gitrepo.Entry) bool { return !e.Time.Before(horizon) })
	if first < 0 {
		return nil, tip, nil
	}
	return commits[first:], commits[first].Parent, nil
}
