package parts

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/oneline"
)

// What the journal holds of one machine is bounded.
const (
	failedKept = 32
	logKept    = 5
	maxWords   = 200
)

// Ailment is what a system says is wrong with it, or empty.
func Ailment(m *drift.Machine) string {
	var words []string
	for _, health := range [...]string{m.Health, m.HealthRollup, m.PartsHealth} {
		if health != "" && health != "OK" {
			words = append(words, health)
		}
	}
	return strings.Join(words, " ")
}

// Summary returns the journal's part of a reading of all parts, which key is the For of. If that
// holds no news, it returns the summary from before, which may be nil.
func (r *Reading) Summary(before *journal.Parts, key string, m *drift.Machine) *journal.Parts {
	was := before.Known()
	now := was
	now.For, now.Health, now.Drives = key, Ailment(m), r.Drives(was.Drives)
	now.Failed = r.failed(was.Failed, now.Health == "")
	// A BMC logs all the time. The lines stay with the trouble that they were read for.
	if now.Health != was.Health || !slices.Equal(now.Failed, was.Failed) || len(was.Log) == 0 {
		now.Log = causes(m.Log, now.Failed)
	}
	now.Incomplete = false
	for _, refusal := range m.Refusals {
		now.Incomplete = now.Incomplete || !refusal.Lasts() && (now.Health != "" || len(now.Failed) > 0)
	}
	now.BMC = cmp.Or(m.Firmware["bmc"], was.BMC)
	if r.isWhole(drift.KindDrive) && (r.on || was.Disks == "") {
		now.Disks = r.disks()
	}
	if r.isWhole(drift.KindNIC) && r.isWhole(drift.KindGPU) && (r.on || was.Cards == "") {
		now.Cards = r.cards()
	}
	return r.dated(before, now)
}

// WithDrives is Summary for a reading of the drives alone.
func (r *Reading) WithDrives(before *journal.Parts) *journal.Parts {
	now := before.Known()
	now.Drives = r.Drives(now.Drives)
	return r.dated(before, now)
}

func (r *Reading) dated(before *journal.Parts, now journal.Parts) *journal.Parts {
	if reflect.DeepEqual(before.Known(), now) {
		return before
	}
	now.Since = r.at
	return &now
}

// Drives brings a list up to the reading. A drive is gone only if a running machine lacks it.
func (r *Reading) Drives(before journal.Drives) journal.Drives {
	var now []journal.Drive
	old := before.List()
	for _, p := range r.of(drift.KindDrive) {
		drive := journal.Drive{Slot: p.Slot, Serial: p.Serial}
		if i := slices.IndexFunc(old, drive.Same); i >= 0 {
			drive.Serial = cmp.Or(drive.Serial, old[i].Serial)
		}
		now = append(now, drive)
	}
	for _, drive := range old {
		if !slices.ContainsFunc(now, func(d journal.Drive) bool { return d.Slot == drive.Slot || d.Same(drive) }) {
			drive.Gone = drive.Gone || r.on && r.isWhole(drift.KindDrive)
			now = append(now, drive)
		}
	}
	return journal.DrivesOf(now)
}

// failed keeps a part that had failed until the BMC shows it well, replaced or gone.
func (r *Reading) failed(before []drift.HardwarePart, well bool) (failed []drift.HardwarePart) {
	for _, p := range r.parts {
		if p.Failed() {
			failed = append(failed, p)
		}
	}
	for _, old := range before {
		now, listed := inSlotOf(r.parts, old)
		_, unread := r.unread[old.Kind]
		settled := listed && (now.Health != "" || replaces(now, old)) || r.on && r.isWhole(old.Kind) || well && !unread
		if !settled {
			failed = append(failed, old)
		}
	}
	slices.SortFunc(failed, byPlace)
	return failed[:min(len(failed), failedKept)]
}

// causes picks the latest faults from a log, first those that name a failed part.
func causes(log []drift.LogEntry, failed []drift.HardwarePart) (picked []drift.LogEntry) {
	chosen := map[int]bool{}
	for _, wanted := range []func(drift.LogEntry) bool{
		func(e drift.LogEntry) bool { return e.Severity != "OK" && slices.ContainsFunc(failed, e.Names) },
		func(e drift.LogEntry) bool { return e.Severity != "OK" },
		// Some BMCs call every entry OK.
		func(e drift.LogEntry) bool { return slices.ContainsFunc(failed, e.Names) },
	} {
		for i, entry := range slices.Backward(log) {
			if len(chosen) < logKept && wanted(entry) {
				chosen[i] = true
			}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(chosen)) {
		picked = append(picked, log[i])
	}
	return picked
}

// disks is "2 x 480 GB, 8 x 7680 GB". Makers differ in the last bytes of a size.
func (r *Reading) disks() string {
	counts := map[int64]int{}
	for _, p := range r.of(drift.KindDrive) {
		counts[(p.Size+5e9)/1e10*10]++
	}
	var words []string
	for _, size := range slices.Sorted(maps.Keys(counts)) {
		if size == 0 {
			words = append(words, fmt.Sprintf("%d of unknown size", counts[size]))
		} else {
			words = append(words, fmt.Sprintf("%d x %d GB", counts[size], size))
		}
	}
	return oneline.Fit(strings.Join(words, ", "), maxWords)
}

func (r *Reading) cards() string {
	var versions []string
	for _, p := range r.parts {
		if p.Firmware != "" && (p.Kind == drift.KindNIC || p.Kind == drift.KindGPU) {
			versions = append(versions, p.Firmware)
		}
	}
	slices.Sort(versions)
	return oneline.Fit(strings.Join(slices.Compact(versions), ", "), maxWords)
}
