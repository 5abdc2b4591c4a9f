package forge

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

func TestAppLogin(t *testing.T) {
	fake, now := forgetest.Start(t, forgetest.GitHub), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	fake.Configure(func(s *forgetest.Settings) { s.Now = clock })
	key := fake.InstallApp()
	o := Options{Kind: "github", URL: fake.URL, Repo: forgetest.Repo, Now: clock}
	logIn := func(id, installation int64, key string) *Client {
		o.App = must(NewApp(o, id, installation, fixed(key)))(t)
		return must(New(o))(t)
	}
	fails(t, logIn(forgetest.AppID, forgetest.InstallationID, "a token").Check(t.Context()), "does not hold a private RSA key")
	fails(t, logIn(12, forgetest.InstallationID, key).Check(t.Context()), "installation 22 of app 12: the forge answered 401")
	fails(t, logIn(forgetest.AppID, 23, key).Check(t.Context()), "installation 23 of app 11: the forge answered 404")

	c, number := logIn(forgetest.AppID, forgetest.InstallationID, "\ufeff"+strings.ReplaceAll(key, "\n", "\r\n")), fake.Open(forgetest.Pull{})
	ok(t, c.Check(t.Context()))
	for _, body := range []string{"one", "two", "three", "four"} {
		ok(t, c.SetComment(t.Context(), number, "plan", body))
		now = now.Add(40 * time.Minute)
	}
	if comments := fake.Comments(number); len(comments) != 1 || comments[0].Author != forgetest.AppUser {
		t.Fatalf("the comments are %+v", comments)
	}
	equal(t, must(o.App.Token())(t), "fake-app-token-3")

	fake.Configure(func(s *forgetest.Settings) { s.Token = "the last one was revoked" })
	fails(t, c.Check(t.Context()), "401")
	ok(t, c.Check(t.Context()))

	for url, want := range map[string]bool{
		fake.URL + "/infra/fleet.git": true, fake.URL + "/Infra/Fleet/": true, fake.URL + "/infra/other.git": false, "https://git.example.com/infra/fleet.git": false,
	} {
		equal(t, o.App.Serves(url), want)
	}
}

func TestUnsignedMerges(t *testing.T) {
	for kind, want := range map[string]string{forgetest.GitHub: "Rebase and merge", forgetest.GitLab: "signing of web commits"} {
		fake := forgetest.Start(t, kind)
		c := connect(t, Options{Kind: kind, URL: fake.URL, Repo: forgetest.Repo, Token: fixed(forgetest.Token)})
		if how := must(c.UnsignedMerges(t.Context()))(t); !strings.Contains(how, want) {
			t.Errorf("%s: got %q, want %q", kind, how, want)
		}
		fake.Configure(func(s *forgetest.Settings) { s.SignsMerges = true })
		equal(t, must(c.UnsignedMerges(t.Context()))(t), "")
	}
}

func TestPipelineWebhook(t *testing.T) {
	var got Event
	delivery := forgetest.Start(t, forgetest.GitLab).PipelineDelivery("/webhook", "secret", "topic")
	Webhook("gitlab", fixed("secret"), func(e Event) { got = e }).ServeHTTP(httptest.NewRecorder(), delivery)
	equal(t, got, Event{Kind: PipelineEvent, Ref: "refs/heads/topic"})
}
