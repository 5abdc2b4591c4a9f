package compare

import (
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/ports"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// networkFindings compares the declared NICs with the node's ports, the BMC's list and LLDP.
func networkFindings(f *facts.Facts) (findings []drift.Finding) {
	if f.Spec().State.Ends() {
		return nil
	}
	for _, change := range ports.Changes(f) {
		if f.Ours() || f.Spec().Network != nil {
			findings = append(findings, drift.Finding{Code: drift.FindingPort, Field: reason.Clip(change.Subject), Git: reason.Clip(change.Want), Ironic: reason.Clip(change.Have)})
		}
	}
	if !ports.Recabled(f) {
		findings = append(findings, ports.Miscabled(f)...)
	}
	return append(findings, missingNICs(f)...)
}

func missingNICs(f *facts.Facts) (findings []drift.Finding) {
	for name, nic := range f.Spec().Network.NICs() {
		if ports.Lacks(f, nic) {
			findings = append(findings, drift.Finding{Code: drift.FindingNIC, Field: name, Git: nic.MACAddress, BMC: strings.Join(f.Machine.HostMACs(), ", ")})
		}
	}
	return findings
}

// MissingNICRemedy is for a declared NIC that the BMC does not list.
const MissingNICRemedy = "Correct its macAddress, or check that the card is seated. If this BMC never lists that NIC, give it unlisted: true."

// lacksNIC stops a deployment whose system would come up without its network, or is zero.
func lacksNIC(f *facts.Facts) reason.Status {
	if f.Machine == nil || f.Spec().Network == nil {
		return reason.Status{}
	}
	if f.Machine.Unread[drift.PartNICs] != "" && !f.Machine.Refusals[drift.PartNICs].Lasts() {
		return UnreadPart(f.Machine, drift.PartNICs)
	}
	missing := missingNICs(f)
	if len(missing) == 0 {
		return reason.Status{}
	}
	status := reason.Because(drift.ReasonMACMismatch, "it is not deployed, because the BMC lists no NIC %s for %s; it has %s", missing[0].Git, missing[0].Field, missing[0].BMC)
	status.Remedy = MissingNICRemedy
	return status
}
