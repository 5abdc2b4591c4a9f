package redfish

import (
	"context"
	"errors"
	"io"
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

// visit is one read of one BMC, over one connection.
type visit struct {
	target Target
	origin *url.URL
	turn   *turn
	// caller is the context of Read, and ctx adds the limit on the whole read.
	caller, ctx context.Context
	cancel      func()
	timeout     time.Duration

	// sockets is nil when Options.Base replaces the network.
	sockets *http.Transport
	http    *http.Client
	bridge  *bridge
	client  *gofish.APIClient
	session gofish.Session

	requests, bytes, failedLogins int
	// halt, once set, is the answer to every further GET.
	halt error
	// hung says that the BMC let a request, or the whole read, time out.
	hung bool
	// documents holds the resources that several parts need.
	documents map[string]document
}

func (r *Reader) newVisit(ctx context.Context, origin *url.URL, t Target, turn *turn) *visit {
	v := &visit{target: t, origin: origin, turn: turn, caller: ctx, timeout: r.options.Timeout}
	v.ctx, v.cancel = context.WithTimeout(ctx, timeoutsPerRead*v.timeout)
	base := r.options.Base
	if base == nil {
		v.sockets = r.network.open(origin.Hostname(), t)
		base = v.sockets
	}
	v.http = transport.NewClient(transport.Options{
		Origins: []string{t.Origin}, Timeout: v.timeout, MaxBody: maxBody, Base: base, Observe: r.options.Observe,
	})
	v.bridge = &bridge{next: v.http.Transport}
	v.http.Transport = v.bridge
	return v
}

func (v *visit) close() {
	v.logOut()
	v.cancel()
	if v.sockets != nil {
		v.sockets.CloseIdleConnections()
	}
}

// connect makes a gofish client, at no request. It serves only as long as ctx does.
func (v *visit) connect(ctx context.Context, config gofish.ClientConfig) (*gofish.APIClient, error) {
	config.Endpoint = (&url.URL{Scheme: v.origin.Scheme, Host: v.origin.Host}).String()
	config.HTTPClient = v.http
	v.bridge.connecting = true
	defer func() { v.bridge.connecting = false }()
	return gofish.ConnectContext(ctx, config)
}

// read logs in and reads the target. If the BMC hangs, the reads that wait for it are told.
func (v *visit) read() (drift.Machine, error) {
	system, err := v.logIn()
	if err != nil {
		if v.hung {
			v.turn.shareHang(v.report(err))
		}
		return drift.Machine{}, err
	}
	machine := system.machine()
	v.halt = v.turn.stalled()
	v.readParts(system, &machine)
	if v.hung {
		v.turn.shareStall(v.report(v.halt))
	}
	return machine, nil
}

// get reads the resource behind a link.
func (v *visit) get(link string) (document, error) {
	v.requests++
	if v.halt == nil && (v.requests > maxRequests || v.bytes > maxBytes) {
		v.halt = failf(Malformed, "gave up: one read may take %d requests and %d MiB", maxRequests, maxBytes>>20)
	}
	if v.halt != nil {
		return nil, v.halt
	}
	path, err := v.localPath(link)
	if err != nil {
		return nil, err
	}
	resp, err := v.client.Get(path)
	if err != nil {
		return nil, v.noteFailure(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	v.bytes += len(body)
	if err != nil {
		return nil, v.noteFailure(err)
	}
	doc, err := parseDocument(body)
	if err != nil {
		return nil, failf(Malformed, "%s: %v", path, err)
	}
	return doc, nil
}

// getOnce is get for a resource that several parts need.
func (v *visit) getOnce(link string) (document, error) {
	if doc, ok := v.documents[link]; ok {
		return doc, nil
	}
	doc, err := v.get(link)
	if err != nil {
		return nil, err
	}
	if v.documents == nil {
		v.documents = map[string]document{}
	}
	v.documents[link] = doc
	return doc, nil
}

// noteFailure halts the visit after a failure that would be costly to meet twice.
func (v *visit) noteFailure(err error) error {
	if e, ok := errors.AsType[*common.Error](err); ok {
		return failf(Malformed, "the BMC answered with the unexpected status %d", e.HTTPReturnedStatusCode)
	}
	switch {
	case v.caller.Err() != nil, statusOf(err) == http.StatusUnauthorized:
		v.halt = err
	case v.ctx.Err() != nil:
		err = failf(Unreachable, "the BMC is too slow: the read took over %s", timeoutsPerRead*v.timeout)
		v.halt, v.hung = err, true
	case errors.Is(err, context.DeadlineExceeded):
		v.halt, v.hung = err, true
	}
	return err
}

// localPath turns a link into a path on this BMC. gofish appends it to the origin as text, where
// anything but a leading slash could change the host.
func (v *visit) localPath(link string) (string, error) {
	if link == "" || len(link) > maxLink {
		return "", failf(Malformed, "a link is empty or longer than %d bytes", maxLink)
	}
	u, err := url.Parse(link)
	if err != nil || !strings.HasPrefix(u.Path, "/") {
		return "", failf(Malformed, "the link %q is not a path", link)
	}
	if u.Host != "" && transport.Origin(v.origin.ResolveReference(u)) != v.turn.origin {
		return "", failf(Malformed, "the link %q leads to another server", redact.URL(link))
	}
	return strings.ReplaceAll(u.RequestURI(), " ", "%20"), nil
}
