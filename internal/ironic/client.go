// Package ironic reads and writes Ironic. A listing is whole or an error, a write is sent at most
// once, and every error is an *Error that says whether the write can have been applied and holds
// no secret.
//
// gophercloud logs in, renews the token and makes the writes. Listings are decoded here: its pager
// decodes each page several times, follows links to any host, and takes "{}" for an empty fleet.
//
// Nodes of one listing share their equal maps, and an empty map is nil: copy one to change it.
package ironic

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/metalsync/metalsync/internal/transport"
)

const (
	defaultTimeout = time.Minute
	readRetries    = 2
	// maxBody leaves 256 KiB for each node of a full page.
	maxBody = 256 << 20
)

// Options says where Ironic is and how to log in. At most one of Basic, Cloud and FromEnv is set.
type Options struct {
	// URL may end in /v1 and carry user:password. With Cloud or FromEnv it may be empty, and
	// their endpoint or Keystone's catalogue is used.
	URL string
	// Basic is called for each request, so that a rotation needs no restart.
	Basic func() (user, password string, err error)
	// Cloud names an entry of CloudsFile, or of the clouds.yaml in OpenStack's usual places.
	Cloud, CloudsFile string
	// FromEnv reads the OS_* variables.
	FromEnv bool
	// Permitted names rules of Ironic's policy that the login passes, whatever its roles suggest.
	Permitted []string
	// Watching says that nothing will be written, so that a login need not be able to.
	Watching bool
	TLS      *tls.Config
	// Timeout bounds one request. The default is a minute.
	Timeout time.Duration
	// ConductorGroup and Shard narrow the listings.
	ConductorGroup, Shard string
	// Base replaces the network.
	Base http.RoundTripper
	// Observe is called for each try. The status is 0 when no answer came.
	Observe func(method string, status int)
}

// Client talks to one Ironic. It is safe for concurrent use.
type Client struct {
	address string
	scope   scope
	api     *api
	policy  *policy
	// hasGroups is set once a port group has been seen or made.
	hasGroups atomic.Bool
}

// New checks the options and reads the files that they name. It sends no request.
func New(o Options) (*Client, error) {
	a := &api{
		basic:       o.Basic,
		negotiating: semaphore.NewWeighted(1),
		http:        transport.Options{TLS: o.TLS, Timeout: o.Timeout, MaxBody: maxBody, Base: o.Base, Observe: o.Observe},
	}
	if o.Timeout <= 0 {
		a.http.Timeout = defaultTimeout
	}
	address := o.URL
	if o.Cloud != "" || o.CloudsFile != "" || o.FromEnv {
		cloudAddress, err := a.useCloud(o)
		if err != nil {
			return nil, err
		}
		address = cmp.Or(address, cloudAddress)
	}
	var err error
	if address == "" && a.keystone != nil {
		address = a.keystone.catalogueEntry
	} else if address, err = a.useURL(address); err != nil {
		return nil, err
	}
	return &Client{
		address: address, api: a,
		// Ironic stores a conductor group in lower case.
		scope:  scope{strings.ToLower(o.ConductorGroup), o.Shard},
		policy: &policy{api: a, permitted: o.Permitted, watching: o.Watching},
	}, nil
}

// Address identifies this Ironic: its URL without credentials or /v1, the same for equivalent
// spellings. Where the URL comes from Keystone's catalogue, it is Keystone's URL and the region.
func (c *Client) Address() string { return c.address }

// FormerAddress is another Address that a journal may hold for this same Ironic, or empty. Release 1
// did not read "regions", and so left the region out.
func (c *Client) FormerAddress() string {
	if address, _, inRegion := strings.Cut(c.address, "#"); inRegion && c.api.keystone.soleRegion {
		return address
	}
	return ""
}

// normalise never quotes the address: one that is mistyped may hold a password anywhere.
func normalise(address string) (string, *url.Userinfo, error) {
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	switch {
	case address == "":
		return "", nil, errors.New("is not set")
	case err != nil || strings.Contains(u.Path, "@"):
		return "", nil, errors.New("cannot be parsed (special characters in a password must be percent-encoded)")
	case u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "", nil, errors.New("must start with http:// or https:// and a host")
	case u.RawQuery != "" || u.Fragment != "":
		return "", nil, errors.New("must have no query or fragment")
	}
	defaultPort := ":80"
	if u.Scheme == "https" {
		defaultPort = ":443"
	}
	prefix := strings.TrimSuffix(path.Clean("/"+u.EscapedPath()), "/v1")
	prefix = strings.TrimSuffix(prefix, "/")
	return strings.TrimSuffix(transport.Origin(u), defaultPort) + prefix, u.User, nil
}
