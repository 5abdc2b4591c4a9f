package review

import (
	"context"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// maxProbes bounds the BMCs that are read for one head, and probeTimeout the time.
	maxProbes    = 200
	probeTimeout = time.Minute
)

// probes are the BMC readings that were made for one head.
type probes struct {
	done     bool
	readings engine.Probes
	of       map[string]inventory.BMC
}

func (r *Reviewer) probe(ctx context.Context, s *engine.Snapshot, hosts []*inventory.Host, p *probes) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	readings, err := s.Probe(ctx, hosts)
	if err != nil {
		r.o.Log.Warn("the BMCs of a pull request were not all read in time", "hosts", len(hosts), "error", err)
	}
	*p = probes{done: true, readings: readings, of: map[string]inventory.BMC{}}
	for _, host := range hosts {
		p.of[host.Name] = host.Spec.BMC
	}
}

// validFor drops the readings of hosts that a moved base has given another BMC.
func (p *probes) validFor(inv *inventory.Inventory) engine.Probes {
	for _, host := range inv.All() {
		if p.of[host.Name] != host.Spec.BMC {
			delete(p.readings, host.Name)
		}
	}
	return p.readings
}
