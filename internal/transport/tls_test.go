package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func inPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func newPair(t *testing.T, name string) (cert, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return inPEM("CERTIFICATE", certDER), inPEM("PRIVATE KEY", keyDER)
}

// serveTLS answers with the name in the client's certificate.
func serveTLS(t *testing.T) (address, ca string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, cert := range r.TLS.PeerCertificates {
			fmt.Fprint(w, cert.Subject.CommonName)
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, inPEM("CERTIFICATE", server.Certificate().Raw)
}

var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

func configOf(t *testing.T, settings TLS) *tls.Config {
	t.Helper()
	config, err := settings.Config()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestUntrustedServerIsNotRetried(t *testing.T) {
	address, _ := serveTLS(t)
	tries := 0
	_, err := send(t.Context(), Options{TLS: configOf(t, TLS{}), Retries: 2, Observe: func(string, int) { tries++ }}, "GET", address)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok || tries != 1 {
		t.Errorf("got %v after %d tries", err, tries)
	}
	if _, err := send(t.Context(), Options{TLS: configOf(t, TLS{InsecureSkipVerify: true})}, "GET", address); err != nil {
		t.Error(err)
	}
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	address, ca := serveTLS(t)
	cert, key := newPair(t, "agent")
	dir := t.TempDir()
	for name, save := range map[string]func(string) string{
		"clean":    func(s string) string { return s },
		"Notepad":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16":   func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
		"indented": func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
		"Latin-1":  func(s string) string { return "# Z\xfcrich\n" + s },
	} {
		t.Run(name, func(t *testing.T) {
			config := configOf(t, TLS{
				CAFile: write(t, dir+"/ca", save(cert+ca)), CertFile: write(t, dir+"/cert", save(cert)), KeyFile: write(t, dir+"/key", save(key)),
			})
			if got, err := send(t.Context(), Options{TLS: config}, "GET", address); got != "200 agent" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestClientCertificateRotates(t *testing.T) {
	address, ca := serveTLS(t)
	dir := t.TempDir()
	cert, key := newPair(t, "old")
	settings := TLS{CAFile: write(t, dir+"/ca", ca), CertFile: write(t, dir+"/cert", cert), KeyFile: write(t, dir+"/key", key)}
	config := configOf(t, settings)
	cert, key = newPair(t, "new")
	for _, step := range [][3]string{{settings.CertFile, cert, "200 old"}, {settings.KeyFile, key, "200 new"}} {
		write(t, step[0], step[1])
		if got, err := send(t.Context(), Options{TLS: config}, "GET", address); got != step[2] {
			t.Errorf("got %q, %v; want %s", got, err, step[2])
		}
	}
}

func TestBadTLSSettings(t *testing.T) {
	junk := write(t, filepath.Join(t.TempDir(), "junk"), "junk")
	for want, settings := range map[string]TLS{
		"read caFile": {CAFile: junk + "-absent"}, "holds no PEM certificate": {CAFile: junk},
		"set together": {CertFile: junk}, "read certFile": {CertFile: junk, KeyFile: junk},
	} {
		if _, err := settings.Config(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
