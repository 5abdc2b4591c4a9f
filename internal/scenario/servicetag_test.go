package scenario

import (
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const (
	dellSystem  = `{"Manufacturer": "Dell Inc.", "SKU": "4TAG9Q2", "SerialNumber": "CNBOARD01"}`
	dellSled    = `{"SKU": "1CASE77", "SerialNumber": "CNBOARD01", "Oem": {"Dell": {"DellSystem": {"NodeID": "4TAG9Q2"}}}}`
	otherSystem = `{"SKU": "P100-B21", "SerialNumber": "MXQ001"}`
)

func TestAServiceTagIsComparedWithWhatItsMakerGives(t *testing.T) {
	const unlisted = "52:54:00:ff:ff:ff"
	for name, c := range map[string]struct {
		system    string
		expect    inventory.Expect
		mac, want string
	}{
		"the SKU":                     {dellSystem, inventory.Expect{ServiceTag: "4tag9q2"}, "", "in-sync"},
		"a sled's own":                {dellSled, inventory.Expect{ServiceTag: "4TAG9Q2"}, "", "in-sync"},
		"another":                     {dellSystem, inventory.Expect{ServiceTag: "5TAG9Q2"}, "", "blocked identity-mismatch"},
		"another, with the serial":    {dellSystem, inventory.Expect{ServiceTag: "5TAG9Q2", Serial: "CNBOARD01"}, "", "blocked identity-mismatch"},
		"given as the serial":         {dellSystem, inventory.Expect{Serial: "4TAG9Q2"}, "", "in-sync"},
		"another given as the serial": {dellSystem, inventory.Expect{Serial: "5TAG9Q2"}, "", "blocked identity-mismatch"},
		"another maker's serial":      {otherSystem, inventory.Expect{ServiceTag: "MXQ001"}, "", "in-sync"},
		"another maker's SKU":         {otherSystem, inventory.Expect{ServiceTag: "P100-B21"}, "", "in-sync"},
		"a part number as the serial": {otherSystem, inventory.Expect{Serial: "P100-B21"}, "", "blocked identity-mismatch"},
		"nothing to compare":          {`{"SKU": "To be filled by O.E.M."}`, inventory.Expect{ServiceTag: "4TAG9Q2"}, "", "unknown bmc-partial"},
		"a tag vouches":               {dellSystem, inventory.Expect{ServiceTag: "4TAG9Q2"}, unlisted, "in-sync"},
		"a part number does not":      {otherSystem, inventory.Expect{ServiceTag: "P100-B21"}, unlisted, "blocked mac-mismatch"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{})
			w.Must(a.Machine.Overlay(sim.SystemPath, c.system))
			a.Expect, a.State = c.expect, inventory.Manageable
			if c.mac != "" {
				a.BootMACAddress = c.mac
			}
			w.Expect(w.Apply(), verdicts{"a": c.want})
		})
	}
}

func TestAServiceTagDoesNotAcceptANewBoard(t *testing.T) {
	for _, expect := range []inventory.Expect{{ServiceTag: "4TAG9Q2"}, {Serial: "4TAG9Q2"}} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "v1.qcow2", sim.MachineSpec{Manufacturer: "Dell Inc."})
		w.Must(a.Machine.Overlay(sim.SystemPath, `{"SKU": "4TAG9Q2"}`))
		a.Expect = expect
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		untouched(w)
		a.Machine.SwapBoard()
		report := w.Apply()
		w.Expect(report, verdicts{"a": "blocked identity-mismatch"})
		a.Expect.Serial = report.Host("a").Edit.Set["expect.serial"]
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		w.Quiet()
	}
}
