package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/metalsync/metalsync/internal/symlink"
)

const maxDirectoryDepth = 100

// tree finds the files of an inventory. All its paths are free of symbolic links, so a file that
// is reached in two ways is read once.
type tree struct {
	fsys fs.FS
	// reading keeps the parsers, which run in parallel, from using fsys at once.
	reading sync.Mutex

	// given holds the paths that the caller asked for.
	given []string
	files []string
	// kustomizations holds directories.
	kustomizations []string
	// named holds the files that the caller asked for one by one.
	named   map[string]bool
	seen    map[string]bool
	skipped declarations
	// template is the first file that another tool would have to render.
	template string
}

func newTree(fsys fs.FS) *tree {
	return &tree{fsys: fsys, named: map[string]bool{}, seen: map[string]bool{}}
}

func (t *tree) list(paths []string) error {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, given := range paths {
		name, mode, err := t.follow(".", path.Clean(given))
		t.given = append(t.given, name)
		switch {
		case err != nil:
			return fmt.Errorf("read inventory %s: %w", given, err)
		case mode.IsDir():
			if err := t.walk(name, 0); err != nil {
				return fmt.Errorf("read inventory: %w", err)
			}
		default:
			t.named[name] = true
			t.addFile(name)
		}
	}
	slices.Sort(t.files)
	slices.Sort(t.kustomizations)
	t.kustomizations = slices.Compact(t.kustomizations)
	return nil
}

func (t *tree) addFile(name string) {
	if slices.Contains(kustomizationNames, path.Base(name)) {
		t.kustomizations = append(t.kustomizations, path.Dir(name))
	} else if !t.seen[name] {
		t.seen[name] = true
		t.files = append(t.files, name)
	}
}

func (t *tree) walk(dir string, depth int) error {
	if t.seen[dir] {
		return nil
	}
	t.seen[dir] = true
	if depth > maxDirectoryDepth {
		return fmt.Errorf("%s: directories are nested more than %d deep", dir, maxDirectoryDepth)
	}
	entries, err := fs.ReadDir(t.fsys, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name, mode := path.Join(dir, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 && !slices.Contains(kustomizationNames, entry.Name()) {
			link := name
			if name, mode, err = t.follow(dir, entry.Name()); err != nil {
				t.skip(link, "this symbolic link is not followed: "+cause(err))
				continue
			}
		}
		switch {
		case mode.IsDir():
			if err := t.walk(name, depth+1); err != nil {
				return err
			}
		case mode&^fs.ModeSymlink != 0:
			t.skip(name, "this is not a regular file or a directory, and is not read")
		case hasDocuments(entry.Name()):
			t.addFile(name)
		case t.template == "" && slices.Contains(templateExtensions, path.Ext(name)):
			t.template = name
		}
	}
	return nil
}

var templateExtensions = []string{".j2", ".jinja", ".jinja2", ".tmpl", ".gotmpl", ".template", ".envsubst", ".jsonnet", ".cue"}

// skip reports something that is not read. With a document's name it may have declared hosts.
func (t *tree) skip(name, message string) {
	if hasDocuments(path.Base(name)) {
		t.skipped.add(unparsed(UnparsedFile{Path: name, Ours: true}, 1, message))
	} else {
		t.skipped.problems = append(t.skipped.problems, Problem{name, 1, Warning, message})
	}
}

func hasDocuments(base string) bool {
	switch strings.ToLower(path.Ext(base)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return slices.Contains(kustomizationNames, base)
}

// place is a file or directory, by its path without links.
type place struct {
	path string
	mode fs.FileMode
}

// follow resolves a path from dir, and returns it with its type.
func (t *tree) follow(dir, relative string) (string, fs.FileMode, error) {
	trail := []place{{dir, fs.ModeDir}}
	for dir != "." {
		dir = path.Dir(dir)
		trail = append(trail, place{dir, fs.ModeDir})
	}
	slices.Reverse(trail)
	trail, err := symlink.Follow(trail, relative, t.lookup)
	if err != nil {
		return "", 0, err
	}
	found := trail[len(trail)-1]
	return found.path, found.mode, nil
}

func (t *tree) lookup(dir place, base string) (_ place, target string, _ error) {
	name := path.Join(dir.path, base)
	info, err := fs.Lstat(t.fsys, name)
	if err != nil {
		return place{}, "", err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err = fs.ReadLink(t.fsys, name); errors.Is(err, fs.ErrInvalid) {
			err = errors.New("links cannot be read from here; replace it with what it points at")
		}
	}
	return place{name, info.Mode().Type()}, target, err
}

// cause drops the path from an error, for a message that already names the file.
func cause(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return err.Error()
}
