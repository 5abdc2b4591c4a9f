package track

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// ranToItsEnd reports whether a manageable node shows that our cleaning was taken and finished. One that
// failed or was aborted, and that someone then made manageable, has an error or still lists its steps.
func ranToItsEnd(p *journal.Pending, node *drift.Node) bool {
	return (p.Accepted || len(p.Ran) > 0) && node.LastError == "" && len(node.CleanSteps) == 0
}

// drivesAfter returns the BMC's list once an erasure has ended, and false while that is on its way.
// Over those hours a drive can die or be swapped, and the ramdisk says nothing of one that it did not find.
func drivesAfter(f *facts.Facts) (goal.Drives, bool) {
	p := f.Record.Pending
	if p == nil || p.Erasure == nil || f.Node == nil || f.Node.ProvisionState != provision.Manageable || !changedSince(f.Node, p.State, p.Stamp) {
		return goal.Drives{}, true
	}
	if !f.Declared() || f.Machine == nil {
		return goal.Drives{}, !f.Awaited
	}
	answer, known := f.Answer(facts.Question{Topic: facts.AboutDrives, Key: "after " + p.At.String()})
	return goal.Drives{Listed: answer.Disks, Supposed: answer.Key == ""}, known
}

func hasDrivesAfter(f *facts.Facts) bool {
	_, known := drivesAfter(f)
	return known
}

// observeErasure is for an erase_devices that has ended well. What that proves depends on the settings
// that the conductor gave the ramdisk, which no request shows beforehand.
func observeErasure(f *facts.Facts, e journal.Erasure, after goal.Drives) {
	s := f.Node.Erasing
	// The ramdisk then formats an NVMe device or fails. An ATA drive that cannot erase itself is overwritten instead.
	c := &journal.ErasureCheck{Erasure: e, Overwrite: describeOverwrite(s), Formats: s.NVMe && !s.FallsBack, Doubt: after.ChangeSince(&e)}
	hadSerials := slices.ContainsFunc(e.Expected, func(d journal.ErasedDrive) bool { return d.Serial != "" })
	if hadSerials && len(after.Serials()) == 0 && !after.Supposed {
		c.Drives += "; it did not list them afterwards, so a swap meanwhile shows only where an inspection afterwards gives serials"
	} else if e.Earlier != nil && f.Declared() && len(goal.Unaccepted(f, e.Earlier.Missing)) == 0 {
		c.Comparison = e.Earlier
	}
	switch {
	case c.Doubt != "":
	case s == (drift.EraseSettings{}):
		c.Doubt = "the node does not show how the conductor had the disks erased"
	case s.SkipsReadOnly:
		c.Doubt = "with the conductor's erase_skip_read_only, a disk that takes no writes is skipped"
	case s.RandomPasses == 0 && !s.Zeros:
		c.Doubt = "with the conductor's shred_random_overwrite_iterations at 0 and shred_final_overwrite_with_zeros off, nothing is overwritten"
	}
	if f.Record.ErasureCheck = c; c.Doubt != "" {
		doubtErasure(f, c, c.Doubt)
	}
}

func doubtErasure(f *facts.Facts, c *journal.ErasureCheck, why string) {
	f.Record.Fail(failure(f, drift.ReasonEraseUnconfirmed, goal.NoProof(c, why)))
}

// observeInspection is for one of ours that has ended well. Ironic also stores the BMC's own list as an inventory.
func observeInspection(f *facts.Facts, p *journal.Pending) {
	if c, at := f.Record.ErasureCheck, f.Node.InspectionFinishedAt; c.Open() && goal.InspectsByRamdisk(f.Node) && !at.Before(p.Stamp) {
		inspected := *c
		inspected.InspectedAt, f.Record.ErasureCheck = at.UTC(), &inspected
	}
}

// observeErasureCheck lets an erasure count once each drive is confirmed, or named in unconfirmedDrives.
func observeErasureCheck(f *facts.Facts) {
	r := &f.Record
	if r.ErasureCheck == nil {
		return
	}
	if !f.Contents().Sanitising() {
		// A lesser erasure reaches no more drives, which the record of the retirement must say.
		if r.ErasureCheck.Comparison == nil || f.Spec().State != inventory.Retired {
			r.ErasureCheck = nil
		}
		return
	}
	if r.ErasureCheck.Doubt != "" {
		return
	}
	c := *r.ErasureCheck
	if c.Open() && len(c.Expected) > 0 {
		c.Comparison = comparison(f)
	}
	switch {
	case len(goal.Unaccepted(f, c.Unconfirmed())) == 0:
		if r.Trouble.Stage == drift.ReasonEraseUnconfirmed || r.Trouble.Stage == drift.ReasonInspectFailed {
			r.RenewAttempts()
		}
		r.ErasureCheck = nil
		sanitised(f, &c)
	case c.Comparison != r.ErasureCheck.Comparison:
		r.ErasureCheck = &c
		doubtErasure(f, &c, c.Comparison.Why)
	}
}

func describeOverwrite(s drift.EraseSettings) string {
	passes := "zeros"
	if s.RandomPasses > 0 {
		passes = phrase.Plain.Number(s.RandomPasses) + phrase.Agree(s.RandomPasses, " random pass", " random passes")
		if s.Zeros {
			passes += ", then zeros"
		}
	}
	text := "each disk that the ramdisk found was overwritten (" + passes + ")"
	if s.NVMe || s.ATA {
		text += " or erased by its own firmware, and Ironic does not say which"
	}
	return text
}

// comparison returns nil while the inspection is yet to be made or read.
func comparison(f *facts.Facts) *journal.DriveComparison {
	if goal.InspectedSinceErasure(f) {
		compared, _ := goal.CompareDrives(f)
		return compared
	}
	if f.Node == nil || f.Record.Pending != nil {
		return nil
	}
	if _, err := goal.RamdiskInspection(f); err != nil {
		return goal.Unchecked(f, err.Error())
	}
	return nil
}

func sanitised(f *facts.Facts, c *journal.ErasureCheck) {
	compared := cmp.Or(c.Comparison, &journal.DriveComparison{})
	method, how := inventory.EraseFull, c.Overwrite
	if c.AllNVMe && c.Formats && !compared.OtherKinds {
		method, how = inventory.EraseSecure, "each NVMe drive was formatted with secure erase, with no fallback"
	}
	text := []string{string(method) + ", by " + disks.FullErase + ": " + how}
	if drives := c.Unconfirmed(); len(drives) > 0 {
		text = append(text, "not confirmed, as unconfirmedDrives accepts, and so may still hold data: "+goal.NameDrives(drives))
	}
	if compared.Found != "" {
		text = append(text, compared.Found)
	}
	f.Record.Tell(disks.Sanitised{Method: method, Erased: strings.Join(append(text, c.Drives), "; ")})
	switch {
	case c.Method != inventory.EraseSecure || method == c.Method:
	case compared.OtherKinds:
		doubtErasure(f, c, "the ramdisk has a disk that is not NVMe, which may only have been overwritten")
	default:
		doubtErasure(f, c, "the drives may only have been overwritten, unless the conductor has enable_nvme_secure_erase on and continue_if_disk_secure_erase_fails off")
	}
}
