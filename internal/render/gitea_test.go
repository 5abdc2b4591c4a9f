//go:build e2e

package render

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

func TestGiteaLinksNoOutsideText(t *testing.T) {
	gitea := lab.StartGitea(t)
	gitea.CreateRepo("fleet")
	repo := gitea.User + "/fleet"
	gitea.API("POST", "/repos/"+repo+"/issues", map[string]string{"title": "An issue"}, nil)
	var created struct{ Commit struct{ SHA string } }
	gitea.API("POST", "/repos/"+repo+"/contents/a", map[string]string{"content": base64.StdEncoding.EncodeToString([]byte("a"))}, &created)

	// active counts what Gitea makes into links, images and emoji.
	active := func(markdown string) int {
		form := url.Values{"text": {markdown}, "mode": {"comment"}, "context": {"/" + repo}}
		request, err := http.NewRequestWithContext(t.Context(), "POST", gitea.URL+"/api/v1/repos/"+repo+"/markdown", strings.NewReader(form.Encode()))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.SetBasicAuth(gitea.User, gitea.Token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("render: %s, %v", response.Status, err)
		}
		return strings.Count(string(page), "<a ") + strings.Count(string(page), "<img") + strings.Count(string(page), `class="emoji"`)
	}
	comment := func(text string) string {
		body, _ := Comment(touchingAll(nil, reportOf(text)), 0)
		return body
	}

	live := []string{"@" + gitea.User, "#1", repo + "#1", created.Commit.SHA, "http://example.com", ":smile:"}
	for _, text := range live {
		if active(text) == 0 {
			t.Errorf("Gitea does not act on %q even when it is not escaped", text)
		}
	}
	want := active(comment("harmless"))
	for _, text := range append(live, awkward...) {
		if got := active(comment(text)); got != want {
			t.Errorf("%q gives %d links, images and emoji, want %d", text, got, want)
		}
	}
}
