package pass

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// imageCheckLife is how long a look for an image vouches for it.
const imageCheckLife = time.Minute

// imageCheck is what is known of one image. Its hosts may differ in how they fetch it.
type imageCheck struct {
	forbidden string
	running   bool
	uses      map[hooks.Use]*imageLook
}

type imageLook struct {
	unreachable string
	at          time.Time
	// due is set once a host has found the look too old.
	due bool
}

func (e *Engine) imageCheck(image inventory.Image) *imageCheck {
	check := e.images[image]
	if check == nil {
		check = &imageCheck{forbidden: e.o.whyForbidden(image), uses: map[hooks.Use]*imageLook{}}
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
	use, known := e.imageUse(host)
	look := check.uses[use]
	if look == nil {
		look = &imageLook{}
		check.uses[use] = look
	}
	input := plan.ImageCheck{Forbidden: check.forbidden, Unreachable: look.unreachable}
	if dueAt := look.at.Add(imageCheckLife); now.Before(dueAt) {
		input.DueAt = dueAt
	} else {
		input.Due, look.due = e.o.CheckImages, known
	}
	return input
}

// imageUse says how Ironic would fetch a host's image. It is not known until its pull secret is.
func (e *Engine) imageUse(host *inventory.Host) (use hooks.Use, known bool) {
	spec, sight := &host.Spec, e.sights.byHost[host.Name]
	node := e.nodes.byUUID[sight.node]
	source := e.o.Policy.DriverInfo["image_download_source"]
	if source == nil && node != nil {
		source = node.DriverInfo["image_download_source"]
	}
	use = hooks.Use{Image: *spec.Image, Reader: readerOf(spec, source == "local"), Microversion: e.nodes.capabilities.Microversion}
	if !strings.HasPrefix(spec.Image.URL, "oci://") {
		return use, true
	}
	if use.Architecture = spec.Architecture; use.Architecture == "" && node != nil {
		use.Architecture, _ = node.Properties["cpu_arch"].(string)
	}
	if !pulls(spec) {
		return use, true
	}
	// A reading may be older than the host's last edit, and hold another registry's login.
	if sight.reading == nil || sight.reading.deployment == nil || sight.reading.deployment.pullFor != *spec.Image {
		return use, false
	}
	use.PullSecret = sight.reading.deployment.pull
	return use, true
}

// readerOf supposes Ironic's defaults for the conductor's settings, which its API does not show.
func readerOf(spec *inventory.Spec, downloadsLocally bool) hooks.Reader {
	switch deploy := spec.Ironic.Interfaces["deploy"]; {
	case nodespec.Live(spec):
		return hooks.Conductor
	case deploy == "bootc", deploy == "custom-agent", deploy == "" && spec.CustomDeploy != nil:
		return hooks.OwnStep
	case deploy == "autodetect" && strings.HasPrefix(spec.Image.URL, "oci://"):
		return hooks.Either
	case downloadsLocally, strings.HasPrefix(spec.Image.URL, "file://"):
		return hooks.Conductor
	}
	return hooks.Ramdisk
}

func (e *Engine) checkImage(image inventory.Image) {
	check := e.imageCheck(image)
	if check.running {
		return
	}
	due := map[hooks.Use]error{}
	for use, look := range check.uses {
		if look.due {
			due[use] = nil
		}
	}
	if len(due) == 0 {
		return
	}
	check.running = true
	e.reads.addUrgent(func() {
		for use := range due {
			due[use] = e.o.Images.Check(e.jobs, use)
		}
		e.post(func() {
			check.running, e.stale = false, true
			for use, err := range due {
				look := imageLook{at: e.o.Now()}
				if err != nil {
					look.unreachable = e.o.Secrets.Scrub(err.Error())
				}
				*check.uses[use] = look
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
