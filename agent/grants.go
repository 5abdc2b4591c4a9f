package agent

import (
	"errors"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

// forGrants goes by the journal for the hosts whose BMCs could not be read.
func forGrants(snapshot *engine.Snapshot) *engine.Snapshot {
	if slices.ContainsFunc(snapshot.Report.Hosts, func(host drift.HostReport) bool { return host.BMCError != "" }) {
		return snapshot.FromJournal()
	}
	return snapshot
}

// awaitedGrants also returns the hosts that may need a grant, and for which none can be given now.
func awaitedGrants(snapshot *engine.Snapshot) (grants []inventory.Grant, skipped []drift.HostReport) {
	for _, host := range snapshot.Report.Hosts {
		switch _, offered := snapshot.Offers[host.Name]; {
		case host.Grant != nil:
			grants = append(grants, *host.Grant)
		case offered, slices.Contains([]drift.Verdict{drift.Unknown, drift.Blocked, drift.Stuck, drift.Held}, host.Verdict):
			skipped = append(skipped, host)
		}
	}
	return grants, skipped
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
