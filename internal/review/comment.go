package review

import (
	"context"
	"errors"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
)

const planFile = "plan.md"

// comment is a text that is ready to be posted.
type comment struct {
	body string
	// whole is the text that body was shortened from, until it has been pushed.
	whole string
}

func (r *Reviewer) compose(number int, review render.Review) comment {
	if review.After == nil {
		review.After = &drift.Report{Site: r.o.Site}
	}
	review.ReportURL, review.RestURL = r.o.reportURL(), r.o.Forge.FileURL(r.branches.planBranch(number), planFile)
	body, whole := render.Comment(review, r.o.Forge.BodyLimit()-planMarkRoom)
	return comment{body, whole}
}

// setComment pushes what the comment links to first, but posts it even if that fails.
func (r *Reviewer) setComment(ctx context.Context, number int, c *comment) error {
	var pushErr error
	if c.whole != "" {
		if pushErr = r.branches.pushPlan(ctx, number, c.whole); pushErr == nil {
			c.whole = ""
		}
	}
	return errors.Join(pushErr, r.o.Forge.SetComment(ctx, number, r.o.name(), c.body))
}
