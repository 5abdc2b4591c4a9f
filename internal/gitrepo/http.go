package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/metalsync/metalsync/internal/transport"
)

// Some servers speak the protocol only to an agent whose name starts with "git/".
const userAgent = "git/metalsync"

func newHTTPRemote(o Options, address *url.URL) remote {
	inURL := address.User
	bare := *address
	bare.User = nil
	base := strings.TrimRight(bare.String(), "/")
	client := transport.NewClient(transport.Options{Origins: []string{base}, TLS: o.TLS})

	dial := func(ctx context.Context, service string) (conversation, error) {
		c := &httpConversation{ctx: ctx, client: client, base: base, service: service}
		return c, c.logIn(o, inURL)
	}
	return &server{dial: dial, closeIdle: client.CloseIdleConnections}
}

type httpConversation struct {
	ctx           context.Context
	client        *http.Client
	base, service string
	authorization string
	secrets       []string
	body          io.ReadCloser
}

func (c *httpConversation) logIn(o Options, inURL *url.Userinfo) error {
	user := cmp.Or(o.Username, inURL.Username())
	password, _ := inURL.Password()
	// A name without a password may well be a token.
	c.secrets = []string{cmp.Or(password, inURL.Username())}
	if o.Token != nil {
		token, err := o.Token()
		if err != nil {
			return fmt.Errorf("reading the token: %w", err)
		}
		password = cmp.Or(strings.TrimSpace(token), password)
	}
	if user != "" || password != "" {
		// Gitea, GitHub and GitLab take a token with any name.
		encoded := base64.StdEncoding.EncodeToString([]byte(cmp.Or(user, authorName) + ":" + password))
		c.authorization = "Basic " + encoded
		c.secrets = append([]string{encoded, password}, c.secrets...)
	}
	return nil
}

func (c *httpConversation) advertisement() (io.Reader, error) {
	return c.do(http.MethodGet, "/info/refs?service="+c.service, nil, "advertisement")
}

func (c *httpConversation) ask(request []byte) (io.Reader, error) {
	return c.do(http.MethodPost, "/"+c.service, request, "result")
}

func (c *httpConversation) do(method, path string, body []byte, answer string) (io.Reader, error) {
	c.closeBody()
	req, err := http.NewRequestWithContext(c.ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	expected := "application/x-" + c.service + "-" + answer
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Cache-Control", "no-cache")
	if c.authorization != "" {
		req.Header.Set("Authorization", c.authorization)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/x-"+c.service+"-request")
		req.Header.Set("Accept", expected)
	}
	resp, err := c.client.Do(req) //nolint:bodyclose // closeBody does, once the caller has read it
	if err != nil {
		return nil, err
	}
	c.body = resp.Body
	if resp.StatusCode != http.StatusOK {
		return nil, c.statusError(resp)
	}
	if got := resp.Header.Get("Content-Type"); !strings.HasPrefix(got, expected) {
		return nil, fmt.Errorf("the answer is %q, not Git's smart protocol: check that this is the clone URL", got)
	}
	// A renamed repository redirects the list of refs, and the request must go where that led.
	final := *resp.Request.URL
	final.RawQuery = ""
	if moved, ok := strings.CutSuffix(final.String(), "/info/refs"); ok {
		c.base = moved
	}
	return resp.Body, nil
}

func (c *httpConversation) statusError(resp *http.Response) error {
	var meaning string
	switch code := resp.StatusCode; {
	case code == http.StatusUnauthorized && c.authorization == "":
		meaning = ": the server wants a token or a password"
	case code == http.StatusUnauthorized:
		meaning = ": the token or password was not accepted"
	case code == http.StatusForbidden:
		meaning = ": access is denied"
	case code == http.StatusNotFound:
		meaning = ": there is no such repository, or no access to it"
	}
	var said remarks
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain") {
		_, _ = io.CopyN(&said, resp.Body, maxRemarks)
	}
	return said.explain(fmt.Errorf("HTTP %d%s", resp.StatusCode, meaning))
}

func (c *httpConversation) closeBody() {
	if c.body != nil {
		// Reading to the end lets the connection be used again.
		_, _ = io.CopyN(io.Discard, c.body, maxRemarks)
		c.body.Close()
		c.body = nil
	}
}

func (c *httpConversation) end(err error) error {
	c.closeBody()
	return scrub(err, c.secrets)
}
