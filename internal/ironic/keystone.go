package ironic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/transport"
)

// loginPause keeps a fleet's worth of requests from locking the account with one wrong password.
const loginPause = 30 * time.Second

// keystone holds the login to Keystone. gophercloud renews the token when Ironic rejects it, and
// lets the requests that wait share that renewal.
type keystone struct {
	api  *api
	http *http.Client
	load func() (cloud, error)
	// catalogueEntry stands for an Ironic whose URL is known only after a login.
	catalogueEntry string
	soleRegion     bool

	// renewals sends nothing. Its token tells gophercloud whether a renewal is still needed.
	renewals gophercloud.ProviderClient
	// current is nil before the first login, and after one that failed.
	current atomic.Pointer[login]
	// Only renew uses these, and gophercloud runs one renewal at a time.
	denial   error
	deniedAt time.Time
}

// login is a token, and what Keystone said of it.
type login struct {
	token    string
	access   nodespec.Access
	issuedAt time.Time
}

func newKeystone(a *api, first cloud, load func() (cloud, error)) (*keystone, error) {
	address, _, err := normalise(first.auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("the Keystone URL (auth_url, or OS_AUTH_URL) %w", err)
	}
	entry := strings.TrimSuffix(address, "/v3")
	if region := first.catalogue.Region; region != "" {
		entry += "#" + region
	}
	options := a.http
	options.Origins = []string{address}
	options.Observe = nil // it counts the requests to Ironic
	k := &keystone{api: a, http: transport.NewClient(options), load: load, catalogueEntry: entry, soleRegion: first.soleRegion}
	k.renewals.UseTokenLock()
	k.renewals.ReauthFunc = k.renew
	// Asked to replace an empty token, gophercloud logs in even if it just has.
	k.renewals.TokenID = "none"
	return k, nil
}

// authenticate gives the client of one request a token, and the way to replace it.
func (k *keystone) authenticate(ctx context.Context, client *gophercloud.ProviderClient) error {
	client.ReauthFunc = func(ctx context.Context) error {
		l, err := k.logInUnless(ctx, func(l *login) bool { return l.token != client.TokenID })
		client.TokenID = l.token
		return err
	}
	return client.ReauthFunc(ctx)
}

// currentAccess returns the scope and the roles of the login.
func (k *keystone) currentAccess(ctx context.Context) (nodespec.Access, error) {
	l, err := k.logInUnless(ctx, func(l *login) bool { return l.access.Unrestricted() || time.Since(l.issuedAt) < rolesLast })
	return l.access, err
}

// logInUnless returns the current login if it is good, and else a new one.
func (k *keystone) logInUnless(ctx context.Context, good func(*login) bool) (login, error) {
	for renewed := false; ; renewed = true {
		token := k.renewals.Token()
		if l := k.current.Load(); l != nil && (renewed || good(l)) {
			return *l, nil
		}
		if err := k.replace(ctx, token); err != nil {
			return login{}, err
		}
	}
}

// replace gets a new token, unless another request has already replaced the old one.
func (k *keystone) replace(ctx context.Context, old string) error {
	err := k.renewals.Reauthenticate(ctx, old)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		// What was cancelled is the request that was logging in for all.
		err = k.renewals.Reauthenticate(ctx, old)
	}
	if _, ours := errors.AsType[*Error](err); err != nil && !ours {
		return networkError(Unreachable, "Ironic", err) // ctx ended during the wait
	}
	return err
}

// renew stands in for gophercloud's AllowReauth, which would keep a password that has been rotated,
// and try a wrong one for each request.
func (k *keystone) renew(ctx context.Context) error {
	k.current.Store(nil)
	if time.Since(k.deniedAt) < loginPause {
		return k.denial
	}
	err := k.logIn(ctx)
	if e, ok := errors.AsType[*Error](err); ok {
		e.Keystone = true
	}
	if KindOf(err) == Denied {
		k.denial, k.deniedAt = err, time.Now()
	}
	return err
}

func (k *keystone) logIn(ctx context.Context) error {
	cloud, err := k.load()
	if err == nil {
		err = cloud.incomplete()
	}
	if err != nil {
		return fail(Denied, "the credentials for Keystone cannot be read: %v", err)
	}
	provider, err := openstack.NewClient(cloud.auth.IdentityEndpoint)
	if err != nil {
		return fail(Denied, "the Keystone URL cannot be parsed")
	}
	provider.HTTPClient = *k.http
	if err := openstack.AuthenticateV3(ctx, provider, &cloud.auth, gophercloud.EndpointOpts{}); err != nil {
		return loginError(err)
	}
	if provider.Token() == "" {
		return fail(Unreachable, "Keystone's answer holds no token")
	}
	access, err := accessOf(provider.GetAuthResult())
	if err != nil {
		return err
	}
	if k.api.endpoint.Load() == nil {
		address, err := catalogued(provider, cloud.catalogue)
		if err != nil {
			return fail(Unreachable, "Keystone's catalogue has no usable baremetal endpoint %v", err)
		}
		k.api.setEndpoint(address)
	}
	// In this order, so that a request that sees the new token does not ask for another.
	k.current.Store(&login{provider.Token(), access, time.Now()})
	k.renewals.CopyTokenFrom(provider)
	return nil
}

func catalogued(provider *gophercloud.ProviderClient, wanted gophercloud.EndpointOpts) (string, error) {
	wanted.ApplyDefaults("baremetal")
	address, err := provider.EndpointLocator(wanted)
	if err != nil {
		return "", fmt.Errorf("for the interface %q and the region %q: %w", wanted.Availability, wanted.Region, err)
	}
	if address, _, err = normalise(address); err != nil {
		return "", fmt.Errorf("since its URL %w", err)
	}
	return address, nil
}

// loginError quotes nothing of Keystone's answer, which may repeat the request.
func loginError(err error) error {
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		kind := Unreachable
		switch answer.Actual {
		case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
			kind = Denied
		}
		return fail(kind, "Keystone answered the login with %d %s", answer.Actual, http.StatusText(answer.Actual))
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return networkError(Unreachable, "Keystone", err)
	}
	return fail(Unreachable, "the login to Keystone failed: %v", err)
}
