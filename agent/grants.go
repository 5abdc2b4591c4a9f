package agent

import (
	"errors"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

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
			errs = append(errs, kindError{fmt.Errorf("%s waits for no grant: it is %s", host.Name, describe(host)), ErrNoGrantNeeded})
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
