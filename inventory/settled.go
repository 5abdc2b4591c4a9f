package inventory

import (
	"reflect"
	"runtime"
	"slices"

	"github.com/metalsync/metalsync/internal/parallel"
)

// settledHosts is what one load worked out for each host by itself, which the next need not repeat.
// It never changes.
type settledHosts struct {
	// context holds the files with something, such as a secret, that the checks of any host may read.
	context []contextFile
	// unparsed is named in the error of a host whose template is missing.
	unparsed []UnparsedFile
	// hosts is in order of name.
	hosts []*settledHost
	// apart is set if no two hosts claim one machine, NIC, switch port or address.
	apart bool
}

// contextFile is leftOut while its directory has a kustomization that does not list it.
type contextFile struct {
	declared *declarations
	leftOut  bool
}

type settledHost struct {
	// layers and inherited, its errors until then, are what it was made from.
	layers    []*layer
	inherited []Problem
	host      *Host
	problems  []Problem
}

// isContext reports whether a file declares more than reaches a host through its layers and errors.
func (d *declarations) isContext() bool {
	rest := *d
	rest.hosts, rest.profiles, rest.firmware, rest.grants, rest.promotions, rest.problems, rest.unparsed = nil, nil, nil, nil, nil, nil, nil
	return !reflect.ValueOf(&rest).Elem().IsZero()
}

// settleHosts merges and checks each host. It fills in next, and takes what it can from last.
func (res *resolver) settleHosts(last, next *settledHosts) {
	next.unparsed = res.Unparsed
	sameContext, earlier := slices.Equal(last.context, next.context) && slices.Equal(last.unparsed, next.unparsed), last.hosts
	next.hosts, res.Stable = make([]*settledHost, len(res.layers)), make([]*Host, len(res.layers))
	var changed []int
	for i, layers := range res.layers {
		name := layers[len(layers)-1].name
		for len(earlier) > 0 && earlier[0].host.Name < name {
			earlier = earlier[1:]
		}
		if len(earlier) > 0 && earlier[0].host.Name == name {
			next.hosts[i] = earlier[0]
		}
		if h := next.hosts[i]; h == nil || !sameContext || !slices.Equal(h.layers, layers) || !slices.Equal(h.inherited, res.inherited[i]) {
			changed = append(changed, i)
		}
	}
	parallel.Each(len(changed), runtime.GOMAXPROCS(0), func(n int) { next.hosts[changed[n]] = res.settleHost(changed[n], next.hosts[changed[n]]) })
	for i, h := range next.hosts {
		res.Stable[i] = h.host
		for _, problem := range h.problems {
			res.report(problem)
		}
	}
}

// settleHost keeps the address of a host that comes out as it was. was may be nil.
func (res *resolver) settleHost(i int, was *settledHost) *settledHost {
	h, own := &settledHost{layers: res.layers[i], inherited: slices.Clip(res.inherited[i])}, *res
	l := h.layers[len(h.layers)-1]
	h.host = &Host{Name: l.name, File: l.file, Line: l.line, Labels: l.labels, Namespace: l.namespace, Errors: h.inherited}
	res.Stable[i], own.found = h.host, &problemList{}
	own.checker(i).settle()
	h.host.Errors, h.problems = slices.Clip(h.host.Errors), own.found.problems
	if was != nil && reflect.DeepEqual(was.host, h.host) {
		h.host = was.host
	}
	return h
}

// amend is for an error that comes of another host. It goes into a copy, since other loads share the settled one.
func (res *resolver) amend(i int) *checker {
	res.Stable[i] = new(*res.Stable[i])
	return res.checker(i)
}
