package engine

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// settleTime is the longest that a look at Git waits for a change to be decided on.
const settleTime = time.Second

// settling reports whether a look at Git should wait. In a busy repository one is always asked for, and
// it would come between a change and its steps, which look once more anyway.
func (e *Engine) settling() bool {
	return e.triggers == Changes && e.o.Now().Before(e.source.settlesBy) && (e.awaitsReads() || e.mustDecide())
}

// declaresTheSame reports whether what was decided on the commit that is acted on holds for a later one.
func (src *source) declaresTheSame(ctx context.Context, d *declared, j *journal.Journal) (bool, error) {
	if src.inventory == nil || src.refused != "" || !sameInventory(src.inventory, d.inventory) ||
		secretsHash(&src.declared, src.o.AgeDir) != secretsHash(d, src.o.AgeDir) {
		return false, nil
	}
	if _, hosts := src.livingGrants(d, j); len(hosts) == 0 || src.parentOf(d.commit) == src.commit {
		return true, nil
	}
	// A commit in between may have withdrawn a grant, or called its change off.
	same := true
	reached, err := src.walkBack(ctx, d.commit, src.commit, func(then *inventory.Inventory) bool {
		same = sameInventory(then, d.inventory)
		return same
	})
	return same && reached, err
}

// sameInventory is quick for hosts that a loader has left at their addresses.
func sameInventory(a, b *inventory.Inventory) bool {
	if !slices.EqualFunc(a.All(), b.All(), func(one, other *inventory.Host) bool { return one == other || reflect.DeepEqual(one, other) }) {
		return false
	}
	rest := func(inv inventory.Inventory) inventory.Inventory {
		inv.Hosts, inv.Stable = nil, nil
		return inv
	}
	return reflect.DeepEqual(rest(*a), rest(*b))
}
