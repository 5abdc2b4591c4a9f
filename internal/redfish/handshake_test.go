package redfish

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func serveWith(t *testing.T, b *fakeBMC, config *tls.Config) (url string, trust *tls.Config) {
	server := &httptest.Server{Listener: listen(t, "127.0.0.1:0"), TLS: config, Config: &http.Server{
		Handler: b, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	trust = &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())
	return server.URL, trust
}

func TestOutdatedTLSIsTakenOnlyWithoutCertificateChecks(t *testing.T) {
	only := func(version, suite uint16) *tls.Config {
		return &tls.Config{MinVersion: version, MaxVersion: version, CipherSuites: []uint16{suite}}
	}
	for name, config := range map[string]*tls.Config{
		"TLS 1.0":          only(tls.VersionTLS10, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA),
		"TLS 1.1 and 3DES": only(tls.VersionTLS11, tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA),
		"RSA key exchange": only(tls.VersionTLS12, tls.TLS_RSA_WITH_AES_256_GCM_SHA384),
		"CBC with SHA-256": only(tls.VersionTLS12, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBMC()
			url, trust := serveWith(t, b, config)
			r, asked := NewReader(Options{Allow: loopback(t), TLS: trust}), target().at(url, systemOne)
			_ = mustFail(t, r, asked, Unreachable, "set disableCertificateVerification")
			if got := b.drain(); len(got) > 0 {
				t.Errorf("sent %q", got)
			}
			mustRead(t, NewReader(Options{Allow: loopback(t), TLS: &tls.Config{InsecureSkipVerify: true}}), asked)
			asked.Insecure = true
			mustRead(t, r, asked)
		})
	}
}

func TestOnlyADisagreementIsOldTLS(t *testing.T) {
	alert := func(code byte) []byte { return []byte{21, 3, 3, 0, 2, 2, code} }
	for name, c := range map[string]struct {
		answer []byte
		want   Kind
	}{
		"handshake failure": {alert(40), OldTLS},
		"protocol version":  {alert(70), OldTLS},
		"internal error":    {alert(80), Unreachable},
		"hung up":           {nil, Unreachable},
		"no TLS":            {[]byte("SSH-2.0-dropbear\r\n"), Unreachable},
	} {
		t.Run(name, func(t *testing.T) {
			listener := listen(t, "127.0.0.1:0")
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					_, _ = conn.Read(make([]byte, 4096))
					_, _ = conn.Write(c.answer)
					conn.Close()
				}
			}()
			asked := target().at("https://"+listener.Addr().String(), systemOne)
			for _, asked.Insecure = range []bool{false, true} {
				_ = mustFail(t, NewReader(Options{Allow: loopback(t)}), asked, c.want, "")
			}
		})
	}
}

func TestABMCThatWantsOurCertificateIsNotOld(t *testing.T) {
	url, trust := serveWith(t, newBMC(), &tls.Config{MaxVersion: tls.VersionTLS12, ClientAuth: tls.RequireAnyClientCert})
	asked := target().at(url, systemOne)
	for _, asked.Insecure = range []bool{false, true} {
		_ = mustFail(t, NewReader(Options{Allow: loopback(t), TLS: trust}), asked, Unreachable, "tls")
	}
}

// serveHellos answers each hello with what a function gives, and then hangs up. Go's own have no DHE suite.
func serveHellos(t *testing.T, reset bool, answer func(offersDHE bool) []byte) Target {
	listener := listen(t, "127.0.0.1:0")
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			hello := make([]byte, 4096)
			_, _ = conn.Read(hello)
			reply := answer(bytes.Contains(hello, []byte{0, 0x9f, 0, 0x9e, 0, 0x6b}))
			if _, _ = conn.Write(reply); reset && reply == nil {
				_ = conn.(*net.TCPConn).SetLinger(0)
			}
			conn.Close()
		}
	}()
	return target().at("https://"+listener.Addr().String(), systemOne)
}

func TestABMCThatHangsUpIsOldOnlyIfItAnswersAnotherHello(t *testing.T) {
	for name, c := range map[string]struct {
		answer []byte
		want   Kind
		says   string
	}{
		"a hello":         {[]byte{22, 3, 3, 0, 74, 2}, OldTLS, "hangs up"},
		"nothing":         {nil, Unreachable, ""},
		"an alert":        {[]byte{21, 3, 3, 0, 2, 2, 80}, Unreachable, ""},
		"another service": {[]byte("SSH-2.0-dropbear\r\n"), Unreachable, ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, reset := range []bool{false, true} {
				asked := serveHellos(t, reset, func(offersDHE bool) []byte { return map[bool][]byte{true: c.answer}[offersDHE] })
				for _, asked.Insecure = range []bool{false, true} {
					_ = mustFail(t, NewReader(Options{Allow: loopback(t)}), asked, c.want, c.says)
				}
			}
		})
	}
}

// startingListener hangs up on its first connection.
type startingListener struct {
	net.Listener
	started bool
}

func (l *startingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || l.started {
		return conn, err
	}
	l.started = true
	_, _ = conn.Read(make([]byte, 4096))
	conn.Close()
	return l.Listener.Accept()
}

func TestABMCThatHangsUpOnceIsRead(t *testing.T) {
	server := &httptest.Server{Listener: &startingListener{Listener: listen(t, "127.0.0.1:0")}, Config: &http.Server{
		Handler: newBMC(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	asked := target().at(server.URL, systemOne)
	asked.Insecure = true
	mustRead(t, NewReader(Options{Allow: loopback(t)}), asked)
}
