package parts

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/metalsync/metalsync/drift"
)

var (
	monday  = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	sources = []drift.Part{drift.PartProcessors, drift.PartMemory, drift.PartDrives, drift.PartAdapters, drift.PartPowerSupplies}
)

// machine takes parts as "kind slot serial health", where "-" is empty. "off" switches it off, and
// "!source refusal" leaves a source unread.
func machine(lines ...string) *drift.Machine {
	m := &drift.Machine{PowerState: "On", Health: "OK", Unread: map[drift.Part]string{}, Refusals: map[drift.Part]drift.Refusal{}}
	for _, line := range lines {
		w := append(strings.Fields(line), "OK")
		if line == "off" {
			m.PowerState = "Off"
		} else if source, unread := strings.CutPrefix(w[0], "!"); unread {
			m.Unread[drift.Part(source)], m.Refusals[drift.Part(source)] = "no", drift.Refusal(w[1])
		} else {
			p := drift.HardwarePart{Kind: drift.PartKind(w[0]), Slot: w[1], Serial: strings.Trim(w[2], "-"), Health: strings.Trim(w[3], "-")}
			m.Parts = append(m.Parts, p)
			if p.Failed() {
				m.Health = p.Health
			}
		}
	}
	return m
}

func TestWhatCountsAsAChange(t *testing.T) {
	const a1, a2, d0, d1 = "memory A1 M1", "memory A2 M2", "drive 0 D0", "drive 1 D1"
	for name, c := range map[string]struct {
		readings [][]string
		want     []string
		parts    int
	}{
		"the first list": {[][]string{{a1, d0}}, nil, 2},
		"failed and replaced": {
			[][]string{{a1}, {a1 + " Critical"}, {"memory A1 NEW"}},
			[]string{"memory A1 (serial M1) failed: Critical", "memory A1 (serial M1) was replaced by serial NEW"}, 1,
		},
		"recovered":           {[][]string{{a1 + " Warning"}, {a1}}, []string{"memory A1 (serial M1) failed: Warning", "memory A1 (serial M1) recovered"}, 1},
		"added and gone":      {[][]string{{a1, d0}, {a1, a2}}, []string{"memory A2 (serial M2) was added", "drive 0 (serial D0) was removed"}, 2},
		"always off":          {[][]string{{"off", a1, d0}, {"off", a1, d1}}, []string{"drive 1 (serial D1) was added", "drive 0 (serial D0) was removed"}, 2},
		"hidden while off":    {[][]string{{a1, d0, d1}, {"off", a1, d0}, {"off", a1, d0}, {a1, d0, d1}}, nil, 3},
		"revealed when on":    {[][]string{{"off", a1, d0}, {a1, d0, d1}}, nil, 3},
		"unread":              {[][]string{{a1, a2}, {a1, "!memory busy"}}, nil, 2},
		"unread at first":     {[][]string{{a1, "!memory busy"}, {a1, a2}}, nil, 2},
		"no longer offered":   {[][]string{{a1, d0}, {a1, "!drives not-offered"}}, nil, 2},
		"no memory at all":    {[][]string{{a1, d0}, {d0}}, nil, 2},
		"a serial is missing": {[][]string{{a1}, {"memory A1 -"}, {a1}}, nil, 1},
		"a slot is renamed":   {[][]string{{a1}, {"memory DIMM_A1 M1"}}, nil, 1},
		"no health while off": {[][]string{{a1 + " Critical"}, {"off", a1 + " -"}}, []string{"memory A1 (serial M1) failed: Critical"}, 1},
	} {
		h := &Host{Name: "a"}
		var last *drift.Machine
		for day, lines := range c.readings {
			last = machine(lines...)
			h.Take(ReadingOf(last, sources, monday.AddDate(0, 0, day)))
		}
		var got []string
		for _, change := range h.Changes {
			got = append(got, change.String())
		}
		if !slices.Equal(got, c.want) || len(h.Parts) != c.parts {
			t.Errorf("%s: got %q and %v", name, got, h.Parts)
		}
		if h.Take(ReadingOf(last, sources, monday.AddDate(1, 0, 0))) {
			t.Errorf("%s: the same reading again differs", name)
		}
	}
}

const format1 = `{"version":1,"hosts":[
{"name":"a","since":"2030-01-08T09:00:00Z","unread":{"drive":"no"},"listed":["memory","nic","gpu"],"seenOn":true,` +
	`"changes":[{"at":"2030-01-08T09:00:00Z","event":"replaced","part":{"kind":"memory","slot":"A2","serial":"NEW","health":"OK"},` +
	`"was":{"kind":"memory","slot":"A2","serial":"M2","health":"OK"}}],"parts":[{"kind":"memory","health":"OK","serials":{"A10":"M10","A2":"NEW"}}]}
]}
`

func TestTheFormat(t *testing.T) {
	h := &Host{Name: "a"}
	h.Take(ReadingOf(machine("memory A10 M10", "memory A2 M2", "!drives fault"), sources, monday))
	h.Take(ReadingOf(machine("memory A10 M10", "memory A2 NEW", "!drives fault"), sources, monday.AddDate(0, 0, 1)))
	if got := string(Encode(map[string]*Host{"a": h})); got != format1 {
		t.Errorf("wrote %s", got)
	}
	tree, entry := fstest.MapFS{File("a"): {Data: []byte(format1)}}, &drift.HostReport{Name: "a", LastKnown: &drift.LastKnown{Machine: &drift.Machine{}}}
	if err := ShowAll(tree, []*drift.HostReport{entry, {Name: "b"}}); err != nil || !slices.Equal(entry.LastKnown.Machine.Parts, h.Parts) || h.Parts[0].Slot != "A2" {
		t.Errorf("read %v, %v", entry.LastKnown.Machine, err)
	}
	if changes, err := Changes(tree); err != nil || !reflect.DeepEqual(changes, map[string][]drift.PartChange{"a": h.Changes}) {
		t.Errorf("changes: %v, %v", changes, err)
	}
	for text, newer := range map[string]bool{`{"hosts":{},"version":2}`: true, `{}`: false, `{"version":1,"hosts":[`: false, `{"version":1,"hosts":7}`: false} {
		_, err := Read(fstest.MapFS{"f": {Data: []byte(text)}}, "f")
		if err == nil || errors.Is(err, ErrNewer) != newer {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAHistoryIsBounded(t *testing.T) {
	h := &Host{}
	for day := range 3 * changesKept {
		h.Take(ReadingOf(machine("power-supply 1 P "+[]string{"OK", "Critical"}[day%2]), sources, monday.AddDate(0, 0, day)))
	}
	if last := h.Changes[len(h.Changes)-1]; len(h.Changes) != changesKept || !last.At.Equal(monday.AddDate(0, 0, 3*changesKept-1)) {
		t.Errorf("%d changes, up to %v", len(h.Changes), last)
	}
}

func TestSuppliesKnownOnlyByTheirFirmwareMakeNoNews(t *testing.T) {
	source := drift.KindPowerSupply.Source()
	whole := drift.Machine{Parts: []drift.HardwarePart{{Kind: drift.KindPowerSupply, Slot: "PS1", Serial: "P1"}}}
	traced := drift.Machine{
		Parts:    []drift.HardwarePart{{Kind: drift.KindPowerSupply, Slot: "PSU.Slot.1", Firmware: "1"}},
		Refusals: map[drift.Part]drift.Refusal{source: drift.RefusalNotOffered},
	}
	var h Host
	for i, step := range []struct{ read, want *drift.Machine }{{&traced, &traced}, {&whole, &whole}, {&traced, &whole}} {
		h.Take(ReadingOf(step.read, []drift.Part{source}, time.Unix(int64(i), 0)))
		if !slices.Equal(h.Parts, step.want.Parts) || len(h.Changes) > 0 {
			t.Fatalf("after reading %d it has %+v", i, h)
		}
	}
}
