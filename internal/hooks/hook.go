// Package hooks calls what the operator has configured around a rollout, and checks that an image
// can be fetched before a host is taken down for it. Nothing passes through a shell, every call
// has a deadline, and no error holds the secret parts of a URL.
package hooks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/metalsync/metalsync/internal/subprocess"
	"github.com/metalsync/metalsync/internal/transport"
)

const defaultTimeout = 10 * time.Minute

// Hook is a command or an HTTP call. Exactly one of Command and URL is set.
type Hook struct {
	// Command is the program and its arguments.
	Command []string
	URL     string
	// Token, if set, gives the bearer token for URL at each run.
	Token func() (string, error)
	TLS   *tls.Config
	// Timeout bounds a run. Zero means ten minutes.
	Timeout time.Duration
}

// Run hands over payload as JSON, on standard input or as the body of one POST, and succeeds on
// exit status 0 or a 2xx answer. An error may quote a line of outside text. After a timeout it
// matches context.DeadlineExceeded.
func (h Hook) Run(ctx context.Context, payload any) error {
	if (len(h.Command) == 0) == (h.URL == "") {
		return errors.New("a hook needs either a command or a url")
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return fmt.Errorf("encode the hook's input: %w", err)
	}
	body = append(body, '\n')
	if h.Timeout <= 0 {
		h.Timeout = defaultTimeout
	}
	if h.URL != "" {
		return h.call(ctx, body)
	}
	return h.execute(ctx, body)
}

func (h Hook) execute(ctx context.Context, input []byte) error {
	var stdout, stderr tail
	command := subprocess.Command{Argv: h.Command, Timeout: h.Timeout, Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr}
	if err := command.Run(ctx); err != nil {
		return fmt.Errorf("%s: %w%s", h.Command[0], err, detail(cmp.Or(stderr.lastLine(), stdout.lastLine())))
	}
	return nil
}

// call names only the origin in errors: the path of a chat webhook is its password.
func (h Hook) call(ctx context.Context, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil || !isHTTP(req.URL) {
		return errors.New("the hook's url is not a valid http:// or https:// address")
	}
	origin := transport.Origin(req.URL)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", userAgent)
	req.Close = true
	if err := h.authorise(req); err != nil {
		return fmt.Errorf("read the token for %s: %w", origin, err)
	}
	// The transport alone follows no redirect, and a new one has no stale connection to retry on.
	resp, err := transport.NewClient(transport.Options{TLS: h.TLS, Timeout: h.Timeout}).Transport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("POST to %s: %w", origin, networkError(err))
	}
	defer resp.Body.Close()
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("POST to %s: %s; a hook is never redirected, so set its final url", origin, status(resp.StatusCode))
	}
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxOutput)) // the status says enough without it
	return fmt.Errorf("POST to %s: %s%s", origin, status(resp.StatusCode), detail(withoutSecrets(string(answer), req)))
}

func (h Hook) authorise(req *http.Request) error {
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	if h.Token == nil {
		return nil
	}
	token, err := h.Token()
	if err == nil && token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return err
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
