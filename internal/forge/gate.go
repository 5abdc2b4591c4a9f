package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/transport"
)

const (
	requestTimeout = 30 * time.Second
	maxReply       = 64 << 20
	maxRedirects   = 5
	// GitHub asks for a second between writes.
	gitHubWriteGap = time.Second
)

// gate lies under all three libraries, so that tokens, rate limits and errors work alike.
type gate struct {
	next     http.RoundTripper
	token    func() (string, error)
	now      func() time.Time
	writeGap time.Duration

	mu    sync.Mutex
	until time.Time
	// paidAt is when the writes so far would have been made at the hourly pace.
	paidAt time.Time

	writing   sync.Mutex
	lastWrite time.Time
}

func newGate(o Options, repo repository) (*gate, *http.Client) {
	// Not even reads are retried: a retry would run into the rate limit, and the caller comes back.
	client := transport.NewClient(transport.Options{
		Origins: []string{repo.origin}, TLS: o.TLS, Timeout: requestTimeout, MaxBody: maxReply, Observe: o.Observe,
	})
	g := &gate{next: client.Transport, token: o.Token, now: o.Now}
	if repo.kind == kindGitHub {
		g.writeGap = gitHubWriteGap
	}
	client.Transport = g
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		// A write that a 301 turned into a GET would seem to have succeeded.
		if req.Method != via[0].Method || len(via) > maxRedirects {
			return errors.New("the forge redirects this request: check forge.url and forge.repo")
		}
		return nil
	}
	return g, client
}

func (g *gate) readToken() (string, error) {
	token, err := g.token()
	if err != nil {
		return "", fmt.Errorf("read the forge token: %w", err)
	}
	token = asTyped(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the forge token is empty, or is not one word of ASCII")
	}
	return token, nil
}

func (g *gate) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		// The libraries' bodies are in memory, so it is harmless to close one twice.
		defer req.Body.Close()
	}
	// Our one GraphQL query is a read, although it is posted.
	if g.writeGap == 0 || req.Method == http.MethodGet || strings.HasSuffix(req.URL.Path, "/graphql") {
		return g.send(req)
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := g.limited(); err != nil {
		return nil, err
	}
	if wait := min(g.lastWrite.Add(g.writeGap).Sub(g.now()), g.writeGap); wait > 0 {
		select {
		case <-time.After(wait):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	g.charge()
	defer func() { g.lastWrite = g.now() }()
	return g.send(req)
}

func (g *gate) send(req *http.Request) (*http.Response, error) {
	if err := g.limited(); err != nil {
		return nil, err
	}
	token, err := g.readToken()
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Del("Private-Token")
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := g.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	spent := rateHeader(resp.Header, "Remaining") == "0"
	if resp.StatusCode < http.StatusBadRequest {
		if spent {
			g.pause(resp.Header)
		}
		return screened(resp)
	}

	defer resp.Body.Close()
	refused := &refusal{resp.StatusCode, replyMessage(resp.Body, token)}
	toldToWait := resp.Header.Get("Retry-After") != ""
	switch {
	case refused.status == http.StatusTooManyRequests,
		refused.status == http.StatusServiceUnavailable && toldToWait,
		refused.status == http.StatusForbidden && (toldToWait || spent || strings.Contains(refused.message, "rate limit")):
		return nil, &RateLimited{g.pause(resp.Header)}
	}
	return nil, refused
}
