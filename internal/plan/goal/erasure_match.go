package goal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// sighting is how well the ramdisk's list shows a drive of the BMC's.
type sighting int

const (
	unseen sighting = iota
	bySerial
	bySize
	byVolume
	// ambiguous is for one of several drives that are alike, of which too few were found.
	ambiguous
	outOfReach
)

// compareDrives gives each drive, or each volume of a controller, a disk of its own.
func compareDrives(drives []journal.ErasedDrive, disks []drift.Disk, inspection string) *journal.DriveComparison {
	disks = distinct(disks)
	sightings, others := sight(drives, disks)
	groups := map[sighting][]journal.ErasedDrive{}
	for i, d := range drives {
		s := sightings[i]
		if d.OutOfReach {
			s = outOfReach
		}
		groups[s] = append(groups[s], d)
	}
	var found, why []string
	word := func(to *[]string, s sighting, text string) {
		if len(groups[s]) > 0 {
			*to = append(*to, text+NameDrives(groups[s]))
		}
	}
	word(&found, bySerial, inspection+" found the serial of ")
	word(&found, bySize, inspection+" found only a disk of the same size for ")
	word(&found, byVolume, inspection+" found only a disk of the size of each volume on ")
	if len(others) > 0 {
		found = append(found, "the ramdisk also had "+serials(others))
	}
	word(&why, unseen, inspection+" did not find ")
	word(&why, ambiguous, inspection+" found too few disks, and cannot tell apart ")
	word(&why, outOfReach, "the BMC listed as failed, spare or unconfigured ")
	return &journal.DriveComparison{
		Found: strings.Join(found, "; "), Why: strings.Join(why, "; "),
		Missing:    slices.Concat(groups[unseen], groups[ambiguous], groups[outOfReach]),
		OtherKinds: slices.ContainsFunc(disks, func(d drift.Disk) bool { return !d.NVMe }),
	}
}

// distinct leaves out software arrays, and further paths to one disk.
func distinct(disks []drift.Disk) (kept []drift.Disk) {
	for _, d := range disks {
		again := slices.ContainsFunc(kept, func(k drift.Disk) bool { return d.Serial != "" && k.Serial == d.Serial && k.WWN == d.WWN })
		if !again && !strings.HasPrefix(d.Name, "/dev/md") {
			kept = append(kept, d)
		}
	}
	return kept
}

// sight also returns the disks that stand for no drive.
func sight(drives []journal.ErasedDrive, disks []drift.Disk) (sightings []sighting, others []drift.Disk) {
	sightings, others = make([]sighting, len(drives)), slices.Clone(disks)
	// Equal serials go first, or a disk could be taken for another drive whose serial is a part of its own.
	for _, same := range []func(a, b string) bool{strings.EqualFold, holdsSerial} {
		for i, d := range drives {
			at := slices.IndexFunc(others, func(disk drift.Disk) bool { return d.Serial != "" && same(d.Serial, serialOf(disk)) })
			if at >= 0 && sightings[i] == unseen {
				sightings[i], others = bySerial, slices.Delete(others, at, at+1)
			}
		}
	}
	slices.SortStableFunc(others, func(a, b drift.Disk) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var met, unmet []claim
	for _, c := range claims(drives, sightings) {
		if at := slices.IndexFunc(others, c.fits); at >= 0 {
			c.disk = others[at]
			others = slices.Delete(others, at, at+1)
			met = append(met, c.mark(sightings, c.as))
		} else {
			unmet = append(unmet, c)
		}
	}
	for _, lacking := range unmet {
		lacking.mark(sightings, unseen)
		for _, c := range met {
			if lacking.fits(c.disk) {
				c.mark(sightings, ambiguous)
				lacking.mark(sightings, ambiguous)
			}
		}
	}
	return sightings, others
}

// holdsSerial allows for what one side adds, such as "WD-" in front or a board's number behind.
func holdsSerial(a, b string) bool {
	const shortest = 8
	a, b = strings.ToUpper(a), strings.ToUpper(b)
	return min(len(a), len(b)) >= shortest && (strings.Contains(a, b) || strings.Contains(b, a))
}

// claim is the need of some drives for one disk.
type claim struct {
	// drives are positions in the BMC's list, and bytes is the size of the disk, or 0 if that is unknown.
	drives []int
	bytes  int64
	as     sighting
	// named is set for a lone drive with a serial, for which no disk with another serial can stand.
	named bool
	disk  drift.Disk
}

// claims returns those of the drives that no serial shows, the hardest to meet first.
func claims(drives []journal.ErasedDrive, sightings []sighting) (all []claim) {
	members := map[journal.Volume][]int{}
	for i, d := range drives {
		if sightings[i] == bySerial {
			continue
		}
		for _, volume := range d.Volumes {
			members[volume] = append(members[volume], i)
		}
		if len(d.Volumes) == 0 {
			all = append(all, claim{drives: []int{i}, bytes: d.Bytes, as: bySize, named: d.Serial != ""})
		}
	}
	for _, volume := range slices.SortedFunc(maps.Keys(members), func(a, b journal.Volume) int { return a.Number - b.Number }) {
		all = append(all, claim{drives: members[volume], bytes: volume.Bytes, as: byVolume})
	}
	slices.SortStableFunc(all, func(a, b claim) int {
		return cmp.Or(cmp.Compare(min(b.bytes, 1), min(a.bytes, 1)), cmp.Compare(a.as, b.as), cmp.Compare(a.bytes, b.bytes))
	})
	return all
}

func (c claim) fits(disk drift.Disk) bool {
	// BMCs round sizes.
	margin := c.bytes / 50
	switch {
	case c.named && disk.Serial != "":
		return false
	case c.bytes == 0:
		return true
	}
	return disk.Bytes <= c.bytes+margin && disk.Bytes >= c.bytes-margin
}

func (c claim) mark(sightings []sighting, s sighting) claim {
	for _, i := range c.drives {
		sightings[i] = s
	}
	return c
}
