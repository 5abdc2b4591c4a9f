package agent

import (
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/yamldoc"
	"github.com/metalsync/metalsync/inventory"
)

// nodeName turns a BareMetalHost's "namespace/name" into the name of its host and node.
func nodeName(typed string) string { return strings.Replace(typed, "/", "~", 1) }

// meantBy returns a test for the hosts that some names could mean.
func meantBy(names []string) func(*inventory.Host) bool {
	meant := map[string]bool{}
	for _, name := range names {
		meant[nodeName(name)] = true
	}
	return func(host *inventory.Host) bool {
		_, short, namespaced := strings.Cut(host.Name, "~")
		return meant[host.Name] || namespaced && meant[short]
	}
}

// find returns the host of a report that a person means by a name. A BareMetalHost may be named
// "namespace/name", or without its namespace where that is enough.
func find(report *drift.Report, name string) (*drift.HostReport, error) {
	if host := report.Host(nodeName(name)); host != nil {
		return host, nil
	}
	var names, candidates []string
	for _, host := range report.Hosts {
		names = append(names, host.Name)
		if strings.HasSuffix(host.Name, "~"+name) {
			candidates = append(candidates, host.Name)
		}
	}
	switch closest := yamldoc.Closest(name, names); {
	case len(candidates) == 1:
		return report.Host(candidates[0]), nil
	case len(candidates) > 1:
		return nil, kindError{fmt.Errorf("%q could be %s", name, strings.Join(candidates, " or ")), ErrAmbiguousName}
	case closest != "":
		return nil, kindError{fmt.Errorf("there is no host or node %q; did you mean %s?", name, closest), ErrNoSuchHost}
	}
	return nil, kindError{fmt.Errorf("there is no host or node %q", name), ErrNoSuchHost}
}
