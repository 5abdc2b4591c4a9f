package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

const (
	maxProfileDepth = 32
	// maxSuggestions bounds the search for misspelt profiles, each of which reads every name.
	maxSuggestions = 100
)

// lineage is a profile with its ancestors, the eldest first.
type lineage struct {
	layers []*layer
	errors []Problem
}

// profiles resolves each name once, however many hosts use it.
type profiles struct {
	res        *resolver
	byName     map[string]*layer
	duplicates map[string][]Problem
	lineages   map[string]*lineage
	advice     map[string]string
}

func newProfiles(res *resolver, declared []*layer) *profiles {
	p := &profiles{
		res:        res,
		byName:     map[string]*layer{},
		duplicates: map[string][]Problem{},
		lineages:   map[string]*lineage{},
		advice:     map[string]string{},
	}
	for _, l := range declared {
		first := p.byName[l.name]
		if first == nil {
			p.byName[l.name] = l
			continue
		}
		p.duplicates[l.name] = append(p.duplicates[l.name], res.declaredTwice(first, l)...)
	}
	res.Profiles = slices.Sorted(maps.Keys(p.byName))
	for _, l := range declared {
		if p.byName[l.name] == l {
			p.lineages[l.name] = p.trace(l)
		}
	}
	return p
}

// trace follows a profile to its eldest ancestor, or to the first broken link.
func (p *profiles) trace(profile *layer) *lineage {
	found := &lineage{}
	for l := profile; l != nil; {
		found.layers = append(found.layers, l)
		// One error is enough to tell each dependent host why it is blocked.
		if duplicates := p.duplicates[l.name]; len(duplicates) > 0 {
			found.errors = append(found.errors, duplicates[0])
		} else if len(l.errors) > 0 {
			found.errors = append(found.errors, l.errors[0])
		}
		parent, problem := p.parent(found.layers)
		if problem != nil {
			found.errors = append(found.errors, p.res.report(*problem))
		}
		l = parent
	}
	slices.Reverse(found.layers)
	return found
}

// parent returns what the last profile of a chain builds on, if anything.
func (p *profiles) parent(chain []*layer) (*layer, *Problem) {
	l := chain[len(chain)-1]
	name, line := l.profile()
	parent := p.byName[name]
	switch start := slices.Index(chain, parent); {
	case name == "":
		return nil, nil
	case parent == nil:
		return nil, new(p.dangling(l))
	case start >= 0:
		return nil, new(l.problem(Error, line, "spec.profile: the profiles form a cycle: "+cycle(chain[start:])))
	case len(chain) == maxProfileDepth:
		return nil, new(l.problem(Error, line, fmt.Sprintf("spec.profile: profiles are nested more than %d deep", maxProfileDepth)))
	}
	return parent, nil
}

func cycle(layers []*layer) string {
	var names []string
	for _, l := range layers {
		names = append(names, quote(l.name))
	}
	return strings.Join(append(names, names[0]), " -> ")
}

// of returns what a host inherits.
func (p *profiles) of(host *layer) *lineage {
	name, _ := host.profile()
	if name == "" {
		return &lineage{}
	}
	if found := p.lineages[name]; found != nil {
		return found
	}
	return &lineage{errors: []Problem{p.res.report(p.dangling(host))}}
}

func (p *profiles) dangling(l *layer) Problem {
	name, line := l.profile()
	advice, known := p.advice[name]
	if !known && len(p.advice) < maxSuggestions {
		advice = yamldoc.Suggest(name, slices.Sorted(maps.Keys(p.byName)))
		if i := slices.IndexFunc(p.res.Unparsed, func(f UnparsedFile) bool { return f.Ours }); advice == "" && i >= 0 {
			advice = "; it may be in " + p.res.Unparsed[i].Path + ", which could not be read in full"
		}
		p.advice[name] = advice
	}
	return l.problem(Error, line, "spec.profile: there is no Profile "+quote(name)+advice)
}
