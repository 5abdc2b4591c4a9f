package ironic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/transport"
)

// loginPause keeps a fleet's worth of requests from locking the account with one wrong password.
const loginPause = 30 * time.Second

// keystone holds a token, and gets a new one when Ironic rejects it.
type keystone struct {
	client *Client
	http   *http.Client
	load   func() (cloud, error)
	// catalogueEntry stands for an Ironic whose URL is known only after a login.
	catalogueEntry string
	soleRegion     bool

	turn     gate
	current  string
	access   nodespec.Access
	issuedAt time.Time
	denial   error
	deniedAt time.Time
}

func (c *Client) newKeystone(first cloud, load func() (cloud, error)) (*keystone, error) {
	address, _, err := normalise(first.auth.IdentityEndpoint)
	if err != nil {
		return nil, fmt.Errorf("the Keystone URL (auth_url, or OS_AUTH_URL) %w", err)
	}
	entry := strings.TrimSuffix(address, "/v3")
	if region := first.catalogue.Region; region != "" {
		entry += "#" + region
	}
	options := c.http
	options.Origins = []string{address}
	options.Observe = nil // it counts the requests to Ironic
	return &keystone{client: c, http: transport.NewClient(options), load: load, catalogueEntry: entry, soleRegion: first.soleRegion, turn: newGate()}, nil
}

// FormerAddress is another Address that a journal may hold for this same Ironic, or empty. Release 1
// did not read "regions", and so left the region out.
func (c *Client) FormerAddress() string {
	if address, _, inRegion := strings.Cut(c.address, "#"); inRegion && c.keystone.soleRegion {
		return address
	}
	return ""
}

// token returns one other than the rejected. Callers that wait share one login.
func (k *keystone) token(ctx context.Context, rejected string) (string, error) {
	if err := k.turn.enter(ctx); err != nil {
		return "", err
	}
	defer k.turn.leave()
	if k.current != "" && k.current != rejected {
		return k.current, nil
	}
	err := k.renew(ctx)
	return k.current, err
}

// currentAccess returns the scope and the roles of the login.
func (k *keystone) currentAccess(ctx context.Context) (nodespec.Access, error) {
	if err := k.turn.enter(ctx); err != nil {
		return nodespec.Access{}, err
	}
	defer k.turn.leave()
	if k.current != "" && (k.access.Unrestricted() || time.Since(k.issuedAt) < rolesLast) {
		return k.access, nil
	}
	err := k.renew(ctx)
	return k.access, err
}

// renew logs in. The caller has the turn.
func (k *keystone) renew(ctx context.Context) (err error) {
	k.current = ""
	if time.Since(k.deniedAt) < loginPause {
		return k.denial
	}
	k.current, err = k.login(ctx)
	k.issuedAt = time.Now()
	if e, ok := errors.AsType[*Error](err); ok {
		e.Keystone = true
	}
	if KindOf(err) == Denied {
		k.denial, k.deniedAt = err, time.Now()
	}
	return err
}

func (k *keystone) login(ctx context.Context) (string, error) {
	cloud, err := k.load()
	if err == nil {
		err = cloud.incomplete()
	}
	if err != nil {
		return "", fail(Denied, "the credentials for Keystone cannot be read: %v", err)
	}
	provider, err := openstack.NewClient(cloud.auth.IdentityEndpoint)
	if err != nil {
		return "", fail(Denied, "the Keystone URL cannot be parsed")
	}
	provider.HTTPClient = *k.http
	if err := openstack.AuthenticateV3(ctx, provider, &cloud.auth, gophercloud.EndpointOpts{}); err != nil {
		return "", loginError(err)
	}
	if provider.Token() == "" {
		return "", fail(Unreachable, "Keystone's answer holds no token")
	}
	if k.access, err = accessOf(provider.GetAuthResult()); err != nil {
		return "", err
	}
	if k.client.endpoint.Load() == nil {
		address, err := catalogued(provider, cloud.catalogue)
		if err != nil {
			return "", fail(Unreachable, "Keystone's catalogue has no usable baremetal endpoint %v", err)
		}
		k.client.endpoint.Store(k.client.newEndpoint(address))
	}
	return provider.Token(), nil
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
