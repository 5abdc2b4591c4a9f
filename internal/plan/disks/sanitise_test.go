package disks

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

var (
	beyondRecovery = Cost{Scope: EveryDisk, Sanitises: true}
	sanitising     = Began{Cost: beyondRecovery, Wipes: true}
	overwritten    = Sanitised{Method: inventory.EraseFull, Erased: "overwritten"}
)

func TestOnlyOurOwnEraseDevicesCostsWhatCouldBeRecovered(t *testing.T) {
	for want, requests := range map[bool][]Request{
		true:  {request("clean", FullErase), request("clean", FullErase, "raid.delete_configuration")},
		false: {request("clean", MetadataErase), request("active", FullErase)},
	} {
		for _, r := range requests {
			if got := CostOf(r, node(nil)); got != (Cost{Scope: EveryDisk, Sanitises: want}) {
				t.Errorf("%+v costs %+v", r, got)
			}
		}
	}
	spared := Cost{Scope: EveryDisk, Spares: skip, Sanitises: true}
	if every := (Cost{Scope: EveryDisk}); spared.And(every) != beyondRecovery || every.And(spared) != beyondRecovery {
		t.Errorf("together they cost %+v and %+v", spared.And(every), every.And(spared))
	}
}

func TestNoLesserGrantCoversAFullErasure(t *testing.T) {
	lesser := reimage.with(func(c *Claim) { c.Cost = Cost{Scope: EveryDisk} })
	full := reimage.with(func(c *Claim) { c.Cost = beyondRecovery })
	for name, permitted := range map[string]bool{
		"its token":            permits(running, full, offering(tokenFor(running, lesser))),
		"its operation":        permits(spend(running, lesser), full, offering()),
		"a token of release 1": permits(running, full, offering(oldToken(running, full, drift.AllDisks))),
		"an empty machine":     permits(after(fresh), full, offering()),
	} {
		if permitted {
			t.Errorf("%s is enough", name)
		}
	}
	if spent := spend(running, full); !permits(spent, full, offering()) || !permits(spent, lesser, offering()) {
		t.Error("its own grant is not enough")
	}
}

func TestAnErasureCountsOnlyIfConfirmedAndInSight(t *testing.T) {
	secure := Sanitised{Method: inventory.EraseSecure, Erased: "formatted"}
	cleaning := Began{Cost: Cost{Scope: EveryDisk}, Wipes: true}
	for name, c := range map[string]struct {
		events             []Event
		full, secure, owed bool
		erased             string
	}{
		"begun":                {events: []Event{sanitising}, owed: true},
		"full":                 {events: []Event{sanitising, overwritten}, full: true, erased: "overwritten"},
		"secure":               {events: []Event{sanitising, secure}, full: true, secure: true, erased: "formatted"},
		"out of sight":         {events: []Event{sanitising, Gap{}, overwritten}, owed: true},
		"another cleaning":     {events: []Event{cleaning, overwritten}, owed: true},
		"written since":        {events: []Event{sanitising, overwritten, Began{Cost: Cost{Scope: AnyDisk}, Deploys: true}}},
		"seen running since":   {events: []Event{sanitising, overwritten, SeenRunning{}}},
		"after one not proven": {events: []Event{cleaning, Cleaned{}, sanitising, overwritten}, full: true, erased: "overwritten"},
	} {
		s := after(append([]Event{installed}, c.events...)...)
		got := s.Contents()
		if got.ErasedAs(inventory.EraseFull) != c.full || got.ErasedAs(inventory.EraseSecure) != c.secure || s.WipeOwed() != c.owed || got.Erased != c.erased || got.Unconfirmed {
			t.Errorf("%s: %+v, and a wipe is owed: %t", name, got, s.WipeOwed())
		}
	}
}

func TestAnErasureCanCountOnlyFromItsBeginningUntilSightIsLost(t *testing.T) {
	begun := State{}.Apply(Began{Cost: Cost{Scope: EveryDisk, Sanitises: true}, Wipes: true})
	if !begun.Contents().Sanitising() {
		t.Error("one that has begun cannot count")
	}
	for _, e := range []Event{Doubted{}, Sanitised{Method: inventory.EraseFull}} {
		if begun.Apply(e).Contents().Sanitising() {
			t.Errorf("it is still open after %T", e)
		}
	}
}
