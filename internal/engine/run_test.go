package engine

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/secrets"
)

func TestPollsDoNotShortenThePauseAfterAFailedPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remote := gitrepo.NewMemoryRemote()
		remote.SetHook(func(gitrepo.Event) error { return errors.New("down") })
		store, err := secrets.New(secrets.Options{})
		if err != nil {
			t.Fatal(err)
		}
		e := New(Options{Repo: remote.Open(), Secrets: store})
		defer e.Close()
		ctx, stop := context.WithTimeout(t.Context(), 100*time.Second)
		defer stop()
		var seconds []int
		began := time.Now()
		e.Run(ctx, func(Progress, error) {
			seconds = append(seconds, int(time.Since(began).Seconds()))
			e.Wake(Changes)
		})
		if want := []int{0, 1, 3, 7, 15, 31, 61, 91}; !slices.Equal(seconds, want) {
			t.Errorf("passes began at %v seconds, want %v", seconds, want)
		}
	})
}
