package pass

import (
	"cmp"
	"context"
	"slices"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// mostSkipped bounds the earlier versions of the inventory that are read.
const mostSkipped = 50

// livingGrants returns those of this site's grants that may yet be spent.
func (e *Engine) livingGrants(d *declared, j *journal.Journal) []inventory.Grant {
	terms := e.o.Policy.GrantsAt(e.o.Now())
	return slices.DeleteFunc(slices.Clone(d.inventory.Grants), func(grant inventory.Grant) bool {
		record, known := j.Records[grant.Host]
		return !known || record.Disks.Ended(grant.Token, terms)
	})
}

// readSkipped returns how the hosts that have grants were declared in the commits since the last
// one that we acted on, by name. A change may have been called off in one of them.
func (e *Engine) readSkipped(ctx context.Context, d *declared) (map[string][]plan.Version, error) {
	j := cmp.Or(e.ledger.working, e.ledger.stored, &journal.Journal{})
	head, last, grants := d.commit, cmp.Or(e.source.decided, j.Site.Commit), e.livingGrants(d, j)
	if len(grants) == 0 || last == head || e.parentOf(head) == last {
		return nil, nil
	}
	if err := e.o.Repo.Fetch(ctx, head); err != nil {
		return nil, err
	}
	versions, loader := map[string][]plan.Version{}, &inventory.Loader{}
	var later string
	for commit, read := e.parentOf(head), 0; commit != "" && read < mostSkipped; commit = e.parentOf(commit) {
		tree, err := e.o.Repo.Tree(commit)
		if err != nil {
			return nil, err
		}
		if hash, _ := tree.Hash(cmp.Or(e.o.Path, ".")); hash == "" || hash != later {
			later, read = hash, read+1
			if granted, err := e.addVersion(versions, loader, tree, grants); err != nil || !granted {
				return versions, err
			}
		}
		if commit == last {
			break
		}
	}
	return versions, nil
}

// addVersion puts an earlier commit before the others. It reports false if that had none of the grants.
func (e *Engine) addVersion(versions map[string][]plan.Version, loader *inventory.Loader, tree *gitrepo.Tree, grants []inventory.Grant) (bool, error) {
	then, err := LoadInventory(loader, tree, e.o.Path)
	if err != nil {
		return false, err
	}
	hosts, offers := make(map[string]*inventory.Host, len(then.Hosts)), plan.OffersOf(then.Grants)
	for i := range then.Hosts {
		hosts[then.Hosts[i].Name] = &then.Hosts[i]
	}
	added, granted := map[string]bool{}, false
	for _, grant := range grants {
		granted = granted || slices.Contains(offers["host "+grant.Host], grant.Token)
		// A host whose file could not be parsed has not been called off.
		if host := hosts[grant.Host]; !added[grant.Host] && (host != nil || len(then.Unparsed) == 0) {
			versions[grant.Host], added[grant.Host] = slices.Insert(versions[grant.Host], 0, plan.Version{Host: host, Offers: offers}), true
		}
	}
	return granted, nil
}

// parentOf is empty for a first commit, and for one that has not been fetched.
func (e *Engine) parentOf(commit string) string {
	for entry := range e.o.Repo.Log(commit) {
		return entry.Parent
	}
	return ""
}
