package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// mostSkipped bounds the earlier versions of the inventory that are read.
const mostSkipped = 50

// livingGrants returns the grants that may yet be spent or are being, with the hosts of this site
// that they may be for. A host that has no record may have been renamed since.
func (src *source) livingGrants(d *declared, j *journal.Journal) (grants []inventory.Grant, hosts []*inventory.Host) {
	terms, elsewhere := src.o.Policy.GrantsAt(src.o.Now()), map[string]bool{}
	for _, host := range d.others {
		elsewhere[host.Name] = true
	}
	named, machines := map[string]bool{}, map[string]bool{}
	for _, grant := range d.inventory.Grants {
		if state := j.Records[grant.Host].Disks; !elsewhere[grant.Host] && (state.Operating() || !state.Ended(grant.Token, terms)) {
			grants, named[grant.Host], machines[grant.Machine] = append(grants, grant), true, true
		}
	}
	if len(grants) == 0 {
		return nil, nil
	}
	for _, host := range d.hosts {
		record, known := j.Records[host.Name]
		if named[host.Name] || !known || machines[identity.Name(&record, host)] {
			hosts = append(hosts, host)
		}
	}
	return grants, hosts
}

// readSkipped returns how the hosts that have grants were declared in the commits since the last
// one that we acted on, by name. A change may have been called off in one of them.
func (src *source) readSkipped(ctx context.Context, d *declared, store *journalStore) (map[string][]facts.Version, error) {
	j := store.latest()
	head, last := d.commit, cmp.Or(store.decided, j.Site.Commit)
	grants, hosts := src.livingGrants(d, j)
	if len(hosts) == 0 || last == head || src.parentOf(head) == last {
		return nil, nil
	}
	if err := src.o.Repo.Fetch(ctx, head); err != nil {
		return nil, err
	}
	versions, loader := map[string][]facts.Version{}, &inventory.Loader{}
	// A grant that the journal knows of may be older than a commit that lacks it.
	watched := slices.ContainsFunc(hosts, func(host *inventory.Host) bool { return j.Records[host.Name].Disks.Watching() })
	var later string
	for commit, read := src.parentOf(head), 0; commit != "" && read < mostSkipped; commit = src.parentOf(commit) {
		tree, err := src.o.Repo.Tree(commit)
		if err != nil {
			return nil, err
		}
		if hash, _ := tree.Hash(cmp.Or(src.o.Path, ".")); hash == "" || hash != later {
			later, read = hash, read+1
			if granted, err := src.addVersion(versions, loader, tree, grants, hosts); err != nil || !granted && !watched {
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
func (src *source) addVersion(versions map[string][]facts.Version, loader *inventory.Loader, tree *gitrepo.Tree, grants []inventory.Grant, hosts []*inventory.Host) (bool, error) {
	then, err := LoadInventory(loader, tree, src.o.Path)
	if err != nil {
		return false, err
	}
	byName, byBMC, offers := make(map[string]*inventory.Host, len(then.Hosts)), map[string]*inventory.Host{}, facts.OffersOf(then.Grants)
	for i := range then.Hosts {
		host := &then.Hosts[i]
		byName[host.Name], byBMC[host.Address.Key()] = host, host
	}
	for _, host := range hosts {
		// A host whose file could not be parsed has not been called off.
		if was := cmp.Or(byName[host.Name], byBMC[host.Address.Key()]); was != nil || len(then.Unparsed) == 0 {
			versions[host.Name] = slices.Insert(versions[host.Name], 0, facts.Version{Host: was, Offers: offers})
		}
	}
	return slices.ContainsFunc(grants, func(grant inventory.Grant) bool { return slices.Contains(offers["host "+grant.Host], grant.Token) }), nil
}

// parentOf is empty for a first commit, and for one that has not been fetched.
func (src *source) parentOf(commit string) string {
	for entry := range src.o.Repo.Log(commit) {
		return entry.Parent
	}
	return ""
}
