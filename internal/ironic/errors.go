package ironic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Kind says what a failure means for the caller. Only after Unsure can a write have been applied.
type Kind string

// The kinds of failure.
const (
	// Busy is a lock, a transition in progress or a lack of capacity. Trying later may work.
	Busy Kind = "busy"
	// WrongState is a request that the node's present state does not allow.
	WrongState Kind = "wrong-state"
	// Duplicate is a name, UUID, MAC or instance that is already taken.
	Duplicate Kind = "duplicate"
	// NotFound is Ironic's own word that the node or port is gone, never a proxy's 404.
	NotFound Kind = "not-found"
	// Denied is a failed login or a missing permission.
	Denied Kind = "denied"
	// Refused is any other definite refusal, that of a protected node included.
	Refused Kind = "refused"
	// Unreachable is a write that was never sent, or a read that failed.
	Unreachable Kind = "unreachable"
	// Unsure is a write that may have been applied.
	Unsure Kind = "unsure"
)

// Error is a failed call.
type Error struct {
	Kind Kind
	// Message is one bounded line with no secret. The same fault gives the same text.
	Message string
	// Status is the HTTP status, or 0.
	Status int
	// Keystone is set when the failure is Keystone's, or that of the login to it.
	Keystone bool
	cause    error
}

func (e *Error) Error() string { return e.Message }

// Unwrap exposes a context's or the network's error.
func (e *Error) Unwrap() error { return e.cause }

// KindOf is empty for nil, and Unsure for an error that this package did not make.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	if err != nil {
		return Unsure
	}
	return ""
}

// FromKeystone reports whether Keystone, and not Ironic, is where to look for the cause.
func FromKeystone(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Keystone
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

func fail(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: oneLine(fmt.Sprintf(format, args...))}
}

func networkError(kind Kind, server string, err error) *Error {
	for {
		// These quote the URL, whose marker would change the text from one try to the next.
		wrapper, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = wrapper.Err
	}
	e := fail(kind, "no answer from %s: %v", server, err)
	e.cause = err
	return e
}

// answerError explains a status that the request did not expect.
func answerError(r request, status int, body []byte, secrets []string) *Error {
	fault, other := unpack(body)
	text := cmp.Or(fault, other)
	if r.writes() {
		text = withoutLiterals(text)
	}
	message := scrub(text, secrets)
	if fault == "" {
		message = fmt.Sprintf("Ironic answered %d %s: %s", status, http.StatusText(status), message)
		message = strings.TrimSuffix(message, ": ")
	}
	if status == http.StatusServiceUnavailable && fault == "" && bytes.Contains(body, []byte("Keystone service is temporarily unavailable")) {
		// The token could not be checked, so the request never got to Ironic's handlers.
		return &Error{Kind: Unreachable, Status: status, Keystone: true, Message: "Ironic cannot reach Keystone to check the token"}
	}
	return &Error{Kind: classify(r, status, fault), Status: status, Message: oneLine(message)}
}

// unpack returns the fault that Ironic's handlers report, or else the text of the layers in front
// of them. Any other body, such as a proxy's page, is dropped.
func unpack(body []byte) (fault, other string) {
	var outer struct {
		Message json.RawMessage          `json:"error_message"`
		Error   struct{ Message string } `json:"error"`
	}
	if json.Unmarshal(body, &outer) != nil {
		return "", ""
	}
	// Usually JSON inside a string.
	var text string
	if json.Unmarshal(outer.Message, &text) == nil {
		outer.Message = []byte(text)
	}
	var inner struct{ Faultstring, Description string }
	if json.Unmarshal(outer.Message, &inner) != nil {
		return "", cmp.Or(text, outer.Error.Message)
	}
	fault, _, _ = strings.Cut(inner.Faultstring, "\nTraceback (most recent call last)")
	return fault, inner.Description
}

// faults tells apart what Ironic sends under one status. The first match wins.
var faults = []struct {
	status int
	phrase string
	kind   Kind
}{
	{409, "is locked by host", Busy},
	{409, "state transition is in progress", Busy},
	{409, `while it is in state "inspecting"`, Busy},
	{503, "lack of free conductor workers", Busy},
	{503, "temporarily unavailable", Busy},
	{500, "concurrent action limit", Busy},
	{503, "concurrent action limit", Busy},
	{409, "already exists", Duplicate},
	{409, "already associated with", Duplicate},
	{409, "is associated with instance", WrongState},
	{409, "Can not delete node", WrongState},
	{409, "unless it is in", WrongState},
	{400, "while it is in state", WrongState},
	{400, "in maintenance mode", WrongState},
	{403, "is protected", Refused},
	{500, "Failed to rescue instance", Refused},
	{500, "Failed to unrescue instance", Refused},
	{500, "requires a scope of", Denied},
	{404, "could not be found", NotFound},
}

func classify(r request, status int, fault string) Kind {
	for _, f := range faults {
		if f.status == status && strings.Contains(fault, f.phrase) {
			return f.kind
		}
	}
	switch {
	case status == http.StatusBadRequest && strings.HasPrefix(fault, "Node ") && strings.HasSuffix(fault, "could not be found."):
		return NotFound // the node of a new port
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return Denied
	case status == http.StatusTooManyRequests:
		return Busy
	case r.asksBMC && fault != "":
		return Refused // Ironic passes on a BMC's failure as a 500
	case status < 400 || status >= 500 || status == http.StatusRequestTimeout:
		return r.lost()
	case fault == "" && !r.writes():
		return Unreachable
	}
	return Refused
}
