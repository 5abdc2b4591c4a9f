package approval

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/inventory"
)

// history says which commits hold which grants. It reads them as the agent would, so that a token in
// a comment or a broken document does not count.
type history struct {
	repo   *gitrepo.Repo
	dir    string
	loader inventory.Loader
	// tokens is by commit, and own by a pull request's head and the commit that it was merged on to.
	tokens map[string]map[string]bool
	own    map[[2]string][]gitrepo.Entry
	// bases is by the same kind of pair.
	bases map[[2]string][]string
}

func newHistory(repo *gitrepo.Repo, dir string) *history {
	return &history{
		repo: repo, dir: cmp.Or(dir, "."), loader: inventory.Loader{OnlyStable: true},
		tokens: map[string]map[string]bool{}, own: map[[2]string][]gitrepo.Entry{}, bases: map[[2]string][]string{},
	}
}

func (h *history) holds(ctx context.Context, commit, token string) (bool, error) {
	if tokens, known := h.tokens[commit]; known {
		return tokens[token], nil
	}
	if err := h.repo.Fetch(ctx, commit); err != nil {
		return false, err
	}
	tree, err := h.repo.Tree(commit)
	if err != nil {
		return false, err
	}
	tokens := map[string]bool{}
	if _, err := tree.Stat(h.dir); !errors.Is(err, fs.ErrNotExist) {
		inv, err := h.loader.Load(tree, h.dir)
		if err != nil {
			return false, err
		}
		for _, g := range inv.Grants {
			tokens[g.Token] = true
		}
	}
	h.tokens[commit] = tokens
	return tokens[token], nil
}

// adds reports whether a commit has a token that some others all lack.
func (h *history) adds(ctx context.Context, commit string, bases []string, token string) (bool, error) {
	for _, base := range bases {
		if had, err := h.holds(ctx, base, token); had || err != nil {
			return false, err
		}
	}
	return h.holds(ctx, commit, token)
}

// proposes reports whether the diff of a head against the branch, as that was at onto, has a token.
func (h *history) proposes(ctx context.Context, head, onto, token string) (_ bool, err error) {
	pair := [2]string{head, onto}
	bases, known := h.bases[pair]
	if !known && onto != "" {
		if err = h.repo.Fetch(ctx, head); err == nil {
			bases, err = h.repo.MergeBases(onto, head)
		}
		if err != nil {
			return false, err
		}
		h.bases[pair] = bases
	}
	return h.adds(ctx, head, bases, token)
}

// arrivals returns for each token the branch's commits, from the head back to the one that last brought it.
func (h *history) arrivals(ctx context.Context, head string, grants []inventory.Grant) (map[string][]gitrepo.Entry, error) {
	if err := h.repo.Fetch(ctx, head); err != nil {
		return nil, err
	}
	var log []gitrepo.Entry
	arrivals := map[string][]gitrepo.Entry{}
	for entry, err := range h.repo.Log(head) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		log = append(log, entry)
		added, err := h.added(ctx, entry, grants)
		if err != nil {
			return nil, err
		}
		for token := range added {
			arrivals[token] = log
		}
		if grants = slices.DeleteFunc(slices.Clone(grants), func(g inventory.Grant) bool { return added[g.Token] }); len(grants) == 0 {
			break
		}
	}
	return arrivals, nil
}

// added returns those of a commit's grants that its first parent lacks. A whole inventory is read only
// where a grant's file differs, or has another name.
func (h *history) added(ctx context.Context, entry gitrepo.Entry, grants []inventory.Grant) (map[string]bool, error) {
	after, err := h.repo.Tree(entry.Commit)
	before := after
	if err == nil && entry.Parent != "" {
		before, err = h.repo.Tree(entry.Parent)
	}
	if err != nil {
		return nil, err
	}
	added := map[string]bool{}
	for _, g := range grants {
		is, _ := after.Hash(g.File)
		if was, _ := before.Hash(g.File); entry.Parent == "" {
			added[g.Token] = true
		} else if is == "" || is != was {
			had, err := h.holds(ctx, entry.Parent, g.Token)
			if err != nil {
				return nil, err
			}
			if !had {
				added[g.Token] = true
			}
		}
	}
	return added, nil
}

// mostCommits bounds those of a pull request that are searched for trailers.
const mostCommits = 250

// requesters returns whoever's comment added a token to a pull request, and everyone whose comment
// made one of its commits. onto is the branch's commit before the token came.
func (h *history) requesters(ctx context.Context, head, onto, token string) (commenter string, all []string, err error) {
	commits, err := h.requestedCommits(head, onto)
	if err != nil {
		return "", nil, err
	}
	for _, entry := range commits {
		all = append(all, requester(entry))
		has, hasErr := h.holds(ctx, entry.Commit, token)
		had, hadErr := h.holds(ctx, entry.Parent, token)
		if err := cmp.Or(hasErr, hadErr); err != nil {
			return "", nil, err
		}
		if has && !had {
			commenter = cmp.Or(commenter, requester(entry))
		}
	}
	return commenter, all, nil
}

// requestedCommits returns those of a pull request that a comment made, newest first.
func (h *history) requestedCommits(head, onto string) ([]gitrepo.Entry, error) {
	commits, known := h.own[[2]string{head, onto}]
	if known || onto == "" {
		return commits, nil
	}
	read := 0
	for entry, err := range h.repo.Log(head) {
		if err != nil {
			return nil, err
		}
		if read++; read > mostCommits || entry.Parent == "" {
			break
		}
		if requester(entry) == "" {
			continue
		}
		if older, err := h.repo.Contains(onto, entry.Commit); err != nil {
			return nil, err
		} else if older {
			break
		}
		commits = append(commits, entry)
	}
	h.own[[2]string{head, onto}] = commits
	return commits, nil
}

// requester reads the last trailer, since the text above it may quote a person's words.
func requester(entry gitrepo.Entry) (login string) {
	for line := range strings.Lines(entry.Message) {
		if rest, found := strings.CutPrefix(line, "Requested-by: "); found {
			login = strings.TrimSpace(rest)
		}
	}
	return login
}
