package forge

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// RateLimited is the error, returned as a pointer, when the forge has asked us to wait. Until
// then every call that needs a request fails with it at once.
type RateLimited struct{ Until time.Time }

func (e *RateLimited) Error() string {
	return "the forge's rate limit lasts until " + e.Until.UTC().Format(time.RFC3339)
}

// Missing reports whether the forge answered that what was asked for does not exist, or is hidden.
func Missing(err error) bool { return hasStatus(err, http.StatusNotFound) }

// refusal is a reply with an error status, in the same form for every forge.
type refusal struct {
	status  int
	message string
}

func (e *refusal) Error() string {
	text := fmt.Sprintf("the forge answered %d %s", e.status, http.StatusText(e.status))
	if e.message != "" {
		text += ": " + e.message
	}
	if e.status == http.StatusUnauthorized {
		text += " (is the token wrong or expired?)"
	}
	return text
}

func hasStatus(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

// plain removes what the libraries wrap round our own errors.
func plain(err error) error {
	if limited, ok := errors.AsType[*RateLimited](err); ok {
		return limited
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	return err
}

// failed names the operation in an error. It returns nil for nil.
func failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, plain(err))
}
