package redfish

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stmcginnis/gofish"
)

// The kinds of error that only Probe gives.
const (
	// Silent means that nothing listens.
	Silent Kind = "silent"
	// NoBMC is a server that has not shown itself to be a Redfish service with systems.
	NoBMC Kind = "no-bmc"
)

// knockTimeout is short because most addresses of a scan are empty. It allows for one lost packet.
const knockTimeout = 2500 * time.Millisecond

// Probe returns nil if the target's origin is a Redfish service that has systems, and otherwise an
// *Error. It sends no credentials.
func (r *Reader) Probe(ctx context.Context, t Target) error {
	origin, err := parseOrigin(t.Origin)
	if err != nil {
		return err
	}
	if err := r.checkAllowed(ctx, origin.Hostname()); err != nil {
		return err
	}
	v := &visit{target: Target{Origin: t.Origin, Insecure: t.Insecure}}
	if err = r.knock(ctx, origin); err == nil {
		v.conn = r.connect(ctx, origin, v.target)
		defer v.conn.close()
		err = v.conn.showsBMC()
	}
	if err != nil {
		return v.report(err)
	}
	return nil
}

// knock tells an empty address from a server that fails later.
func (r *Reader) knock(ctx context.Context, origin *url.URL) error {
	if r.options.Base != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(knockTimeout, r.options.Timeout))
	defer cancel()
	port := origin.Port()
	if port == "" {
		port = origin.Scheme
	}
	conn, err := r.network.dialer(origin.Hostname())(ctx, "tcp", net.JoinHostPort(origin.Hostname(), port))
	if err == nil {
		return conn.Close()
	}
	empty := []error{context.DeadlineExceeded, syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ENETUNREACH}
	if slices.ContainsFunc(empty, func(cause error) bool { return errors.Is(err, cause) }) {
		return failf(Silent, "nothing answers")
	}
	return err
}

func (c *connection) showsBMC() error {
	root, err := c.getAnonymously(rootPath)
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// Some BMCs protect their root, against the standard. The list of versions may still be open.
		if versions, _ := c.getAnonymously("/redfish"); strings.HasPrefix(versions.scalar("v1"), "/redfish/v1") {
			return nil
		}
		return failf(Malformed, "it demands a login before it shows that it is a Redfish service, so it was sent none")
	case err != nil && classify(err).Kind != Malformed:
		return err
	case !root.has("RedfishVersion") && !strings.HasPrefix(root.scalar("@odata.type"), "#ServiceRoot.") && !strings.Contains(root.link("Systems"), "redfish/"):
		return failf(NoBMC, "it is no Redfish service")
	case !root.has("Systems"):
		return failf(NoBMC, "it is a Redfish service without systems, as of a switch or a power strip")
	}
	return nil
}

func (c *connection) getAnonymously(path string) (document, error) {
	if err := c.useCredentials(gofish.ClientConfig{}); err != nil {
		return nil, err
	}
	return c.get(path)
}
