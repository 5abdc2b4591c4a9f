package redfish

import (
	"bytes"
	"crypto/tls"
	"sync"
)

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
