package gitrepo

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// Entry is one commit of a log.
type Entry struct {
	// Parent is the first parent, or "" for a root commit.
	Commit, Parent string
	// Time is when it was committed, in UTC.
	Time time.Time
	// Author is a name without the address. Message has no final newline.
	Author, Message string
}

// commit finds a commit that a caller names, and shields it from the next Trim.
func (r *Repo) commit(s *store, commit string) (*object, error) {
	name, err := parseID(commit)
	if err != nil {
		return nil, err
	}
	c, err := s.get(plumbing.CommitObject, name)
	if err == nil {
		r.usage.use(name, tipOnly)
	}
	return c, err
}

var errFound = errors.New("found")

// Contains reports whether ancestor is the commit or in its history. If part of that history is
// missing and the rest does not have the ancestor, the error is ErrNotFetched.
func (r *Repo) Contains(commit, ancestor string) (bool, error) {
	s := r.store.Load()
	tip, err := r.commit(s, commit)
	if err != nil {
		return false, err
	}
	wanted, err := parseID(ancestor)
	if err != nil {
		return false, err
	}
	if wanted == tip.id {
		return true, nil
	}
	err = walkCommits(s, []id{tip.id}, never, func(c *object) error {
		if slices.Contains(c.parents, wanted) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// Log follows first parents, newest first. Where history is missing it ends with ErrNotFetched.
func (r *Repo) Log(commit string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		s := r.store.Load()
		for next := commit; ; {
			e, err := s.logEntry(next)
			if !yield(e, err) || err != nil || e.Parent == "" {
				return
			}
			next = e.Parent
		}
	}
}

func (s *store) logEntry(commit string) (Entry, error) {
	name, err := parseID(commit)
	if err != nil {
		return Entry{}, err
	}
	o, err := s.get(plumbing.CommitObject, name)
	if err != nil {
		return Entry{}, err
	}
	c, err := decodeCommit(o)
	if err != nil {
		return Entry{}, err
	}
	e := Entry{Commit: name.String(), Time: c.Committer.When.UTC(), Author: c.Author.Name, Message: strings.TrimRight(c.Message, "\n")}
	if len(o.parents) > 0 {
		e.Parent = o.parents[0].String()
	}
	return e, nil
}

func decodeCommit(o *object) (*gitobject.Commit, error) {
	var encoded plumbing.MemoryObject
	encoded.SetType(plumbing.CommitObject)
	_, _ = encoded.Write(o.content()) // it only appends
	var c gitobject.Commit
	if err := c.Decode(&encoded); err != nil {
		return nil, fmt.Errorf("commit %s: %w", o.id, err)
	}
	return &c, nil
}
