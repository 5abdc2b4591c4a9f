//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

// breakOff promises a whole body, and sends half.
func breakOff(contentType string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
		dropConnection(w, r)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestABadIronicNeverReadsAsEmpty(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	s.converge()
	s.proxy.forget()

	for _, fault := range []struct {
		path, want string
		answer     func(reply []byte) http.HandlerFunc
	}{
		{"/v1/nodes", "EOF", func(reply []byte) http.HandlerFunc { return breakOff("application/json", reply) }},
		{"/v1/ports", "403", func([]byte) http.HandlerFunc { return answerStatus(http.StatusForbidden) }},
		{"/v1/nodes", "401", func([]byte) http.HandlerFunc { return answerStatus(http.StatusUnauthorized) }},
		{"/v1/nodes", "list is missing", func([]byte) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }
		}},
	} {
		s.proxy.setHooks(nil, func(e exchange) http.HandlerFunc {
			if !strings.HasPrefix(e.path, fault.path) {
				return nil
			}
			return fault.answer(e.reply)
		})
		s.run("apply").fails("Ironic", fault.want)
	}
	s.proxy.setHooks(nil, nil)
	s.converge()
	s.expectNoWrites()
	s.expectRunning(h, "their-os")
}

func TestABadGitRemoteNeverReadsAsEmpty(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	mentions(t, s.run("apply").exits(0).stdout, "main has no commit yet")
	h := s.addRunning("a")
	s.converge()

	const refs = "001e# service=git-upload-pack\n0000" + "004a1111111111111111111111111111111111111111 refs/heads/main\x00ofs-delta x\n0000"
	halfAnswer := serve(t, breakOff("application/x-git-upload-pack-advertisement", []byte(refs)))
	refusal := withLogin(serve(t, answerStatus(http.StatusUnauthorized)), "bot", bmcPassword)
	for url, want := range map[string]string{
		s.path("gone.git"):       "gone.git",
		serve(t, dropConnection): "127.0.0.1",
		halfAnswer:               "127.0.0.1",
		refusal:                  "401",
	} {
		s.configure("git: {url: %q}", url)
		s.writesNothing(func() { s.run("apply").fails(want) })
	}
	s.configure("git: {url: %q}", s.gitURL)

	// A rewritten history is followed, although the cache holds the old one.
	h.Ironic.Properties = object{"rack": "r7"}
	s.writeInventory()
	s.repository.git("commit", "--all", "--amend", "--message", "Rewrite history")
	s.repository.git("push", "--force", "origin", "HEAD")
	if r := s.converge(); r.Commit != s.repository.git("rev-parse", "HEAD") || s.person.node(h.name).Properties["rack"] != "r7" {
		t.Errorf("the agent is at %s", r.Commit)
	}
	must(t, os.RemoveAll(s.path("cache")))
	s.quiet()
}

func TestABadBMCOrFileStopsOnlyItsOwnHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	good, down, half := s.addRunning("good"), s.addQuick("down", "live.iso"), s.addQuick("half", "live.iso")
	refused, keyless := s.addQuick("refused", "live.iso"), s.addQuick("keyless", "live.iso")
	down.machine.SetFaults(sim.Faults{Down: true})
	half.BMC.Address = "redfish-virtualmedia+" + serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, sim.SystemPath) {
			half.machine.ServeHTTP(w, r)
			return
		}
		breakOff("application/json", []byte(`{"PowerState": "Off", "SerialNumber": "SN1"}`))(w, r)
	}) + sim.SystemPath
	refused.machine.SetPassword("another")
	keyless.BMC.CredentialsName = "missing"
	s.files["hosts/broken.yaml"] = "apiVersion: metalsync/v1\nkind: Host\nmetadata:\n  name: [unclosed\n"

	r := s.apply().expect("in-sync", good).expect("unknown bmc-unreachable", down, half).
		expect("unknown bmc-login-refused", refused).expect("unknown secret-unreadable", keyless)
	if r.code != 2 || len(r.Problems) != 1 || !strings.HasSuffix(r.Problems[0].File, "broken.yaml") || r.Problems[0].Line < 4 {
		t.Errorf("exit code %d, with problems %+v", r.code, r.Problems)
	}
	for _, write := range s.proxy.writes() {
		if write.node != good.name {
			t.Errorf("Ironic was sent %s", write)
		}
	}
	mentions(t, s.run("plan").exits(2).stdout, "broken.yaml:", down.name, refused.name)
	mentions(t, s.repository.statusFile("README.md"), "bmc-unreachable", "broken.yaml")
}
