package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
)

func (c *ImageChecker) fetch(ctx context.Context, source, checksum *url.URL, use Use) error {
	var err error
	// named is the URL whose file name is looked up in the checksum file.
	named := source
	switch {
	case isHTTP(source):
		named, err = c.reach(ctx, source, use)
	case source.Scheme == "oci":
		err = c.findInRegistry(ctx, source, use)
	}
	if err != nil {
		return fmt.Errorf("the image %s: %w", redact.URL(source.String()), err)
	}
	if checksum == nil || !isHTTP(checksum) {
		return nil
	}
	if err := c.findChecksum(ctx, checksum, named, use); err != nil {
		if named != source {
			err = fmt.Errorf("%w; Ironic goes by the name that the image redirects to", err)
		}
		return fmt.Errorf("the checksum file %s: %w", redact.URL(checksum.String()), err)
	}
	return nil
}

func (c *ImageChecker) findChecksum(ctx context.Context, checksum, image *url.URL, use Use) error {
	algorithm := use.Image.ChecksumType
	if use.Reader == Conductor && (algorithm == "sha256" || algorithm == "sha512") {
		return errors.New("a conductor that downloads the image itself takes this URL for the digest; remove checksumType")
	}
	text, err := c.download(ctx, checksum)
	if err != nil {
		return err
	}
	return listsDigest(text, image, algorithm)
}

var errEmpty = errors.New("it is empty")

// reach asks for an image as its deployment will, with both methods: a signed URL is good for
// only one. It returns the URL that is downloaded.
func (c *ImageChecker) reach(ctx context.Context, u *url.URL, use Use) (*url.URL, error) {
	var err error
	if use.Reader != OwnStep {
		if u, err = c.head(ctx, u, use); err != nil {
			return nil, err
		}
	}
	resp, err := c.request(ctx, http.MethodGet, u, fmt.Sprintf("bytes=0-%d", sectorSize-1))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch sector, err := io.ReadAll(io.LimitReader(resp.Body, sectorSize)); {
	case err != nil:
		return nil, networkError(err)
	case len(sector) == 0:
		return nil, errEmpty
	case use.Reader == OwnStep:
		return u, nil
	default:
		return u, hasFormat(sector, use)
	}
}

// head is the conductor's own test of an image (validate_href). It returns the URL to download.
func (c *ImageChecker) head(ctx context.Context, u *url.URL, use Use) (*url.URL, error) {
	resp, err := c.request(ctx, http.MethodHead, u, "")
	if refused, ok := errors.AsType[refusal](err); ok && refused != http.StatusNotFound {
		return nil, fmt.Errorf("%w to HEAD, where Ironic needs 200", err)
	}
	if err != nil {
		return nil, err
	}
	resp.Body.Close()
	redirected := resp.Request.Response != nil
	switch {
	case redirected && !use.follows(resp.Request.Response):
		return nil, fmt.Errorf("to be sure of its redirect %s; declare the URL that it leads to", use.needs(nodespec.RedirectsSince))
	case use.Reader == Conductor && resp.ContentLength < 0:
		return nil, errors.New("the server's answer to HEAD has no Content-Length, which Ironic needs")
	case use.Reader != Conductor && redirected:
		return resp.Request.URL, nil
	}
	return u, nil
}

// follows reports whether Ironic is sure to get past the last of a series of redirects.
func (u Use) follows(last *http.Response) bool {
	if u.Microversion >= nodespec.RedirectsSince {
		return true
	}
	// Older ones hand the ramdisk the Location of one 301, as it is written. Only some take other codes.
	target, err := url.Parse(last.Header.Get("Location"))
	return u.Reader != Conductor && last.StatusCode == http.StatusMovedPermanently && last.Request.Response == nil && err == nil && target.IsAbs()
}

func (c *ImageChecker) download(ctx context.Context, u *url.URL) (string, error) {
	resp, err := c.request(ctx, http.MethodGet, u, "")
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return "", networkError(err)
	}
	return string(text), nil
}

var errRedirectedAway = errors.New("it redirects to an origin that is not permitted")

// request quotes no body in its errors: the URL comes from Git, and the error goes back there.
func (c *ImageChecker) request(ctx context.Context, method string, u *url.URL, byteRange string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, networkError(err)
	}
	req.Header.Set("User-Agent", userAgent)
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	resp, err := c.client.Do(req)
	if refused, ok := errors.AsType[*url.Error](err); ok && errors.Is(err, transport.ErrOrigin) {
		if target, err := url.Parse(refused.URL); err == nil {
			return nil, fmt.Errorf("%w: %s", errRedirectedAway, originOf(target))
		}
	}
	if err != nil {
		return nil, networkError(err)
	}
	if resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent {
		return resp, nil
	}
	resp.Body.Close()
	if resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return nil, errEmpty
	}
	return nil, refusal(resp.StatusCode)
}

// refusal is an HTTP status.
type refusal int

func (r refusal) Error() string { return "the server " + status(int(r)) }
