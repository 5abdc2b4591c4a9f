package simulation

import (
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// erases reports whether hosts use erase and burnIn. Only seeds below zero do, so that the others keep their stories.
func (s seed) erases() bool { return s.number < 0 }

func changeErasure(r *run, m *member) {
	m.Erase = pick(r, "", inventory.EraseFull, inventory.EraseFull)
	m.Reimage = pick(r, inventory.ReimageRoot, inventory.ReimageFull)
	m.BurnIn = pick(r, inventory.BurnIn{}, inventory.BurnIn{Memory: inventory.StressTime(time.Minute)})
}

var erasureEvents = []event{
	{"erasure", 4, true, editing(changeErasure)},
	{"erased retirement", 4, true, editing(func(_ *run, m *member) { m.State, m.Erase = inventory.Retired, inventory.EraseFull })},
	{"weak hardware", 3, true, func(r *run, m *member) {
		setFaults(r, m, pick(r, sim.Faults{FailBurnIn: true}, sim.Faults{ReadOnlyDisk: true}))
	}},
}
