package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Approval is one person's, of the head that a pull request had then.
type Approval struct{ Login, Commit string }

// review is an approval, or something that takes its author's earlier one back.
type review struct {
	Approval
	approves bool
}

type reviewAPI interface {
	// reviews lists them oldest first, without those that only comment.
	reviews(ctx context.Context, number int) ([]review, error)
	mergeBases(ctx context.Context, number int) ([]string, error)
}

// Approvals returns a pull request's author, and the approvals that stand: one for each person whose
// last review approves, and is neither dismissed nor marked as stale. The author's and our own are left out.
func (c *Client) Approvals(ctx context.Context, number int) (author string, standing []Approval, err error) {
	self, err := c.self(ctx)
	if err != nil {
		return "", nil, err
	}
	operation := fmt.Sprintf("read the reviews of pull request %d", number)
	p, err := c.api.pull(ctx, number)
	if err == nil && p.malformed() {
		err = errNotAPull
	}
	if err != nil {
		return "", nil, failed(operation, err)
	}
	reviews, err := c.api.reviews(ctx, number)
	if err != nil {
		return "", nil, failed(operation, err)
	}
	for _, r := range reviews {
		is := func(login string) bool { return strings.EqualFold(login, r.Login) }
		standing = slices.DeleteFunc(standing, func(earlier Approval) bool { return is(earlier.Login) })
		if r.approves && r.Commit != "" && !is("") && !is(p.author) && !is(self) {
			standing = append(standing, r.Approval)
		}
	}
	return p.author, standing, nil
}

// MergeBases returns the commits of the base branch that a pull request's own commits follow.
func (c *Client) MergeBases(ctx context.Context, number int) ([]string, error) {
	bases, err := c.api.mergeBases(ctx, number)
	if err == nil && (len(bases) == 0 || slices.Contains(bases, "")) {
		err = errNotAPull
	}
	return bases, failed(fmt.Sprintf("read where pull request %d began", number), err)
}
