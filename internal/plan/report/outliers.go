package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// aspect is something in which the hosts of one profile are expected to be alike.
type aspect struct {
	name, unit string
	// byModel is set where only machines of one model can be compared.
	byModel bool
	// of is empty where it is not known, or where the host declares what it should be.
	of func(*facts.Facts) string
}

var aspects = [...]aspect{
	{name: "BIOS", byModel: true, of: func(f *facts.Facts) string { return undeclared(f, "bios", f.Machine.BIOSVersion) }},
	{name: "BMC firmware", byModel: true, of: func(f *facts.Facts) string { return undeclared(f, "bmc", f.Record.Parts.Known().BMC) }},
	{name: "NIC and GPU firmware", byModel: true, of: func(f *facts.Facts) string { return undeclared(f, "nic:", f.Record.Parts.Known().Cards) }},
	{name: "memory", unit: " GiB", of: func(f *facts.Facts) string {
		if f.Machine.MemoryGiB == 0 || f.Spec().Expect.MemoryGiB != 0 {
			return ""
		}
		return strconv.Itoa(f.Machine.MemoryGiB)
	}},
	{name: "disks", of: func(f *facts.Facts) string {
		if f.Spec().Expect.Disks != 0 {
			return ""
		}
		return f.Record.Parts.Known().Disks
	}},
}

func undeclared(f *facts.Facts, component, version string) string {
	if slices.ContainsFunc(f.Spec().FirmwareVersions, func(want inventory.Firmware) bool {
		return want.Version != "" && strings.HasPrefix(want.Component, component)
	}) {
		return ""
	}
	return version
}

// peers names the hosts that are compared in one aspect.
type peers struct {
	profile, model string
	aspect         int
}

// tally counts the values of some peers.
type tally struct {
	counts   map[string]int
	hosts    int
	commoner string
}

// usual is the value that two thirds of at least three hosts have, or empty.
func (t *tally) usual() string {
	if t.hosts < 3 || 3*t.counts[t.commoner] < 2*t.hosts {
		return ""
	}
	return t.commoner
}

// eachAspect visits what is known of a host that has a profile.
func eachAspect(f *facts.Facts, visit func(peers, string)) {
	if !f.Declared() || f.Machine == nil || f.Spec().Profile == "" || f.Spec().State.Ends() {
		return
	}
	for i, a := range &aspects {
		group := peers{profile: f.Spec().Profile, aspect: i}
		if a.byModel {
			group.model = f.Machine.Model
		}
		if value := a.of(f); value != "" {
			visit(group, value)
		}
	}
}

// pointOutOutliers gives one warning to each host that is unlike its profile's others. It holds no
// counts, so that it stays the same while hosts come and go.
func pointOutOutliers(hosts []*facts.Facts, entries []drift.HostReport) {
	tallies, mixed := map[peers]*tally{}, false
	for i := range hosts {
		eachAspect(hosts[i], func(group peers, value string) {
			t := tallies[group]
			if t == nil {
				t = &tally{counts: map[string]int{}}
				tallies[group] = t
			}
			t.hosts++
			if t.counts[value]++; t.counts[value] > t.counts[t.commoner] {
				t.commoner = value
			}
			mixed = mixed || len(t.counts) > 1
		})
	}
	for i := 0; mixed && i < len(hosts); i++ {
		var differences []string
		eachAspect(hosts[i], func(group peers, value string) {
			if a, usual := aspects[group.aspect], tallies[group].usual(); usual != "" && usual != value {
				differences = append(differences, fmt.Sprintf("%s %s%s, not %s%[3]s", a.name, value, a.unit, usual))
			}
		})
		if len(differences) > 0 {
			warning := "it differs from most hosts of the profile " + hosts[i].Spec().Profile + ": " + strings.Join(differences, "; ")
			entries[i].Warnings = append(slices.Clip(entries[i].Warnings), warning)
		}
	}
}
