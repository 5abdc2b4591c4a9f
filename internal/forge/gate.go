package forge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/transport"
)

const (
	requestTimeout = 30 * time.Second
	maxReply       = 64 << 20
	maxRedirects   = 5
	// GitHub asks for a second between writes, and a minute's wait when it names no other.
	gitHubWriteGap = time.Second
	defaultWait    = time.Minute
	// No forge counts over more than an hour, so a longer wait is a fault.
	longestWait = time.Hour
)

// gate lies under all three libraries, so that tokens, rate limits and errors work alike.
type gate struct {
	next     http.RoundTripper
	token    func() (string, error)
	now      func() time.Time
	writeGap time.Duration

	mu    sync.Mutex
	until time.Time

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

// screened lets through only an object or a list of objects. The libraries take null or nothing for
// an empty answer, and GitLab's panics on a null in a list.
func screened(resp *http.Response) (*http.Response, error) {
	if resp.StatusCode >= http.StatusMultipleChoices || (resp.StatusCode == http.StatusNoContent && resp.Request.Method != http.MethodGet) {
		return resp, nil
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	objects := make([]*struct{}, 1)
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		err = json.Unmarshal(body, &objects)
	} else {
		err = json.Unmarshal(body, &objects[0])
	}
	if err != nil || slices.Contains(objects, nil) {
		return nil, errors.New("the reply is not the API's JSON: check forge.url and any proxy")
	}
	return resp, nil
}

func (g *gate) limited() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now().Before(g.until) {
		return &RateLimited{g.until}
	}
	return nil
}

func (g *gate) pause(h http.Header) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	if until := now.Add(min(max(askedWait(h, now), time.Second), longestWait)); until.After(g.until) {
		g.until = until
	}
	return g.until
}

// askedWait reads how long a reply asks us to wait, by the forge's own clock where it gives one.
func askedWait(h http.Header, now time.Time) time.Duration {
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return at.Sub(now)
	}
	if reset, err := strconv.ParseInt(rateHeader(h, "Reset"), 10, 64); err == nil && rateHeader(h, "Remaining") == "0" {
		return time.Unix(reset, 0).Sub(now)
	}
	return defaultWait
}

// rateHeader reads GitHub's or GitLab's spelling of a rate limit header.
func rateHeader(h http.Header, name string) string {
	if v := h.Get("X-RateLimit-" + name); v != "" {
		return v
	}
	return h.Get("RateLimit-" + name)
}

// replyMessage makes one short line of a JSON error. Anything else is a proxy's page, and left out.
func replyMessage(body io.Reader, token string) string {
	var reply map[string]any
	if json.NewDecoder(io.LimitReader(body, 64<<10)).Decode(&reply) != nil {
		return ""
	}
	var parts []string
	for _, key := range []string{"message", "errors", "error", "error_description"} {
		if v := reply[key]; v != nil {
			parts = append(parts, fmt.Sprint(v))
		}
	}
	return oneLine(strings.ReplaceAll(strings.Join(parts, " "), token, "[token]"), 300)
}
