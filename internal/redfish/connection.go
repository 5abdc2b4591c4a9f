package redfish

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
)

// The limits of one read, far above what real BMCs need.
const (
	maxBody     = 4 << 20
	maxBytes    = 32 << 20
	maxRequests = 2000
	maxLink     = 1024
)

// connection makes the requests of one read, within its limits and to one origin.
type connection struct {
	origin *url.URL
	// caller is the context of Read, and ctx adds the limit on the whole read.
	caller, ctx context.Context
	cancel      func()
	timeout     time.Duration

	// sockets is nil when Options.Base replaces the network.
	sockets *http.Transport
	http    *http.Client
	bridge  *bridge
	client  *gofish.APIClient

	requests, bytes int
	// repeats is how many more repeated requests may fail, and pause the wait before a first repeat.
	repeats int
	pause   time.Duration
	// needsClosing says that a new connection has worked where a used one did not.
	needsClosing bool
	// halt, once set, is the answer to every further GET.
	halt error
	// hung says that the BMC let a request, or the whole read, time out.
	hung bool
	// documents holds the resources that several parts need.
	documents map[string]document
}

func (r *Reader) connect(ctx context.Context, origin *url.URL, t Target) *connection {
	c := &connection{origin: origin, caller: ctx, timeout: r.options.Timeout, pause: r.options.Pause, repeats: briefRepeats}
	if len(t.Parts) > 0 {
		c.repeats = fullRepeats
	}
	c.ctx, c.cancel = context.WithTimeout(ctx, timeoutsPerRead*c.timeout)
	base := r.options.Base
	if base == nil {
		c.sockets = r.network.open(origin.Hostname(), t)
		base = c.sockets
	}
	c.http = transport.NewClient(transport.Options{
		Origins: []string{t.Origin}, Timeout: c.timeout, MaxBody: maxBody, Base: base, Observe: r.options.Observe,
	})
	c.bridge = &bridge{next: c.http.Transport}
	c.http.Transport = c.bridge
	return c
}

func (c *connection) close() {
	c.cancel()
	if c.sockets != nil {
		c.sockets.CloseIdleConnections()
	}
}

// newClient makes a gofish client, at no request. It serves only as long as ctx does.
func (c *connection) newClient(ctx context.Context, config gofish.ClientConfig) (*gofish.APIClient, error) {
	config.Endpoint = (&url.URL{Scheme: c.origin.Scheme, Host: c.origin.Host}).String()
	config.HTTPClient = c.http
	c.bridge.connecting = true
	defer func() { c.bridge.connecting = false }()
	return gofish.ConnectContext(ctx, config)
}

// useCredentials also lets the requests go on after a 401 for the old ones.
func (c *connection) useCredentials(config gofish.ClientConfig) (err error) {
	if statusOf(c.halt) == http.StatusUnauthorized {
		c.halt = nil
	}
	c.client, err = c.newClient(c.ctx, config)
	return err
}

// get reads the resource behind a link.
func (c *connection) get(link string) (document, error) {
	c.requests++
	if c.halt == nil && (c.requests > maxRequests || c.bytes > maxBytes) {
		c.halt = failf(Malformed, "gave up: one read may take %d requests and %d MiB", maxRequests, maxBytes>>20)
	}
	if c.halt != nil {
		return nil, c.halt
	}
	path, err := c.localPath(link)
	if err != nil {
		return nil, err
	}
	body, err := c.fetch(path)
	if err != nil {
		return nil, c.noteFailure(err)
	}
	doc, err := parseDocument(body)
	if err != nil {
		return nil, failf(Malformed, "%s: %v", path, err)
	}
	if doc.object("error") != nil {
		return nil, &statusError{path: path, code: http.StatusOK, complaint: doc.complaint()}
	}
	return doc, nil
}

// getOnce is get for a resource that several parts need.
func (c *connection) getOnce(link string) (document, error) {
	if doc, ok := c.documents[link]; ok {
		return doc, nil
	}
	doc, err := c.get(link)
	if err != nil {
		return nil, err
	}
	put(&c.documents, link, doc)
	return doc, nil
}

// noteFailure stops the requests after a failure that would be costly to meet twice.
func (c *connection) noteFailure(err error) error {
	if e, ok := errors.AsType[*common.Error](err); ok {
		return failf(Malformed, "the BMC answered with the unexpected status %d", e.HTTPReturnedStatusCode)
	}
	switch {
	case c.caller.Err() != nil, statusOf(err) == http.StatusUnauthorized && refusalOf(err) != drift.RefusalLicence:
		c.halt = err
	case c.ctx.Err() != nil:
		err = failf(Unreachable, "the BMC is too slow: the read took over %s", timeoutsPerRead*c.timeout).because(drift.RefusalSlow)
		c.halt, c.hung = err, true
	case errors.Is(err, context.DeadlineExceeded):
		c.halt, c.hung = err, true
	}
	return err
}

// localPath turns a link into a path on this BMC. gofish appends it to the origin as text, where
// anything but a leading slash could change the host.
func (c *connection) localPath(link string) (string, error) {
	if link == "" || len(link) > maxLink {
		return "", failf(Malformed, "a link is empty or longer than %d bytes", maxLink)
	}
	if strings.HasPrefix(link, "redfish/") {
		link = "/" + link
	}
	u, err := url.Parse(link)
	if err != nil || !strings.HasPrefix(u.Path, "/") {
		return "", failf(Malformed, "the link %q is not a path", link)
	}
	if u.Host != "" && transport.Origin(c.origin.ResolveReference(u)) != transport.Origin(c.origin) {
		return "", failf(Malformed, "the link %q leads to another server", redact.URL(link))
	}
	return strings.ReplaceAll(u.RequestURI(), " ", "%20"), nil
}
