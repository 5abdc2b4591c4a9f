package redfish

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"syscall"
)

// network makes the connections.
type network struct {
	allow              Allow
	verified, insecure *tls.Config
}

func newNetwork(allow Allow, config *tls.Config) network {
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	verified := config.Clone()
	if verified.CurvePreferences == nil {
		// By default Go also makes a post-quantum key for each handshake, which a sweep pays for
		// once per BMC.
		verified.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521}
	}
	verified.ClientSessionCache = &tlsSessions{}
	insecure := verified.Clone()
	insecure.InsecureSkipVerify = true
	insecure.ClientSessionCache = &tlsSessions{}
	return network{allow: allow, verified: verified, insecure: insecure}
}

// open returns a transport for one read. It has no proxy, which would see the credentials and
// hide the address that is reached.
func (n network) open(host string, t Target) *http.Transport {
	dialer := &net.Dialer{KeepAlive: -1}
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
	config := n.verified
	if t.Insecure {
		config = n.insecure
	}
	return &http.Transport{
		DialContext:            dialer.DialContext,
		TLSClientConfig:        config,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 64 << 10,
		WriteBufferSize:        1 << 10,
	}
}
