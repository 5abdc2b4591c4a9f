package redfish

import (
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"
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

const maxTLSSessions = 4096

// tlsSessions keeps the sessions that it has once it is full. A sweep visits BMCs in a cycle, so
// a cache that dropped the oldest would miss every time on a larger fleet.
type tlsSessions struct {
	mu     sync.Mutex
	byHost map[string]tlsSession
}

// tlsSession is kept encoded: parsed certificates take several times the memory.
type tlsSession struct{ ticket, state []byte }

func (c *tlsSessions) Get(host string) (*tls.ClientSessionState, bool) {
	c.mu.Lock()
	kept, ok := c.byHost[host]
	c.mu.Unlock()
	if !ok {
		return nil, false
	}
	state, err := tls.ParseSessionState(kept.state)
	if err != nil {
		return nil, false
	}
	session, err := tls.NewResumptionState(kept.ticket, state)
	return session, err == nil
}

func (c *tlsSessions) Put(host string, session *tls.ClientSessionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHost == nil {
		c.byHost = map[string]tlsSession{}
	}
	delete(c.byHost, host)
	if session == nil || len(c.byHost) == maxTLSSessions {
		return
	}
	if ticket, state, err := session.ResumptionState(); err == nil && state != nil {
		if encoded, err := state.Bytes(); err == nil {
			c.byHost[host] = tlsSession{bytes.Clone(ticket), bytes.Clone(encoded)}
		}
	}
}
