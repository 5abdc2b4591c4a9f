// Package gitrepo reads and writes one remote Git repository, without a work tree or a git binary.
//
// Objects live in memory or in files without a name, so nothing that happens to the cache directory
// can change an answer.
// A failed or partial read is always an error, never an empty result, and no error holds a
// credential. Every method is safe for concurrent use. Commit ids are 40 hexadecimal digits.
//
// go-git lists refs, fetches and pushes, through the sessions of its HTTP transport. It also scans
// packs, makes and applies deltas, codes commits, compares lines and reads objects on disk.
// The rest is ours for these reasons. Times are CPU, from BenchmarkAgainstGoGit: a directory of
// 10,000 files, and 100 commits that change one file each.
//
//   - Its Remote cannot demand that a ref be absent, or deepen a shallow history. It takes no thin
//     pack, so a change of one file costs 240 kB, not 0.4. It walks all history to choose what to
//     push: 390 ms, not 4.
//   - Its storage in memory holds every version whole: 49 MB, not 5. Its storage in packs reads the
//     files in 190 ms, not 2. Neither may be shared between goroutines.
//   - Its pack parser inflates an object of any size before the caller can refuse it.
//   - Its writers compress at one, slow level: 27 ms for the pack of one change, not 6. On disk they
//     sync nothing, and overwrite a ref in place without taking Git's lock.
//   - Its trees take 6 ms to decode and encode the directory, not 1.2.
//   - Its SSH transport cannot be stopped during a handshake, and drops the server's reason for a
//     refusal: a repository that Gitea does not have gives "invalid pkt-len found".
//   - It merges only by fast-forward, and checks no SSH signature.
package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrMoved means that no ref of the remote is at the commit any more. Call Refs again.
	ErrMoved = errors.New("the remote no longer offers the commit")
	// ErrRejected means that a push changed nothing, because the ref was not where it was expected.
	ErrRejected = errors.New("the ref is not where it was expected")
	// ErrNotFetched means that an answer needs a commit that was never fetched, or that FetchTip
	// or Trim left out. Fetch gets it.
	ErrNotFetched = errors.New("not fetched")
)

const defaultTimeout = time.Minute

// Options says where a repository is and how to reach it.
type Options struct {
	// URL is http(s)://, ssh://, user@host:path, file:// or a local path. Username goes with Token,
	// and wins over a name in the URL. For SSH it is the user only if the URL names none.
	URL, Username string
	// Token is asked for each HTTP operation, and wins over a password in the URL.
	Token func() (string, error)
	// SSHKeyFile defaults to the SSH agent and the usual keys in ~/.ssh. KnownHostsFile defaults
	// to SSH_KNOWN_HOSTS, or else OpenSSH's files. Both are read for each operation.
	SSHKeyFile, KnownHostsFile string
	TLS                        *tls.Config
	Author                     Author
	// Timeout bounds one whole Refs, Fetch or Push. The default is a minute.
	Timeout time.Duration
	// CacheDir spares the next process a download. It may be shared, damaged or deleted at any time.
	// The files of a large repository are kept there too, or else in the temporary directory.
	CacheDir string
	// ShortLived spends memory to save time, for a process that reads what is cached once and ends.
	ShortLived bool
	// Observe is told of each "refs", "fetch" and "push" that went to the remote.
	Observe func(operation string, ok bool)
}

// Repo is a remote repository and what has been fetched from it.
type Repo struct {
	remote  remote
	address string // safe to print
	timeout time.Duration
	observe func(operation string, ok bool)
	cache   *cache
	author  Author
	listed  atomic.Pointer[map[string]string]

	// Trim swaps the store for a smaller one, which leaves the old one whole for the trees that
	// still read it. Whoever adds objects holds adding for reading, so that none are lost.
	store  atomic.Pointer[store]
	adding sync.RWMutex
	usage  usage
}

// Open checks the options. It makes no request.
func Open(o Options) (*Repo, error) {
	remote, address, err := newRemote(o)
	if err != nil {
		return nil, err
	}
	r := newRepo(remote, address)
	r.timeout = cmp.Or(o.Timeout, defaultTimeout)
	r.observe, r.author = o.Observe, o.Author
	r.store.Load().spool = &spool{dir: o.CacheDir}
	if o.CacheDir != "" {
		r.cache = newCache(o.CacheDir, address)
		r.cache.plain = o.ShortLived
	}
	return r, nil
}

func newRepo(remote remote, address string) *Repo {
	r := &Repo{remote: remote, address: address, timeout: defaultTimeout, usage: newUsage()}
	r.store.Store(newStore(nil))
	return r
}

// Refs returns the commit of every ref, by full name, with tags peeled. HEAD is left out.
func (r *Repo) Refs(ctx context.Context) (map[string]string, error) {
	commits := map[string]string{}
	err := r.request(ctx, "refs", func(ctx context.Context) error {
		refs, err := r.remote.refs(ctx)
		for name, ref := range refs {
			commits[name] = ref.commit.String()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	r.listed.Store(new(maps.Clone(commits)))
	return commits, nil
}

// LastRefs yields what Refs last returned to anyone. It makes no request.
func (r *Repo) LastRefs() iter.Seq2[string, string] {
	return maps.All(*cmp.Or(r.listed.Load(), new(map[string]string)))
}

// Close writes the cache and closes idle connections. An error only means that the next process
// has more to fetch.
func (r *Repo) Close() error {
	r.remote.close()
	if r.cache == nil {
		return nil
	}
	r.adding.Lock()
	defer r.adding.Unlock()
	if !r.cache.stale.Load() {
		return nil
	}
	return r.cache.save(r.store.Load().retain(r.usage.recent()))
}

// request runs one operation on the remote, within the timeout.
func (r *Repo) request(ctx context.Context, operation string, do func(context.Context) error) error {
	late := fmt.Errorf("no complete answer within %s: %w", r.timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, late)
	defer cancel()
	err := ctx.Err()
	if err == nil {
		err = do(ctx)
	}
	if r.observe != nil {
		r.observe(operation, err == nil)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && !errors.Is(err, errLocked) {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("git %s %s: %w", operation, r.address, err)
}
