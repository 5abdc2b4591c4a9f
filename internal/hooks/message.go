package hooks

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/redact"
)

const (
	userAgent = "metalsync"
	maxOutput = 64 << 10
	maxDetail = 300
)

// tail keeps the end of a command's output, where the reason for a failure is.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if len(t.data) > 2*maxOutput {
		t.data = append(t.data[:0], t.data[len(t.data)-maxOutput:]...)
	}
	return len(p), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(t.data))
	return text[strings.LastIndexAny(text, "\r\n")+1:]
}

// detail makes outside text one short line to append to an error. It cuts between words, because
// half a password would get past a later search for the whole.
func detail(text string) string {
	line := oneline.Flatten(text)
	if line == "" {
		return ""
	}
	line = ": " + line
	if end := len(": ") + maxDetail; len(line) > end {
		return line[:strings.LastIndexByte(line[:end+1], ' ')] + " …"
	}
	return line
}

func status(code int) string {
	return strings.TrimSpace(fmt.Sprintf("answered %d %s", code, http.StatusText(code)))
}

// withoutSecrets removes what a server may echo of a request.
func withoutSecrets(text string, req *http.Request) string {
	const shortestPart = 6 // shorter parts of a path or query are words, not keys
	u := req.URL
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	password, _ := u.User.Password()
	secrets := []string{token, password, u.RawQuery}
	parts := slices.Concat(strings.Split(u.Path, "/"), strings.Split(u.EscapedPath(), "/"), []string{u.User.Username()})
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	for _, part := range parts {
		if len(part) >= shortestPart {
			secrets = append(secrets, part, url.QueryEscape(part))
		}
	}
	return redact.Secrets(text, secrets...)
}

// networkError leaves out the URL, and what differs from one try to the next: a local port or the
// time of day would make every pass a commit.
func networkError(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return errors.New("the certificate has expired or is not yet valid")
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the DNS gave no address for %s", e.Name)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err
	}
	// net/http quotes the header or status line that it could not parse.
	if before, _, quotes := strings.Cut(err.Error(), ` "`); quotes {
		return errors.New(before)
	}
	return err
}
