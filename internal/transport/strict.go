package transport

import (
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

const shortestRSAKey = 1024

// Strict returns a copy of a configuration, which may be nil, that trusts no certificate with a
// negative serial or a short RSA key. Go allows those only for a whole program, and metalsync
// does so for the BMCs whose certificates are not checked.
func Strict(config *tls.Config) *tls.Config {
	if config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	config = config.Clone()
	next := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		sound := func(chain []*x509.Certificate) bool { return !slices.ContainsFunc(chain, outdated) }
		if len(state.VerifiedChains) > 0 && !slices.ContainsFunc(state.VerifiedChains, sound) {
			return &tls.CertificateVerificationError{
				UnverifiedCertificates: state.PeerCertificates, Err: errors.New("a certificate has a negative serial number or an RSA key of under 1,024 bits"),
			}
		}
		if next != nil {
			return next(state)
		}
		return nil
	}
	return config
}

func outdated(certificate *x509.Certificate) bool {
	return certificate.SerialNumber.Sign() < 0 || ShortKey(certificate.PublicKey)
}

// ShortKey reports whether a key is one that Go refuses by default.
func ShortKey(key crypto.PublicKey) bool {
	public, isRSA := key.(*rsa.PublicKey)
	return isRSA && public.N.BitLen() < shortestRSAKey
}
