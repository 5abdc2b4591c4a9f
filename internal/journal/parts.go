package journal

import (
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Parts is the little that decisions and reports need of a machine's parts. It is replaced, never changed.
type Parts struct {
	// For is a digest of how host, node and machine stood when all parts were read, and Health what
	// the system said was wrong then. When either differs, they are read again.
	For    string `json:"for,omitempty"`
	Health string `json:"health,omitempty"`
	// Since is when the rest last changed. Later readings leave no date, or each would be a commit.
	Since time.Time `json:"since,omitzero"`
	// Incomplete marks a reading of an ailing machine that failed in part, for a cause that may pass.
	Incomplete bool `json:"incomplete,omitempty"`

	Failed []drift.HardwarePart `json:"failed,omitempty"`
	Log    []drift.LogEntry     `json:"log,omitempty"`
	Drives Drives               `json:"drives,omitempty"`

	// These are in words, to compare with other hosts: the sizes of the drives, and the firmware of
	// the BMC and of the NICs and GPUs.
	Disks string `json:"disks,omitempty"`
	BMC   string `json:"bmc,omitempty"`
	Cards string `json:"cards,omitempty"`
}

// Known returns the value, which is zero for parts that have never been read.
func (p *Parts) Known() Parts {
	if p == nil {
		return Parts{}
	}
	return *p
}

// Drives has a line for each slot that has held a drive. As one string it takes a third of the memory of a list.
type Drives string

// Drive is one line of Drives.
type Drive struct {
	Slot, Serial string
	// Gone marks the last drive of a slot that is empty now.
	Gone bool
}

// DrivesOf takes slots and serials that are each one line, without tabs.
func DrivesOf(drives []Drive) Drives {
	lines := make([]string, len(drives))
	for i, d := range drives {
		if lines[i] = d.Slot + "\t" + d.Serial; d.Gone {
			lines[i] += "\tgone"
		}
	}
	slices.Sort(lines)
	return Drives(strings.Join(lines, "\n"))
}

// List returns the drives by slot.
func (d Drives) List() (drives []Drive) {
	for line := range strings.Lines(string(d)) {
		slot, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		serial, _, gone := strings.Cut(rest, "\t")
		drives = append(drives, Drive{slot, serial, gone})
	}
	return drives
}

// Same goes by the serial, and by the slot where one is missing.
func (d Drive) Same(other Drive) bool {
	if d.Serial == "" || other.Serial == "" {
		return d.Slot == other.Slot
	}
	return strings.EqualFold(d.Serial, other.Serial)
}

// Since reports whether a drive has come into the machine since an earlier list, and gives the serials
// of those that have left their slots to others. A first list is no news.
func (d Drives) Since(earlier Drives) (arrived bool, replaced []string) {
	if d == earlier || earlier == "" {
		return false, nil
	}
	before, now := earlier.List(), d.List()
	for _, drive := range now {
		if drive.Gone || slices.ContainsFunc(before, func(old Drive) bool { return !old.Gone && old.Same(drive) }) {
			continue
		}
		arrived = true
		for _, old := range before {
			if old.Slot == drive.Slot && !slices.ContainsFunc(now, old.Same) {
				replaced = append(replaced, old.Serial)
			}
		}
	}
	return arrived, replaced
}
