// Package forgetest has stateful fakes of Gitea, GitHub Enterprise and GitLab, each with one
// private repository. They follow the API documentation and share no code with package forge.
// They hold no Git data: a test says which commit a pull request has.
package forgetest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// The kinds of forge, as the configuration spells them.
const (
	Gitea  = "gitea"
	GitHub = "github"
	GitLab = "gitlab"
)

// Kinds lists them all.
var Kinds = []string{Gitea, GitHub, GitLab}

// What every fake starts with. User owns Token, and Colleague is someone else.
const (
	Repo      = "infra/fleet"
	Token     = "fake-forge-token"
	User      = "metalsync"
	Colleague = "colleague"
)

// Settings are what Configure can change.
type Settings struct {
	// Token is the only one that is accepted, and User is whose it is. On GitHub, a User that
	// ends in "[bot]" makes it the token of an app or a workflow.
	Token, User string
	// PageSize is the longest page of a listing, and BodyLimit the most characters in a comment
	// or a description, or zero for any number. Both start as the forge's own.
	PageSize, BodyLimit int
	Archived, ReadOnly  bool
	// SignsMerges is GitHub without "Rebase and merge", and GitLab with the signing of web commits.
	SignsMerges bool
	// UndatedApprovals is a GitLab that gives no approved_at.
	UndatedApprovals bool
	// Branch, if set, gives a branch's commit, or "" if there is no such branch. Pull requests
	// that are opened through the API then need their branch, and follow it.
	Branch func(name string) string
	// Now dates merges. It starts as the system clock.
	Now func() time.Time
}

// Pull is a pull request.
type Pull struct {
	Number                             int
	Title, Body, Author                string
	HeadCommit, HeadBranch, BaseBranch string
	MergeCommit                        string
	Fork, Open, Merged                 bool

	followsBranch bool
	mergedAt      string
	updated       time.Time
}

// Comment is a comment on the pull request numbered Pull.
type Comment struct {
	ID           int64
	Pull         int
	Author, Body string
}

// Status is a commit status. State is in GitHub's spelling, even on GitLab.
type Status struct {
	Context, State, Description, URL string

	id, pipeline int
	commit       string
}

// Forge is a fake that lasts as long as one test. It is safe for concurrent use.
type Forge struct{ *server }

// server is what the API reads and changes. A Forge is the test's way to the same.
type server struct {
	// URL is the web address, on loopback.
	Kind, URL string

	t      testing.TB
	routes *http.ServeMux
	hub    gitHubAPI
	lab    gitLabAPI
	app    *gitHubApp

	mu          sync.Mutex
	settings    Settings
	pulls       []*Pull
	comments    []*Comment
	lastComment int64
	people      people
	reviewed    map[int]*reviewed
	statuses    []Status

	requests, writes  int
	retryAfter        time.Duration
	down, losingReply bool
}

// Start starts a fake of one of the Kinds.
func Start(t testing.TB, kind string) *Forge {
	t.Helper()
	f := &server{Kind: kind, t: t, routes: http.NewServeMux(), settings: Settings{Token: Token, User: User, Now: time.Now}}
	f.hub.forge, f.lab.forge = f, f
	switch kind {
	case Gitea:
		f.hub.serveGitea()
	case GitHub:
		f.hub.serveGitHub()
	case GitLab:
		f.lab.serveGitLab()
	default:
		t.Fatalf("there is no fake of %q", kind)
	}
	f.servePeople()
	f.serveReviews()
	web := httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(web.Close)
	f.URL = web.URL
	return &Forge{f}
}

// lock returns the function that unlocks.
func (f *server) lock() func() {
	f.mu.Lock()
	return f.mu.Unlock
}

// Configure changes the settings.
func (f *Forge) Configure(change func(*Settings)) {
	defer f.lock()()
	change(&f.settings)
}

// Open opens a pull request and returns its number. By default it is Colleague's, into "main".
func (f *Forge) Open(p Pull) int {
	defer f.lock()()
	return f.addPull(p).Number
}

// Push moves the head of a pull request.
func (f *Forge) Push(number int, commit string) {
	f.withPull(number, func(p *Pull) { p.HeadCommit, p.followsBranch = commit, false })
}

// Merge records that a pull request was merged as this commit.
func (f *Forge) Merge(number int, commit string) {
	f.withPull(number, func(p *Pull) {
		p.Open, p.Merged, p.MergeCommit = false, true, commit
		p.mergedAt = f.settings.Now().UTC().Format(time.RFC3339)
	})
}

// Close closes a pull request without merging it.
func (f *Forge) Close(number int) {
	f.withPull(number, func(p *Pull) { p.Open = false })
}

// Pull returns one pull request.
func (f *Forge) Pull(number int) (found Pull) {
	f.withPull(number, func(p *Pull) { found = *p })
	return found
}

func (f *server) withPull(number int, use func(*Pull)) {
	defer f.lock()()
	if number < 1 || number > len(f.pulls) {
		f.t.Errorf("the fake %s has no pull request %d", f.Kind, number)
		return
	}
	f.followBranches()
	use(f.pulls[number-1])
}

// Pulls returns every pull request, in any state, by number.
func (f *Forge) Pulls() []Pull {
	defer f.lock()()
	f.followBranches()
	return each(f.pulls, func(p *Pull) Pull { return *p })
}

// AddComment comments as any author.
func (f *Forge) AddComment(number int, author, body string) {
	f.withPull(number, func(p *Pull) { f.addComment(p, author, body) })
}

// DeleteComment removes a comment.
func (f *Forge) DeleteComment(id int64) {
	defer f.lock()()
	f.comments = slices.DeleteFunc(f.comments, func(c *Comment) bool { return c.ID == id })
}

// Comments returns those of a pull request, oldest first.
func (f *Forge) Comments(number int) []Comment {
	defer f.lock()()
	return each(f.commentsOn(number), func(c *Comment) Comment { return *c })
}

// Statuses returns all that were posted for a commit, oldest first.
func (f *Forge) Statuses(commit string) []Status {
	defer f.lock()()
	return each(f.statusesOf(commit), func(s Status) Status {
		return Status{Context: s.Context, State: s.State, Description: s.Description, URL: s.URL}
	})
}

// QuickActions returns the commands, such as "/merge", that GitLab would have run.
func (f *Forge) QuickActions() []string {
	defer f.lock()()
	return slices.Clone(f.lab.quickActions)
}

// Requests counts all that have arrived, refused or not.
func (f *Forge) Requests() int {
	defer f.lock()()
	return f.requests
}

// Writes counts the requests that asked for a change, refused or not.
func (f *Forge) Writes() int {
	defer f.lock()()
	return f.writes
}

// RateLimit refuses every request until Recover, and asks each to wait this long.
func (f *Forge) RateLimit(retryAfter time.Duration) {
	defer f.lock()()
	f.retryAfter = retryAfter
}

// Outage answers every request with a proxy's error page until Recover.
func (f *Forge) Outage() {
	defer f.lock()()
	f.down = true
}

// Recover ends a rate limit or an outage.
func (f *Forge) Recover() {
	defer f.lock()()
	f.retryAfter, f.down = 0, false
}

// LoseNextReply carries out the next write, and drops its connection instead of answering.
func (f *Forge) LoseNextReply() {
	defer f.lock()()
	f.losingReply = true
}
