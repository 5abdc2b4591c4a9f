package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	// maxPayload is the most that GitHub sends.
	maxPayload = 25 << 20
	maxRefName = 1024
)

// EventKind says what a webhook was about.
type EventKind string

// The kinds of event. Statuses and comments on issues are Other.
const (
	Push             EventKind = "push"
	PullRequestEvent EventKind = "pull-request"
	Other            EventKind = "other"
)

// Event is a signal to look at the repository. Nothing in it is to be acted on.
type Event struct {
	Kind EventKind
	// Ref is what a push moved or a pipeline runs on, such as "refs/heads/main". It is empty if the payload does not say.
	Ref string
	// Comment is set for a CommentEvent.
	Comment Delivered
}

// Webhook returns a handler that calls wake for each delivery that proves it knows the secret.
// While the secret is empty or unreadable it refuses everything. wake must not block.
func Webhook(kind string, secret func() (string, error), wake func(Event)) http.Handler {
	kind = normalKind(kind)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "webhooks are posted", http.StatusMethodNotAllowed)
			return
		}
		key := readSecret(secret)
		if key == "" {
			http.Error(w, "the webhook secret is not configured, empty or unreadable", http.StatusServiceUnavailable)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload))
		_, tooLarge := errors.AsType[*http.MaxBytesError](err)
		switch {
		case tooLarge:
			http.Error(w, "the payload is larger than 25 MiB", http.StatusRequestEntityTooLarge)
		case err != nil:
			http.Error(w, "the payload is incomplete", http.StatusBadRequest)
		case !authentic(kind, key, r.Header, body):
			http.Error(w, "the signature does not match the webhook secret", http.StatusUnauthorized)
		default:
			wake(readEvent(r.Header, body))
			w.WriteHeader(http.StatusAccepted)
		}
	})
}

func readSecret(secret func() (string, error)) string {
	if secret == nil {
		return ""
	}
	key, err := secret()
	if err != nil {
		return ""
	}
	return asTyped(key)
}

func authentic(kind, key string, h http.Header, body []byte) bool {
	switch kind {
	case kindGitea:
		signature := cmp.Or(h.Get("X-Gitea-Signature"), h.Get("X-Forgejo-Signature"))
		return same(signature, hex.EncodeToString(sign([]byte(key), "", body)))
	case kindGitHub:
		return same(h.Get("X-Hub-Signature-256"), "sha256="+hex.EncodeToString(sign([]byte(key), "", body)))
	case kindGitLab:
		return same(h.Get("X-Gitlab-Token"), key) || signedByGitLab(key, h, body)
	}
	return false
}

// signedByGitLab checks a Standard Webhooks signature. Its age is not checked: a replay can only
// cause a fetch.
func signedByGitLab(key string, h http.Header, body []byte) bool {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(key, "whsec_"))
	if err != nil || len(raw) == 0 {
		return false
	}
	prefix := h.Get("Webhook-Id") + "." + h.Get("Webhook-Timestamp") + "."
	want := "v1," + base64.StdEncoding.EncodeToString(sign(raw, prefix, body))
	for signature := range strings.FieldsSeq(h.Get("Webhook-Signature")) {
		if same(signature, want) {
			return true
		}
	}
	return false
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// same compares digests, so that the time taken does not even show the length.
func same(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return hmac.Equal(x[:], y[:])
}

func readEvent(h http.Header, body []byte) Event {
	switch cmp.Or(h.Get("X-Gitea-Event"), h.Get("X-Forgejo-Event"), h.Get("X-GitHub-Event"), h.Get("X-Gitlab-Event")) {
	case "push", "Push Hook", "Tag Push Hook":
		return Event{Kind: Push, Ref: pushedRef(body)}
	case "pull_request", "Merge Request Hook":
		return Event{Kind: PullRequestEvent}
	case "Pipeline Hook":
		return pipelineEvent(body)
	case "issue_comment", "Note Hook":
		return commentEvent(body)
	}
	return Event{Kind: Other}
}

func pushedRef(body []byte) string {
	// GitHub's default is to send the JSON as a field of a form.
	if !json.Valid(body) {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var push struct{ Ref string }
	if json.Unmarshal(body, &push) != nil || push.Ref != asTitle(push.Ref, maxRefName) {
		return ""
	}
	return push.Ref
}
