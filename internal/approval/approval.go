// Package approval finds how grants came to the inventory branch, and who approved them. Git says
// what each commit held, and the forge which were merged and reviewed. In doubt, an approval does not count.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// Finder works on one inventory. It keeps nothing between calls.
type Finder struct {
	Repo         *gitrepo.Repo
	Forge        *forge.Client
	Branch, Path string
}

// mostPages bounds the search among closed pull requests.
const mostPages = 10

// search is one call of Find, which asks the forge nothing twice.
type search struct {
	Finder
	*history
	// closed is by the number of pages that were read. began and reviews are by pull request.
	closed  map[int][]forge.PullRequest
	began   map[int][]string
	reviews map[int]reviews
	access  map[string]string
}

type reviews struct {
	author    string
	approvals []forge.Approval
}

// Find returns the origin of each grant, by token. The grants are those of the commit head.
func (f Finder) Find(ctx context.Context, head string, grants []inventory.Grant) (map[string]facts.Origin, error) {
	s := search{f, newHistory(f.Repo, f.Path), map[int][]forge.PullRequest{}, map[int][]string{}, map[int]reviews{}, map[string]string{}}
	arrivals, err := s.arrivals(ctx, head, grants)
	if err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", f.Branch, err)
	}
	origins := make(map[string]facts.Origin, len(grants))
	for _, g := range grants {
		if origins[g.Token], err = s.origin(ctx, g.Token, arrivals[g.Token]); err != nil {
			return nil, err
		}
	}
	return origins, nil
}

// origin is given the branch's commits from the head back to the one that brought the token.
func (s *search) origin(ctx context.Context, token string, since []gitrepo.Entry) (facts.Origin, error) {
	arrival := since[len(since)-1]
	origin := facts.Origin{Approval: drift.Approval{Token: token, Commit: arrival.Commit, Author: name(arrival.Author)}}
	pull, err := s.pullThatBrought(ctx, token, since)
	if pull == nil {
		return origin, err
	}
	r, known := s.reviews[pull.Number]
	if !known {
		if r.author, r.approvals, err = s.Forge.Approvals(ctx, pull.Number); err != nil {
			return origin, err
		}
		s.reviews[pull.Number] = r
	}
	origin.PullRequest, origin.URL, origin.Author = pull.Number, oneline.Fit(pull.URL, 300), name(r.author)
	commenter, requesters, err := s.requesters(ctx, pull.HeadCommit, arrival.Parent, token)
	if err != nil {
		return origin, fmt.Errorf("read the commits of pull request %d: %w", pull.Number, err)
	}
	origin.Commenter = name(commenter)
	for _, approval := range r.approvals {
		why, err := s.discount(ctx, approval, arrival.Parent, token)
		switch why = cmp.Or(authorship(pull, requesters, approval.Login), why); {
		case err != nil:
			return origin, err
		case why != "":
			origin.Discounted = append(origin.Discounted, name(approval.Login)+" "+why)
		default:
			origin.Approvers = append(origin.Approvers, name(approval.Login))
		}
	}
	slices.Sort(origin.Approvers)
	return origin, nil
}

// agentBranch matches those of the drift pull request and of a command's, at any site.
var agentBranch = regexp.MustCompile(`-(drift|command-\d+)$`)

// authorship says why an approver counts as the author of a pull request that the agent opened, or
// returns "". The forge would let anyone commit a grant there, and approve it.
func authorship(pull *forge.PullRequest, requesters []string, login string) string {
	switch {
	case !pull.Ours:
	case slices.ContainsFunc(requesters, func(requester string) bool { return strings.EqualFold(requester, login) }):
		return "asked for the pull request"
	case len(requesters) == 0 && agentBranch.MatchString(pull.HeadBranch):
		return "may be its author, since the agent opened it and no comment made its commits"
	}
	return ""
}

// name bounds what Git or the forge calls a person.
func name(text string) string { return oneline.Fit(oneline.Escape(text), 100) }

// pullThatBrought returns nil if none did. A rebase or a fast-forward puts several commits on the
// branch, and the forge names only the last, so it looks at the first merge since the token came.
func (s *search) pullThatBrought(ctx context.Context, token string, since []gitrepo.Entry) (*forge.PullRequest, error) {
	for _, pages := range []int{1, mostPages} {
		closed, err := s.closedPulls(ctx, pages)
		if err != nil {
			return nil, err
		}
		pull := firstMerged(closed, since)
		if pull == nil {
			continue
		}
		if brought, err := s.brought(ctx, pull, token); err != nil {
			return nil, fmt.Errorf("pull request %d: %w", pull.Number, err)
		} else if brought {
			return pull, nil
		}
	}
	return nil, nil
}

func (s *search) closedPulls(ctx context.Context, pages int) (closed []forge.PullRequest, err error) {
	closed, known := s.closed[pages]
	if !known {
		closed, err = s.Forge.ClosedPullRequests(ctx, s.Branch, pages)
		s.closed[pages] = closed
	}
	return closed, err
}

func firstMerged(closed []forge.PullRequest, since []gitrepo.Entry) *forge.PullRequest {
	for _, entry := range slices.Backward(since) {
		if i := slices.IndexFunc(closed, func(p forge.PullRequest) bool { return p.Merged && p.MergeCommit == entry.Commit }); i >= 0 {
			return &closed[i]
		}
	}
	return nil
}

// brought reports whether a token is among a pull request's own changes. One that was opened after a
// direct push has the token at its head too, though no reviewer was shown it. So has one into which the
// branch was merged, and after a fast-forward Git alone would take that merge for the token's arrival.
func (s *search) brought(ctx context.Context, pull *forge.PullRequest, token string) (_ bool, err error) {
	if s.began[pull.Number] == nil {
		if s.began[pull.Number], err = s.Forge.MergeBases(ctx, pull.Number); err != nil {
			return false, err
		}
	}
	return s.adds(ctx, pull.HeadCommit, s.began[pull.Number], token)
}

// discount says why an approval does not count for a token, or returns "". onto is the branch's commit
// before the token came.
func (s *search) discount(ctx context.Context, approval forge.Approval, onto, token string) (string, error) {
	switch seen, err := s.proposes(ctx, approval.Commit, onto, token); {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		// A forced push leaves a commit that the remote need not give out.
		return "approved a commit that cannot be read", nil //nolint:nilerr // the other approvals may be enough
	case !seen:
		return "approved before this grant was pushed", nil
	}
	why, known := s.access[approval.Login]
	if known {
		return why, nil
	}
	switch writes, err := s.Forge.CanWrite(ctx, approval.Login); {
	case errors.Is(err, forge.ErrAccessHidden):
		why = "has access that the forge hides from the agent: make its account an administrator, and a member of each team that may write"
	case err != nil:
		return "", err
	case !writes:
		why = "has no write access"
	}
	s.access[approval.Login] = why
	return why, nil
}
