package ironic

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/metalsync/metalsync/internal/transport"
)

// request is one call of the API.
type request struct {
	method string
	// path is below /v1/, and may have a query.
	path string
	body any
	// into receives the JSON answer. Without it, the answer must be a 202 or a 204.
	into any
	// asksBMC marks a GET that makes Ironic log in to a BMC, and so must not be repeated.
	asksBMC bool
	// once marks a GET that policy is likely to deny, which Ironic may do with a 500.
	once bool
}

func (r request) writes() bool { return r.method != http.MethodGet }

// lost is the kind of a failure that says nothing about what Ironic did.
func (r request) lost() Kind {
	if r.writes() {
		return Unsure
	}
	return Unreachable
}

// A name, an empty string or a slash in place of a UUID would reach some other resource.
var uuidPattern = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

func checkUUID(uuid string) error {
	if !uuidPattern.MatchString(uuid) {
		return fail(Refused, "%q is not a UUID", uuid)
	}
	return nil
}

// call sends a request at the negotiated version.
func (c *Client) call(ctx context.Context, r request) error {
	if r.writes() {
		return c.explainHidden(c.atVersion(ctx, func(version int) error { return c.send(ctx, version, r) }))
	}
	return c.read(ctx, func(version int) error { return c.send(ctx, version, r) })
}

// send logs in as needed. Version 0 names no version.
func (c *Client) send(ctx context.Context, version int, r request) error {
	login, err := c.credentials(ctx, "")
	if err != nil {
		return err
	}
	err = c.exchange(ctx, version, r, login)
	if c.keystone == nil || statusOf(err) != http.StatusUnauthorized {
		return err
	}
	// The token has expired. The request was turned away at the door, so this is no second write.
	if login, err = c.credentials(ctx, login.value); err != nil {
		return err
	}
	return c.exchange(ctx, version, r, login)
}

// credentials is the header that authenticates a request, if any.
type credentials struct {
	header, value string
	secrets       []string
}

// credentials never returns a rejected token again.
func (c *Client) credentials(ctx context.Context, rejectedToken string) (credentials, error) {
	switch {
	case c.keystone != nil:
		token, err := c.keystone.token(ctx, rejectedToken)
		return credentials{"X-Auth-Token", token, []string{token}}, err
	case c.basic != nil:
		user, password, err := c.basic()
		if err != nil {
			return credentials{}, fail(Denied, "the credentials for Ironic cannot be read: %v", err)
		}
		encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		return credentials{"Authorization", "Basic " + encoded, []string{encoded, password}}, nil
	}
	return credentials{}, nil
}

// exchange sends a request and reads the answer.
func (c *Client) exchange(ctx context.Context, version int, r request, login credentials) error {
	body, err := r.encode()
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return networkError(Unreachable, "Ironic", ctx.Err())
	}
	to := c.endpoint.Load()
	var trace connection
	resp, err := to.service(version, r).Request(trace.watch(ctx), r.method, to.url+"/v1/"+r.path, r.options(body, login))
	if refusal, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return answerError(r, refusal.Actual, refusal.Body, append(secretsIn(body), login.secrets...))
	}
	if err != nil {
		if trace.neverMade(err) {
			return networkError(Unreachable, "Ironic", err)
		}
		return networkError(r.lost(), "Ironic", err)
	}
	defer resp.Body.Close()
	return r.receive(resp.Body)
}

// service is made for each request, since gophercloud keeps the version and the HTTP client in it.
func (e *endpoint) service(version int, r request) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{HTTPClient: *e.retrying}
	if r.asksBMC || r.once {
		provider.HTTPClient = *e.once
	}
	provider.UserAgent.Prepend("metalsync")
	service := &gophercloud.ServiceClient{ProviderClient: provider, Type: "baremetal"}
	if version > 0 {
		service.Microversion = "1." + strconv.Itoa(version)
	}
	return service
}

// encode returns nil for a request without a body.
func (r request) encode() (json.RawMessage, error) {
	if r.body == nil {
		return nil, nil
	}
	body, err := json.Marshal(r.body)
	if err != nil {
		return nil, fail(Refused, "the request cannot be written as JSON: %v", err)
	}
	return body, nil
}

func (r request) options(body json.RawMessage, login credentials) *gophercloud.RequestOpts {
	options := &gophercloud.RequestOpts{
		OkCodes:          []int{http.StatusAccepted, http.StatusNoContent},
		MoreHeaders:      map[string]string{},
		KeepResponseBody: true,
	}
	if body != nil {
		options.JSONBody = body
	}
	if r.into != nil {
		options.OkCodes = []int{http.StatusOK, http.StatusCreated}
	}
	if login.header != "" {
		options.MoreHeaders[login.header] = login.value
	}
	if r.asksBMC {
		// net/http itself repeats a GET that fails on a reused connection.
		options.MoreHeaders["Connection"] = "close"
	}
	return options
}

func (r request) receive(body io.Reader) error {
	data, err := io.ReadAll(body)
	if r.into == nil {
		return nil // the status has said it all
	}
	if err != nil {
		return networkError(r.lost(), "Ironic", err)
	}
	if err := decodeJSON(data, r.into); err != nil {
		return r.malformed(err)
	}
	return nil
}

func (r request) malformed(err error) error {
	return fail(r.lost(), "the answer is not what Ironic sends: %v", err)
}

// decodeJSON keeps numbers as they were written.
func decodeJSON(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the field %q has the wrong type", wrong.Field)
	}
	if err != nil || len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("it is not valid JSON")
	}
	return nil
}

// connection finds out whether a failed request can have left this machine.
type connection struct{ wanted, made atomic.Bool }

func (c *connection) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { c.wanted.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { c.made.Store(true) },
	})
}

func (c *connection) neverMade(err error) bool {
	if errors.Is(err, transport.ErrOrigin) || c.wanted.Load() && !c.made.Load() {
		return true
	}
	// Options.Base may report nothing to the trace.
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}
