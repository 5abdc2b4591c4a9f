// Package forge talks to Gitea, Forgejo, GitHub and GitLab about pull requests, comments and
// commit statuses. It writes only what has changed, even after a restart, never sends a write
// twice, makes no request while a rate limit lasts, and sends its token to one origin only.
package forge

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/expiring"
)

// memoryLife is how long a comment that someone deleted or edited can go unnoticed.
const memoryLife = 15 * time.Minute

// Options configure a Client.
type Options struct {
	// Kind is "gitea" (also Forgejo), "github" or "gitlab".
	Kind string
	// URL is the forge's web address. It may be empty for github.com and gitlab.com.
	URL string
	// Repo is "owner/name", with any subgroups on GitLab.
	Repo string
	// Token is called for each request, so that it can be rotated.
	Token func() (string, error)
	// App, if set, stands in for Token.
	App *App
	TLS *tls.Config
	// Observe, if set, is told of each request.
	Observe func(method string, status int)
	// Now defaults to the system clock.
	Now func() time.Time
}

// Client works on one repository. It is safe for concurrent use.
type Client struct {
	api  api
	repo repository
	gate *gate

	// writing makes each read-then-write one step, or two callers could both create a comment.
	writing sync.Mutex
	// These hold what the forge is known to show. Losing an entry costs a read, never a write.
	comments expiring.Map[commentKey, writtenComment]
	statuses expiring.Map[statusKey, Status]
	// gates holds, by number, where the status of a merge request was last found to belong.
	gates          expiring.Map[int, knownGate]
	pipelineEvents atomic.Int64

	identity struct {
		sync.Mutex
		token [sha256.Size]byte
		login string
	}
}

// api is what differs between forges. A listing gives one page and the number of the next, or zero at the end.
type api interface {
	conversationAPI
	reviewAPI

	login(ctx context.Context) (string, error)
	// checkWritable fails if the repository is hidden, archived or read-only for the user.
	checkWritable(ctx context.Context, login string) error

	pulls(ctx context.Context, base string, which listing, page int) (pulls []pull, next int, err error)
	pull(ctx context.Context, number int) (pull, error)
	createPull(ctx context.Context, head, base, title, body string) (pull, error)
	editPull(ctx context.Context, number int, title, body string) error
	closePull(ctx context.Context, number int) error

	comments(ctx context.Context, number, page int) (comments []comment, next int, err error)
	createComment(ctx context.Context, number int, body string) (id int64, err error)
	editComment(ctx context.Context, number int, id int64, body string) error

	// status returns the latest status of that name, or a zero one.
	status(ctx context.Context, at place, name string) (Status, error)
	setStatus(ctx context.Context, at place, s Status) error
}

var (
	errArchived = errors.New("it is archived")
	errReadOnly = errors.New("the token's user may not write to it")
)

// New checks the options and returns a client. It makes no request.
func New(o Options) (*Client, error) {
	repo, err := locate(o)
	if err != nil {
		return nil, err
	}
	if o.App != nil {
		o.Token, o.Observe = o.App.Token, o.App.watching(o.Observe)
	}
	if o.Token == nil {
		return nil, errors.New("forge: no token is configured")
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	c := &Client{repo: repo}
	var web *http.Client
	c.gate, web = newGate(o, repo)
	c.ForgetAll()
	switch repo.kind {
	case kindGitea:
		c.api = giteaAPI{repo, web}
	case kindGitHub:
		c.api, err = newGitHub(repo, web)
	case kindGitLab:
		c.api, err = newGitLab(repo, web)
	}
	if err != nil {
		return nil, fmt.Errorf("forge: %w", err)
	}
	return c, nil
}

// ForgetAll drops what the forge is known to show, for when another agent may have written since.
// It must not run beside a call that concerns a comment of ours or a status.
func (c *Client) ForgetAll() {
	c.comments = expiring.New[commentKey, writtenComment](memoryLife, c.gate.now)
	c.statuses = expiring.New[statusKey, Status](memoryLife, c.gate.now)
	c.gates = expiring.New[int, knownGate](memoryLife, c.gate.now)
}

// Check confirms that the token works and that the repository is visible and writable. GitHub
// does not tell an installation token what it may write, so for those it confirms visibility.
func (c *Client) Check(ctx context.Context) error {
	login, err := c.self(ctx)
	if err != nil {
		return err
	}
	err = c.api.checkWritable(ctx, login)
	if hasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("repository %s does not exist, or is hidden from %s: %w", c.repo.path(), login, plain(err))
	}
	return failed("check repository "+c.repo.path(), err)
}

// self returns the token's user. It asks again when the token changes, as the user may have too.
func (c *Client) self(ctx context.Context) (string, error) {
	token, err := c.gate.readToken()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(token))
	c.identity.Lock()
	defer c.identity.Unlock()
	if c.identity.token == digest {
		return c.identity.login, nil
	}
	login, err := c.api.login(ctx)
	if err == nil && login == "" {
		err = errors.New("the reply names nobody")
	}
	if err != nil {
		return "", failed("ask the forge whose token this is", err)
	}
	c.identity.token, c.identity.login = digest, login
	return login, nil
}
