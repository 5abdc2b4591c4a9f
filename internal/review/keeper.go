package review

import (
	"context"

	"github.com/metalsync/metalsync/internal/forge"
)

// keeper is what the drift and the discovery pull request are both kept with.
type keeper struct {
	o           *Options
	view        *view
	branches    *branches
	inventories *inventories
	wake        func()
}

// describe edits a pull request if it is open, and otherwise opens one from a branch. kind names it in the log.
func (k *keeper) describe(ctx context.Context, pull forge.PullRequest, kind, branch, title, body string) error {
	if pull.Open {
		return k.o.Forge.EditPullRequest(ctx, pull.Number, title, body)
	}
	opened, err := k.o.Forge.CreatePullRequest(ctx, branch, k.o.Branch, title, body)
	if err != nil {
		return err
	}
	k.o.Log.Info("opened the "+kind+" pull request", "url", opened.URL)
	k.wake() // it needs a plan and a status too
	return nil
}
