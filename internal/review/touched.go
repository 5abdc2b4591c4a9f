package review

import (
	"maps"
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/inventory"
)

// touchedHosts names, in order, the hosts whose resolved declaration or grants differ. To clear a stale
// grant away touches no host, or the next plan would ask to wipe one that the change is not about.
func touchedHosts(before, after *inventory.Inventory, stale ...drift.StaleGrant) []string {
	touched := map[string]bool{}
	// Both are in order of name.
	for was, is := before.All(), after.All(); len(was)+len(is) > 0; {
		switch {
		case len(is) == 0 || len(was) > 0 && was[0].Name < is[0].Name:
			touched[was[0].Name], was = true, was[1:]
		case len(was) == 0 || was[0].Name > is[0].Name:
			touched[is[0].Name], is = true, is[1:]
		default:
			if !sameHost(was[0], is[0]) {
				touched[is[0].Name] = true
			}
			was, is = was[1:], is[1:]
		}
	}
	type grant struct{ host, token string }
	const inBefore, inAfter = 1, 2
	grants := map[grant]int{}
	for _, g := range before.Grants {
		grants[grant{g.Host, g.Token}] |= inBefore
	}
	for _, g := range after.Grants {
		grants[grant{g.Host, g.Token}] |= inAfter
	}
	for _, g := range staleAmong(before.Grants, stale) {
		grants[grant{g.Host, g.Token}] |= inAfter
	}
	for g, where := range grants {
		if where != inBefore|inAfter {
			touched[g.host] = true
		}
	}
	return slices.Sorted(maps.Keys(touched))
}

func staleAmong(grants []inventory.Grant, stale []drift.StaleGrant) []inventory.Grant {
	listed := make(map[drift.StaleGrant]bool, len(stale))
	for _, g := range stale {
		g.Status = ""
		listed[g] = true
	}
	return slices.DeleteFunc(slices.Clone(grants), func(g inventory.Grant) bool {
		return !listed[drift.StaleGrant{Host: g.Host, File: g.File, Line: g.Line}]
	})
}

// sameHost passes over where a host is declared, because paths mean nothing.
func sameHost(a, b *inventory.Host) bool {
	return a == b || reflect.DeepEqual(&a.Spec, &b.Spec) && maps.Equal(a.Labels, b.Labels) && sameProblems(a.Errors, b.Errors) &&
		hostfield.SameRenderings(a, b)
}

func sameProblems(a, b []inventory.Problem) bool {
	return slices.EqualFunc(a, b, func(p, q inventory.Problem) bool { return p.Message == q.Message })
}

func hostsByName(inv *inventory.Inventory) map[string]*inventory.Host {
	hosts := make(map[string]*inventory.Host, len(inv.Stable))
	for _, host := range inv.All() {
		hosts[host.Name] = host
	}
	return hosts
}
