package gitrepo

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/crypto/ssh"
)

const someID = "1111111111111111111111111111111111111111"

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

func advertise(commit string) string {
	return packet("# service=git\n") + "0000" + packet(commit+" "+mainRef+"\x00report-status\n") + "0000"
}

// canned answers the list of refs and then the request with fixed text.
func canned(list, answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if service := r.URL.Query().Get("service"); service != "" {
			w.Header().Set("Content-Type", "application/x-"+service+"-advertisement")
			fmt.Fprint(w, list)
			return
		}
		w.Header().Set("Content-Type", strings.Replace(r.Header.Get("Content-Type"), "request", "result", 1))
		fmt.Fprint(w, answer)
	}
}

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL + "/fleet.git"
}

func TestCutListIsNeverEmpty(t *testing.T) {
	whole := advertise(someID)
	for n := range len(whole) {
		if refs, err := open(t, Options{URL: serve(t, canned(whole[:n], ""))}).Refs(t.Context()); err == nil {
			t.Errorf("%q gave %v", whole[:n], refs)
		}
	}
	wantRefs(t, open(t, Options{URL: serve(t, canned(whole, ""))}), map[string]string{mainRef: someID})
}

func TestAnswersThatAreNotGit(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another origin was contacted") })
	for want, handler := range map[string]http.HandlerFunc{
		"smart protocol": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"HTTP 204":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
		"not the config": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) },
		"SHA-256":        canned(packet(strings.Repeat("a", 64)+" HEAD\x00object-format=sha256\n")+"0000", ""),
		"within 300ms": func(w http.ResponseWriter, r *http.Request) {
			canned(advertise(someID)[:30], "")(w, r)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		o := Options{URL: serve(t, handler)}
		if strings.HasPrefix(want, "within") {
			o.Timeout = 300 * time.Millisecond
		}
		_, err := open(t, o).Refs(t.Context())
		wantText(t, err, want)
	}
}

func TestAPushGoesWhereTheRefsWereListed(t *testing.T) {
	for path, want := range map[string]string{"/a%20b%2Fc%25%3F.git": "/a%20b%2Fc%25%3F.git", "/old.git": "/new.git"} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/old.git/info/refs" {
				http.Redirect(w, r, "/new.git/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
				return
			}
			if user, _, _ := r.BasicAuth(); user != "me" || !strings.HasPrefix(r.RequestURI, want+"/") {
				t.Errorf("%s %s as %q", r.Method, r.RequestURI, user)
			}
			canned(advertise(someID), packet("unpack ok\n")+packet("ok "+mainRef+"\n")+"0000")(w, r)
		})
		r := open(t, Options{URL: strings.TrimSuffix(address, "/fleet.git") + path, Username: "me"})
		check(t, r.Push(t.Context(), mainRef, someID, ""))
	}
}

func TestCapabilitiesAreAskedForOnlyWhenOffered(t *testing.T) {
	for offer, want := range map[string]string{
		"ofs-delta":                          "ofs-delta",
		"ofs-delta thin-pack":                "ofs-delta thin-pack",
		"thin-pack":                          "thin-pack",
		"multi_ack":                          "multi_ack",
		"multi_ack multi_ack_detailed":       "multi_ack_detailed",
		"symref=HEAD:refs/heads/a-thin-pack": "",
	} {
		asked := make(chan []string, 1)
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); len(body) > 0 {
				first, _, _ := strings.Cut(string(body), "\n")
				asked <- strings.Fields(first)[2:]
			}
			canned(packet(someID+" "+mainRef+"\x00"+offer+"\n")+packet(someID+" refs/heads/multi_ack\n")+"0000", "")(w, r)
		})
		if err := open(t, Options{URL: address}).Fetch(t.Context(), someID); err == nil {
			t.Fatal("an empty answer passed for a pack")
		}
		if got := strings.Join(slices.Sorted(slices.Values(<-asked)), " "); got != want {
			t.Errorf("offered %q, and asked for %q", offer, got)
		}
	}
}

// Azure DevOps serves no client that leaves multi_ack out, and then acknowledges at length.
func TestFetchFromAServerThatDemandsMultiAck(t *testing.T) {
	const offer = " multi_ack thin-pack no-progress multi_ack_detailed no-done shallow allow-tip-sha1-in-want"
	writer := NewMemoryRemote().Open()
	var list, answer atomic.Value
	reader := open(t, Options{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 && !strings.Contains(string(body), " multi_ack") {
			http.Error(w, "TF401041: The Git protocol sent is not as expected (Clients must support multi-ack.).", http.StatusBadRequest)
			return
		}
		canned(list.Load().(string), answer.Load().(string))(w, r)
	})})
	tip, acks := "", packet("NAK\n")
	for _, text := range []string{"first", "second"} {
		tip = commit(t, writer, tip, files{"a": text})
		pack, err := writePack(writer.store.Load().all())
		check(t, err)
		list.Store(packet("# service=git-upload-pack\n") + "0000" + packet(tip+" "+mainRef+"\x00"+offer+"\n") + "0000")
		answer.Store(acks + string(pack))
		check(t, reader.Fetch(t.Context(), tip))
		acks = packet("ACK "+tip+" common\n") + packet("ACK "+tip+" ready\n") + packet("NAK\n") + packet("ACK "+tip+"\n")
	}
}

func TestIncompleteFetchLeavesNothing(t *testing.T) {
	writer := NewMemoryRemote().Open()
	tip := commit(t, writer, commit(t, writer, "", files{"a": "1"}), files{"d/b": "2"})
	objects := writer.store.Load().all()
	pack := func(without string) string {
		pack, err := writePack(slices.DeleteFunc(slices.Clone(objects), func(o *object) bool { return o.id.String() == without }))
		check(t, err)
		return packet("NAK\n") + string(pack)
	}
	file, _ := treeOf(t, writer, tip).Hash("d/b")
	parent := writer.store.Load().find(plumbing.NewHash(tip)).parents[0].String()
	whole := pack("")
	for _, answer := range []string{"", whole[:8], whole[:len(whole)/2], whole[:len(whole)-1], pack(file), pack(parent), pack(tip)} {
		r := open(t, Options{URL: serve(t, canned(advertise(tip), answer))})
		if err := r.Fetch(t.Context(), tip); err == nil || r.store.Load().bytes() > 0 {
			t.Errorf("an answer of %d bytes gave %v and kept %d", len(answer), err, r.store.Load().bytes())
		}
	}
	check(t, open(t, Options{URL: serve(t, canned(advertise(tip), whole))}).Fetch(t.Context(), tip))
	moved := canned(advertise(tip), packet("ERR upload-pack: not our ref "+tip))
	wantIs(t, open(t, Options{URL: serve(t, moved)}).Fetch(t.Context(), tip), ErrMoved)
}

func TestPushNeedsAWholeReport(t *testing.T) {
	unpacked := packet("unpack ok\n")
	for answer, want := range map[string]string{
		"":                "no complete report",
		unpacked:          "no complete report",
		unpacked + "0000": "does not name the ref",
		unpacked + packet("ng "+mainRef+" protected\n") + "0000": "protected",
	} {
		r := open(t, Options{URL: serve(t, canned(advertise(someID), answer))})
		err := r.Push(t.Context(), mainRef, someID, commit(t, r, "", files{"a": "1"}))
		wantText(t, err, want)
		if errors.Is(err, ErrRejected) {
			t.Errorf("%q counts as a lost race", answer)
		}
	}
}

func TestCredentialsStayOutOfErrors(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		http.Error(w, "\x1b[31m"+user+"\n"+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	with := func(login string) string { return strings.Replace(address, "://", "://"+login+"@", 1) }
	for _, o := range []Options{
		{URL: with("me:s3cret")}, {URL: with("s3cret")}, {URL: with("me:s3cret%2F")},
		{URL: address, Token: func() (string, error) { return "s3cret\n", nil }},
		{URL: with("me:s3cret/x")}, {URL: with("me:1/s3cret")}, {URL: with("me:s3cret#")}, {URL: with("me:s3cret%zz")},
		{URL: address + "?token=s3cret"}, {URL: strings.TrimPrefix(with("me:s3cret"), "http://")},
	} {
		r, err := Open(o)
		if err == nil {
			_, err = r.Refs(t.Context())
			wantText(t, err, "Basic [redacted]")
		}
		if text := err.Error(); strings.Contains(text, "s3cret") || strings.ContainsAny(text, "\n\x1b") {
			t.Errorf("%s: %q", o.URL, text)
		}
	}
}

func TestPrivateCA(t *testing.T) {
	s := httptest.NewTLSServer(canned(advertise(someID), ""))
	defer s.Close()
	_, err := open(t, Options{URL: s.URL}).Refs(t.Context())
	wantText(t, err, "certificate")
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	wantRefs(t, open(t, Options{URL: s.URL, TLS: &tls.Config{RootCAs: roots}}), map[string]string{mainRef: someID})
}

func TestAddresses(t *testing.T) {
	for url, want := range map[string]string{
		"git@example.com:infra/fleet.git":  "example.com:infra/fleet.git",
		"ssh://git@example.com:2222/fleet": "ssh://example.com:2222/fleet",
		" ./a:b ":                          "./a:b",
		"file:///srv/fleet.git":            "/srv/fleet.git",
		"":                                 "",
		"git://example.com/fleet":          "",
		"https:///fleet":                   "",
	} {
		if _, got, err := newRemote(Options{URL: url}); got != want || (err != nil) != (want == "") {
			t.Errorf("%q is %q, %v, want %q", url, got, err, want)
		}
	}
}

// newSSHKey returns a key, its file and its line of authorized_keys.
func newSSHKey(t testing.TB) (signer ssh.Signer, file, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	check(t, err)
	signer, err = ssh.NewSignerFromKey(key)
	check(t, err)
	return signer, writeFile(t, "id", string(pem.EncodeToMemory(block))), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func TestStalledSSHHandshake(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	_, key, _ := newSSHKey(t)
	_, err = open(t, Options{
		URL: "ssh://" + silent.Addr().String() + "/fleet", SSHKeyFile: key, KnownHostsFile: writeFile(t, "known", ""), Timeout: 100 * time.Millisecond,
	}).Refs(t.Context())
	wantIs(t, err, context.DeadlineExceeded)
}
