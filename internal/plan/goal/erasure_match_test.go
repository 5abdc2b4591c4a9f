package goal

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

func TestWhichDrivesTheRamdisksListConfirms(t *testing.T) {
	type drives = []journal.ErasedDrive
	type disks = []drift.Disk
	named := drives{{Slot: "a", Serial: "S1", Bytes: 1000}, {Slot: "b", Serial: "S2", Bytes: 1000}}
	nameless := drives{{Slot: "a", Bytes: 1000}, {Slot: "b", Bytes: 1000}, {Slot: "c", Bytes: 500}}
	small, large := []journal.Volume{{Number: 1, Bytes: 900}}, []journal.Volume{{Number: 2, Bytes: 9000}}
	mirror := drives{{Slot: "a", Serial: "S1", Bytes: 1000, Volumes: small}, {Slot: "b", Serial: "S2", Bytes: 1000, Volumes: small}}
	twoVolumes := append(drives{{Slot: "c", Bytes: 9000, Volumes: large}}, mirror...)
	for name, c := range map[string]struct {
		drives  drives
		disks   disks
		missing string
	}{
		"by serial":                       {drives: named, disks: disks{{Serial: "s2"}, {Serial: " S1"}}},
		"one lacks a driver":              {drives: named, disks: disks{{Serial: "S1", Bytes: 1000}}, missing: "b"},
		"another of the size":             {drives: named, disks: disks{{Serial: "S1"}, {Serial: "S3", Bytes: 1000}}, missing: "b"},
		"a short serial within another":   {drives: named, disks: disks{{Serial: "S1"}, {Serial: "S22"}}, missing: "b"},
		"a serial with a prefix":          {drives: drives{{Slot: "a", Serial: "WCC4N123"}}, disks: disks{{Serial: "WD-WCC4N123"}}},
		"one serial twice":                {drives: drives{{Slot: "a", Serial: "S"}, {Slot: "b", Serial: "S"}}, disks: disks{{Serial: "S"}}, missing: "b"},
		"the ramdisk has no serials":      {drives: named, disks: disks{{Bytes: 1000}, {Bytes: 990}}},
		"the BMC has no serials":          {drives: nameless, disks: disks{{Serial: "1", Bytes: 500}, {Serial: "2", Bytes: 1000}, {Bytes: 1000}}},
		"one of two that are alike":       {drives: nameless, disks: disks{{Bytes: 500}, {Bytes: 1000}, {Bytes: 64}}, missing: "ab"},
		"two paths to one disk":           {drives: nameless[:2], disks: disks{{Serial: "1", Bytes: 1000}, {Serial: "1", Bytes: 1000}}, missing: "ab"},
		"a software array":                {drives: nameless[:1], disks: disks{{Name: "/dev/md0", Bytes: 1000}}, missing: "a"},
		"no size":                         {drives: drives{{Slot: "a"}, {Slot: "b", Bytes: 5}}, disks: disks{{Bytes: 5}, {Bytes: 7}}},
		"a volume":                        {drives: mirror, disks: disks{{Serial: "V", Bytes: 900}}},
		"a disk too large for the volume": {drives: mirror, disks: disks{{Serial: "V", Bytes: 4000}}, missing: "ab"},
		"two volumes":                     {drives: twoVolumes, disks: disks{{Bytes: 9000}, {Bytes: 900}}},
		"one of two volumes":              {drives: twoVolumes, disks: disks{{Bytes: 900}}, missing: "c"},
		"a disk too small for the volume": {drives: mirror, disks: disks{{Serial: "SD", Bytes: 16}}, missing: "ab"},
		"remembered, beside another disk": {drives: drives{{Slot: "a", Serial: "S"}}, disks: disks{{Serial: "V"}}, missing: "a"},
		"no disk":                         {drives: named, missing: "ab"},
	} {
		got := compareDrives(c.drives, c.disks, "it")
		missing := ""
		for _, d := range got.Missing {
			if missing += d.Slot; !strings.Contains(got.Why, "in slot "+d.Slot) || strings.Contains(got.Found, "in slot "+d.Slot) {
				t.Errorf("%s: %s is wrongly worded in %+v", name, d.Slot, got)
			}
		}
		if missing != c.missing {
			t.Errorf("%s: got %+v, want %q missing", name, got, c.missing)
		}
	}
}
