package forgetest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
)

// PushDelivery returns the webhook request for a push to ref, such as "refs/heads/main". Send it
// with a client, or hand it to a handler.
func (f *Forge) PushDelivery(url, secret, ref string) *http.Request {
	return f.delivery(url, secret, choose(f.Kind == GitLab, "Push Hook", "push"), object{"ref": ref})
}

// PullDelivery returns the webhook request for a change to a pull request.
func (f *Forge) PullDelivery(url, secret string, number int) *http.Request {
	p := f.Pull(number)
	switch f.Kind {
	case GitLab:
		return f.delivery(url, secret, "Merge Request Hook", object{"object_kind": "merge_request", "object_attributes": f.lab.mergeRequest(&p)})
	case GitHub:
		return f.delivery(url, secret, "pull_request", object{"action": "synchronize", "number": number, "pull_request": f.hub.gitHubPull(&p)})
	}
	return f.delivery(url, secret, "pull_request", object{"action": "synchronized", "number": number, "pull_request": f.hub.giteaPull(&p)})
}

func (f *server) delivery(url, secret, event string, payload object) *http.Request {
	body, _ := json.Marshal(payload)
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if f.Kind == GitLab {
		req.Header.Set("X-Gitlab-Event", event)
		req.Header.Set("X-Gitlab-Token", secret)
		return req
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	signature := hex.EncodeToString(mac.Sum(nil))
	// Gitea sends GitHub's headers as well as its own.
	req.Header.Set("X-GitHub-Event", event)
	req.Header.Set("X-Hub-Signature-256", "sha256="+signature)
	if f.Kind == Gitea {
		req.Header.Set("X-Gitea-Event", event)
		req.Header.Set("X-Gitea-Signature", signature)
	}
	return req
}
