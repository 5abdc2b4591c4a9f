package track

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// observeRescue notes whether a rescue is ours to end. The mark outlasts a node that is lost or
// comes from a backup, since the machine then runs the ramdisk under a node that says active. The
// record's clock must still be that of the last reading. ourVerb is nil unless one explains the state.
func observeRescue(f *facts.Facts, ourVerb *journal.Pending) {
	r := &f.Record
	switch {
	case f.InRescue():
		asked := ourVerb != nil && ourVerb.Action == drift.Rescue || f.WantsRescue()
		r.Service.Rescued = f.Ours() && !f.Tenant() && (r.Service.Rescued || asked)
	case !r.Service.Rescued:
	case provision.Named(r.Clock.State).Phase == provision.Rescuing, r.Watch.Rewound, !f.HoldsSystem() && !r.Node.Lost(),
		f.FreshPower() == "off" && f.HoldsSystem() && !facts.LiveISOLostToRescue(f):
		r.Service.Rescued = false
	}
}
