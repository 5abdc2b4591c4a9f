package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// IdentityOf returns what tells a machine from others. The machine may be nil.
func IdentityOf(machine *drift.Machine) journal.Identity {
	if machine == nil {
		return journal.Identity{}
	}
	return journal.Identity{Serial: machine.Serial, UUID: strings.ToLower(machine.UUID)}
}

func describeIdentity(id journal.Identity) string {
	var parts []string
	if id.Serial != "" {
		parts = append(parts, "serial "+id.Serial)
	}
	if id.UUID != "" {
		parts = append(parts, "UUID "+id.UUID)
	}
	return cmp.Or(strings.Join(parts, ", "), "no serial or UUID")
}

// mismatch is a machine that is not the one that the host means.
type mismatch struct {
	Cause
	finding drift.Finding
	edit    *drift.Edit
}

// checkIdentity returns nil unless the BMC shows another machine than the host's.
func (s *Situation) checkIdentity() *mismatch {
	if s.Machine == nil {
		return nil
	}
	spec, seen, pinned := s.spec(), IdentityOf(s.Machine), s.Record.Identity
	expected := journal.Identity{Serial: spec.Expect.Serial, UUID: spec.Expect.UUID}
	other := func(want journal.Identity, source string) *mismatch {
		return &mismatch{
			Cause:   Cause{IdentityMismatch, fmt.Sprintf("the BMC shows %s, but %s %s", describeIdentity(seen), source, describeIdentity(want))},
			finding: drift.Finding{Code: drift.FindingIdentity, Git: describeIdentity(want), BMC: describeIdentity(seen)},
			edit:    s.acceptance(),
		}
	}
	// A new board is accepted by naming a value in which it differs from the old one.
	vouched := expected.Serial != "" && expected.Serial == seen.Serial && pinned.Serial != seen.Serial ||
		expected.UUID != "" && expected.UUID == seen.UUID && pinned.UUID != seen.UUID
	switch {
	case expected.Contradicts(seen):
		return other(expected, "the host expects")
	case pinned.Contradicts(seen) && !vouched:
		return other(pinned, "this host was first seen with")
	case s.lacksBootMAC() && !s.serialVouches():
		macs := strings.Join(s.Machine.MACs, ", ")
		return &mismatch{
			Cause:   Cause{MACMismatch, fmt.Sprintf("the machine at this address has no NIC %s; it has %s", spec.BootMACAddress, macs)},
			finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: spec.BootMACAddress, BMC: macs},
		}
	}
	return nil
}

func (s *Situation) lacksBootMAC() bool {
	_, unread := s.Machine.Unread[drift.PartNICs]
	mac := s.spec().BootMACAddress
	return mac != "" && !unread && len(s.Machine.MACs) > 0 && !slices.Contains(s.Machine.MACs, mac)
}

func (s *Situation) serialVouches() bool {
	return s.spec().Expect.Serial != "" && s.spec().Expect.Serial == s.Machine.Serial
}

// acceptance is the edit that takes the machine at the host's address for the host's own.
func (s *Situation) acceptance() *drift.Edit {
	spec, seen := s.spec(), IdentityOf(s.Machine)
	set := map[string]string{}
	if seen.Serial != "" && seen.Serial != spec.Expect.Serial {
		set["expect.serial"] = seen.Serial
	}
	serialIsNew := seen.Serial != "" && seen.Serial != s.Record.Identity.Serial
	if seen.UUID != "" && seen.UUID != spec.Expect.UUID && (spec.Expect.UUID != "" || !serialIsNew) {
		set["expect.uuid"] = seen.UUID
	}
	if s.lacksBootMAC() {
		set["bootMACAddress"] = s.Machine.MACs[0]
	}
	return &drift.Edit{Set: set}
}

// pin records the identity of a machine that has passed checkIdentity.
func (s *Situation) pin(machine *drift.Machine) {
	r, seen := &s.Record, IdentityOf(machine)
	if !r.Identity.Contradicts(seen) {
		r.Identity = journal.Identity{Serial: cmp.Or(r.Identity.Serial, seen.Serial), UUID: cmp.Or(r.Identity.UUID, seen.UUID)}
		return
	}
	r.Identity, r.Operation = seen, nil
	if r.Contents.Kind != journal.Deployed {
		// It may be another machine altogether, whose disks nobody has given up.
		s.forgetContents()
		r.Contents.InUse = machine.Power() != "off"
	}
}

// pointsAtHostsBMC reports whether Ironic would act on the machine that we read.
func (s *Situation) pointsAtHostsBMC() bool {
	return bmcOf(nodespec.NodeAddress(s.Node)).Same(bmcOf(s.Host.Address))
}
