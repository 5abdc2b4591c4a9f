package gitrepo

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestWorkTreeAsRemote(t *testing.T) {
	bare, work := bareDir(t), filepath.Join(t.TempDir(), "work")
	tip := advance(t, open(t, Options{URL: bare}), mainRef, "", files{"d/a": "1"})
	check(t, InitWorkTree(work, bare, "main"))
	if content, err := os.ReadFile(filepath.Join(work, "d", "a")); string(content) != "1" {
		t.Fatalf("checked out %q, %v", content, err)
	}
	r := open(t, Options{URL: "file://" + work})
	check(t, r.Fetch(t.Context(), tip))
	status := advance(t, r, statusRef, "", files{"report": "x"})
	wantText(t, r.Push(t.Context(), mainRef, tip, status), "checked out")
	wantRefs(t, r, map[string]string{mainRef: tip, "refs/remotes/origin/main": tip, statusRef: status})
}

func TestDamagedRepositoryIsNotEmpty(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, dir, subtree string){
		"gone":        func(t *testing.T, dir, _ string) { check(t, os.RemoveAll(dir)) },
		"no refs":     func(t *testing.T, dir, _ string) { check(t, os.RemoveAll(filepath.Join(dir, "refs"))) },
		"empty ref":   func(t *testing.T, dir, _ string) { writeFile(t, filepath.Join(dir, mainRef), "") },
		"packed refs": func(t *testing.T, dir, id string) { writeFile(t, filepath.Join(dir, "packed-refs"), id+" refs/he") },
		"lost tree": func(t *testing.T, dir, id string) {
			check(t, os.Remove(filepath.Join(dir, "objects", id[:2], id[2:])))
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{URL: bareDir(t)}
			writer, r := open(t, o), open(t, o)
			tip := advance(t, writer, mainRef, "", files{"a": "1", "d/b": "2"})
			subtree, _ := treeOf(t, writer, tip).Hash("d")
			damage(t, o.URL, subtree)
			wantText(t, r.Fetch(t.Context(), tip), o.URL)
			_, err := r.Tree(tip)
			wantIs(t, err, ErrNotFetched)
			if refs, err := r.Refs(t.Context()); err == nil && name != "lost tree" {
				t.Errorf("refs = %v", refs)
			}
		})
	}
}

func TestAnotherProgramsLockIsNeverRemoved(t *testing.T) {
	dir := bareDir(t)
	r := open(t, Options{URL: dir})
	first := advance(t, r, mainRef, "", files{"a": "1"})
	second := commit(t, r, first, files{"a": "2"})
	lock := writeFile(t, filepath.Join(dir, mainRef+".lock"), "")
	check(t, os.Chtimes(lock, noon.AddDate(-20, 0, 0), noon.AddDate(-20, 0, 0)))
	// An agent that died just after it moved the ref has left this, which does not make the lock ours.
	check(t, os.Link(filepath.Join(dir, mainRef), lock+".lock"))

	// The deadline must pass while the push waits for the lock, however slow the machine.
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		err := r.Push(ctx, mainRef, first, second)
		cancel()
		wantIs(t, err, context.DeadlineExceeded)
		if strings.Contains(err.Error(), lock) {
			break
		}
		if wait > 5*time.Second {
			t.Fatalf("the error does not name the lock: %v", err)
		}
	}
	wantRefs(t, r, map[string]string{mainRef: first})

	check(t, os.Remove(lock))
	check(t, r.Push(t.Context(), mainRef, first, second))
}

func TestADeadAgentsLockIsRemoved(t *testing.T) {
	dir := bareDir(t)
	lock, err := createLock(t.Context(), filepath.Join(dir, mainRef+".lock"))
	check(t, err)
	check(t, lock.Close())
	advance(t, open(t, Options{URL: dir}), mainRef, "", files{"a": "1"})
	if left, err := filepath.Glob(filepath.Join(dir, mainRef+".*")); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
