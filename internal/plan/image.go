package plan

import (
	"net/url"
	"path"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

func imageOf(image *inventory.Image, custom *inventory.CustomDeploy) journal.Image {
	var result journal.Image
	if custom != nil {
		result.Method = custom.Method
	}
	if image == nil {
		return result
	}
	result.URL, result.Format = redact.URL(image.URL), image.Format
	if !strings.Contains(image.URL, nodespec.Mask) {
		source := image.URL
		if u, err := url.Parse(source); err == nil && u.User != nil {
			u.User = nil
			source = u.String()
		}
		result.Source = digest(source)
	}
	if !result.Live() && !strings.Contains(image.Checksum, "/") {
		result.Digest = strings.ToLower(image.Checksum)
	}
	return result
}

// nodeImage returns the image that the node names, less what Ironic rewrites as it deploys.
func (s *Situation) nodeImage() *inventory.Image {
	image, declared := nodespec.NodeImage(s.Node), &inventory.Image{}
	if s.declared() && s.spec().Image != nil {
		declared = s.spec().Image
	}
	switch {
	case image == nil:
	case nodespec.Converted(s.Node) && declared.Format != image.Format:
		image.Checksum, image.Format = "", ""
	case strings.Contains(image.Checksum, "/") && image.Checksum == declared.Checksum && path.Base(image.URL) == path.Base(declared.URL):
		// Ironic stores the target of a redirect. One name in one list of checksums is one image.
		image.URL = declared.URL
	}
	return image
}

// nameImages works out each declared image once: a fleet has few, and naming one takes a digest.
func nameImages(situations []Situation) {
	images := map[inventory.Image]*journal.Image{}
	for i := range situations {
		s := &situations[i]
		declared := s.spec().Image
		if declared == nil || s.spec().CustomDeploy != nil {
			continue
		}
		if images[*declared] == nil {
			images[*declared] = new(imageOf(declared, nil))
		}
		s.image = images[*declared]
	}
}

func (s *Situation) wantedImage() journal.Image {
	if s.image == nil {
		s.image = new(imageOf(s.spec().Image, s.spec().CustomDeploy))
	}
	return *s.image
}

// runsWantedImage reports whether the deployment is known to be of the declared image.
func (s *Situation) runsWantedImage() bool {
	deployment := s.contents().Deployment
	return deployment != nil && deployment.Image.Same(s.wantedImage())
}

// deployedAs reports whether the node names the image that a deploy was to write.
func (s *Situation) deployedAs(deployment *journal.Deployment) bool {
	if deployment == nil {
		return true
	}
	named := s.nodeImage()
	if sent := nodespec.SentImageURL(s.Node); sent != "" && named != nil && strings.Contains(named.Checksum, "/") {
		named.URL = sent
	}
	image := imageOf(named, nil)
	image.Method = deployment.Image.Method
	return image.Same(deployment.Image)
}
