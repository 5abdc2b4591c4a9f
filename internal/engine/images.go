package engine

import (
	"maps"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// imageCheckLife is how long a check of an image vouches for it.
const imageCheckLife = time.Minute

// imageChecks holds what is known of whether each image can be fetched.
type imageChecks struct {
	o       *Options
	jobs    *jobs
	byImage map[inventory.Image]*imageCheck
	// out counts the checks that are running.
	out     int
	changes changes
}

// forget lets a full pass check every image again.
func (c *imageChecks) forget() {
	maps.DeleteFunc(c.byImage, func(_ inventory.Image, check *imageCheck) bool { return !check.running })
}

// imageCheck is what is known of one image. Its hosts may differ in how they fetch it.
type imageCheck struct {
	forbidden string
	running   bool
	uses      map[hooks.Use]*imageResult
}

type imageResult struct {
	unreachable string
	at          time.Time
	// due is set once a host has found the check too old.
	due bool
}

func (c *imageChecks) of(image inventory.Image) *imageCheck {
	check := c.byImage[image]
	if check == nil {
		check = &imageCheck{forbidden: c.o.whyForbidden(image), uses: map[hooks.Use]*imageResult{}}
		c.byImage[image] = check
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

func (c *imageChecks) input(h *polledHost, nodes *nodeCache, now time.Time) facts.ImageCheck {
	host := h.host
	if host.Spec.Image == nil {
		return facts.ImageCheck{}
	}
	check := c.of(*host.Spec.Image)
	use, known := c.use(h, nodes)
	if check.uses[use] == nil {
		check.uses[use] = &imageResult{}
	}
	last := check.uses[use]
	input := facts.ImageCheck{Forbidden: check.forbidden, Unreachable: last.unreachable}
	if dueAt := last.at.Add(imageCheckLife); now.Before(dueAt) {
		input.DueAt = dueAt
	} else {
		input.Due, last.due = c.o.CheckImages, known
	}
	return input
}

// use says how Ironic would fetch a host's image. It is not known until its pull secret is.
func (c *imageChecks) use(h *polledHost, nodes *nodeCache) (use hooks.Use, known bool) {
	spec := &h.host.Spec
	use = c.o.imageUse(h.host, nodes.byUUID[h.node], nodes.capabilities)
	if !strings.HasPrefix(spec.Image.URL, "oci://") || !pulls(spec) {
		return use, true
	}
	// A reading may be older than the host's last edit, and hold another registry's login.
	if h.reading == nil || h.reading.deployment == nil || h.reading.deployment.pullFor != *spec.Image {
		return use, false
	}
	use.PullSecret = h.reading.deployment.pull
	return use, true
}

// imageUse is all of a use but its pull secret. The node may be nil.
func (o *Options) imageUse(host *inventory.Host, node *drift.Node, capabilities nodespec.Capabilities) hooks.Use {
	spec := &host.Spec
	source := o.Policy.DriverInfo["image_download_source"]
	if source == nil && node != nil {
		source = node.DriverInfo["image_download_source"]
	}
	deploy := nodespec.Input{Host: host, Node: node, Capabilities: capabilities}.NamedDeploy()
	use := hooks.Use{Image: *spec.Image, Reader: readerOf(spec, deploy, source == "local"), Microversion: capabilities.Microversion}
	if !strings.HasPrefix(spec.Image.URL, "oci://") {
		return use
	}
	if use.Architecture = spec.Architecture; use.Architecture == "" && node != nil {
		use.Architecture, _ = node.Properties["cpu_arch"].(string)
	}
	return use
}

// readerOf supposes Ironic's defaults for the conductor's settings, which its API does not show.
func readerOf(spec *inventory.Spec, deploy string, downloadsLocally bool) hooks.Reader {
	switch {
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

// start checks an image for each use whose last check is too old.
func (c *imageChecks) start(image inventory.Image) {
	check := c.of(image)
	if check.running {
		return
	}
	due := map[hooks.Use]error{}
	for use, last := range check.uses {
		if last.due {
			due[use] = nil
		}
	}
	if len(due) == 0 {
		return
	}
	check.running = true
	c.out++
	c.jobs.start(ReadLane, func() func() {
		for use := range due {
			due[use] = c.o.Images.Check(c.jobs.ctx, use)
		}
		return func() {
			check.running = false
			c.out--
			c.changes.add(image.URL)
			for use, err := range due {
				result := imageResult{at: c.o.Now()}
				if err != nil {
					result.unreachable = c.o.Secrets.Scrub(err.Error())
				}
				*check.uses[use] = result
			}
		}
	})
}
