package track

import (
	"maps"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/inventory"
)

// observeTokens notes which requests are new. Those that a host has when it is first seen, that it
// has had before, or that cannot apply to it, ask for nothing.
func observeTokens(f *facts.Facts) {
	r, requests, spec := &f.Record, &f.Record.Requests, f.Spec()
	if !requests.Seeded {
		for _, had := range f.Forgotten {
			requests.Serve("reboot", had.Reboot)
			requests.Serve("reinspect", had.Reinspect)
		}
	}
	if !r.Node.Owned || !requests.Seeded {
		if !requests.Seeded && requests.Reboot != spec.Reboot {
			// A restored journal still knows the value of its own time.
			requests.Serve("reboot", requests.Reboot)
		}
		if !requests.Seeded {
			presumeRAID(f)
		}
		requests.Seeded, requests.Reboot, r.Inspection.Token = true, spec.Reboot, spec.Reinspect
		if !r.Inspection.Owed() && f.Node != nil {
			assumeHardware(r, spec, f.Node)
		}
	}
	if requests.Reboot != spec.Reboot {
		requests.Serve("reboot", requests.Reboot)
		cannotApply := !f.HoldsSystem() && r.Node.Presence != journal.LostRunning || drift.WantedPower(spec) == "off" || f.WantsRescue()
		// A machine that has been shut down is still to be started.
		served := requests.WasServed("reboot", spec.Reboot) && r.Restart.Shutdown != journal.Hard
		if spec.Reboot == "" || cannotApply || served {
			requests.Reboot = spec.Reboot
		}
	}
	if r.Inspection.Token == spec.Reinspect || f.Node == nil {
		return
	}
	if !r.Inspection.Requested() {
		requests.Serve("reinspect", r.Inspection.Token)
	}
	if spec.Reinspect != "" && !requests.WasServed("reinspect", spec.Reinspect) {
		r.Inspection.Request(spec.Reinspect, f.Node)
	} else if r.Inspection.Token = spec.Reinspect; r.Inspection.Requested() {
		r.Inspection.End()
	}
}

// assumeHardware takes the word of a node that is not ours for what was built and flashed on it.
func assumeHardware(r *journal.Record, spec *inventory.Spec, node *drift.Node) {
	if raid := nodespec.RAIDOf(spec); raid != nil && raid.WasBuiltOn(node) {
		r.RAID = hostfield.RAID(spec)
	}
	if flashes := goal.Flashes(spec.FirmwareVersions); !maps.Equal(flashes, r.Flashed) {
		r.Flashed = flashes
	}
}
