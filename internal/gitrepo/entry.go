package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// entry is one name in a directory. The zero value is an absent one.
type entry struct {
	name string
	mode filemode.FileMode
	id   id
}

func (e entry) exists() bool { return e.mode != filemode.Empty }
func (e entry) isDir() bool  { return e.mode == filemode.Dir }
func (e entry) isLink() bool { return e.mode == filemode.Symlink }
func (e entry) isFile() bool { return e.mode == filemode.Regular || e.mode == filemode.Executable }

func (e entry) isDirOrAbsent() bool { return e.isDir() || !e.exists() }

func (e entry) kind() plumbing.ObjectType {
	if e.isDir() {
		return plumbing.TreeObject
	}
	return plumbing.BlobObject
}

// dirID treats whatever is not a directory as an empty one.
func dirID(e entry) id {
	if e.isDir() {
		return e.id
	}
	return id{}
}

var errMalformedTree = errors.New("malformed entry")

// decodeTree allocates nothing for each entry, unlike go-git's, as it runs over every version of
// very large directories.
func decodeTree(content []byte) ([]entry, error) {
	const typicalEntry = 36
	entries := make([]entry, 0, len(content)/typicalEntry+1)
	for rest := string(content); rest != ""; {
		head, tail, _ := strings.Cut(rest, "\x00")
		digits, name, _ := strings.Cut(head, " ")
		mode, err := strconv.ParseUint(digits, 8, 32)
		if err != nil || len(tail) < len(id{}) {
			return nil, errMalformedTree
		}
		e := entry{name: name, mode: canonicalMode(filemode.FileMode(mode))}
		rest = tail[copy(e.id[:], tail):]
		entries = append(entries, e)
	}
	return entries, nil
}

// canonicalMode reads a mode as Git does. Old tools wrote others, such as 100664.
func canonicalMode(mode filemode.FileMode) filemode.FileMode {
	const typeBits, regular, ownerExecutes = 0o170000, 0o100000, 0o100
	switch kind := mode & typeBits; {
	case kind == regular && mode&ownerExecutes != 0:
		return filemode.Executable
	case kind == regular:
		return filemode.Regular
	case kind == filemode.Dir || kind == filemode.Symlink:
		return kind
	}
	return filemode.Submodule
}

func encodeTree(entries []entry) *object {
	slices.SortFunc(entries, gitOrder)
	size := 0
	for _, e := range entries {
		size += len("100644 \x00") + len(e.name) + len(e.id)
	}
	content := make([]byte, 0, size)
	for _, e := range entries {
		content = append(strconv.AppendUint(content, uint64(e.mode), 8), ' ')
		content = append(append(content, e.name...), 0)
		content = append(content, e.id[:]...)
	}
	return newObject(plumbing.TreeObject, content)
}

// gitOrder sorts a directory as if its name ended in a slash.
func gitOrder(a, b entry) int {
	n := min(len(a.name), len(b.name))
	next := func(e entry) byte {
		switch {
		case len(e.name) > n:
			return e.name[n]
		case e.isDir():
			return '/'
		}
		return 0
	}
	return cmp.Or(strings.Compare(a.name[:n], b.name[:n]), cmp.Compare(next(a), next(b)))
}

// listing is a directory, sorted by name.
type listing []entry

// list reads a directory. The zero id is an empty one.
func (s *store) list(tree id) (listing, error) {
	if tree.IsZero() {
		return nil, nil
	}
	o, err := s.get(plumbing.TreeObject, tree)
	if err != nil {
		return nil, err
	}
	entries, err := decodeTree(o.content())
	if err != nil {
		return nil, fmt.Errorf("tree %s: %w", tree, err)
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	for i, e := range entries {
		invalid := e.name == "" || e.name == "." || e.name == ".." || strings.Contains(e.name, "/")
		repeated := i > 0 && entries[i-1].name == e.name
		if invalid || repeated {
			return nil, fmt.Errorf("tree %s has the invalid or repeated name %q", tree, e.name)
		}
	}
	return entries, nil
}

func (l listing) find(name string) entry {
	i, ok := slices.BinarySearchFunc(l, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !ok {
		return entry{}
	}
	return l[i]
}

// addDir stores a directory. Git has no empty ones, so then the entry is absent.
func (s *store) addDir(name string, entries []entry) entry {
	if len(entries) == 0 {
		return entry{}
	}
	return entry{name, filemode.Dir, s.add(encodeTree(entries)).id}
}

// addRoot is addDir for the top directory, which may be empty.
func (s *store) addRoot(entries []entry) id { return s.add(encodeTree(entries)).id }
