package redfish

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

// lenient accepts all that Go can be made to. Whoever does not check the certificate loses little by that.
func lenient(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.InsecureSkipVerify, config.MinVersion, config.Renegotiation = true, tls.VersionTLS10, tls.RenegotiateFreelyAsClient
	config.ClientSessionCache, config.CipherSuites = &tlsSessions{}, nil
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	return config
}

// disagreement is a handshake in which the BMC answered, and the two sides found nothing in common.
type disagreement struct{ error }

// hangUp is a handshake that the BMC ended without an alert. A dead one does so too.
type hangUp struct{ error }

func (h hangUp) Unwrap() error { return h.error }

// errHangsUp has the same words for an end and a reset, which take turns.
var errHangsUp = errors.New("it hangs up on each cipher suite and version that is offered")

// disagreements are the words of crypto/tls for a disagreement. It has no types for them.
var disagreements = []string{
	"remote error: tls: handshake failure", "remote error: tls: protocol version not supported", "remote error: tls: insufficient security level",
	"server selected unsupported protocol version", "server chose an unconfigured cipher suite",
	"server selected unsupported curve", "server selected unoffered curve", "server offered only incompatible point formats",
	"certificate used with invalid signature algorithm", "unsupported signature algorithm",
}

// oddCertificates are its words for a certificate that OpenSSL can use, and Go cannot.
var oddCertificates = []string{"failed to parse certificate from server", "unsupported type of public key", "keys are insecure"}

func says(err error, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(err.Error(), w) })
}

// dialTLS tells a BMC that needs the certificate check turned off from one that Go cannot talk to at all.
func (n network) dialTLS(ctx context.Context, dial dialFunc, address string, t Target) (net.Conn, error) {
	config, unchecked := n.verified, t.Insecure || n.verified.InsecureSkipVerify
	if unchecked {
		config = n.insecure
	}
	conn, err := negotiate(ctx, dial, address, config)
	_, disagrees := errors.AsType[disagreement](err)
	switch {
	case err == nil:
		return conn, nil
	case !unchecked && disagrees:
		// Nothing is sent over this connection.
		probe, probeErr := negotiate(ctx, dial, address, n.insecure)
		if probeErr == nil {
			_ = probe.Close()
		}
		if _, again := errors.AsType[disagreement](probeErr); !again {
			return nil, failf(Unreachable, "the BMC offers only outdated TLS (%v): update its firmware or TLS settings, or set disableCertificateVerification", err)
		}
	case !disagrees && (!unchecked || !says(err, oddCertificates)):
		return nil, err
	}
	return nil, failf(OldTLS, "metalsync cannot make a TLS handshake with the BMC: %v", err)
}

// negotiate takes a hang-up for a disagreement only if the BMC answers another hello, and then hangs
// up on ours again. One that is dead fails the first test, and one that was starting or busy the second.
func negotiate(ctx context.Context, dial dialFunc, address string, config *tls.Config) (net.Conn, error) {
	conn, err := handshake(ctx, dial, address, config)
	if _, hungUp := errors.AsType[hangUp](err); !hungUp || !answersOldHello(ctx, dial, address) {
		return conn, err
	}
	conn, err = handshake(ctx, dial, address, config)
	if _, hungUp := errors.AsType[hangUp](err); hungUp {
		return nil, disagreement{errHangsUp}
	}
	return conn, err
}

func handshake(ctx context.Context, dial dialFunc, address string, config *tls.Config) (net.Conn, error) {
	raw, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
	// A BMC that misses our certificate sends the same alert as one that shares no cipher suite.
	wantsCertificate, ours := false, config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if wantsCertificate = true; ours != nil {
			return ours(request)
		}
		return &tls.Certificate{}, nil
	}
	conn := tls.Client(raw, config)
	if err = conn.HandshakeContext(ctx); err == nil {
		return conn, nil
	}
	_ = raw.Close()
	if !wantsCertificate && says(err, disagreements) {
		return nil, disagreement{err}
	}
	if !wantsCertificate && dropped(err) {
		return nil, hangUp{err}
	}
	if e, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(e.RecordHeader[:]) == "HTTP/" {
		return nil, http.ErrSchemeMismatch
	}
	return nil, err
}
