package parts

import (
	"fmt"
	"slices"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// summed returns the summaries before and after the last of some readings.
func summed(readings ...[]string) (before, after *journal.Parts) {
	for _, lines := range readings {
		m := machine(lines...)
		before, after = after, ReadingOf(m, sources, monday).Summary(after, "key", m)
	}
	return before, after
}

func TestWhichDrivesAreNew(t *testing.T) {
	const d0, d1 = "drive 0 D0", "drive 1 D1"
	for name, c := range map[string]struct {
		readings [][]string
		want     string
	}{
		"the first that are listed": {[][]string{{"memory A1 M1"}, {d0}}, "false []"},
		"added":                     {[][]string{{d0}, {d0, d1}}, "true []"},
		"added without a serial":    {[][]string{{d0}, {d0, "drive 1 -"}}, "true []"},
		"swapped":                   {[][]string{{d0, d1}, {"drive 0 NEW", d1}}, "true [D0]"},
		"pulled":                    {[][]string{{d0, d1}, {d1}}, "false []"},
		"pulled, then another":      {[][]string{{d0, d1}, {d1}, {"drive 0 NEW", d1}}, "true [D0]"},
		"pulled, and put back":      {[][]string{{d0, d1}, {d1}, {d0, d1}}, "true []"},
		"moved aside for another":   {[][]string{{d0}, {"drive 0 NEW", "drive 1 D0"}}, "true []"},
		"hidden while off":          {[][]string{{d0, d1}, {"off", d1}, {d0, d1}}, "false []"},
		"unread":                    {[][]string{{d0, d1}, {d1, "!drives fault"}, {d0, d1}}, "false []"},
		"its serial was hidden":     {[][]string{{d0}, {"drive 0 -"}, {"drive 0 d0"}}, "false []"},
		"swapped meanwhile":         {[][]string{{d0}, {"drive 0 -"}, {"drive 0 NEW"}}, "true [D0]"},
		"its slot is renamed":       {[][]string{{d0}, {"drive Bay0 D0"}}, "false []"},
	} {
		before, after := summed(c.readings...)
		if got := fmt.Sprint(after.Drives.Since(before.Drives)); got != c.want {
			t.Errorf("%s: got %s from %q to %q", name, got, before.Drives, after.Drives)
		}
	}
}

func TestHowLongAPartCountsAsFailed(t *testing.T) {
	const ailing = "power-supply 1 P Warning"
	for name, c := range map[string]struct {
		then  []string
		stays bool
	}{
		"well again":       {[]string{"drive 0 D0", ailing}, false},
		"replaced":         {[]string{"off", "drive 0 NEW -", ailing}, false},
		"pulled":           {[]string{ailing}, false},
		"hidden while off": {[]string{"off", ailing}, true},
		"silent while off": {[]string{"off", "drive 0 D0 -", ailing}, true},
		"off, and all OK":  {[]string{"off"}, false},
		"unread":           {[]string{"!drives busy"}, true},
	} {
		_, after := summed([]string{"drive 0 D0 Critical"}, c.then)
		if stays := slices.ContainsFunc(after.Failed, func(p drift.HardwarePart) bool { return p.Kind == drift.KindDrive }); stays != c.stays {
			t.Errorf("%s: %v", name, after.Failed)
		}
	}
}

func TestTheLineOfAPartOutlastsLaterFaults(t *testing.T) {
	m := machine("memory A1 M1 Critical")
	m.Log = []drift.LogEntry{{Severity: "Critical", Message: "ECC at DIMM_A1"}, {Severity: "OK", Message: "Login"}}
	for i := range 9 {
		m.Log = append(m.Log, drift.LogEntry{Severity: "Warning", Message: fmt.Sprint("A1", i, " is warm")})
	}
	got := ReadingOf(m, sources, monday).Summary(nil, "key", m).Log
	if want := append(m.Log[:1:1], m.Log[7:]...); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
