package forge

import (
	"errors"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

func clientOf(t *testing.T, fake *forgetest.Forge) *Client {
	client, err := New(Options{Kind: fake.Kind, URL: fake.URL, Repo: forgetest.Repo, Token: fixed(forgetest.Token)})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestOnlyWritersCanWrite(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		fake := forgetest.Start(t, kind)
		fake.SetAccess("reader", forgetest.Read)
		fake.SetAccess("former", forgetest.NoAccess)
		client := clientOf(t, fake)
		for login, want := range map[string]bool{forgetest.Colleague: true, "reader": false, "former": false, "stranger": false, "": false} {
			if got, err := client.CanWrite(t.Context(), login); got != want || err != nil {
				t.Errorf("%s: %q can write: %t, %v", kind, login, got, err)
			}
		}
	}
}

func TestGiteaDoesNotPassATeamOfReadersForWriters(t *testing.T) {
	fake := forgetest.Start(t, forgetest.Gitea)
	fake.SetAccess("reader", forgetest.Read)
	fake.PutReadersInATeam()
	if got, err := clientOf(t, fake).CanWrite(t.Context(), "reader"); got || !errors.Is(err, ErrAccessHidden) {
		t.Errorf("got %t, %v", got, err)
	}
}

func TestACommentShowsInTheActivityAndItsWebhook(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		fake, now := forgetest.Start(t, kind), time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
		fake.Configure(func(s *forgetest.Settings) { s.Now = func() time.Time { return now } })
		merged, client := fake.Open(forgetest.Pull{}), clientOf(t, fake)
		fake.Merge(merged, "abcdef0")
		fake.Open(forgetest.Pull{})
		now = now.Add(time.Minute)
		fake.AddComment(merged, forgetest.Colleague, "one")
		fake.AddComment(merged, forgetest.User, "two")
		if listed, more, err := client.Activity(t.Context(), 1); err != nil || more || len(listed) != 2 || !listed[0].Merged || !listed[0].Updated.Equal(now) {
			t.Errorf("%s: the activity is %+v, %v", kind, listed, err)
		}
		now = now.Add(time.Second)
		first := fake.Comments(merged)[0]
		fake.EditComment(first.ID, "changed")
		all, err := client.Comments(t.Context(), merged)
		if err != nil || len(all) != 2 || !all[0].Edited() || all[0].Ours || all[1].Edited() || !all[1].Ours {
			t.Errorf("%s: the comments are %+v, %v", kind, all, err)
		}
		for _, isNew := range []bool{true, false} {
			_, events := receive(kind, "key", fake.CommentDelivery("/webhook", "key", first, isNew))
			if want := (Event{Kind: CommentEvent, Comment: Delivered{merged, first.ID, "one", isNew}}); len(events) != 1 || events[0] != want {
				t.Errorf("%s: the events are %+v", kind, events)
			}
		}
	}
}
