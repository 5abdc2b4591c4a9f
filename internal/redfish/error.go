package redfish

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/transport"
)

// Kind says why a read failed.
type Kind string

// The kinds.
const (
	// Unreachable covers timeouts, TLS failures and a BMC that answers 5xx.
	Unreachable  Kind = "unreachable"
	LoginRefused Kind = "login-refused"
	NotAllowed   Kind = "not-allowed"
	NoSuchSystem Kind = "no-such-system"
	// Ambiguous means that the BMC has several systems and none was declared.
	Ambiguous Kind = "ambiguous"
	Malformed Kind = "malformed"
	// OldTLS means that the BMC answered, and that Go has no way to make a handshake with it.
	OldTLS Kind = "old-tls"
)

// Error is a failed read.
type Error struct {
	Kind Kind
	// Message is one bounded line without credentials. It stays the same while the cause does:
	// it holds no time of day and no local port.
	Message string
	// Refusal is the cause that the BMC named, if any.
	Refusal drift.Refusal
	// Said is the BMC's own words for a LoginRefused, cleaned like Message.
	Said string
	// Logins counts the logins that the BMC refused during this read, whatever the Kind: at most 2.
	// It is 0 for a LoginRefused that was taken over from another host's read.
	Logins int

	// cause is context.Canceled, context.DeadlineExceeded or nil.
	cause error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// KindOf returns the kind of an *Error, Unreachable for any other error, and "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Unreachable
}

func failf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) because(refusal drift.Refusal) *Error {
	e.Refusal = refusal
	return e
}

// statusError is an answer of 400 or above, or an error in the body of any other.
type statusError struct {
	path string
	code int
	// complaint is not yet cleaned.
	complaint
	retryAfter  time.Duration
	offersBasic bool
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.path, e.code, http.StatusText(e.code)))
	if e.detail != "" {
		text += ": " + e.words()
	}
	return text
}

// statusOf returns 0 for an error that is no HTTP status.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.code
	}
	return 0
}

func classify(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		copied := *e
		return &copied
	}
	refusal := refusalOf(err)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	return failure(err, refusal).because(refusal)
}

func failure(err error, refusal drift.Refusal) *Error {
	switch code := statusOf(err); {
	case refusal == drift.RefusalPasswordChange:
		answer, _ := errors.AsType[*statusError](err)
		return answer.explain("the BMC demands a new password: %v", err)
	case refusal == drift.RefusalSessionLimit:
		return failf(Unreachable, "the BMC has no free session: %v", err)
	case code >= 500, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return failf(Unreachable, "%v", err)
	case code != 0, errors.Is(err, transport.ErrTooLarge), errors.Is(err, transport.ErrRedirect):
		return failf(Malformed, "%v", err)
	case errors.Is(err, transport.ErrOrigin):
		return failf(Malformed, "the BMC redirects elsewhere: %v", err)
	case errors.Is(err, context.Canceled):
		return &Error{Kind: Unreachable, Message: "the read was cancelled", cause: context.Canceled}
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Kind: Unreachable, Message: "no answer: " + networkFault(err), cause: context.DeadlineExceeded}
	}
	return failf(Unreachable, "%s", networkFault(err))
}

// networkFault leaves out what differs from one try to the next, or every pass would be a commit.
func networkFault(err error) string {
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return "the BMC's certificate has expired or is not yet valid"
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the BMC's certificate is not trusted (%v): trust its CA, or set disableCertificateVerification", e.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "the BMC speaks plain HTTP on this port: add +http to the address's scheme"
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok {
		if e.IsNotFound {
			return "the name " + e.Name + " is not in the DNS"
		}
		return "the DNS gave no answer for " + e.Name
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e.Err.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the BMC closed the connection before it had answered"
	}
	return err.Error()
}

const (
	maxMessage = 600
	// shortSecret is the length below which a secret turns up by chance inside other words.
	shortSecret = 6
)

// report turns any failure of a visit into what a caller may see.
func (v *visit) report(err error) *Error {
	e := classify(err)
	masker := (&redact.Masker{LongestWord: shortSecret - 1}).Add(v.secrets()...)
	e.Message, e.Said = oneLine(masker.Hide(e.Message), maxMessage), oneLine(masker.Hide(e.Said), maxText)
	e.Logins = v.failedLogins
	return e
}

// secrets lists the credentials in each form in which an answer or an error may quote them.
func (v *visit) secrets() []string {
	password := v.target.Password
	return []string{
		base64.StdEncoding.EncodeToString([]byte(v.target.Username + ":" + password)),
		v.session.Token,
		password,
		url.QueryEscape(password),
		url.PathEscape(password),
		strings.Trim(fmt.Sprintf("%q", password), `"`),
	}
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
