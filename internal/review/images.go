package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/expiring"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/parallel"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// maxImages bounds those that are looked for in one preview, all at once.
	maxImages = 20
	// An image that was missing is looked for again after missingFor, and any other after foundFor.
	missingFor = time.Minute
	foundFor   = 15 * time.Minute
)

// imageFinder looks for the images that pull requests would deploy.
type imageFinder struct {
	missing, found expiring.Map[hooks.Use, engine.ImageOutlook]
}

func newImageFinder(now func() time.Time) imageFinder {
	return imageFinder{expiring.New[hooks.Use, engine.ImageOutlook](missingFor, now), expiring.New[hooks.Use, engine.ImageOutlook](foundFor, now)}
}

// proposedImage is one way to fetch an image, with the hosts that would.
type proposedImage struct {
	use     hooks.Use
	hosts   []string
	outlook engine.ImageOutlook
}

// proposedImages returns those of the touched hosts that would be deployed, or that get another image.
func proposedImages(s *engine.Snapshot, inv *inventory.Inventory, review render.Review) []*proposedImage {
	var images []*proposedImage
	byUse := map[hooks.Use]*proposedImage{}
	before, after := hostsByName(s.Inventory), hostsByName(inv)
	for _, name := range review.Touched {
		host, report := after[name], review.After.Host(name)
		if host == nil || report == nil || len(host.Errors) > 0 || host.Spec.Image == nil || !fetchesImage(before[name], host, report) {
			continue
		}
		use := s.ImageUse(host, report)
		if byUse[use] == nil {
			byUse[use] = &proposedImage{use: use}
			images = append(images, byUse[use])
		}
		byUse[use].hosts = append(byUse[use].hosts, name)
	}
	return images
}

// fetchesImage passes over a host that keeps what it runs, whose image may be long gone.
func fetchesImage(was, host *inventory.Host, report *drift.HostReport) bool {
	if slices.ContainsFunc(report.Steps, func(step drift.Step) bool { return step.Action == drift.Deploy }) {
		return true
	}
	changed := was != nil && (was.Spec.Image == nil || *was.Spec.Image != *host.Spec.Image)
	stopped := report.Verdict == drift.Blocked || report.Verdict == drift.Held || report.Verdict == drift.Unknown
	return (changed || was == nil && report.Node == nil) && stopped && !report.Watched && hostfield.Deployable(&host.Spec)
}

// judge returns the images that are missing or were not looked for. Nothing is asked for a fork: a
// stranger could map a private server by the answers.
func (f imageFinder) judge(ctx context.Context, s *engine.Snapshot, images []*proposedImage, fork bool) (notable []render.Image) {
	var due []*proposedImage
	for _, image := range images {
		var final bool
		switch image.outlook, final = s.JudgeImage(image.use.Image); {
		case final:
		case fork:
			image.outlook.Skipped = "nothing is contacted for a fork"
		case len(due) == maxImages:
			image.outlook.Skipped = fmt.Sprintf("only %d images are looked for", maxImages)
		default:
			due = append(due, image)
		}
	}
	parallel.Each(len(due), maxImages, func(i int) { due[i].outlook = f.find(ctx, s, due[i].use) })
	for _, image := range images {
		if outlook := image.outlook; outlook != (engine.ImageOutlook{}) {
			notable = append(notable, render.Image{Hosts: image.hosts, Problem: outlook.Problem, Skipped: outlook.Skipped})
		}
	}
	return notable
}

func (f imageFinder) find(ctx context.Context, s *engine.Snapshot, use hooks.Use) engine.ImageOutlook {
	if outlook, known := f.missing.Get(use); known {
		return outlook
	}
	if outlook, known := f.found.Get(use); known {
		return outlook
	}
	outlook := s.LookForImage(ctx, use)
	if outlook.Problem != "" {
		f.missing.Set(use, outlook)
	} else if outlook.Skipped == "" {
		f.found.Set(use, outlook)
	}
	return outlook
}
