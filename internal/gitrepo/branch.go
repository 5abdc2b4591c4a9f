package gitrepo

import (
	"context"
	"fmt"
	"slices"
)

// FetchBranch is FetchTip for the commit at which a branch was listed. If the branch has moved on,
// it fetches the commit that is there now. It returns the one that it fetched.
//
// A later Fetch of that commit works for as long as the branch has it in its history.
func (r *Repo) FetchBranch(ctx context.Context, ref, listed string) (string, error) {
	name, err := parseID(listed)
	if err != nil {
		return "", err
	}
	r.usage.onBranch(name, ref)
	req, err := r.receive(ctx, []string{listed}, tipOnly)
	if err != nil {
		return "", err
	}
	if len(req.overtaken) == 0 {
		return listed, nil
	}
	r.usage.onBranch(req.wants[0], ref)
	r.usage.use(req.wants[0], tipOnly)
	return req.wants[0].String(), nil
}

// catchUp replaces each commit that the remote no longer offers by the tip of its branch, if that is
// known. A server need not send what no ref is at, and on a busy branch to list again would never end.
func (req *fetchRequest) catchUp(offered refs) {
	var wants []id
	for _, want := range req.wants {
		if _, err := offered.offering(want); err != nil {
			if tip, found := offered[req.branchOf(want)]; found {
				req.overtaken, want = append(req.overtaken, want), tip.commit
			}
		}
		if !slices.Contains(wants, want) {
			wants = append(wants, want)
		}
	}
	req.wants = wants
}

// missed returns ErrMoved if a commit did not come with the tip that replaced it.
func (req *fetchRequest) missed() error {
	for _, commit := range req.overtaken {
		if !req.into.holds(commit, req.extent) {
			return fmt.Errorf("%w %s", ErrMoved, commit)
		}
	}
	return nil
}
