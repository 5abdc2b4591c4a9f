package report

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// lastWithoutMediaRescue is the API of Ironic 29, the newest that is known to refuse a rescue through Redfish.
const lastWithoutMediaRescue = 96

// rescueWarnings say what Ironic's validation does not, or only once the node has a rescue interface.
func rescueWarnings(f *facts.Facts) []string {
	if !f.WantsRescue() || !f.HoldsSystem() {
		return nil
	}
	switch boot := f.Node.Interfaces["boot"]; {
	case f.Node.ProvisionState == provision.Rescue:
		return []string{"it is in rescue, and its own system does not run"}
	case !strings.Contains(boot, "redfish"):
	case f.Capabilities.Microversion <= lastWithoutMediaRescue && !f.InRescue():
		return []string{"Ironic 29 and older refuse to rescue through " + boot + ", and the host then stays as it is"}
	case !nodespec.NamesRescueRamdisk(f.Node):
		return []string{"its node names no rescue ramdisk; unless the conductor has a default, the rescue fails and leaves the machine off"}
	}
	return nil
}

// recoveryWarnings say what has become of the incident's one recover hook.
func recoveryWarnings(f *facts.Facts) []string {
	r := f.Record.Recovery
	if r == nil || r.Open() && f.Sending {
		return nil
	}
	const notAgain = "; it is not run again for this incident"
	switch at := r.At.UTC().Format(time.RFC3339); {
	case r.At.IsZero():
		return []string{"the recover hook may have run before the journal was lost or restored" + notAgain}
	case r.Open():
		return []string{"the recover hook began at " + at + ", and the agent stopped before it had ended" + notAgain}
	case r.Failure != "":
		return []string{"at " + at + " " + r.Failure + notAgain}
	default:
		return []string{"the recover hook ran at " + at + notAgain}
	}
}
