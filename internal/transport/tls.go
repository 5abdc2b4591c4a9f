package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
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
	first, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("read certFile %s and keyFile %s: %w", t.CertFile, t.KeyFile, err)
	}
	var current atomic.Pointer[tls.Certificate]
	current.Store(&first)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		// Halfway through a rotation the two files do not match, and the last good pair serves.
		if pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile); err == nil {
			current.Store(&pair)
		}
		return current.Load(), nil
	}
	return config, nil
}

func trust(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read caFile: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
		return nil, fmt.Errorf("caFile %s holds no PEM certificate", file)
	}
	return pool, nil
}
