package identity

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// FallBack returns why a host's BMC counts as unread, or nil. One whose TLS only Ironic can speak is
// no witness, as with IPMI. But a machine that we have read before stays unread: the change may mean
// another machine at its address, and its grants were given on evidence that is now gone.
func FallBack(f *facts.Facts) *reason.Status {
	if !f.OldTLS || f.Unreadable == nil {
		return f.Unreadable
	}
	if !ReadBefore(f) {
		return nil
	}
	status := *f.Unreadable
	status.Remedy = "This BMC could be read before. Check that the address still leads to it, and enable an ECDHE cipher suite with AES-GCM on it. " +
		"To do without its evidence, give the host an ipmi:// address."
	return &status
}

// ReadBefore reports whether the journal, or the node's tag, says which machine a host's BMC showed.
func ReadBefore(f *facts.Facts) bool {
	r := &f.Record
	tagged := f.Tag != nil && f.Tag.Identity != journal.Identity{}
	return r.Identity != (journal.Identity{}) || len(r.MACs) > 0 || r.Watch.Nameless || tagged
}

// unprovenMove stops a host at a new address at which only the NICs could tell its machine from a
// twin, and the BMC shows none.
func unprovenMove(f *facts.Facts) *Mismatch {
	m, r := f.Machine, &f.Record
	failed := m.Unread[drift.PartNICs] != "" && !m.Refusals[drift.PartNICs].Lasts()
	asked := slices.Contains(hostfield.Parts(f.Spec()), drift.PartNICs)
	if !readdressed(f) || len(r.MACs) == 0 || len(MACs(m)) > 0 || !asked ||
		uuidOnly(r.Identity).Matches(Of(m)) || SerialVouches(f) && !failed {
		return nil
	}
	status := reason.Because(drift.ReasonIdentityMismatch, "the BMC at its new address shows no NICs, so it may be another machine than the one at %s", r.BMC.Endpoint)
	if unread := m.Unread[drift.PartNICs]; unread != "" {
		status.Message += ": " + unread
	}
	status.Remedy = "Correct bmc.address: machines can share a serial. If it is right and the BMC never lists NICs, set expect.serial."
	return &Mismatch{Status: status, Finding: drift.Finding{Code: drift.FindingIdentity, Field: "macs", Git: r.MACs[0], BMC: "none"}}
}
