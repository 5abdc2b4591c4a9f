package hooks

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/metalsync/metalsync/internal/expiring"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
	"github.com/metalsync/metalsync/inventory"
)

const (
	imageTimeout = 15 * time.Second
	imageMemory  = time.Minute
	// maxChecksumFile holds some 50,000 digests.
	maxChecksumFile = 8 << 20
)

// Reader is what downloads an image.
type Reader int

// The readers.
const (
	// Ramdisk downloads a disk image that the conductor has found. That is Ironic's default.
	Ramdisk Reader = iota
	// Conductor downloads the image itself, and serves it on.
	Conductor
	// OwnStep is a deploy step that fetches what it needs, with no test by the conductor.
	OwnStep
	// Either is Ramdisk for a disk image and bootc for a container, as Ironic detects.
	Either
)

// Use is an image, with all else that decides whether Ironic can deploy it.
type Use struct {
	Image        inventory.Image
	Reader       Reader
	Microversion int
	// Architecture chooses among the files of a registry's index. Empty takes any.
	Architecture string
	// PullSecret is the node's image_pull_secret.
	PullSecret string
}

func (u Use) needs(microversion int) string {
	return fmt.Sprintf("needs Ironic API 1.%d, and this Ironic has 1.%d", microversion, u.Microversion)
}

// ImageChecker finds out whether images can be fetched. It is safe for concurrent use.
type ImageChecker struct {
	// allow holds origins. Nil permits any.
	allow  map[string]bool
	client *http.Client
	// registries is apart from client, since to permit a registry is not to permit its other URLs.
	registries *http.Client
	tls        *tls.Config
	base       http.RoundTripper

	checks singleflight.Group
	passed expiring.Map[string, bool]
}

// NewImageChecker takes the origins that images and checksum files may come from, such as
// https://images.example.com, oci://quay.io, file:// or glance://. An empty list permits any.
// A base that is not nil replaces the network.
func NewImageChecker(allow []string, tls *tls.Config, base http.RoundTripper) (*ImageChecker, error) {
	c := &ImageChecker{tls: tls, base: base, passed: expiring.New[string, bool](imageMemory, time.Now)}
	var origins, registries []string
	if len(allow) > 0 {
		c.allow, origins = map[string]bool{}, []string{}
	}
	for _, entry := range allow {
		u, err := url.Parse(strings.TrimSpace(entry))
		if err != nil || !isOrigin(u) {
			return nil, fmt.Errorf("%q is not an origin such as https://images.example.com, oci://registry.example.com, "+
				"file:// or glance://, with no path or pattern", redact.URL(entry))
		}
		c.allow[originOf(u)] = true
		if isHTTP(u) {
			origins = append(origins, u.String())
		} else if u.Scheme == "oci" {
			registries = append(registries, "https://"+u.Host)
		}
	}
	options := transport.Options{Origins: origins, TLS: tls, Base: base, Timeout: imageTimeout, MaxBody: maxChecksumFile, Retries: 1}
	c.client = transport.NewClient(options)
	options.Origins = append(origins, registries...)
	c.registries = transport.NewClient(options)
	return c, nil
}

func hostless(u *url.URL) bool { return u.Scheme == "file" || u.Scheme == "glance" }

func isOrigin(u *url.URL) bool {
	hostFits := hostless(u) == (u.Hostname() == "") && !strings.Contains(u.Host, "*")
	nothingElse := u.User == nil && u.Opaque+u.RawQuery+u.Fragment == "" && (u.Path == "" || u.Path == "/")
	return u.Scheme != "" && hostFits && nothingElse
}

func originOf(u *url.URL) string {
	switch {
	case isHTTP(u):
		return transport.Origin(u)
	case hostless(u):
		return u.Scheme + "://"
	}
	return u.Scheme + "://" + strings.ToLower(u.Host)
}

var glanceID = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

// Permitted checks the origins of the image and its checksum file, and makes no request.
func (c *ImageChecker) Permitted(image inventory.Image) error {
	_, _, err := c.locate(image)
	return err
}

// locate returns a nil checksum unless Ironic would fetch one.
func (c *ImageChecker) locate(image inventory.Image) (source, checksum *url.URL, err error) {
	address := image.URL
	if glanceID.MatchString(address) {
		address = "glance://" + address
	}
	if source, err = c.permit("image", address); err != nil {
		return nil, nil, err
	}
	if image.Format != inventory.LiveISO && strings.Contains(image.Checksum, "://") {
		checksum, err = c.permit("checksum file", image.Checksum)
	}
	return source, checksum, err
}

func (c *ImageChecker) permit(what, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || strings.HasPrefix(u.Scheme, "http") && !isHTTP(u) {
		return nil, fmt.Errorf("the %s %q is not a valid URL", what, redact.URL(address))
	}
	if c.allow != nil && !c.allow[originOf(u)] {
		return nil, fmt.Errorf("the %s %s is not at a permitted origin", what, redact.URL(address))
	}
	return u, nil
}

// Check is Permitted, and then finds the image and its checksum as Ironic would. What is neither
// on a web server nor in a registry passes. Checks of one use at the same time share their
// requests, and a success is remembered for a minute.
func (c *ImageChecker) Check(ctx context.Context, use Use) error {
	source, checksum, err := c.locate(use.Image)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	key := fmt.Sprintf("%#v", use)
	result := c.checks.DoChan(key, func() (any, error) {
		if _, lately := c.passed.Get(key); lately {
			return nil, nil
		}
		// Others may wait for this check, so it ends by its own timeouts.
		err := c.fetch(context.WithoutCancel(ctx), source, checksum, use)
		if err == nil {
			c.passed.Set(key, true)
		}
		return nil, err
	})
	select {
	case r := <-result:
		return r.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
