package review

import (
	"context"
	"errors"
	"fmt"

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

// planBranch holds the whole text of a pull request's comment. It has one commit, which is replaced.
func (r *Reviewer) planBranch(number int) string {
	return fmt.Sprintf("%s-plan-%d", r.o.StatusBranch, number)
}

func (r *Reviewer) compose(number int, review render.Review) comment {
	if review.After == nil {
		review.After = &drift.Report{Site: r.o.Site}
	}
	review.ReportURL, review.RestURL = r.reportURL(), r.o.Forge.FileURL(r.planBranch(number), planFile)
	body, whole := render.Comment(review, r.o.Forge.BodyLimit())
	return comment{body, whole}
}

// setComment pushes what the comment links to first, but posts it even if that fails.
func (r *Reviewer) setComment(ctx context.Context, number int, c *comment) error {
	var pushErr error
	if c.whole != "" {
		if pushErr = r.pushPlan(ctx, number, c.whole); pushErr == nil {
			c.whole = ""
		}
	}
	return errors.Join(pushErr, r.o.Forge.SetComment(ctx, number, r.name(), c.body))
}

func (r *Reviewer) pushPlan(ctx context.Context, number int, text string) error {
	b, err := r.readBranch(ctx, r.planBranch(number))
	if err != nil {
		return err
	}
	if b.foreign {
		return fmt.Errorf("the branch %s has a person's commits, so the whole plan is not pushed there", b.name)
	}
	// The number is not written as a reference, or the forge would note each push on the pull request.
	return r.write(ctx, b, "", map[string][]byte{planFile: []byte(text + "\n")}, fmt.Sprint("The whole plan of pull request ", number))
}

func (r *Reviewer) dropPlan(ctx context.Context, number int) error {
	b, err := r.readBranch(ctx, r.planBranch(number))
	if err != nil {
		return err
	}
	return r.remove(ctx, b)
}
