package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
)

func (c *ImageChecker) fetch(ctx context.Context, source, checksum *url.URL, checksumType string) error {
	if isHTTP(source) {
		if err := c.reach(ctx, source); err != nil {
			return fmt.Errorf("the image %s: %w", redact.URL(source.String()), err)
		}
	}
	if checksum == nil || !isHTTP(checksum) {
		return nil
	}
	text, err := c.download(ctx, checksum)
	if err == nil {
		err = listsDigest(text, source, checksumType)
	}
	if err != nil {
		return fmt.Errorf("the checksum file %s: %w", redact.URL(checksum.String()), err)
	}
	return nil
}

var errEmpty = errors.New("it is empty")

// reach falls back to GET: some servers lack HEAD, and a signed URL is good for one method only.
func (c *ImageChecker) reach(ctx context.Context, u *url.URL) error {
	resp, err := c.request(ctx, http.MethodHead, u, "")
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errRedirectedAway) {
		return err
	}
	if err == nil {
		resp.Body.Close()
		if resp.ContentLength > 0 {
			return nil
		}
	}
	if resp, err = c.request(ctx, http.MethodGet, u, "bytes=0-0"); err != nil {
		return err
	}
	defer resp.Body.Close()
	switch _, err := io.ReadFull(resp.Body, make([]byte, 1)); {
	case errors.Is(err, io.EOF):
		return errEmpty
	case err != nil:
		return networkError(err)
	}
	return nil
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
	return nil, errors.New("the server " + status(resp.StatusCode))
}
