package changelog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// edit is the commits of one pull request, or one commit without any. It may have changed no host.
type edit struct {
	*drift.Change
	commits []string
}

// edits is in the order of the branch.
type edits []edit

func (s Source) readEdits(ctx context.Context, horizon time.Time) (edits, error) {
	commits, base, err := commitsSince(s.Repo, s.Inventory, horizon)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	origins := make([]*drift.Change, len(commits))
	for i, commit := range commits {
		origins[i] = originOf(commit)
	}
	if s.Forge != nil {
		if err := s.findPulls(ctx, commits, origins); err != nil {
			return nil, err
		}
	}
	var all edits
	for i, origin := range origins {
		if last := len(all) - 1; last >= 0 && origin.PullRequest != 0 && origin.PullRequest == all[last].PullRequest {
			all[last] = edit{origin, append(all[last].commits, commits[i].Commit)}
		} else {
			all = append(all, edit{origin, []string{commits[i].Commit}})
		}
	}
	versions := versionReader{Source: s}
	before, err := versions.at(base)
	for i := 0; i < len(all) && err == nil; i++ {
		var after *inventory.Inventory
		if after, err = versions.at(all[i].Commit); err == nil && after != before {
			all[i].Hosts, all[i].Promotes = s.changedHosts(before, after), newPromotions(before, after)
		}
		before, err = after, cmp.Or(err, ctx.Err())
	}
	return all, err
}

// versionReader gives the same inventory again for a commit that has left its files alone.
type versionReader struct {
	Source
	loader inventory.Loader
	hash   string
	last   *inventory.Inventory
}

func (r *versionReader) at(commit string) (*inventory.Inventory, error) {
	if commit == "" {
		return &inventory.Inventory{}, nil
	}
	tree, err := r.Repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	dir := cmp.Or(r.Path, ".")
	if _, err := tree.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return &inventory.Inventory{}, nil
	}
	// A kustomization or a link may reach outside the directory, so the whole tree counts.
	if hash, _ := tree.Hash("."); hash != r.hash {
		r.hash = hash
		r.last, err = r.loader.Load(tree, dir)
	}
	return r.last, err
}

func newPromotions(before, after *inventory.Inventory) (rollouts []string) {
	for _, p := range after.Promotions {
		if !slices.ContainsFunc(before.Promotions, func(old inventory.Promotion) bool { return old.Name() == p.Name() }) {
			rollouts = append(rollouts, cmp.Or(p.Change, p.Rollout))
		}
	}
	return rollouts
}

// credit prefers what the agent has recorded of a commit to what that says of itself.
func (all edits) credit(approvals map[string]*drift.Approval) {
	for _, e := range all {
		for _, commit := range e.commits {
			if a := approvals[commit]; a != nil && a.PullRequest != 0 {
				e.PullRequest, e.URL, e.Author, e.Approvers, e.Source = a.PullRequest, a.URL, a.Author, a.Approvers, drift.ByStatus
			}
		}
	}
}
