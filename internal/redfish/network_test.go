package redfish

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

type tlsBMC struct {
	url                  string
	trust                *tls.Config
	connections, resumed atomic.Int32
}

func listen(t testing.TB, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil && strings.HasPrefix(address, "[") {
		t.Skip("this machine has no IPv6 loopback:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serveTLS(t testing.TB, b *fakeBMC, address string) *tlsBMC {
	s := &tlsBMC{trust: &tls.Config{RootCAs: x509.NewCertPool()}}
	server := &httptest.Server{Listener: listen(t, address), Config: &http.Server{
		Handler: b, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}}
	server.TLS = &tls.Config{VerifyConnection: func(state tls.ConnectionState) error {
		s.connections.Add(1)
		if state.DidResume {
			s.resumed.Add(1)
		}
		return nil
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	s.url = server.URL
	s.trust.RootCAs.AddCert(server.Certificate())
	return s
}

func TestPrivateCA(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			b := newBMC()
			s := serveTLS(t, b, address)
			strict := target().at(s.url, systemOne)
			lax := strict
			lax.Insecure = true
			mustRead(t, NewReader(Options{Allow: loopback(t), TLS: s.trust}), strict)
			r := NewReader(Options{Allow: loopback(t)})
			mustRead(t, r, lax)
			b.drain()
			// The TLS session of the unverified read must not vouch for the BMC.
			_ = mustFail(t, r, strict, Unreachable, "certificate is not trusted")
			if got := b.drain(); len(got) > 0 {
				t.Errorf("sent %q", got)
			}
		})
	}
}

func TestOneConnectionForAReadAndItsTLSSessionIsResumed(t *testing.T) {
	b := sessionBMC()
	b.fail("/redfish/v1/SecureBoot", http.StatusForbidden, "no")
	s := serveTLS(t, b, "127.0.0.1:0")
	r := NewReader(Options{Allow: loopback(t), TLS: s.trust})
	for range 3 {
		mustRead(t, r, target(allParts...).at(s.url, ""))
	}
	if s.connections.Load() != 3 || s.resumed.Load() != 2 {
		t.Errorf("%d connections, %d resumed", s.connections.Load(), s.resumed.Load())
	}
}

func TestCredentialsStayAtTheirOrigin(t *testing.T) {
	other := newBMC()
	elsewhere := serveTLS(t, other, "127.0.0.1:0").url
	host := strings.TrimPrefix(elsewhere, "https://")
	read := func(b *fakeBMC) (drift.Machine, error) {
		s := serveTLS(t, b, "127.0.0.1:0")
		return NewReader(Options{Allow: loopback(t), TLS: s.trust}).Read(t.Context(), target(drift.PartNICs).at(s.url, systemOne))
	}
	for _, link := range []string{elsewhere + "/x", "//" + host + "/x", "@" + host + "/x"} {
		b := newBMC()
		b.set(nics, `{"Members": ["`+link+`"], "Members@odata.nextLink": "`+link+`"}`)
		if m, err := read(b); m.Unread[drift.PartNICs] == "" {
			t.Errorf("%s: got %+v, %v", link, m, err)
		}
		b = sessionBMC()
		b.set("~", `{"Links": {"Sessions": "`+link+`"}}`)
		if _, err := read(b); KindOf(err) != Malformed {
			t.Errorf("sessions at %s: got %v", link, err)
		}
	}
	for _, path := range []string{systemOne, sessionsLink} {
		b := sessionBMC()
		b.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == path {
				http.Redirect(w, r, elsewhere+path, http.StatusTemporaryRedirect)
			}
			return r.URL.Path == path
		}
		if _, err := read(b); KindOf(err) != Malformed || !strings.Contains(err.Error(), "redirects elsewhere") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if got := other.drain(); len(got) > 0 {
		t.Errorf("the other server got %q", got)
	}
}

func TestSilentPeerIsHungUpOn(t *testing.T) {
	for _, scheme := range []string{"https://", "http://"} {
		listener := listen(t, "127.0.0.1:0")
		r := NewReader(Options{Allow: loopback(t), Timeout: 200 * time.Millisecond})
		_ = mustFail(t, r, target().at(scheme+listener.Addr().String(), systemOne), Unreachable, "timed out after 200ms")
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		if _, err := io.Copy(io.Discard, conn); err != nil {
			t.Errorf("%s: the connection was left open: %v", scheme, err)
		}
		conn.Close()
	}
}

func TestAddressWithAZone(t *testing.T) {
	b := newBMC()
	b.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Host != "[::1%lo]:8443" {
			t.Errorf("a request went to %s", r.URL.Host)
		}
		return false
	}
	mustRead(t, b.reader(t), target().at("https://[::1%25lo]:8443", systemOne))
}

func TestWrongSchemeIsNamed(t *testing.T) {
	plain := httptest.NewServer(newBMC())
	defer plain.Close()
	_ = mustFail(t, NewReader(Options{Allow: loopback(t)}), target().at(strings.Replace(plain.URL, "http", "https", 1), ""), Unreachable, "+http")
}

func resolving(addresses ...string) func(context.Context, string, string) ([]netip.Addr, error) {
	return func(context.Context, string, string) (addrs []netip.Addr, _ error) {
		for _, address := range addresses {
			addrs = append(addrs, netip.MustParseAddr(address))
		}
		return addrs, nil
	}
}

func TestAllow(t *testing.T) {
	allow := allowing(t, "192.0.2.0/24", " 2001:DB8::1 ", "bmc.example.com", "*.oob.example.com")
	allow.resolve = resolving("192.0.2.1", "198.51.100.1")
	for host, want := range map[string]Kind{
		"192.0.2.9": "", "::ffff:192.0.2.9": "", "[2001:db8::1]": "", "BMC.example.com.": "", "r1.oob.example.com": "",
		"198.51.100.1": NotAllowed, "2001:db8::2": NotAllowed, "oob.example.com": NotAllowed, "xoob.example.com": NotAllowed,
		"0300.0.2.9": NotAllowed, "0xc0000209": NotAllowed, "a/b.oob.example.com": NotAllowed, "": NotAllowed,
	} {
		if err := allow.Check(t.Context(), host); KindOf(err) != want {
			t.Errorf("%q: got %v, want %q", host, err, want)
		}
	}
	for _, entry := range []string{"", "*", "192.0.2.0/33", "192.0.2", "192.0.2.*", "https://bmc", "bmc:443"} {
		if _, err := ParseAllow([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
	b := newBMC()
	_ = mustFail(t, NewReader(Options{Base: b}), target(), NotAllowed, "not in bmc.allow")
	if len(b.drain()) > 0 {
		t.Error("a BMC that is not allowed got a request")
	}
}

func TestNameThatResolvesDifferentlyWhenDialled(t *testing.T) {
	s := serveTLS(t, newBMC(), "127.0.0.1:0")
	allow := allowing(t, "192.0.2.0/24")
	allow.resolve = resolving("192.0.2.1")
	_ = mustFail(t, NewReader(Options{Allow: allow}), target().at(strings.Replace(s.url, "127.0.0.1", "localhost", 1), ""), NotAllowed, "not in bmc.allow")
	if s.connections.Load() > 0 {
		t.Error("the BMC was reached")
	}
}

// BenchmarkReadOverTLS counts the work of the BMC's side too.
func BenchmarkReadOverTLS(b *testing.B) {
	bmc := newBMC()
	s := serveTLS(b, bmc, "127.0.0.1:0")
	for _, c := range []struct {
		name   string
		resume bool
		parts  []drift.Part
	}{{"first/nics+media", false, allParts[:2]}, {"resumed/nics+media", true, allParts[:2]}, {"resumed/system", true, nil}} {
		b.Run(c.name, func(b *testing.B) {
			options := Options{Allow: loopback(b), TLS: s.trust}
			r := NewReader(options)
			b.ReportAllocs()
			for b.Loop() {
				if !c.resume {
					r = NewReader(options)
				}
				mustRead(b, r, target(c.parts...).at(s.url, systemOne))
			}
			b.ReportMetric(float64(len(bmc.drain()))/float64(b.N), "requests/op")
		})
	}
}
