package sim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// endpoint is how the machines without a listener of their own are reached.
type endpoint struct{ scheme, port string }

func (f *Fleet) serve(listener net.Listener, handler http.Handler) {
	silent := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: silent}
	go func() { _ = server.Serve(listener) }()
	f.closers = append(f.closers, func() {
		_ = server.Close()
		_ = listener.Close() // Serve may not have taken it over yet
	})
}

func (f *Fleet) serveOnLoopback(handler http.Handler) (host string, err error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("start a simulated server: %w", err)
	}
	f.serve(listener, handler)
	return listener.Addr().String(), nil
}

// Listen serves the BMC on a loopback port of its own until the fleet is closed. It changes Address.
func (m *Machine) Listen() error {
	defer m.fleet.lock()()
	host, err := m.fleet.serveOnLoopback(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The port stays put when addresses are swapped, and a client may call it by any name.
		m.fleet.serveHost(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)), w, r)
	}))
	if err == nil {
		m.ownListener = true
		m.moveTo("http", host)
	}
	return err
}

func (f *Fleet) serveHost(host string, w http.ResponseWriter, r *http.Request) {
	unlock := f.lock()
	m := f.byHost[host]
	unlock()
	if m == nil {
		reply{lost: errRefused}.write(w)
		return
	}
	m.ServeHTTP(w, r)
}

// ListenOptions adjusts the listener that all machines share.
type ListenOptions struct {
	TLS bool
	// Latency delays every request, in real time.
	Latency time.Duration
	// Seen, if set, is shown every request.
	Seen func(*http.Request)
}

// Listen serves every BMC, present and future, on one port, each at its own 127.x.y.z. It changes
// their addresses. With TLS it returns the CA's certificate as PEM. It needs a system on which all
// of 127.0.0.0/8 is loopback, as on Linux.
func (f *Fleet) Listen(o ListenOptions) (ca []byte, err error) {
	scheme := "http"
	var config *tls.Config
	if o.TLS {
		scheme = "https"
		if config, ca, err = newAuthority(); err != nil {
			return nil, fmt.Errorf("make a certificate authority: %w", err)
		}
	}
	// Only the wildcard address receives all of 127.0.0.0/8.
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		return nil, fmt.Errorf("start the simulated BMCs: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	listener = loopbackOnly{listener}
	if o.TLS {
		listener = tls.NewListener(listener, config)
	}
	defer f.lock()()
	f.shared = endpoint{scheme, port}
	for _, m := range f.machines {
		if !m.ownListener {
			m.moveTo(scheme, m.ip+":"+port)
		}
	}
	f.serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if o.Seen != nil {
			o.Seen(r)
		}
		time.Sleep(o.Latency)
		f.serveHost(r.Host, w, r)
	}))
	return ca, nil
}

// loopbackOnly hangs up on whatever reaches the wildcard address from the network.
type loopbackOnly struct{ net.Listener }

func (l loopbackOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || localIP(conn).IsLoopback() {
			return conn, err
		}
		_ = conn.Close()
	}
}

func localIP(conn net.Conn) net.IP { return conn.LocalAddr().(*net.TCPAddr).IP }

// newAuthority signs a certificate at each handshake, since none could name 100,000 addresses.
func newAuthority() (*tls.Config, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Simulated BMCs"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	config := &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{
			Subject: pkix.Name{CommonName: "BMC"}, NotBefore: from, NotAfter: until,
			IPAddresses: []net.IP{localIP(hello.Conn)},
		}
		signed, err := x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
	}}
	return config, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), nil
}
