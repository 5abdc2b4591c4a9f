// Package ironic reads and writes Ironic. A listing is whole or an error, a write is sent at most
// once, and every error is an *Error that says whether the write can have been applied and holds
// no secret.
//
// Nodes of one listing share their equal maps, and an empty map is nil: copy one to change it.
package ironic

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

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
	http    transport.Options

	basic     func() (user, password string, err error)
	keystone  *keystone
	permitted []string
	watching  bool
	// refusals holds when policy last denied a read, and partial whether it hides nodes.
	refusals sync.Map
	partial  atomic.Bool
	// endpoint is nil until the first login when it comes from Keystone's catalogue.
	endpoint atomic.Pointer[endpoint]

	negotiating gate
	// version is the negotiated minor version, or 0.
	version atomic.Int64
}

// endpoint is an Ironic's address and the HTTP clients that reach nothing else.
type endpoint struct {
	url            string
	retrying, once *http.Client
}

// New checks the options and reads the files that they name. It sends no request.
func New(o Options) (*Client, error) {
	c := &Client{
		// Ironic stores a conductor group in lower case.
		scope:       scope{strings.ToLower(o.ConductorGroup), o.Shard},
		basic:       o.Basic,
		permitted:   o.Permitted,
		watching:    o.Watching,
		negotiating: newGate(),
		http:        transport.Options{TLS: o.TLS, Timeout: o.Timeout, MaxBody: maxBody, Base: o.Base, Observe: o.Observe},
	}
	if o.Timeout <= 0 {
		c.http.Timeout = defaultTimeout
	}
	address := o.URL
	if o.Cloud != "" || o.CloudsFile != "" || o.FromEnv {
		cloudAddress, err := c.useCloud(o)
		if err != nil {
			return nil, err
		}
		address = cmp.Or(address, cloudAddress)
	}
	if address == "" && c.keystone != nil {
		c.address = c.keystone.catalogueEntry
		return c, nil
	}
	if err := c.useAddress(address); err != nil {
		return nil, err
	}
	return c, nil
}

// useAddress sets the endpoint, and the login if the URL holds one.
func (c *Client) useAddress(address string) error {
	address, user, err := normalise(address)
	if err != nil {
		return fmt.Errorf("the Ironic URL %w", err)
	}
	if user != nil {
		if c.basic != nil || c.keystone != nil {
			return errors.New("the Ironic URL holds credentials, and others are configured too: keep one set")
		}
		password, _ := user.Password()
		c.basic = func() (string, string, error) { return user.Username(), password, nil }
	}
	c.address = address
	c.endpoint.Store(c.newEndpoint(address))
	return nil
}

// Address identifies this Ironic: its URL without credentials or /v1, the same for equivalent
// spellings. Where the URL comes from Keystone's catalogue, it is Keystone's URL and the region.
func (c *Client) Address() string { return c.address }

func (c *Client) newEndpoint(address string) *endpoint {
	options := c.http
	options.Origins = []string{address}
	once := transport.NewClient(options)
	options.Retries = readRetries
	return &endpoint{url: address, once: once, retrying: transport.NewClient(options)}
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
