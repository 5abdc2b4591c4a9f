package forge

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

func receive(kind, secret string, req *http.Request) (status int, events []Event) {
	reply := httptest.NewRecorder()
	Webhook(kind, fixed(secret), func(e Event) { events = append(events, e) }).ServeHTTP(reply, req)
	return reply.Code, events
}

func TestWebhookRefusals(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		fake := forgetest.Start(t, kind)
		refused := func(secret, signedWith string, want int, change func(*http.Request)) {
			t.Helper()
			req := fake.PushDelivery("/webhook", signedWith, "refs/heads/main")
			change(req)
			if status, events := receive(kind, secret, req); status != want || events != nil {
				t.Errorf("%s: got %d and %v, want %d", kind, status, events, want)
			}
		}
		body := func(text string) func(*http.Request) {
			return func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader(text)) }
		}
		refused("key", "other", http.StatusUnauthorized, func(*http.Request) {})
		refused("", "", http.StatusServiceUnavailable, func(*http.Request) {})
		refused("key", "key", http.StatusUnauthorized, func(r *http.Request) { clear(r.Header) })
		refused("key", "key", http.StatusMethodNotAllowed, func(r *http.Request) { r.Method = http.MethodGet })
		refused("key", "key", http.StatusRequestEntityTooLarge, body(strings.Repeat(" ", maxPayload+1)))
		if kind != forgetest.GitLab { // Its token does not cover the body.
			refused("key", "key", http.StatusUnauthorized, body(`{"ref": "other"}`))
		}
	}
}

// The examples are those of GitHub's documentation and of the Standard Webhooks libraries.
func TestPublishedSignatures(t *testing.T) {
	for _, c := range []struct {
		kind, secret, body string
		header             http.Header
	}{
		{"github", "It's a Secret to Everybody", "Hello, World!", http.Header{
			"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
		}},
		{"gitlab", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,older v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
		}},
	} {
		for body, want := range map[string]int{c.body: http.StatusAccepted, c.body + " ": http.StatusUnauthorized} {
			req := httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body))
			req.Header = c.header
			status, _ := receive(c.kind, c.secret, req)
			equal(t, status, want)
		}
	}
}

func TestASecretSavedOnWindows(t *testing.T) {
	req := forgetest.Start(t, forgetest.Gitea).PushDelivery("/webhook", "key", "refs/heads/main")
	_, events := receive("forgejo", "\ufeffkey\r\n", req)
	equal(t, events, []Event{{Kind: Push, Ref: "refs/heads/main"}})
}

func TestPushedRef(t *testing.T) {
	for body, want := range map[string]string{
		`payload=%7B%22ref%22%3A%22refs%2Fheads%2Fmain%22%7D`: "refs/heads/main",
		`{"ref": "a\nb"}`: "", `{"ref": 1}`: "", "": "",
	} {
		equal(t, pushedRef([]byte(body)), want)
	}
}
