package hooks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/transport/transporttest"
)

const marker = "m4rker-s3cret"

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	switch {
	case want == "" && err == nil:
	case want == "" || err == nil || !strings.Contains(err.Error(), want):
		t.Errorf("got %v, want %q", err, want)
	case strings.Contains(err.Error(), marker), strings.ContainsAny(err.Error(), "\r\n\x1b"), len(err.Error()) > 500:
		t.Errorf("%q is not one short line without secrets", err)
	}
}

func TestCommandGetsJSONAndLiteralArguments(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a b;$HOME")
	wantError(t, Hook{Command: []string{"tee", file}}.Run(t.Context(), map[string]string{"name": "$(id)"}), "")
	if got, _ := os.ReadFile(file); string(got) != `{"name":"$(id)"}`+"\n" {
		t.Errorf("got %q", got)
	}
	wantError(t, Hook{Command: []string{"true"}}.Run(t.Context(), strings.Repeat("unread", 100_000)), "")
}

func TestCommandFailures(t *testing.T) {
	for script, want := range map[string]string{
		`echo first >&2; printf 'pod\033 is stuck\r\n\n' >&2; echo out; exit 3`: "sh: exit status 3: pod is stuck",
		`yes | head -n 500000; echo the end; exit 1`:                            "exit status 1: the end",
		`yes word | head -n 9000 | tr '\n' ' '; exit 1`:                         "word word …",
	} {
		wantError(t, Hook{Command: []string{"sh", "-c", script, marker}}.Run(t.Context(), nil), want)
	}
	wantError(t, Hook{Command: []string{"sleep", "60"}, Timeout: 20 * time.Millisecond}.Run(t.Context(), nil), "timed out after 20ms")
	wantError(t, Hook{Command: []string{"echo no shell"}}.Run(t.Context(), nil), "not found")
	wantError(t, Hook{}.Run(t.Context(), nil), "either a command or a url")
	wantError(t, Hook{Command: []string{"true"}, URL: "http://127.0.0.1"}.Run(t.Context(), nil), "either a command or a url")
}

func TestPost(t *testing.T) {
	got := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header["Content-Type"], r.Header["Authorization"], string(body))
		w.WriteHeader(http.StatusNoContent)
	}))
	defer server.Close()
	trust := &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	for want, hook := range map[string]Hook{
		"Bearer t0k": {URL: server.URL + "/a?b=c", Token: func() (string, error) { return "t0k", nil }},
		"Basic dTpw": {URL: strings.Replace(server.URL, "//", "//u:p@", 1) + "/a?b=c"},
	} {
		hook.TLS = trust
		if err := hook.Run(t.Context(), 1); err != nil {
			t.Fatal(err)
		}
		if request := <-got; request != "POST /a?b=c [application/json] ["+want+"]1\n" {
			t.Errorf("got %q", request)
		}
	}
}

func TestFailedPostIsSentOnceAndKeepsItsSecrets(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"answered 503 Service Unavailable: cannot POST": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprint("cannot POST\n", r.URL, r.Header["Authorization"], r.URL.Query()), http.StatusServiceUnavailable)
		},
		"never redirected": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.Path+"/", http.StatusTemporaryRedirect)
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		address, requests := transporttest.Serve(t, handler)
		hook := Hook{URL: address + "/services/p" + marker + "?key=q" + marker, Token: func() (string, error) { return "t" + marker, nil }}
		wantError(t, hook.Run(t.Context(), nil), want)
		if requests.Load() != 1 {
			t.Errorf("%s: sent %d times", want, requests.Load())
		}
	}
}

func TestPostThatCannotFinish(t *testing.T) {
	address, _ := transporttest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	err := Hook{URL: address + "/" + marker, Timeout: 20 * time.Millisecond}.Run(t.Context(), nil)
	wantError(t, err, "timed out after 20ms")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v is no deadline", err)
	}
	wantError(t, Hook{URL: address + "/%zz" + marker}.Run(t.Context(), nil), "not a valid")
	wantError(t, Hook{URL: address, Token: func() (string, error) { return "", os.ErrNotExist }}.Run(t.Context(), nil), "read the token")
}
