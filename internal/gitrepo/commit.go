package gitrepo

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

const (
	authorName  = "metalsync"
	authorEmail = "metalsync@localhost"
)

// Commit is a change to the files of a parent.
type Commit struct {
	// Parent is "" for a root commit.
	Parent string
	// Merged, if set, is a second parent. It brings no file.
	Merged string
	// Files are by slash-separated path. A nil value removes a file or a directory.
	Files map[string][]byte
	// Links are symbolic links, by path, with their targets.
	Links map[string]string
	// Replace names directories that are emptied first. "." is the whole tree.
	Replace []string
	// Cold names a directory whose files are seldom read again, and so are held compressed.
	Cold    string
	Message string
	// Time defaults to now.
	Time time.Time
}

// Commit makes a commit here, for Push to send. If no file would change, it returns the parent.
func (r *Repo) Commit(c Commit) (string, error) {
	changes, err := c.edits()
	if err != nil {
		return "", err
	}
	r.adding.RLock()
	defer r.adding.RUnlock()
	s := r.store.Load()

	var before id
	var parents []id
	if c.Parent != "" {
		parent, err := r.commit(s, c.Parent)
		if err != nil {
			return "", err
		}
		before, parents = parent.tree, []id{parent.id}
	}
	if c.Merged != "" {
		merged, err := r.commit(s, c.Merged)
		if err != nil {
			return "", err
		}
		parents = append(parents, merged.id)
	}
	layer := newStore(s)
	entries, err := changes.apply(layer, before, "")
	if err != nil {
		return "", err
	}
	after := layer.addRoot(entries)
	if after == before {
		return c.Parent, nil
	}
	made, err := c.encode(r.author, after, parents)
	if err != nil {
		return "", err
	}
	if !s.has(made.id) {
		r.usage.made(made.id)
	}
	r.usage.use(made.id, tipOnly)
	layer.add(made)
	r.absorb(layer)
	return made.id.String(), nil
}

func (c Commit) encode(by Author, tree id, parents []id) (*object, error) {
	if c.Time.IsZero() {
		c.Time = time.Now()
	}
	author := gitobject.Signature{Name: cmp.Or(by.Name, authorName), Email: cmp.Or(by.Email, authorEmail), When: c.Time.UTC()}
	// Servers that check objects refuse a NUL.
	message := strings.TrimRight(strings.ReplaceAll(c.Message, "\x00", ""), "\n") + "\n"
	commit := gitobject.Commit{Author: author, Committer: author, Message: message, TreeHash: tree, ParentHashes: parents}
	if err := by.sign(&commit); err != nil {
		return nil, err
	}
	var encoded plumbing.MemoryObject
	if err := commit.Encode(&encoded); err != nil {
		return nil, err
	}
	return fromGoGit(&encoded)
}

func fromGoGit(encoded plumbing.EncodedObject) (*object, error) {
	if encoded.Size() > maxObject {
		return nil, errObjectTooLarge
	}
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content := make([]byte, encoded.Size())
	if _, err := io.ReadFull(reader, content); err != nil {
		return nil, err
	}
	return newObject(encoded.Type(), content), nil
}
