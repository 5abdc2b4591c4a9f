package redfish

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/metalsync/metalsync/internal/transport"
)

// longestDial keeps a BMC that is gone from costing as much as a slow one may.
const longestDial = 10 * time.Second

// network makes the connections.
type network struct {
	allow              Allow
	verified, insecure *tls.Config
}

func newNetwork(allow Allow, config *tls.Config) network {
	verified := transport.Strict(config)
	if verified.CurvePreferences == nil {
		// By default Go also makes a post-quantum key for each handshake, which a sweep pays for
		// once per BMC.
		verified.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	}
	verified.ClientSessionCache = &tlsSessions{}
	return network{allow: allow, verified: verified, insecure: lenient(verified)}
}

// open returns a transport for one read. It has no proxy, which would see the credentials and
// hide the address that is reached.
func (n network) open(host string, t Target) *http.Transport {
	dial := n.dialer(host)
	return &http.Transport{
		DialContext: dial,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return n.dialTLS(ctx, dial, address, t)
		},
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		ReadBufferSize:         1 << 10,
		WriteBufferSize:        1 << 10,
	}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (n network) dialer(host string) dialFunc {
	dialer := &net.Dialer{KeepAlive: -1, Timeout: longestDial}
	if !n.allow.listsName(canonicalHost(host)) {
		// The name may resolve differently now than when it was checked.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			peer, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return n.allow.checkAddress(peer.Addr())
		}
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if e, ok := errors.AsType[*net.OpError](err); ok && e.Timeout() && e.Addr != nil {
			// The dialer has two errors for this, and only one is a deadline to errors.Is.
			err = fmt.Errorf("no connection within %s: %w", longestDial, context.DeadlineExceeded)
		}
		return conn, err
	}
}
