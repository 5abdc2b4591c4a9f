package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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
	p := &profiles{res, map[string]*layer{}, map[string][]Problem{}, map[string]*lineage{}, map[string]string{}}
	for _, l := range declared {
		if first := p.byName[l.name]; first == nil {
			p.byName[l.name] = l
		} else if problems := res.declaredTwice(first, l); p.duplicates[l.name] == nil {
			p.duplicates[l.name] = problems
		}
	}
	for name, l := range p.byName {
		p.lineages[name] = &lineage{layers: []*layer{l}}
	}
	for _, l := range declared {
		if p.byName[l.name] == l {
			p.trace(p.lineages[l.name])
		}
	}
	return p
}

// trace adds the ancestors to a lineage that holds only its profile.
func (p *profiles) trace(line *lineage) {
	defer func() { slices.Reverse(line.layers) }()
	for l := line.layers[0]; ; {
		// One error is enough to tell each dependent host why it is blocked.
		if own := slices.Concat(p.duplicates[l.name], l.errors); len(own) > 0 {
			line.errors = append(line.errors, own[0])
		}
		name, at := l.profile()
		parent := p.byName[name]
		var problem Problem
		switch start := slices.Index(line.layers, parent); {
		case name == "":
			return
		case parent == nil:
			problem = p.dangling(l)
		case start >= 0:
			problem = l.problem(Error, at, "spec.profile: the profiles form a cycle: "+cycle(line.layers[start:]))
		case len(line.layers) == maxProfileDepth:
			problem = l.problem(Error, at, fmt.Sprintf("spec.profile: profiles are nested more than %d deep", maxProfileDepth))
		default:
			line.layers, l = append(line.layers, parent), parent
			continue
		}
		line.errors = append(line.errors, p.res.report(problem))
		return
	}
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
	if line := p.lineages[name]; line != nil {
		return line
	}
	return &lineage{errors: []Problem{p.res.report(p.dangling(host))}}
}

func (p *profiles) dangling(l *layer) Problem {
	name, line := l.profile()
	advice, known := p.advice[name]
	if !known && len(p.advice) < maxSuggestions {
		advice = suggest(name, slices.Sorted(maps.Keys(p.byName)))
		if i := slices.IndexFunc(p.res.Unparsed, func(f UnparsedFile) bool { return f.Ours }); advice == "" && i >= 0 {
			advice = "; it may be in " + p.res.Unparsed[i].Path + ", which could not be read in full"
		}
		p.advice[name] = advice
	}
	return l.problem(Error, line, "spec.profile: there is no Profile "+quote(name)+advice)
}
