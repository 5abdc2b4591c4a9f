package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/metalsync/metalsync/internal/textfile"
)

// TLS is how the configuration describes trust in a server, and our own certificate.
type TLS struct {
	// CAFile holds PEM certificates that are trusted beside the system's.
	CAFile             string `json:"caFile,omitempty"`
	CertFile           string `json:"certFile,omitempty"`
	KeyFile            string `json:"keyFile,omitempty"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
}

// Config reads the files. The client certificate is read again for each handshake, so a rotation
// needs no restart.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.InsecureSkipVerify}
	var err error
	if t.CAFile != "" {
		if config.RootCAs, err = trust(t.CAFile); err != nil {
			return nil, err
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("certFile and keyFile must be set together")
	}
	if t.CertFile == "" {
		return config, nil
	}
	first, err := t.keyPair()
	if err != nil {
		return nil, fmt.Errorf("read certFile %s and keyFile %s: %w", t.CertFile, t.KeyFile, err)
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		// Halfway through a rotation the two files do not match, and the last good pair serves.
		if pair, err := t.keyPair(); err == nil {
			current.Store(&pair)
		}
		return current.Load(), nil
	}
	return config, nil
}

func trust(file string) (*x509.CertPool, error) {
	pem, err := readPEM(file)
	if err != nil {
		return nil, fmt.Errorf("read caFile: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("caFile %s holds no PEM certificate", file)
	}
	return pool, nil
}

func (t TLS) keyPair() (tls.Certificate, error) {
	cert, certErr := readPEM(t.CertFile)
	key, keyErr := readPEM(t.KeyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// readPEM undoes what an editor or a paste adds, for which encoding/pem would skip a block unseen.
func readPEM(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	return textfile.Unindent(data), err
}
