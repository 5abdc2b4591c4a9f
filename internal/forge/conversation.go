package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Comment is one comment in the conversation of a pull request. Later ones have higher IDs.
type Comment struct {
	ID           int64
	Author, Body string
	// The times are the forge's, and may be whole seconds.
	Created, Updated time.Time
	// Ours is set when the token's user wrote it.
	Ours bool
}

// Edited allows a second, because a forge may stamp a new comment twice.
func (c Comment) Edited() bool { return c.Updated.Sub(c.Created) >= time.Second }

// Has reports whether it is the comment that SetComment keeps for a marker.
func (c Comment) Has(marker string) bool {
	key, err := keyFor(0, marker)
	return err == nil && c.Ours && strings.HasPrefix(c.Body, key.marker)
}

// Activity is a pull request with what shows that it has a new comment.
type Activity struct {
	PullRequest
	Updated time.Time
	// Comments counts them. GitHub's listing does not.
	Comments int
}

// activityPage is short, because it is what each poll reads.
const activityPage = 20

type activePull struct {
	pull
	updated  time.Time
	comments int
}

// conversationAPI is what commands in comments need of a forge.
type conversationAPI interface {
	// activity lists pull requests in any state and into any branch, the last to be updated first.
	activity(ctx context.Context, page int) (pulls []activePull, next int, err error)
	conversation(ctx context.Context, number, page int) (comments []Comment, next int, err error)
	canWrite(ctx context.Context, login string) (bool, error)
}

// Activity gives one page, from 1, of the pull requests in any state and into any branch, the last
// to be updated first.
func (c *Client) Activity(ctx context.Context, page int) (listed []Activity, more bool, err error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, false, err
	}
	pulls, next, err := c.api.activity(ctx, page)
	if err == nil && slices.ContainsFunc(pulls, activePull.malformed) {
		err = errNotAPull
	}
	if err != nil {
		return nil, false, failed("list pull requests", err)
	}
	return convertAll(pulls, func(p activePull) Activity { return Activity{p.seenBy(login), p.updated.UTC(), p.comments} }), next != 0, nil
}

// Comments reads those of a pull request, oldest first.
func (c *Client) Comments(ctx context.Context, number int) ([]Comment, error) {
	login, err := c.self(ctx)
	if err != nil {
		return nil, err
	}
	all, err := allPages(func(page int) ([]Comment, int, error) { return c.api.conversation(ctx, number, page) })
	if err == nil && slices.ContainsFunc(all, func(one Comment) bool { return one.ID == 0 }) {
		err = errors.New("the reply is not a list of comments")
	}
	if err != nil {
		return nil, failed(fmt.Sprintf("read the comments of pull request %d", number), err)
	}
	for i := range all {
		all[i].Ours = strings.EqualFold(all[i].Author, login)
	}
	slices.SortFunc(all, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

// ErrAccessHidden means that Gitea will not tell the token's user what someone else may do.
var ErrAccessHidden = errors.New("the forge does not tell the agent's account who may write")

// CanWrite asks whether a user may push to the repository. Nothing is remembered.
func (c *Client) CanWrite(ctx context.Context, login string) (bool, error) {
	if login == "" {
		return false, nil
	}
	can, err := c.api.canWrite(ctx, login)
	return can && err == nil, failed("ask whether "+asTitle(login, maxMessage)+" may write", err)
}
