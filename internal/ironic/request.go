package ironic

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/metalsync/metalsync/internal/transport"
)

type (
	service = gophercloud.ServiceClient
	result  = gophercloud.Result
)

// request is one call of the API: a write, or else a GET of path.
type request struct {
	write func(*service) result
	// path is below /v1/, and may have a query.
	path string
	// into receives the JSON answer. Only a write may have none.
	into any
	// asksBMC marks a GET that makes Ironic log in to a BMC, and so must not be repeated.
	asksBMC bool
	// once marks a GET that policy is likely to deny, which Ironic may do with a 500.
	once bool
}

func (r request) writes() bool { return r.write != nil }

// lost is the kind of a failure that says nothing about what Ironic did.
func (r request) lost() Kind {
	if r.writes() {
		return Unsure
	}
	return Unreachable
}

// gophercloud does not escape what it puts into a URL, so a name, an empty string or a slash in
// place of a UUID would reach some other resource.
var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

func checkUUID(uuid string) error {
	if !uuidPattern.MatchString(uuid) {
		return fail(Refused, "%q is not a UUID", uuid)
	}
	return nil
}

// send makes the request, and turns what gophercloud returns into r.into or an *Error.
func (r request) send(ctx context.Context, s *service, secrets []string) error {
	last := &lastTry{next: s.HTTPClient.Transport}
	s.HTTPClient.Transport = last
	answer, err := r.answer(ctx, s)
	if renewal, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return renewal.ErrReauth
	}
	if r.into == nil && (last.status == http.StatusAccepted || last.status == http.StatusNoContent) {
		return nil // the status has said it all
	}
	if refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return answerError(r, refusal.Actual, refusal.Body, append(secretsIn(last.body()), append(secrets, s.Token())...))
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err) // gophercloud decodes the answer to a write
	switch {
	case err == nil:
		err = decodeJSON(answer, r.into)
	case last.request == nil:
		return fail(Refused, "the request cannot be written as JSON: %v", err)
	case last.unsent:
		return networkError(Unreachable, "Ironic", err)
	case notJSON:
		err = errNotJSON
	default:
		return networkError(r.lost(), "Ironic", err)
	}
	if err != nil {
		return r.malformed(err)
	}
	return nil
}

// answer returns the body of a good answer. A read does without gophercloud's decoder, which would
// pass over text after the JSON and take a 204 for an empty listing.
func (r request) answer(ctx context.Context, s *service) ([]byte, error) {
	if r.writes() {
		written := r.write(s)
		if written.Err != nil {
			return nil, written.Err
		}
		return json.Marshal(written.Body)
	}
	resp, err := s.Get(ctx, s.ServiceURL(r.path), nil, &gophercloud.RequestOpts{KeepResponseBody: true})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func (r request) malformed(err error) error {
	return fail(r.lost(), "the answer is not what Ironic sends: %v", err)
}

var errNotJSON = errors.New("it is not valid JSON")

// decodeJSON keeps numbers as they were written.
func decodeJSON(data []byte, into any) error {
	if page, ok := into.(*listing); ok {
		// It leaves its objects raw, and a decoder would copy the megabytes of a page several times over.
		return explainJSON(json.Unmarshal(data, page))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return explainJSON(err)
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errNotJSON
	}
	return nil
}

// explainJSON quotes nothing of the answer.
func explainJSON(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the field %q has the wrong type", wrong.Field)
	}
	if err != nil {
		return errNotJSON
	}
	return nil
}

// lastTry is the transport of one request. It notes what gophercloud's errors do not say: what was
// sent, and whether it can have left this machine. A new token or a redirect starts another try.
type lastTry struct {
	next    http.RoundTripper
	request *http.Request
	status  int
	unsent  bool
}

func (t *lastTry) RoundTrip(req *http.Request) (*http.Response, error) {
	t.request, t.status, t.unsent = req, 0, true
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	var connecting, connected atomic.Bool
	resp, err := t.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { connecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})))
	if err == nil {
		t.status, t.unsent = resp.StatusCode, false
		return resp, nil
	}
	// Options.Base may report nothing to the trace, so a failed dial is looked for too.
	op, ok := errors.AsType[*net.OpError](err)
	t.unsent = ok && op.Op == "dial" || connecting.Load() && !connected.Load() || errors.Is(err, transport.ErrOrigin)
	return nil, err
}

func (t *lastTry) body() []byte {
	if t.request.GetBody == nil {
		return nil
	}
	// The body is in memory, so neither call can fail.
	body, _ := t.request.GetBody()
	data, _ := io.ReadAll(body)
	return data
}
