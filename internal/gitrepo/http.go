package gitrepo

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	gittransport "github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/metalsync/metalsync/internal/transport"
)

// Some servers speak the protocol only to an agent whose name starts with "git/".
const userAgent = "git/metalsync"

func newHTTPRemote(o Options, address *url.URL) remote {
	endpoint := gittransport.Endpoint{
		Protocol: address.Scheme, Host: strings.ReplaceAll(address.Host, "%", "%25"), Path: strings.TrimRight(address.EscapedPath(), "/"),
	}
	client := transport.NewClient(transport.Options{Origins: []string{endpoint.String()}, TLS: o.TLS})
	dial := func(_ context.Context, service string) (connection, error) {
		c := &httpConnection{network: client.Transport, service: service}
		return c, c.logIn(o, address.User)
	}
	return &server{endpoint: endpoint, dial: dial, checkRedirect: client.CheckRedirect, closeIdle: client.CloseIdleConnections}
}

// httpConnection logs in, and lets through only Git's answers: go-git would read any 2xx as one.
type httpConnection struct {
	network       http.RoundTripper
	service       string
	authorization string
	secrets       []string
	body          io.ReadCloser
}

func (c *httpConnection) logIn(o Options, inURL *url.Userinfo) error {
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

func (c *httpConnection) RoundTrip(req *http.Request) (*http.Response, error) {
	c.closeBody()
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Cache-Control", "no-cache")
	if c.authorization != "" {
		// The network refuses a redirect to any other origin.
		req.Header.Set("Authorization", c.authorization)
	}
	resp, err := c.network.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	c.body = resp.Body
	switch got := resp.Header.Get("Content-Type"); {
	case resp.StatusCode/100 == 3 && resp.Header.Get("Location") != "":
	case resp.StatusCode != http.StatusOK:
		return nil, c.statusError(resp)
	case !strings.HasPrefix(got, "application/x-"+c.service+"-"):
		return nil, fmt.Errorf("the answer is %q, not Git's smart protocol: check that this is the clone URL", got)
	}
	return resp, nil
}

func (c *httpConnection) statusError(resp *http.Response) error {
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

func (c *httpConnection) closeBody() {
	if c.body != nil {
		// Reading to the end lets the connection be used again.
		_, _ = io.CopyN(io.Discard, c.body, maxRemarks)
		c.body.Close()
		c.body = nil
	}
}

func (c *httpConnection) end(err error) error {
	c.closeBody()
	return scrub(err, c.secrets)
}
