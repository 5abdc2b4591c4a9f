package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// PullRequest is a pull request, or on GitLab a merge request.
type PullRequest struct {
	Number           int
	Title, Body, URL string

	HeadCommit, HeadBranch, BaseBranch string
	// MergeCommit is what the merge put on the base branch. It is empty until then.
	MergeCommit string
	MergedAt    time.Time
	// MergeState is GitLab's word for what the merge waits for. Only a change of it means something here.
	MergeState string

	// Fork is set unless the head is a branch of the repository itself.
	Fork         bool
	Open, Merged bool
	// Ours is set when the token's user opened it.
	Ours bool
}

// maxTitle is in bytes. Gitea silently shortens a longer title, which would then never match ours.
const maxTitle = 255

var errNotAPull = errors.New("the reply is not a pull request")

func fitTitle(title string) string {
	for limit := maxTitle; ; limit-- {
		title = asTitle(title, limit)
		if len(title) <= maxTitle {
			return title
		}
	}
}

type pull struct {
	PullRequest
	author string
}

func (p pull) malformed() bool { return p.Number == 0 }

func (p pull) seenBy(login string) PullRequest {
	p.Ours = strings.EqualFold(p.author, login)
	if !p.Merged {
		// GitHub reports a trial merge here.
		p.MergeCommit = ""
	}
	return p.PullRequest
}

// OpenPullRequests lists those that target the branch base, by number.
func (c *Client) OpenPullRequests(ctx context.Context, base string) ([]PullRequest, error) {
	open, err := c.listPulls(ctx, "list pull requests", base, func(page int) ([]pull, int, error) {
		return c.api.pulls(ctx, base, openOldestFirst, page)
	})
	slices.SortFunc(open, func(a, b PullRequest) int { return a.Number - b.Number })
	// One that is reopened during the listing pushes another on to two pages.
	return slices.CompactFunc(open, func(a, b PullRequest) bool { return a.Number == b.Number }), err
}

// ClosedPullRequests lists closed and merged ones that target the branch base, the last to be
// updated first. It reads at most this many pages, each of which has 50 or more by default.
func (c *Client) ClosedPullRequests(ctx context.Context, base string, pages int) ([]PullRequest, error) {
	latest, err := c.listPulls(ctx, "list closed pull requests", base, func(page int) ([]pull, int, error) {
		pulls, next, err := c.api.pulls(ctx, base, closedLatestFirst, page)
		if page >= pages {
			next = 0
		}
		return pulls, next, err
	})
	return slices.DeleteFunc(latest, func(p PullRequest) bool { return p.Open }), err
}

func (c *Client) listPulls(ctx context.Context, operation, base string, fetch func(page int) ([]pull, int, error)) ([]PullRequest, error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	pulls, err := allPages(fetch)
	if err == nil && slices.ContainsFunc(pulls, pull.malformed) {
		err = errNotAPull
	}
	if err != nil {
		return nil, failed(operation, err)
	}
	var listed []PullRequest
	for _, p := range pulls {
		if p.BaseBranch == base {
			listed = append(listed, p.seenBy(login))
		}
	}
	return listed, nil
}

// PullRequest reads one, in any state.
func (c *Client) PullRequest(ctx context.Context, number int) (PullRequest, error) {
	return c.onePull(ctx, fmt.Sprintf("read pull request %d", number), func() (pull, error) {
		return c.api.pull(ctx, number)
	})
}

// CreatePullRequest opens one between two branches of the repository. Every forge refuses a
// second for the same branches, so after an error look for it with OpenPullRequests.
func (c *Client) CreatePullRequest(ctx context.Context, head, base, title, body string) (PullRequest, error) {
	return c.onePull(ctx, "open a pull request from "+head, func() (pull, error) {
		body, err := c.prepare(body)
		if err != nil {
			return pull{}, err
		}
		return c.api.createPull(ctx, head, base, fitTitle(title), body)
	})
}

func (c *Client) onePull(ctx context.Context, operation string, request func() (pull, error)) (PullRequest, error) {
	login, err := c.self(ctx)
	if err != nil {
		return PullRequest{}, err
	}
	p, err := request()
	if err == nil && p.malformed() {
		err = errNotAPull
	}
	if err != nil {
		return PullRequest{}, failed(operation, err)
	}
	return p.seenBy(login), nil
}

// EditPullRequest sets the title and the description. It reads first, and writes only a change.
func (c *Client) EditPullRequest(ctx context.Context, number int, title, body string) error {
	operation := fmt.Sprintf("edit pull request %d", number)
	title = fitTitle(title)
	body, err := c.prepare(body)
	if err != nil {
		return failed(operation, err)
	}
	current, err := c.PullRequest(ctx, number)
	if err != nil || (current.Title == title && asStored(current.Body) == body) {
		return err
	}
	return failed(operation, c.api.editPull(ctx, number, title, body))
}

// ClosePullRequest closes one without merging it, unless it is closed or merged already.
func (c *Client) ClosePullRequest(ctx context.Context, number int) error {
	current, err := c.PullRequest(ctx, number)
	if err != nil || !current.Open {
		return err
	}
	return failed(fmt.Sprintf("close pull request %d", number), c.api.closePull(ctx, number))
}
