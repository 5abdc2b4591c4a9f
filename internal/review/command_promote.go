package review

import (
	"context"
	"path"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/yamledit"
	"github.com/metalsync/metalsync/inventory"
)

func (c *commands) promote(ctx context.Context, req request) (string, error) {
	if len(req.words) > 0 {
		return "", decline("`promote` takes nothing after it.")
	}
	if c.needsPasting(req.pull) {
		_, documents, err := c.promotions(ctx, req)
		return forkPreamble + "Commit this as a new file in the inventory.\n\n" + render.Paste(documents), err
	}
	return c.commit(ctx, req, func(d destination) (change, error) {
		rollouts, documents, err := c.promotions(ctx, req)
		if err != nil {
			return change{}, err
		}
		made := change{subject: "Promote the rollout"}
		for _, rollout := range rollouts {
			made.summary += render.Quoting("It lets %s go on to ", rollout.Change) + render.Names(rollout.Waiting) + ". "
		}
		made.files, err = c.placePromotion(ctx, d.parent, rollouts[0], documents)
		return made, err
	})
}

// promotions returns the rollouts that wait for one. A merged pull request speaks only for its own.
func (c *commands) promotions(ctx context.Context, req request) (rollouts []drift.Rollout, documents []byte, err error) {
	merged := &rollout{pull: req.pull}
	if err := c.r.reach(ctx, merged); err != nil {
		return nil, nil, err
	}
	touched := func(name string) bool { _, found := slices.BinarySearch(merged.hosts, name); return found }
	none := decline("No rollout waits to be promoted: its canaries must be back, and `rollout.promote` be `manual`. " +
		"A merged pull request promotes only the rollout of its own hosts.")
	for _, rollout := range c.r.view.Report.Rollouts {
		if req.pull.Merged && !slices.ContainsFunc(slices.Concat(rollout.Waiting, rollout.Canaries), touched) {
			continue
		}
		if rollout.Promotion == nil {
			if len(rollout.Failed) > 0 {
				none = declined("The rollout has halted, because of " + render.Names(rollout.Failed) + ".")
			}
			continue
		}
		document, err := inventory.PromotionDocument(*rollout.Promotion)
		if err != nil {
			return nil, nil, err
		}
		rollouts, documents = append(rollouts, rollout), append(documents, document...)
	}
	if len(rollouts) == 0 {
		return nil, nil, none
	}
	return rollouts, documents, nil
}

// placePromotion makes a new file. Where that would not be read, as under a kustomization, it adds
// to the file of a host that waits.
func (c *commands) placePromotion(ctx context.Context, parent string, rollout drift.Rollout, documents []byte) (map[string][]byte, error) {
	tree, before, err := c.source(ctx, parent)
	if err != nil {
		return nil, err
	}
	promoted := func(p inventory.Promotion) bool {
		return p.Rollout == rollout.Promotion.Rollout && p.AsOf.Unix() == rollout.Promotion.AsOf.Unix()
	}
	if slices.ContainsFunc(before.Promotions, promoted) {
		return nil, decline("This branch has the promotion already.")
	}
	var choices []map[string][]byte
	if dir, err := tree.Resolve(c.o.Path); err == nil {
		if info, err := tree.Stat(c.o.Path); err == nil && info.IsDir() {
			choices = append(choices, map[string][]byte{path.Join(dir, "promotions", rollout.Promotion.Name()+".yaml"): documents})
		}
	}
	if host := hostsByName(before)[rollout.Waiting[0]]; host != nil {
		if name, data, err := fileIn(tree, nil, host.File); err == nil {
			if data, err = yamledit.Append(data, documents); err == nil {
				choices = append(choices, map[string][]byte{name: data})
			}
		}
	}
	for _, files := range choices {
		after, err := c.try(ctx, parent, files)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(after.Promotions, promoted) && len(touchedHosts(before, after)) == 0 {
			return files, nil
		}
	}
	return nil, declined("No file was found that the promotion would be read from. Commit it by hand.\n\n" + render.Paste(documents))
}
