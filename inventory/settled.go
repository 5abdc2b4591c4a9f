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
	next.hosts = make([]*settledHost, len(res.Hosts))
	var changed []int
	for i := range res.Hosts {
		for len(earlier) > 0 && earlier[0].host.Name < res.Hosts[i].Name {
			earlier = earlier[1:]
		}
		if len(earlier) > 0 && earlier[0].host.Name == res.Hosts[i].Name {
			next.hosts[i] = earlier[0]
		}
		if h := next.hosts[i]; h == nil || !sameContext || !slices.Equal(h.layers, res.layers[i]) || !slices.Equal(h.inherited, res.Hosts[i].Errors) {
			changed = append(changed, i)
		}
	}
	parallel.Each(len(changed), runtime.GOMAXPROCS(0), func(n int) { next.hosts[changed[n]] = res.settleHost(changed[n], next.hosts[changed[n]]) })
	for i, h := range next.hosts {
		res.Hosts[i] = *h.host
		for _, problem := range h.problems {
			res.report(problem)
		}
	}
}

// settleHost keeps the address of a host that comes out as it was. was may be nil.
func (res *resolver) settleHost(i int, was *settledHost) *settledHost {
	h, own := &settledHost{layers: res.layers[i], inherited: slices.Clip(res.Hosts[i].Errors)}, *res
	own.found = &problemList{}
	own.checker(i).settle()
	host := &res.Hosts[i]
	host.Errors, h.problems = slices.Clip(host.Errors), own.found.problems
	if was != nil && reflect.DeepEqual(was.host, host) {
		h.host = was.host
	} else {
		h.host = new(*host)
	}
	return h
}

// stable returns the hosts at their lasting addresses. One that another host has given an error has none.
func (s *settledHosts) stable(hosts []Host) []*Host {
	stable := make([]*Host, len(hosts))
	for i, h := range s.hosts {
		if stable[i] = h.host; len(hosts[i].Errors) != len(h.host.Errors) {
			stable[i] = new(hosts[i])
		}
	}
	return stable
}
