// Package transport makes the HTTP clients of every adapter. A client reaches only the origins it
// was given, bounds the time and size of each answer, and repeats nothing but GET and HEAD.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// The refusals of a client. They are never retried.
var (
	ErrOrigin   = errors.New("not the configured server")
	ErrTooLarge = errors.New("the answer is too large")
	ErrRedirect = errors.New("redirect refused")
)

const maxRedirects = 5

// Options configures a client. A zero limit is no limit.
type Options struct {
	// Origins are the only scheme://host:port that may be reached, redirects included. Paths in
	// them are ignored. Nil allows any.
	Origins []string
	TLS     *tls.Config
	// Timeout bounds one try, reading the body included.
	Timeout time.Duration
	// MaxBody is in bytes, after decompression. Reading past it fails with ErrTooLarge.
	MaxBody int64
	// Retries is how often a GET or HEAD is repeated after a network error, a 429 or a 5xx.
	// The last response is returned as it came.
	Retries int
	// Base replaces the network, and TLS with it.
	Base http.RoundTripper
	// Observe is called for each try. The status is 0 when no answer came.
	Observe func(method string, status int)
}

// NewClient returns a client that is safe for concurrent use. Without Base it honours the proxy
// variables.
func NewClient(o Options) *http.Client {
	if o.Base == nil {
		o.Base = network(o.TLS)
	}
	g := &guard{once: &try{o}}
	if o.Origins != nil {
		g.origins = originSet(o.Origins)
	}
	g.read = g.once
	if o.Retries > 0 {
		g.read = retrying(g.once, o.Retries)
	}
	return &http.Client{Transport: g, CheckRedirect: checkRedirect}
}

func network(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:        Strict(config),
		TLSHandshakeTimeout:    30 * time.Second,
		MaxIdleConns:           256,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("%w: more than %d in a row", ErrRedirect, maxRedirects)
	case req.Method != first.Method:
		// net/http follows a 301, 302 or 303 with a GET, whose 200 would pass for a done write.
		return fmt.Errorf("%w: it would turn the %s into a %s", ErrRedirect, first.Method, req.Method)
	}
	// net/http quotes the previous URL, query and all.
	req.Header.Del("Referer")
	if Origin(req.URL) != Origin(first.URL) {
		for _, name := range []string{"Authorization", "Cookie", "X-Auth-Token", "Private-Token"} {
			req.Header.Del(name)
		}
	}
	return nil
}

// guard sits below the redirect loop, so that it sees every hop.
type guard struct {
	origins map[string]bool
	once    *try
	read    http.RoundTripper
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if g.origins != nil && !g.origins[Origin(req.URL)] {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("%s is %w", Origin(req.URL), ErrOrigin)
	}
	if req.Method == http.MethodGet || req.Method == http.MethodHead {
		return g.read.RoundTrip(req)
	}
	return g.once.RoundTrip(req)
}

// CloseIdleConnections serves the method of the same name on http.Client.
func (g *guard) CloseIdleConnections() {
	if base, ok := g.once.Base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// try sends a request once, within the limits.
type try struct{ Options }

func (t *try) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := req.Context(), func() {}
	if t.Timeout > 0 {
		ctx, cancel = context.WithTimeoutCause(ctx, t.Timeout, timeoutError(t.Timeout))
	}
	resp, err := t.Base.RoundTrip(req.WithContext(ctx))
	if err != nil {
		t.observe(req.Method, 0)
		err = explain(ctx, err)
		cancel()
		return nil, err
	}
	t.observe(req.Method, resp.StatusCode)
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	resp.Request = req
	if t.MaxBody > 0 {
		resp.Body = http.MaxBytesReader(nil, resp.Body, t.MaxBody)
	}
	resp.Body = &body{resp.Body, ctx, cancel}
	return resp, nil
}

func (t *try) observe(method string, status int) {
	if t.Observe != nil {
		t.Observe(method, status)
	}
}

// timeoutError is a context.DeadlineExceeded that says how long the wait was.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return "timed out after " + time.Duration(e).String()
}
func (timeoutError) Timeout() bool { return true }
func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// explain gives a timeout one wording, whichever layer noticed it.
func explain(ctx context.Context, err error) error {
	if timeout, ok := errors.AsType[timeoutError](context.Cause(ctx)); ok {
		return timeout
	}
	return err
}

// body words the errors of reading, and ends the try when it is closed.
type body struct {
	io.ReadCloser
	ctx    context.Context
	cancel func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, fmt.Errorf("%w: over %d bytes", ErrTooLarge, over.Limit)
	}
	return n, explain(b.ctx, err)
}

func (b *body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
