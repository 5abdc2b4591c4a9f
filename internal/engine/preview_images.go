package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/inventory"
)

// ImageOutlook is zero for an image that Ironic could fetch, or that this site does not look for.
type ImageOutlook struct {
	// Problem says why Ironic could not fetch it, and Skipped why it was not looked for.
	Problem, Skipped string
}

// ImageUse says how Ironic would fetch the image of a previewed host. It holds no secret.
func (s *Snapshot) ImageUse(host *inventory.Host, report *drift.HostReport) hooks.Use {
	var node *drift.Node
	if report.Node != nil {
		node = s.Node(host.Name, report.Node.UUID)
	}
	return s.o.imageUse(host, node, s.round.Site.Capabilities)
}

// JudgeImage says what can be said of a proposed image without a request, and whether that is all.
func (s *Snapshot) JudgeImage(image inventory.Image) (outlook ImageOutlook, final bool) {
	switch forbidden := s.o.whyForbidden(image); {
	case forbidden != "" || !s.o.CheckImages:
		return ImageOutlook{Problem: forbidden}, true
	case pulls(&inventory.Spec{Image: &image}):
		return ImageOutlook{Skipped: "it needs a login, and a preview reads no secret"}, true
	}
	return ImageOutlook{}, false
}

// LookForImage asks for a proposed image, at an origin that images.allow lists or the inventory uses.
func (s *Snapshot) LookForImage(ctx context.Context, use hooks.Use) ImageOutlook {
	inUse := map[inventory.Image]bool{}
	for _, known := range s.hosts {
		if image := known.Host.Spec.Image; image != nil && len(known.Host.Errors) == 0 {
			inUse[*image] = true
		}
	}
	switch err := s.o.Images.CheckProposed(ctx, use, slices.Collect(maps.Keys(inUse))); {
	case err == nil:
		return ImageOutlook{}
	case errors.Is(err, hooks.ErrNewOrigin):
		return ImageOutlook{Skipped: err.Error()}
	default:
		return ImageOutlook{Problem: s.o.Secrets.Scrub(err.Error())}
	}
}
