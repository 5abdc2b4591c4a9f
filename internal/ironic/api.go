package ironic

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/sync/semaphore"

	"github.com/metalsync/metalsync/internal/transport"
)

// api is the way to one Ironic: its address, the login and the negotiated version.
type api struct {
	http transport.Options
	// At most one of basic and keystone is set.
	basic    func() (user, password string, err error)
	keystone *keystone
	// endpoint is nil until the first login when it comes from Keystone's catalogue.
	endpoint atomic.Pointer[endpoint]

	negotiating *semaphore.Weighted
	// version is the negotiated minor version, or 0.
	version atomic.Int64
}

// endpoint is an Ironic's address and the HTTP clients that reach nothing else.
type endpoint struct {
	url            string
	retrying, once *http.Client
}

// useURL sets the endpoint, and the login if the URL holds one. It returns the normalised URL.
func (a *api) useURL(address string) (string, error) {
	address, user, err := normalise(address)
	if err != nil {
		return "", fmt.Errorf("the Ironic URL %w", err)
	}
	if user != nil {
		if a.basic != nil || a.keystone != nil {
			return "", errors.New("the Ironic URL holds credentials, and others are configured too: keep one set")
		}
		password, _ := user.Password()
		a.basic = func() (string, string, error) { return user.Username(), password, nil }
	}
	a.setEndpoint(address)
	return address, nil
}

func (a *api) setEndpoint(address string) {
	options := a.http
	options.Origins = []string{address}
	once := transport.NewClient(options)
	options.Retries = readRetries
	a.endpoint.Store(&endpoint{url: address, once: once, retrying: transport.NewClient(options)})
}

// call sends a request at the negotiated version.
func (a *api) call(ctx context.Context, r request) error {
	send := func(version int) error { return a.send(ctx, version, r) }
	if r.writes() {
		return a.atVersion(ctx, send)
	}
	return a.read(ctx, send)
}

// send logs in as needed. Version 0 names no version.
//
// Each request has a gophercloud client of its own, since that holds the version and the HTTP
// client. With no RetryFunc it repeats a request only after a 401, which no handler of Ironic has seen.
func (a *api) send(ctx context.Context, version int, r request) error {
	s := &service{ProviderClient: &gophercloud.ProviderClient{}, Type: "baremetal", MoreHeaders: map[string]string{}}
	s.UserAgent.Prepend("metalsync")
	if version > 0 {
		s.Microversion = "1." + strconv.Itoa(version)
	}
	secrets, err := a.authenticate(ctx, s)
	if err != nil {
		return err
	}
	to := a.endpoint.Load()
	s.Endpoint, s.HTTPClient = to.url+"/v1/", *to.retrying
	if r.asksBMC || r.once {
		s.HTTPClient = *to.once
	}
	if r.asksBMC {
		// net/http itself repeats a GET that fails on a reused connection.
		s.MoreHeaders["Connection"] = "close"
	}
	return r.send(ctx, s, secrets)
}

// authenticate gives s the credentials, and returns those of basic authentication for masking.
func (a *api) authenticate(ctx context.Context, s *service) (secrets []string, err error) {
	switch {
	case a.keystone != nil:
		return nil, a.keystone.authenticate(ctx, s.ProviderClient)
	case a.basic != nil:
		user, password, err := a.basic()
		if err != nil {
			return nil, fail(Denied, "the credentials for Ironic cannot be read: %v", err)
		}
		// gophercloud's httpbasic package refuses an empty password, and only sets this header.
		encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		s.MoreHeaders["Authorization"] = "Basic " + encoded
		return []string{encoded, password}, nil
	}
	return nil, nil
}
