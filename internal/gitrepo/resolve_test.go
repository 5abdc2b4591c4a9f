package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/metalsync/metalsync/internal/symlink"
	"github.com/metalsync/metalsync/inventory"
)

// linkedTree has these files, and these links with their targets.
func linkedTree(t *testing.T, regular, links files) *Tree {
	t.Helper()
	r := NewMemoryRemote().Open()
	made, err := r.Commit(Commit{Files: asBytes(regular), Links: links})
	check(t, err)
	return treeOf(t, r, made)
}

func TestLinksAreFollowedInsideTheTree(t *testing.T) {
	regular := files{"top": "1", "a/b/file": "2", "a/beside": "3"}
	tree := linkedTree(t, regular, files{
		"near": "top", "chain": "./near", "dir": "a//b/", "a/up": "../top", "through": "dir/../beside",
	})
	check(t, fstest.TestFS(tree, "near", "chain", "a/up", "through"))
	for name, want := range (files{"near": "top", "chain": "top", "a/up": "top", "dir/file": "a/b/file", "through": "a/beside"}) {
		resolved, err := tree.Resolve(name)
		check(t, err)
		content, err := tree.ReadFile(name)
		check(t, err)
		hash, _ := tree.Hash(name)
		wantHash, _ := tree.Hash(want)
		if resolved != want || string(content) != regular[want] || hash != wantHash {
			t.Errorf("%s leads to %s, and reads %q with the hash %s", name, resolved, content, hash)
		}
	}
}

func TestLinksThatLeadNowhere(t *testing.T) {
	links := files{
		"absolute": "/top", "above": "../top", "a/out-and-in": "../../a/file", "self": "self", "ping": "pong", "pong": "ping",
		"growing": "growing/growing", "dangling": "absent", "below-a-file": "top/..", "empty": "",
		"long": strings.Repeat("./", maxLinkTarget/2) + "top", "hop0": "top",
	}
	for i := range 40 {
		links[fmt.Sprint("hop", i+1)] = fmt.Sprint("hop", i)
	}
	tree := linkedTree(t, files{"top": "1", "a/file": "2"}, links)
	for name, want := range map[string]error{
		"absolute": symlink.ErrOutside, "above": symlink.ErrOutside, "a/out-and-in": symlink.ErrOutside,
		"self": symlink.ErrLoop, "ping": symlink.ErrLoop, "growing": symlink.ErrLoop, "hop39": nil, "hop40": symlink.ErrLoop,
		"dangling": fs.ErrNotExist, "below-a-file": fs.ErrNotExist, "empty": errLinkTarget, "long": errLinkTarget,
	} {
		if _, err := tree.ReadFile(name); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		if info, err := tree.Lstat(name); err != nil || info.Mode().Type() != fs.ModeSymlink {
			t.Errorf("%s is not listed as a link: %v", name, err)
		}
	}
}

func TestInventoryWithLinksReadsAsInACheckout(t *testing.T) {
	host := func(name string) string {
		return "apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: " + name + "}\n"
	}
	regular := files{
		"hosts/a.yaml": host("a"), "shared/b.yaml": host("b"), "rack/c.yaml": host("c"), "shared/d.yaml": host("d"),
		"shared/list.txt": "resources: [d.yaml]\n",
	}
	links := files{
		"site": "hosts", "hosts/again.yaml": "a.yaml", "hosts/b.yaml": "../shared/b.yaml", "hosts/rack": "../rack", "hosts/here": ".",
		"hosts/overlay/kustomization.yaml": "../../shared/list.txt", "hosts/overlay/d.yaml": "../../shared/d.yaml",
		"hosts/loop.yaml": "loop.yaml", "hosts/out.yaml": "../../a.yaml", "hosts/absolute.yaml": "/a.yaml", "hosts/gone.yaml": "absent",
	}
	checkout := t.TempDir()
	place := func(name string) string {
		name = filepath.Join(checkout, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o700))
		return name
	}
	for name, content := range regular {
		writeFile(t, place(name), content)
	}
	for name, target := range links {
		check(t, os.Symlink(target, place(name)))
	}
	for _, dir := range []string{"hosts", "site"} {
		local, err := inventory.Load(os.DirFS(checkout), dir)
		check(t, err)
		inGit, err := inventory.Load(linkedTree(t, regular, links), dir)
		check(t, err)
		if len(inGit.Hosts) != 4 || len(inGit.Unparsed) != 4 {
			t.Errorf("%s has %d hosts, and the problems %v", dir, len(inGit.Hosts), inGit.Problems)
		}
		if !reflect.DeepEqual(inGit.Hosts, local.Hosts) || !slices.Equal(inGit.Unparsed, local.Unparsed) {
			t.Errorf("%s differs:\nin Git %v\nlocally %v", dir, inGit.Problems, local.Problems)
		}
	}
}

func TestCommitKeepsModes(t *testing.T) {
	r := NewMemoryRemote().Open()
	parent := rawCommit(t, r, []entry{
		{"file", filemode.Executable, blob(r, "x")}, {"link", filemode.Symlink, blob(r, "file")}, {"module", filemode.Submodule, id{1}},
	})
	made := commit(t, r, parent, files{"file": "y"})
	check(t, r.Push(t.Context(), mainRef, "", made))
	tree := treeOf(t, r, made)
	for name, want := range map[string]fs.FileMode{"file": 0o755, "link": fs.ModeSymlink | 0o777, "module": fs.ModeIrregular} {
		info, err := tree.Lstat(name)
		check(t, err)
		if info.Mode() != want {
			t.Errorf("%s: mode %v, want %v", name, info.Mode(), want)
		}
	}
	_, err := tree.ReadFile("module")
	wantIs(t, err, errNotFile)
}

func TestChangedFiles(t *testing.T) {
	before := linkedTree(t,
		files{"same/a": "1", "d/edited": "1", "d/gone": "1", "to-dir": "1", "to-link": "same/a"},
		files{"kept": "d", "moved": "d"})
	after := linkedTree(t,
		files{"same/a": "1", "d/edited": "2", "to-dir/a": "1"},
		files{"kept": "d", "moved": "same", "to-link": "same/a", "loop": "."})
	want := []string{"d/edited", "d/gone", "loop", "moved", "to-dir", "to-dir/a", "to-link"}
	if got := ChangedFiles(before, after, len(want)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := ChangedFiles(nil, before, 1); !slices.Equal(got, want[:2]) {
		t.Errorf("past the limit: got %q, want %q", got, want[:2])
	}
}
