package engine

import (
	"context"
	"errors"
	"maps"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// Declared is what Git says of the site's machines. It does not change, and may be used from any goroutine.
type Declared struct {
	// Inventory has the hosts of every shard.
	Inventory *inventory.Inventory
	// Seen holds the machine that each host was last seen with, by name.
	Seen    map[string]SeenMachine
	Logins  map[string]journal.Logins
	Secrets *secrets.View
}

// SeenMachine is the part of a record that tells a machine from others.
type SeenMachine struct {
	Identity journal.Identity
	MACs     []string
}

// ReadDeclared reads Git alone. The loop must not be running.
func (e *Engine) ReadDeclared(ctx context.Context) (*Declared, error) {
	if _, err := e.readGit(ctx); err != nil {
		return nil, err
	}
	return e.declared(), nil
}

// Declared may be called from any goroutine. The loop must be running. It fails while the site has
// no journal, since CountLogins would then have nowhere to keep its counts.
func (e *Engine) Declared(ctx context.Context) (*Declared, error) {
	done := make(chan *Declared, 1)
	e.jobs.Post(func() {
		defer close(done)
		if e.source.inventory != nil && (e.journal.working != nil || e.journal.stored != nil) {
			done <- e.declared()
		}
	})
	select {
	case d, known := <-done:
		if !known {
			return nil, errors.New("the site has no journal until Git and Ironic have been read")
		}
		return d, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *state) declared() *Declared {
	src, records := e.source, e.journal.latest().Records
	d := &Declared{
		Inventory: src.inventory, Seen: make(map[string]SeenMachine, len(records)),
		Logins: maps.Clone(e.journal.logins.byAccount), Secrets: e.o.Secrets.View(src.files, src.inventory.Secrets),
	}
	for name, record := range records {
		d.Seen[name] = SeenMachine{record.Identity, record.MACs}
	}
	return d
}

// CountLogins enters a login that was made beside the loop in the journal. failure is nil if it was
// accepted. It may be called from any goroutine.
func (e *Engine) CountLogins(account plan.Account, failure *redfish.Error) {
	e.jobs.Post(func() {
		if logins := &e.journal.logins; failure == nil {
			logins.accepted(account)
		} else {
			logins.refused(account, failure.Logins)
			logins.explain(account, failure)
		}
	})
}
