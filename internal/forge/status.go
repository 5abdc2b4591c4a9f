package forge

import (
	"context"
	"fmt"
	"regexp"
)

// State is the outcome that a commit status shows.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Status is one check on a commit. Context is its name.
type Status struct {
	Context          string
	State            State
	Description, URL string
}

const (
	maxDescription = 140 // GitHub's limit, the lowest
	maxStatusURL   = 255 // GitLab's
)

var commitID = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

type statusKey struct {
	at      place
	context string
}

// SetStatus makes a commit show a status, and writes only if it shows another. The description is
// cut to fit, and a URL that does not fit is left out. GitLab cannot reword a pending status, so
// there it keeps its first description until its state changes.
func (c *Client) SetStatus(ctx context.Context, commit string, s Status) error {
	return c.setStatusAt(ctx, place{commit: commit}, s)
}

func (c *Client) setStatusAt(ctx context.Context, at place, s Status) error {
	commit := at.commit
	knownState := s.State == Pending || s.State == Success || s.State == Failure
	if !commitID.MatchString(commit) || s.Context == "" || !knownState {
		return fmt.Errorf("a status needs a commit ID, a context and a state: got %q, %q and %q", commit, s.Context, s.State)
	}
	s.Description = asTitle(s.Description, maxDescription)
	if len(s.URL) > maxStatusURL {
		s.URL = ""
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	return failed("set the status of commit "+commit, c.setStatus(ctx, at, s))
}

func (c *Client) setStatus(ctx context.Context, at place, s Status) (err error) {
	key := statusKey{at, s.Context}
	current, known := c.statuses.Get(key)
	if !known {
		if current, err = c.api.status(ctx, at, s.Context); err != nil {
			return err
		}
		c.statuses.Set(key, current)
	}
	if s.URL == "" && c.repo.kind == kindGitLab {
		// A status that was pending keeps its URL unless it is given another.
		current.URL = ""
	}
	if current == s || (c.repo.kind == kindGitLab && current.State == Pending && s.State == Pending) {
		return nil
	}
	c.statuses.Delete(key)
	if err := c.api.setStatus(ctx, at, s); err != nil {
		return err
	}
	c.statuses.Set(key, s)
	return nil
}
