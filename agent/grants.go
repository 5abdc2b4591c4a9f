package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

// Grants returns the grants that the named hosts wait for, or with no names all that any host
// waits for. A named host may also have drift that only a reimage would mend. If one has neither,
// the error says so and no grant is returned. dir is as for Plan, and names are as for Explain.
func (a *Agent) Grants(ctx context.Context, dir string, hosts ...string) ([]inventory.Grant, error) {
	snapshot, err := a.plan(ctx, dir, hosts)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		return awaitedGrants(snapshot.Report), nil
	}
	return namedGrants(snapshot, hosts)
}

func awaitedGrants(report *drift.Report) []inventory.Grant {
	var grants []inventory.Grant
	for i := range report.Hosts {
		if grant := report.Hosts[i].Grant; grant != nil {
			grants = append(grants, *grant)
		}
	}
	return grants
}

func namedGrants(snapshot *engine.Snapshot, names []string) ([]inventory.Grant, error) {
	var grants []inventory.Grant
	var errs []error
	// Two names may mean one host.
	seen := map[*drift.HostReport]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		host, err := find(snapshot.Report, name)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		switch offer, offered := snapshot.Offers[host.Name]; {
		case seen[host]:
		case offered:
			grants = append(grants, offer)
		case host.Grant != nil:
			grants = append(grants, *host.Grant)
		default:
			errs = append(errs, fmt.Errorf("%s waits for no grant: it is %s", host.Name, describe(host)))
		}
		seen[host] = true
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return grants, nil
}

func describe(host *drift.HostReport) string {
	if host.Reason == "" {
		return string(host.Verdict)
	}
	text := fmt.Sprintf("%s (%s: %s)", host.Verdict, host.Reason, host.Message)
	if host.Remedy != "" {
		text += ". " + host.Remedy
	}
	return text
}
