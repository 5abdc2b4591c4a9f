package engine

import (
	"cmp"
	"context"
	"slices"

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
		if state := j.Records.Of(grant.Host).Disks; !elsewhere[grant.Host] && (state.Operating() || !state.Ended(grant.Token, terms)) {
			grants, named[grant.Host], machines[grant.Machine] = append(grants, grant), true, true
		}
	}
	if len(grants) == 0 {
		return nil, nil
	}
	for _, host := range d.hosts {
		record, known := j.Records[host.Name]
		if named[host.Name] || !known || slices.ContainsFunc(identity.Names(record, host), func(name string) bool { return machines[name] }) {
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
	if last == head || src.parentOf(head) == last {
		return nil, nil
	}
	grants, hosts := src.livingGrants(d, j)
	if len(hosts) == 0 {
		return nil, nil
	}
	versions := map[string][]facts.Version{}
	// A grant that the journal knows of may be older than a commit that lacks it.
	watched := slices.ContainsFunc(hosts, func(host *inventory.Host) bool { return j.Records.Of(host.Name).Disks.Watching() })
	_, err := src.walkBack(ctx, head, last, func(then *inventory.Inventory) bool {
		offers, formerly := facts.OffersOf(then.Grants), hostFinder(then)
		for _, host := range hosts {
			// A host whose file could not be parsed has not been called off.
			if was := formerly(host); was != nil || len(then.Unparsed) == 0 {
				versions[host.Name] = slices.Insert(versions[host.Name], 0, facts.Version{Host: was, Offers: offers})
			}
		}
		return watched || slices.ContainsFunc(grants, func(g inventory.Grant) bool { return slices.Contains(offers.ForHost(g.Host), g.Token) })
	})
	return versions, err
}

// readForgotten finds the requests that hosts had before the journal was rebuilt, if some record
// is still to be told of them. Otherwise a revert to one would repeat it.
func (src *source) readForgotten(ctx context.Context, j *journal.Journal) error {
	unseeded := func(host *inventory.Host) bool {
		return len(host.Errors) == 0 && !j.Records.Of(host.Name).Requests.Seeded
	}
	if j.Site.RebuiltAt == "" || src.forgottenIn == j.Site.Epoch || !slices.ContainsFunc(src.hosts, unseeded) {
		return nil
	}
	forgotten := map[string][]facts.Requests{}
	_, err := src.walkBack(ctx, src.commit, "", func(then *inventory.Inventory) bool {
		formerly := hostFinder(then)
		for _, host := range src.hosts {
			if was := formerly(host); was != nil {
				if had := (facts.Requests{Reboot: was.Spec.Reboot, Reinspect: was.Spec.Reinspect}); !slices.Contains(forgotten[host.Name], had) {
					forgotten[host.Name] = append(forgotten[host.Name], had)
				}
			}
		}
		return true
	})
	if err == nil {
		src.forgotten, src.forgottenIn = forgotten, j.Site.Epoch
	}
	return err
}

// walkBack visits each version of the inventory before head, back to the commit last or until visit returns false.
// It reports whether it came to last.
func (src *source) walkBack(ctx context.Context, head, last string, visit func(*inventory.Inventory) bool) (reached bool, _ error) {
	if err := src.o.Repo.Fetch(ctx, head); err != nil {
		return false, err
	}
	loader := inventory.Loader{Base: &src.loader, OnlyStable: true}
	var later string
	for commit, read := src.parentOf(head), 0; commit != "" && read < mostSkipped; commit = src.parentOf(commit) {
		tree, err := src.o.Repo.Tree(commit)
		if err != nil {
			return false, err
		}
		if hash, _ := tree.Hash(cmp.Or(src.o.Path, ".")); hash == "" || hash != later {
			later, read = hash, read+1
			if then, err := LoadInventory(&loader, tree, src.o.Path); err != nil || !visit(then) {
				return false, err
			}
		}
		if commit == last {
			return true, nil
		}
	}
	return false, nil
}

// hostFinder finds a host in an earlier inventory, where it may have had another name.
func hostFinder(then *inventory.Inventory) func(*inventory.Host) *inventory.Host {
	byName, byBMC := make(map[string]*inventory.Host, len(then.Stable)), map[string]*inventory.Host{}
	for _, host := range then.All() {
		byName[host.Name], byBMC[host.Address.Key()] = host, host
	}
	return func(host *inventory.Host) *inventory.Host {
		return cmp.Or(byName[host.Name], byBMC[host.Address.Key()])
	}
}

// parentOf is empty for a first commit, and for one that has not been fetched.
func (src *source) parentOf(commit string) string {
	for entry := range src.o.Repo.Log(commit) {
		return entry.Parent
	}
	return ""
}
