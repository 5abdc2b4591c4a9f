package compare

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// servesPool reports whether a pooled host's node is offered, is a tenant's, or is on its way between the two.
func servesPool(f *facts.Facts) bool {
	state := f.Node.ProvisionState
	// Metal3 leaves its free hosts manageable.
	return state == provision.Available || f.Tenant() || f.PoolAtWork() || state == provision.Manageable && !f.Ours()
}

// poolMachineFindings leaves out power, media and boot settings, which are the tenants' to choose.
// The rest does not come and go with their deployments, so it holds during one too.
func poolMachineFindings(f *facts.Facts) []drift.Finding {
	if f.Awaited || !provision.AtRest(f.Node) && !f.PoolAtWork() {
		return nil
	}
	return drift.CompareMachine(f.Host, nil, f.Machine)
}

// FixedWhenIdle returns the findings that a step can fix once no tenant has the machine.
func FixedWhenIdle(f *facts.Facts) []drift.Finding {
	return slices.DeleteFunc(Findings(f), func(finding drift.Finding) bool {
		if finding.Code == drift.FindingFirmware {
			return len(goal.FirmwareUpdates(f)) == 0
		}
		return !slices.Contains([]string{
			drift.FindingField, drift.FindingPort, drift.FindingBIOS, drift.FindingBIOSPending, drift.FindingRAID, drift.FindingToken,
		}, finding.Code)
	})
}
