// Package approval finds how grants came to the inventory branch, and who approved them. Git says
// what each commit held, and the forge which were merged and reviewed. In doubt, an approval does not count.
package approval

import (
	"context"
	"errors"
	"fmt"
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
	// closed is by the number of pages that were read.
	closed  map[int][]forge.PullRequest
	bases   map[int][]string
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
		why, err := s.discount(ctx, approval, token)
		// Whoever had us open a pull request is its author.
		if pull.Ours && slices.ContainsFunc(requesters, func(login string) bool { return strings.EqualFold(login, approval.Login) }) {
			why = "asked for the pull request"
		}
		switch {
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
		if brought, err := s.brought(ctx, pull, token, since[len(since)-1].Commit); err != nil {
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
// direct push has the token at its head too, though no reviewer was shown it.
func (s *search) brought(ctx context.Context, pull *forge.PullRequest, token, arrival string) (_ bool, err error) {
	if pull.MergeCommit != arrival {
		if s.bases[pull.Number] == nil {
			if s.bases[pull.Number], err = s.Forge.MergeBases(ctx, pull.Number); err != nil {
				return false, err
			}
		}
		for _, base := range s.bases[pull.Number] {
			if had, err := s.holds(ctx, base, token); had || err != nil {
				return false, err
			}
		}
	}
	return s.holds(ctx, pull.HeadCommit, token)
}

// discount says why an approval does not count for a token, or returns "".
func (s *search) discount(ctx context.Context, approval forge.Approval, token string) (string, error) {
	switch seen, err := s.holds(ctx, approval.Commit, token); {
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
		why = "has access that the forge shows only to an administrator of the repository"
	case err != nil:
		return "", err
	case !writes:
		why = "has no write access"
	}
	s.access[approval.Login] = why
	return why, nil
}
