package pass

import (
	"time"

	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// imageCheckLife is how long a look for an image vouches for it.
const imageCheckLife = time.Minute

type imageCheck struct {
	forbidden, unreachable string
	running                bool
	at                     time.Time
}

func (e *Engine) imageCheck(image inventory.Image) *imageCheck {
	check := e.images[image]
	if check == nil {
		check = &imageCheck{forbidden: e.o.whyForbidden(image)}
		e.images[image] = check
	}
	return check
}

// whyForbidden is empty for an image that the policy allows.
func (o *Options) whyForbidden(image inventory.Image) string {
	if err := o.Images.Permitted(image); err != nil {
		return err.Error()
	}
	return ""
}

func (e *Engine) imageInput(host *inventory.Host, now time.Time) plan.ImageCheck {
	if host.Spec.Image == nil {
		return plan.ImageCheck{}
	}
	check := e.imageCheck(*host.Spec.Image)
	input := plan.ImageCheck{Forbidden: check.forbidden, Unreachable: check.unreachable}
	if dueAt := check.at.Add(imageCheckLife); now.Before(dueAt) {
		input.DueAt = dueAt
	} else {
		input.Due = e.o.CheckImages
	}
	return input
}

func (e *Engine) checkImage(image inventory.Image) {
	check := e.imageCheck(image)
	if check.running {
		return
	}
	check.running = true
	e.reads.addUrgent(func() {
		err := e.o.Images.Check(e.jobs, image)
		e.post(func() {
			check.running = false
			check.at = e.o.Now()
			check.unreachable = ""
			e.stale = true
			if err != nil {
				check.unreachable = e.o.Secrets.Scrub(err.Error())
			}
		})
	})
}

func (e *Engine) checkingImages() bool {
	for _, check := range e.images {
		if check.running {
			return true
		}
	}
	return false
}
