package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// resolver puts the documents of all files together.
type resolver struct {
	Inventory
	secrets map[secretName]*declaredSecret
	// withheld lists by name those secrets whose values are elsewhere.
	withheld  map[string][]*declaredSecret
	appliers  appliers
	templates templates
	// givenUp fails once nobody waits for the result. Each rendering is bounded, but a fleet has many.
	givenUp func() error
	// layers holds, for each host, what its spec is made of. The host's own document is last.
	layers [][]*layer
	// inherited holds each host's errors from before it is checked.
	inherited [][]Problem
	// found is the only part that a host's own checks change.
	found *problemList
	// clashes counts the values that two hosts have both claimed.
	clashes int
}

// problemList may have a problem many times, such as a profile's for each of its hosts.
type problemList struct{ problems []Problem }

// resolve fills in next.
func resolve(all *declarations, hidden *hiddenFiles, last, next *settledHosts, givenUp func() error) *Inventory {
	res := &resolver{found: &problemList{[]Problem{}}, appliers: indexAppliers(all.appliers), givenUp: givenUp}
	for _, problem := range all.problems {
		res.report(problem)
	}
	res.collectUnparsed(all.unparsed)
	res.collectSecrets(all.secrets)
	res.collectTemplates(all.templates)
	res.collectHosts(all)
	res.settleHosts(last, next)
	res.refuseLoginsInTemplates()
	if next.apart = last.apart && sameClaims(last.hosts, next.hosts); !next.apart {
		res.findSharedMachines()
		res.findSharedNetworks()
		next.apart = res.clashes == 0
	}
	res.findStaleChecksums()
	res.compareWithAppliers(all, hidden)
	res.collectGrants(all.grants)
	res.Promotions = all.promotions
	slices.SortFunc(res.found.problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), strings.Compare(a.Message, b.Message), cmp.Compare(a.Severity, b.Severity))
	})
	res.Problems = slices.Clone(slices.Compact(res.found.problems))
	return new(res.Inventory) // a copy, so that the resolver can be collected
}

func (res *resolver) report(problem Problem) Problem {
	res.found.problems = append(res.found.problems, problem)
	return problem
}

func (res *resolver) collectUnparsed(files []UnparsedFile) {
	ours := map[string]bool{}
	for _, file := range files {
		ours[file.Path] = ours[file.Path] || file.Ours
	}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		res.Unparsed = append(res.Unparsed, UnparsedFile{name, ours[name]})
	}
}

func (res *resolver) declaredTwice(first, second *layer) []Problem {
	at := func(l, other *layer) Problem {
		where := fmt.Sprintf("%s:%d", other.file, other.line)
		if other.renderedBy != l.renderedBy && other.renderedBy != "" {
			where += ", through " + other.renderedBy
		}
		return res.report(l.problem(Error, cmp.Or(l.nameLine, l.line), "duplicate name: also declared at "+where))
	}
	return []Problem{at(first, second), at(second, first)}
}

func (res *resolver) collectHosts(all *declarations) {
	profiles := newProfiles(res, all.profiles)
	slices.SortStableFunc(all.hosts, func(a, b *layer) int { return strings.Compare(a.name, b.name) })
	res.layers, res.inherited = make([][]*layer, 0, len(all.hosts)), make([][]Problem, 0, len(all.hosts))
	var first *layer
	for _, l := range all.hosts {
		if first != nil && first.name == l.name {
			errors := &res.inherited[len(res.inherited)-1]
			*errors = append(*errors, res.declaredTwice(first, l)...)
			continue
		}
		first = l
		inherited := profiles.of(l)
		res.layers = append(res.layers, append(slices.Clip(inherited.layers), l))
		res.inherited = append(res.inherited, slices.Concat(l.errors, inherited.errors))
	}
	for _, l := range all.firmware {
		res.attach(l)
	}
}

// attach puts a companion document between its host and the host's profile.
func (res *resolver) attach(l *layer) {
	i, found := res.find(l.name)
	if !found {
		res.report(l.problem(Warning, l.nameLine, "not acted on, because no host has this name and namespace"))
		return
	}
	layers := res.layers[i]
	res.inherited[i] = append(res.inherited[i], l.errors...)
	if twin := slices.IndexFunc(layers, func(other *layer) bool { return other.kind == l.kind }); twin >= 0 {
		res.inherited[i] = append(res.inherited[i], res.declaredTwice(layers[twin], l)...)
		return
	}
	res.layers[i] = slices.Insert(layers, len(layers)-1, l)
}

func (res *resolver) find(name string) (int, bool) {
	return slices.BinarySearchFunc(res.layers, name, func(layers []*layer, name string) int {
		return strings.Compare(layers[len(layers)-1].name, name)
	})
}

func (res *resolver) collectGrants(grants []Grant) {
	for _, grant := range grants {
		if _, found := res.find(grant.Host); !found {
			res.report(Problem{grant.File, grant.Line, Warning, "this grant is for " + quote(grant.Host) + ", which is not a declared host"})
		}
	}
	slices.SortStableFunc(grants, func(a, b Grant) int { return strings.Compare(a.Host, b.Host) })
	res.Grants = grants
}
