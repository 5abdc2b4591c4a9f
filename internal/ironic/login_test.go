package ironic

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// openStack is a Keystone and an Ironic that takes only its latest token.
type openStack struct {
	keystone      string
	ironic        *fake
	logins, valid atomic.Int64
	lastLogin     atomic.Value
	// roles is the JSON of the token's roles.
	roles atomic.Value
}

func newOpenStack(t *testing.T) *openStack {
	s := &openStack{}
	s.roles.Store("[]")
	s.ironic = newFake(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Auth-Token") != fmt.Sprint("token-", s.valid.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	})
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.lastLogin.Store(string(body))
		number := s.logins.Add(1)
		if r.URL.Path != "/v3/auth/tokens" || !strings.Contains(string(body), `"right"`) {
			answer(401, string(body))(w, r)
			return
		}
		s.valid.Store(number)
		w.Header().Set("X-Subject-Token", fmt.Sprint("token-", number))
		answer(201, `{"token": {"system": {"all": true}, "roles": `+s.roles.Load().(string)+`, "catalog": [{"type": "baremetal", "endpoints": [{"interface": "public", "url": "`+s.ironic.URL+`"}]}]}}`)(w, r)
	}))
	t.Cleanup(keystone.Close)
	s.keystone = keystone.URL
	return s
}

func writeFile(t *testing.T, dir, name, text string) string {
	name = filepath.Join(dir, name)
	must(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func (s *openStack) cloudsFile(t *testing.T, password string) string {
	dir := t.TempDir()
	writeFile(t, dir, "secure.yaml", "clouds: {lab: {auth: {password: "+password+"}}}")
	return writeFile(t, dir, "clouds.yaml", "clouds: {lab: {auth: {auth_url: '"+s.keystone+"', username: u, user_domain_name: Default, system_scope: all}}}")
}

func TestKeystoneTokenIsRenewedOnceForAll(t *testing.T) {
	s := newOpenStack(t)
	c := connect(t, Options{Cloud: "lab", CloudsFile: s.cloudsFile(t, "right")})
	if s.logins.Load() != 0 || c.Address() != s.keystone {
		t.Errorf("%d logins in New, address %s", s.logins.Load(), c.Address())
	}
	for round := range int64(2) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { wantKind(t, c.Delete(t.Context(), someUUID), "") })
		}
		wg.Wait()
		if s.logins.Load() != round+1 {
			t.Errorf("%d logins after round %d", s.logins.Load(), round)
		}
		s.valid.Store(0)
	}
}

func TestWriteWhoseTokenCannotBeRenewedIsKeystonesFailure(t *testing.T) {
	s := newOpenStack(t)
	file := s.cloudsFile(t, "right")
	c := connect(t, Options{Cloud: "lab", CloudsFile: file})
	must(t, c.Delete(t.Context(), someUUID))
	s.valid.Store(0)
	writeFile(t, filepath.Dir(file), "secure.yaml", "clouds: {lab: {auth: {password: rotated}}}")
	for range 3 {
		if err := c.Delete(t.Context(), someUUID); KindOf(err) != Denied || !FromKeystone(err) {
			t.Errorf("kind %q: %v", KindOf(err), err)
		}
	}
	if sent := len(s.ironic.requests()); sent != 2 || s.logins.Load() != 2 {
		t.Errorf("%d writes, %d logins", sent, s.logins.Load())
	}
}

func TestWriteIsSentOnceMoreWithANewToken(t *testing.T) {
	for want, second := range map[Kind]http.HandlerFunc{
		Denied: answer(401, ""), Unsure: hangUp, Busy: answer(409, faultBody("token-2 is locked by host")),
	} {
		f := newFake(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Auth-Token") == "token-1" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			second(w, r)
		})
		err := connect(t, Options{URL: f.URL, Cloud: "lab", CloudsFile: newOpenStack(t).cloudsFile(t, "right")}).Power(t.Context(), someUUID, "power on")
		wantKind(t, err, want)
		if sent := len(f.requests()); sent != 2 || strings.Contains(fmt.Sprint(err), "token-2") {
			t.Errorf("sent %d times: %v", sent, err)
		}
	}
}

// slowKeystone takes a second for each login.
type slowKeystone struct{}

func (slowKeystone) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(time.Second):
	}
	w := httptest.NewRecorder()
	w.Header().Set("X-Subject-Token", "token")
	answer(201, `{"token": {}}`)(w, r)
	return w.Result(), nil
}

func TestCancelledLoginDoesNotFailThoseThatWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := (&openStack{keystone: "http://127.0.0.1"}).cloudsFile(t, "right")
		k := connect(t, Options{URL: "http://127.0.0.1", Cloud: "lab", CloudsFile: file, Base: slowKeystone{}}).api.keystone
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for _, c := range []struct {
			ctx  context.Context
			want Kind
		}{{ctx, Unreachable}, {ctx, Unreachable}, {t.Context(), ""}} {
			wg.Go(func() {
				_, err := k.currentAccess(c.ctx)
				wantKind(t, err, c.want)
			})
			synctest.Wait()
		}
		cancel()
		wg.Wait()
	})
}

func TestANewRoleNeedsNoRestart(t *testing.T) {
	s := newOpenStack(t)
	c := connect(t, Options{Cloud: "lab", CloudsFile: s.cloudsFile(t, "right")})
	login := func() string {
		access, err := c.api.keystone.currentAccess(t.Context())
		must(t, err)
		return access.Login()
	}
	s.roles.Store(`[{"name": "Reader"}]`)
	login()
	s.roles.Store(`[{"name": "reader"}, {"name": "member"}]`)
	if got := login(); got != "reader with system scope" {
		t.Errorf("a fresh token was not kept: %s", got)
	}
	current := c.api.keystone.current.Load()
	current.issuedAt = current.issuedAt.Add(-rolesLast)
	if got := login(); got != "member with system scope" {
		t.Errorf("an old token was kept: %s", got)
	}
}

func TestWrongKeystonePasswordIsTriedOnce(t *testing.T) {
	s := newOpenStack(t)
	c := connect(t, Options{Cloud: "lab", CloudsFile: s.cloudsFile(t, "hunter2")})
	for range 3 {
		err := c.Delete(t.Context(), someUUID)
		wantKind(t, err, Denied)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Error(err)
		}
	}
	if s.logins.Load() != 1 {
		t.Errorf("%d logins", s.logins.Load())
	}
}

func TestOpenrcAndAURLThatOverridesTheCatalogue(t *testing.T) {
	s := newOpenStack(t)
	for name, value := range map[string]string{"CLOUD": "", "AUTH_URL": s.keystone + "/v3", "USERNAME": "u", "PASSWORD": "right",
		"PROJECT_NAME": "p", "USER_DOMAIN_NAME": "people", "PROJECT_DOMAIN_NAME": "projects"} {
		t.Setenv("OS_"+name, value)
	}
	chosen := newFake(t, answer(204, ""))
	must(t, connect(t, Options{URL: chosen.URL, FromEnv: true}).Delete(t.Context(), someUUID))
	if len(s.ironic.requests()) != 0 || chosen.requests()[0].Header.Get("X-Auth-Token") != "token-1" {
		t.Error("the token did not go to the configured URL")
	}
	if login := s.lastLogin.Load().(string); !strings.Contains(login, `"people"`) || !strings.Contains(login, `"projects"`) {
		t.Errorf("a domain is missing from %s", login)
	}
	t.Setenv("OS_APPLICATION_CREDENTIAL_ID", "id")
	t.Setenv("OS_APPLICATION_CREDENTIAL_SECRET", "right")
	t.Setenv("OS_PASSWORD", "")
	must(t, connect(t, Options{FromEnv: true}).Delete(t.Context(), someUUID))
	if login := s.lastLogin.Load().(string); strings.Contains(login, "scope") {
		t.Errorf("an application credential has a scope: %s", login)
	}
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	f := unstartedFake(t, answer(204, ""))
	f.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	f.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(f.Certificate())
	wantKind(t, connect(t, Options{URL: f.URL}).Delete(t.Context(), someUUID), Unreachable)
	wantKind(t, connect(t, Options{URL: f.URL, TLS: &tls.Config{RootCAs: roots}}).Delete(t.Context(), someUUID), Unreachable)
	must(t, connect(t, Options{URL: f.URL, TLS: &tls.Config{RootCAs: roots, Certificates: f.TLS.Certificates}}).Delete(t.Context(), someUUID))

	dir := t.TempDir()
	ca := writeFile(t, dir, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.Certificate().Raw})))
	file := writeFile(t, dir, "clouds.yaml", fmt.Sprintf("clouds: {lab: {auth_type: none, cacert: %q}}", ca))
	merged := Options{URL: f.URL, Cloud: "lab", CloudsFile: file, TLS: &tls.Config{Certificates: f.TLS.Certificates}}
	must(t, connect(t, merged).Delete(t.Context(), someUUID))
}
