package gitrepo

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	mainRef   = "refs/heads/main"
	statusRef = "refs/heads/metalsync/lab"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

type files = map[string]string

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("error = %v, want %v", err, target)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one with %q", err, text)
	}
}

func open(t testing.TB, o Options) *Repo {
	t.Helper()
	r, err := Open(o)
	check(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func bareDir(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "fleet.git")
	check(t, InitBare(dir, "main"))
	return dir
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(t.TempDir(), name)
	}
	check(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

// asBytes takes "-" to remove a file.
func asBytes(changes files) map[string][]byte {
	data := map[string][]byte{}
	for name, content := range changes {
		if content == "-" {
			data[name] = nil
		} else {
			data[name] = []byte(content)
		}
	}
	return data
}

func commit(t testing.TB, r *Repo, parent string, changes files) string {
	t.Helper()
	made, err := r.Commit(Commit{Parent: parent, Files: asBytes(changes), Message: "Change", Time: noon})
	check(t, err)
	return made
}

func advance(t testing.TB, r *Repo, ref, parent string, changes files) string {
	t.Helper()
	made := commit(t, r, parent, changes)
	check(t, r.Push(t.Context(), ref, parent, made))
	return made
}

func contents(t testing.TB, tree *Tree) files {
	t.Helper()
	found := files{}
	check(t, fs.WalkDir(tree, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || !e.Type().IsRegular() {
			return err
		}
		content, err := tree.ReadFile(name)
		found[name] = string(content)
		return err
	}))
	return found
}

func treeOf(t testing.TB, r *Repo, commit string) *Tree {
	t.Helper()
	tree, err := r.Tree(commit)
	check(t, err)
	return tree
}

func wantFiles(t testing.TB, r *Repo, commit string, want files) {
	t.Helper()
	if got := contents(t, treeOf(t, r, commit)); !maps.Equal(got, want) {
		t.Fatalf("files = %.500q, want %.500q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantRefs(t testing.TB, r *Repo, want map[string]string) {
	t.Helper()
	got, err := r.Refs(t.Context())
	check(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("refs = %v, want %v", got, want)
	}
}

func wantContains(t testing.TB, r *Repo, commit, ancestor string, want bool) {
	t.Helper()
	if got, err := r.Contains(commit, ancestor); got != want || err != nil {
		t.Fatalf("Contains = %v, %v, want %v", got, err, want)
	}
}

// fleet is a flat directory of host files.
func fleet(n int) files {
	hosts := files{}
	for i := range n {
		hosts[fmt.Sprintf("hosts/h%06d.yaml", i)] = fmt.Sprintf("apiVersion: metalsync/v1\nkind: Host\nmetadata:\n  name: h%06d\n"+
			"spec:\n  profile: worker\n  online: true\n  expect: {serial: %x}\n", i, sha256.Sum256(fmt.Append(nil, i)))
	}
	return hosts
}

// countRequests returns the number of operations that have gone to the remote since.
func countRequests(r *Repo) *int {
	n := new(int)
	r.observe = func(string, bool) { *n++ }
	return n
}

func writePack(objects []*object) ([]byte, error) {
	var pack bytes.Buffer
	_, err := streamPack(&pack, objects, false, func(*object) {})
	return pack.Bytes(), err
}
