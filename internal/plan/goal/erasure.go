package goal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// EraseDevices is the step of a full or a secure erasure: the ramdisk chooses the method for each disk.
var EraseDevices = nodespec.Step{Interface: "deploy", Step: "erase_devices"}

// OwesErasure reports whether a full or secure erasure stands between the host and its goal.
func OwesErasure(f *facts.Facts) bool {
	method, contents := f.Spec().Erasure(), f.Contents()
	switch {
	case method == "" || contents.ErasedAs(method):
		return false
	case f.Spec().State == inventory.Retired:
		return true
	}
	// To deploy an empty machine is no reimage, unless it is empty because such an erasure has begun.
	return f.Deployable() && (contents.Kind != disks.Empty || contents.Sanitised != "")
}

// Drives is what a machine has, as far as that can be known: Ironic does not say which disks it erased.
type Drives struct {
	// Listed are the BMC's. Inspected are any others that the ramdisk saw at the last inspection.
	Listed, Inspected []drift.Disk
	// Remembered are those that the record has. A BMC may list fewer while the machine is off.
	Remembered []drift.Disk
	// VolumeBytes has the sizes of a controller's volumes.
	VolumeBytes map[string]int64
	// Inventory is the whole list of the last inspection, or nil if the ramdisk made none.
	Inventory []drift.Disk
	// Accepted are the host's unconfirmedDrives.
	Accepted []string
	// Supposed is set where nobody could look, and a forecast goes on as if all were well.
	Supposed bool
	// Failed says why the BMC could not list them this time.
	Failed string
}

// ListDrives reports false while the list is on its way.
func ListDrives(f *facts.Facts) (Drives, bool) {
	// A grant starts a generation as it is spent, and so has the list read afresh. The machine is still on
	// then, and some BMCs list no drives once it is off.
	q := facts.Question{
		Topic: facts.AboutDrives, Key: fmt.Sprint(identity.Name(&f.Record, f.Host), " ", f.Contents().Generation, " ", f.Spec().Retry),
		// A failed inspection takes the date off the node, and leaves the inventory.
		Inspected: f.May(nodespec.ReadInventory, nodespec.InventorySince),
	}
	answer, known := f.Answer(q)
	// A forecast spends the grant, and cannot ask again.
	if last := f.Answers[q.Topic]; answer.Key == "" && f.Unasked && last.Failed == "" {
		answer = last
	}
	// Those who only plan or grant need not reach the BMC.
	if answer.Key == "" || answer.Failed != "" && f.ReadOnly {
		return Drives{Supposed: true, Remembered: remembered(f), Accepted: f.Spec().UnconfirmedDrives}, known
	}
	drives := Drives{
		Listed: slices.Clone(answer.Disks), Remembered: remembered(f), VolumeBytes: answer.VolumeBytes,
		Failed: answer.Failed, Accepted: f.Spec().UnconfirmedDrives,
	}
	// One through the BMC has no device names, and may be older than the node's inspect interface.
	if !slices.ContainsFunc(answer.InspectedDisks, func(d drift.Disk) bool { return !strings.HasPrefix(d.Name, "/dev/") }) {
		drives.Inventory = answer.InspectedDisks
	}
	for _, seen := range drives.Inventory {
		if i := slices.IndexFunc(drives.Listed, func(d drift.Disk) bool { return d.Serial != "" && d.Serial == seen.Serial }); i >= 0 {
			// It may have gone into a controller's volume since.
			d := &drives.Listed[i]
			d.NVMe, d.Unassigned, d.InVolume = seen.NVMe, false, d.InVolume && !d.OwnVolume
		} else {
			drives.Inspected = append(drives.Inspected, seen)
		}
	}
	return drives, true
}

func remembered(f *facts.Facts) (drives []drift.Disk) {
	for _, d := range f.Record.Parts.Known().Drives.List() {
		if !d.Gone {
			drives = append(drives, drift.Disk{Slot: d.Slot, Serial: d.Serial})
		}
	}
	return drives
}

// Unerasable says why Ironic could not confirm an erasure of these drives, or returns "".
func (d Drives) Unerasable(method inventory.EraseMode) string {
	failed := d.unaccepted(func(disk drift.Disk) bool { return disk.Failed })
	withheld := d.unaccepted(func(disk drift.Disk) bool { return disk.Withheld })
	unassigned := d.unaccepted(func(disk drift.Disk) bool { return disk.Unassigned })
	switch {
	case len(failed) > 0:
		return "the BMC lists as failed " + serials(failed) + ", and the ramdisk skips a drive that it cannot find; take that out and change retry" + OrAccept(d.erased(failed))
	case len(withheld) > 0:
		return "the RAID controller keeps " + serials(withheld) + " from the ramdisk, as spare or unconfigured" + reachIt + OrAccept(d.erased(withheld))
	case len(unassigned) > 0:
		return "the RAID controller has no volume on " + serials(unassigned) + ", and no agent inspection shows that the ramdisk finds that" + reachIt + OrAccept(d.erased(unassigned))
	case method != inventory.EraseSecure || d.Supposed:
	case len(d.Listed)+len(d.Inspected) == 0:
		return "Ironic confirms a secure erase only of NVMe drives, and no drive is listed; use erase: full"
	case len(d.notNVMe()) > 0:
		return "Ironic confirms a secure erase only of NVMe drives that are behind no RAID controller, and so not of " + serials(d.notNVMe()) + "; use erase: full"
	}
	return ""
}

const reachIt = "; give that a volume or take it out, and change retry"

func (d Drives) listed(where func(drift.Disk) bool) []drift.Disk {
	return slices.DeleteFunc(slices.Clone(d.Listed), func(disk drift.Disk) bool { return !where(disk) })
}

func (d Drives) unaccepted(where func(drift.Disk) bool) []drift.Disk {
	return d.listed(func(disk drift.Disk) bool { return where(disk) && !accepts(d.Accepted, disk.Slot, serialOf(disk)) })
}

// expected returns the drives that the ramdisk must be shown to reach.
func (d Drives) expected() []journal.ErasedDrive {
	unlisted := slices.DeleteFunc(slices.Clone(d.Remembered), func(known drift.Disk) bool {
		return d.lists(known.Serial) || slices.ContainsFunc(d.Listed, func(disk drift.Disk) bool { return disk.Slot == known.Slot })
	})
	return d.erased(slices.Concat(d.Listed, unlisted))
}

func (d Drives) lists(serial string) bool {
	return serial != "" && slices.ContainsFunc(d.Listed, func(disk drift.Disk) bool { return strings.EqualFold(serialOf(disk), serial) })
}

func (d Drives) erased(drives []drift.Disk) (kept []journal.ErasedDrive) {
	numbers := map[string]int{}
	for _, disk := range drives {
		drive := journal.ErasedDrive{Slot: disk.Slot, Serial: serialOf(disk), Bytes: disk.Bytes, OutOfReach: disk.Failed || disk.Withheld}
		for volume := range strings.FieldsSeq(disk.Volumes) {
			numbers[volume] = cmp.Or(numbers[volume], len(numbers)+1)
			drive.Volumes = append(drive.Volumes, journal.Volume{Number: numbers[volume], Bytes: d.VolumeBytes[volume]})
		}
		kept = append(kept, drive)
	}
	return kept
}

// notNVMe returns the drives that the ramdisk overwrites, without a word, if they cannot erase themselves.
func (d Drives) notNVMe() []drift.Disk {
	return slices.DeleteFunc(slices.Concat(d.Listed, d.Inspected), func(disk drift.Disk) bool { return disk.NVMe && !disk.InVolume })
}

// Erasure returns what is kept of the drives while they are erased.
func (d Drives) Erasure(method inventory.EraseMode) *journal.Erasure {
	all := slices.Concat(d.Listed, d.Inspected)
	e := &journal.Erasure{Method: method, Serials: d.Serials(), Drives: "no drive was listed", AllNVMe: d.Supposed || len(all) > 0 && len(d.notNVMe()) == 0}
	if e.Expected = d.expected(); d.Inventory != nil && len(e.Expected) > 0 {
		e.Earlier = compareDrives(e.Expected, d.Inventory, "an earlier inspection")
	}
	for _, disk := range all {
		e.Bytes += disk.Bytes
	}
	var lists []string
	add := func(format string, drives []drift.Disk) {
		if len(drives) > 0 {
			lists = append(lists, fmt.Sprintf(format, serials(drives)))
		}
	}
	add("the BMC listed %s", d.Listed)
	add("of %s, only what a controller's volume shows was reached", d.listed(func(disk drift.Disk) bool { return disk.InVolume && !disk.OwnVolume }))
	add("the BMC had earlier listed %s", slices.DeleteFunc(slices.Clone(d.Remembered), func(disk drift.Disk) bool {
		return disk.Serial == "" && len(d.Listed) > 0 || d.lists(disk.Serial)
	}))
	add("the last inspection saw %s", d.Inspected)
	if len(lists) > 0 {
		e.Drives = strings.Join(lists, "; ")
	}
	return e
}

// Serials returns those that the BMC gives.
func (d Drives) Serials() (given []string) {
	for _, disk := range d.Listed {
		if serial := serialOf(disk); serial != "" {
			given = append(given, serial)
		}
	}
	return given
}

// ChangeSince says why drives that are listed after an erasure may not all have had it, or returns "".
// It says nothing of a BMC that gives no serial, as many do while the machine is off.
func (d Drives) ChangeSince(e *journal.Erasure) string {
	failed := d.listed(func(disk drift.Disk) bool {
		return disk.Failed && !slices.ContainsFunc(e.Expected, func(was journal.ErasedDrive) bool { return was.OutOfReach && was.Slot == disk.Slot })
	})
	if len(failed) > 0 {
		return "the BMC now lists as failed " + serials(failed) + ", and the ramdisk skips a drive that it cannot find"
	}
	now := d.Serials()
	if len(now) == 0 || len(e.Serials) == 0 {
		return ""
	}
	var changes []string
	note := func(what string, these, others []string) {
		if only := slices.DeleteFunc(slices.Clone(these), func(serial string) bool { return slices.Contains(others, serial) }); len(only) > 0 {
			changes = append(changes, what+strings.Join(only, ", "))
		}
	}
	note("the BMC no longer lists ", e.Serials, now)
	note("the BMC newly lists ", now, e.Serials)
	return strings.Join(changes, ", and ")
}

func serialOf(d drift.Disk) string {
	return oneline.Cut(strings.Join(strings.Fields(d.Serial), " "), longestSerial, "...")
}

// These bound outside text, and leave room for the largest storage servers.
const longestSerial, longestSerials = 64, 8000

func serials(drives []drift.Disk) string {
	names := make([]string, len(drives))
	for i, d := range drives {
		if names[i] = serialOf(d); names[i] == "" {
			names[i] = "a drive without a serial"
		}
	}
	return oneline.Cut(strings.Join(names, ", "), longestSerials, "...")
}
