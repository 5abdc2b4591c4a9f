package agent

import (
	"context"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/approval"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// recordTimeout is how long the forge has for an answer that is only recorded. No step waits for
// that, but the end of an apply does.
const recordTimeout = 20 * time.Second

// wireApprovals lets the engine ask the forge, if there is one, how a grant came.
func (a wiring) wireApprovals() error {
	a.forge = sync.OnceValues(a.openForge)
	if a.config.Forge.Enabled() {
		a.wired.Policy.Approvals, a.wired.FindOrigins = a.config.Approvals.Destructive, a.findOrigins
	}
	return nil
}

func (a *Agent) findOrigins(ctx context.Context, commit string, grants []inventory.Grant) (map[string]facts.Origin, error) {
	client, err := a.forge()
	if err != nil {
		return nil, err
	}
	if a.config.Approvals.Destructive == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, recordTimeout)
		defer cancel()
	}
	return approval.Finder{Repo: a.wired.Repo, Forge: client, Branch: a.config.Git.Branch, Path: a.config.Git.Path}.Find(ctx, commit, grants)
}
