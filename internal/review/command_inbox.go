package review

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/expiring"
	"github.com/metalsync/metalsync/internal/forge"
)

const (
	// relistAfter is how long the open pull requests are taken to be the same while none shows activity.
	relistAfter = 15 * time.Minute
	// secondLook is for GitHub, whose listing hides a comment that came in the same second as the last.
	secondLook = 2 * time.Second
	// lateUpdate allows for GitLab, which dates a merge request anew at most once a minute.
	lateUpdate       = 2 * time.Minute
	maxActivityPages = 25
)

// inbox finds the pull requests, open or not, that may have a new comment. The one request of a
// quiet poll lists those with the latest activity, and the open ones are listed only if that changes.
type inbox struct {
	o *Options
	// plain holds comments that were once no command. Their dates may not show a quick edit.
	plain expiring.Map[int64, bool]

	hooks struct {
		sync.Mutex
		// pulls holds those that webhooks have named since the last poll, and 0 for any other news.
		pulls map[int]bool
	}

	latest []forge.Activity
	seen   map[int]forge.Activity
	open   []forge.PullRequest
	listed time.Time
	// unread holds the pull requests to be read now, and again when each is to be read once more.
	unread map[int]bool
	again  map[int]time.Time
}

func newInbox(o *Options) *inbox {
	b := &inbox{
		o: o, plain: expiring.New[int64, bool](answerLife, o.Now),
		seen: map[int]forge.Activity{}, unread: map[int]bool{}, again: map[int]time.Time{},
	}
	b.hooks.pulls = map[int]bool{}
	return b
}

// Hear takes a webhook, and wakes the reviewer unless it tells of a comment that is no command.
// It does not block, and may be called from any goroutine.
func (r *Reviewer) Hear(event forge.Event) {
	b, told := r.commands.inbox, event.Comment
	if event.Kind == forge.CommentEvent && (!r.o.Commands || !told.New || !mayCommand(told.Body)) {
		b.plain.Set(told.ID, true)
		return
	}
	b.notice(told.Pull)
	r.Wake()
}

func (b *inbox) notice(number int) {
	b.hooks.Lock()
	defer b.hooks.Unlock()
	b.hooks.pulls[number] = true
}

func (b *inbox) takeHooks() {
	b.hooks.Lock()
	defer b.hooks.Unlock()
	if len(b.hooks.pulls) > 0 {
		b.listed = time.Time{}
	}
	delete(b.hooks.pulls, 0)
	maps.Copy(b.unread, b.hooks.pulls)
	clear(b.hooks.pulls)
}

// poll notes the pull requests with activity since a time, and returns the open ones.
func (b *inbox) poll(ctx context.Context, since time.Time) ([]forge.PullRequest, error) {
	b.takeHooks()
	latest, more, err := b.o.Forge.Activity(ctx, 1)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(latest, b.latest) && b.o.Now().Sub(b.listed) < relistAfter {
		return b.open, nil
	}
	since = since.Add(-lateUpdate)
	isNews := func(a forge.Activity) bool {
		was := b.seen[a.Number]
		return !a.Updated.Before(since) && (!was.Updated.Equal(a.Updated) || was.Comments != a.Comments || was.Open != a.Open)
	}
	all := slices.Clone(latest)
	for page := 2; more && page <= maxActivityPages && len(all) > 0 && isNews(all[len(all)-1]); page++ {
		var next []forge.Activity
		if next, more, err = b.o.Forge.Activity(ctx, page); err != nil {
			return nil, err
		}
		all = append(all, next...)
	}
	for _, a := range all {
		if isNews(a) {
			b.note(a)
		}
	}
	maps.DeleteFunc(b.seen, func(_ int, a forge.Activity) bool { return a.Updated.Before(since) })
	open, err := b.o.Forge.OpenPullRequests(ctx, b.o.Branch)
	if err == nil {
		b.latest, b.open, b.listed = latest, open, b.o.Now()
	}
	return open, err
}

func (b *inbox) note(a forge.Activity) {
	b.seen[a.Number] = a
	if a.BaseBranch != b.o.Branch {
		return
	}
	b.unread[a.Number] = true
	if a.Comments == 0 {
		b.again[a.Number] = b.o.Now().Add(secondLook)
	}
}

// due lists the pull requests whose comments are to be read. Each stays until it is taken out of unread.
func (b *inbox) due() []int {
	for number, at := range b.again {
		if !b.o.Now().Before(at) {
			b.unread[number] = true
			delete(b.again, number)
		}
	}
	return slices.Sorted(maps.Keys(b.unread))
}
