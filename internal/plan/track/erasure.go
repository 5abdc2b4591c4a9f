package track

import (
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
	s, change := f.Node.Erasing, after.ChangeSince(&e)
	if len(e.Serials) > 0 && len(after.Serials()) == 0 && !after.Supposed {
		e.Drives += "; it did not list them afterwards, so one that died or was swapped meanwhile went unseen"
	}
	doubt := func(why string) {
		f.Record.Fail(failure(f, drift.ReasonEraseUnconfirmed, "Ironic's erase_devices succeeded, but that is no proof of a "+string(e.Method)+" erasure: "+why))
	}
	switch {
	case change != "":
		doubt(change)
	case s == (drift.EraseSettings{}):
		doubt("the node does not show how the conductor had the disks erased")
	case s.SkipsReadOnly:
		doubt("with the conductor's erase_skip_read_only, a disk that takes no writes is skipped")
	case s.RandomPasses == 0 && !s.Zeros:
		doubt("with the conductor's shred_random_overwrite_iterations at 0 and shred_final_overwrite_with_zeros off, nothing is overwritten")
	case e.AllNVMe && s.NVMe && !s.FallsBack:
		// The ramdisk then formats an NVMe device or fails. An ATA drive that cannot erase itself is overwritten instead.
		sanitised(f, e, inventory.EraseSecure, "each NVMe drive was formatted with secure erase, with no fallback")
	default:
		sanitised(f, e, inventory.EraseFull, describeOverwrite(s))
		if e.Method == inventory.EraseSecure {
			doubt("the drives may only have been overwritten, unless the conductor has enable_nvme_secure_erase on and continue_if_disk_secure_erase_fails off")
		}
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

func sanitised(f *facts.Facts, e journal.Erasure, method inventory.EraseMode, how string) {
	text := string(method) + ", by " + disks.FullErase + ": " + how + "; " + e.Drives
	f.Record.Tell(disks.Sanitised{Method: method, Erased: text})
}
