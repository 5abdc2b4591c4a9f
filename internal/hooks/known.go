package hooks

import (
	"context"
	"errors"
	"net/url"

	"github.com/metalsync/metalsync/inventory"
)

// ErrNewOrigin means that an image was not looked for, since that would reach somewhere new.
var ErrNewOrigin = errors.New("its server is not one that the inventory uses yet, and images.allow is not set")

// CheckProposed is Check for an image that nobody has approved yet. Where any origin is permitted it
// keeps to those of the images in use, redirects included.
func (c *ImageChecker) CheckProposed(ctx context.Context, use Use, inUse []inventory.Image) error {
	if c.allow != nil {
		return c.Check(ctx, use)
	}
	if err := c.Permitted(use.Image); err != nil {
		return err
	}
	// These two are never asked for, and keep the list from being empty, which would permit any.
	origins := []string{"file://", "glance://"}
	for _, image := range inUse {
		source, checksum, _ := c.locate(image)
		for _, u := range []*url.URL{source, checksum} {
			if u != nil && isOrigin(&url.URL{Scheme: u.Scheme, Host: u.Host}) {
				origins = append(origins, originOf(u))
			}
		}
	}
	narrow, err := NewImageChecker(origins, c.tls, c.base)
	if err != nil {
		return err
	}
	defer narrow.client.CloseIdleConnections()
	defer narrow.registries.CloseIdleConnections()
	if narrow.Permitted(use.Image) != nil {
		return ErrNewOrigin
	}
	if err = narrow.Check(ctx, use); errors.Is(err, errRedirectedAway) || errors.Is(err, errReferredAway) {
		return ErrNewOrigin
	}
	return err
}
