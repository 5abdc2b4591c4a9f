package compare

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// servesPool reports whether a pooled host's node is offered, is a tenant's, or is on its way between the two.
func servesPool(f *facts.Facts) bool {
	return OnOffer(f) || f.Tenant() && !f.State().Phase.In(provision.Idle, provision.Verifying) || f.PoolAtWork()
}

// OnOffer reports whether a node is in the state from which tenants deploy it.
func OnOffer(f *facts.Facts) bool {
	// Metal3 names a node "namespace~name", and keeps it manageable until it has a consumer.
	ofMetal3 := !f.Ours() && strings.Contains(f.Node.Name, "~")
	return f.Node.ProvisionState == provision.Available || ofMetal3 && f.Node.ProvisionState == provision.Manageable
}

// poolMachineFindings leaves out power, media and boot settings, which are the tenants' to choose.
// The rest does not come and go with their deployments, so it holds during one too.
func poolMachineFindings(f *facts.Facts) []drift.Finding {
	if f.Awaited || !provision.AtRest(f.Node) && !f.PoolAtWork() {
		return nil
	}
	return machineFindings(f, nil)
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
