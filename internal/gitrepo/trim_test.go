package gitrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestTrimKeepsTheStoreFlat(t *testing.T) {
	m := NewMemoryRemote()
	person, r := m.Open(), m.Open()
	r.usage.slack = 100 << 10
	root := advance(t, person, mainRef, "", files{"a": "1"})
	inventory := advance(t, person, mainRef, root, files{"a": "2"})
	check(t, r.Fetch(t.Context(), inventory))

	first := advance(t, r, statusRef, "", files{"report": "first"})
	held, status := treeOf(t, r, first), first
	for range 300 {
		status = advance(t, r, statusRef, status, files{"report": strings.Repeat(status, 250)})
		check(t, r.Trim(inventory, status, ""))
		if size := r.store.Load().bytes(); size > 200<<10 {
			t.Fatalf("the store has grown to %d bytes", size)
		}
	}
	if got := contents(t, held)["report"]; got != "first" {
		t.Errorf("a tree from before reads %q", got)
	}
	requests := countRequests(r)
	check(t, r.Fetch(t.Context(), inventory))
	if *requests != 0 {
		t.Error("the inventory's history was dropped")
	}
	check(t, r.Fetch(t.Context(), status))
	wantFiles(t, r, first, files{"report": "first"})
}

func TestTrimSparesWorkInProgress(t *testing.T) {
	r := NewMemoryRemote().Open()
	r.usage.slack = -1 << 30
	made := commit(t, r, commit(t, r, "", files{"a": "1"}), files{"a": "2"})
	check(t, r.Trim())
	check(t, r.Push(t.Context(), mainRef, "", made))
	check(t, r.Trim())
	check(t, r.Trim())
	_, err := r.Tree(made)
	wantIs(t, err, ErrNotFetched)
}

func TestHistoryOfALargeDirectoryIsHeldAsDeltas(t *testing.T) {
	o := Options{URL: bareDir(t), CacheDir: t.TempDir()}
	writer, hosts := open(t, Options{URL: o.URL}), fleet(1000)
	first := commit(t, writer, "", hosts)
	tip := first
	for range 60 {
		tip = commit(t, writer, tip, files{"hosts/h000001.yaml": tip})
	}
	check(t, writer.Push(t.Context(), mainRef, "", tip))

	for range 2 { // from the remote, then from the cache
		r := open(t, o)
		check(t, r.Fetch(t.Context(), tip))
		if size, whole := r.store.Load().bytes(), writer.store.Load().bytes(); size > whole/3 {
			t.Errorf("%d bytes, against %d without deltas", size, whole)
		}
		check(t, r.Close())
		wantFiles(t, r, first, hosts)
		r.store.Store(r.store.Load().retain(map[id]extent{r.usage.tips[0]: tipOnly}))
		wantFiles(t, r, tip, contents(t, treeOf(t, writer, tip)))
	}
}

func TestCache(t *testing.T) {
	o := Options{URL: bareDir(t), CacheDir: filepath.Join(t.TempDir(), "cache")}
	hosts := fleet(20)
	tip := advance(t, open(t, Options{URL: o.URL}), mainRef, "", hosts)
	run := func(wantRequests int) {
		t.Helper()
		r := open(t, o)
		requests := countRequests(r)
		check(t, r.Fetch(t.Context(), tip))
		check(t, r.Close())
		check(t, os.Rename(o.CacheDir, o.CacheDir+".away"))
		wantFiles(t, r, tip, hosts)
		check(t, os.Rename(o.CacheDir+".away", o.CacheDir))
		if *requests != wantRequests {
			t.Fatalf("%d requests, want %d", *requests, wantRequests)
		}
	}
	run(1)
	run(0)
	file := newCache(o.CacheDir, o.URL).file
	good, err := os.ReadFile(file)
	check(t, err)
	for _, damaged := range []string{"", string(good[:len(good)/2]), string(good[:100]) + "xx" + string(good[102:])} {
		writeFile(t, file, damaged)
		run(1)
		run(0)
	}
}

func TestConcurrentUse(t *testing.T) {
	o := Options{URL: bareDir(t), CacheDir: t.TempDir()}
	inventory := advance(t, open(t, Options{URL: o.URL}), mainRef, "", fleet(20))
	repos := []*Repo{open(t, o), open(t, o)}
	var wg sync.WaitGroup
	for i := range 6 {
		r, ref := repos[i%2], fmt.Sprint("refs/heads/b", i)
		wg.Go(func() {
			t.Run(ref, func(t *testing.T) {
				check(t, r.Fetch(t.Context(), inventory))
				tip := ""
				for n := range 5 {
					tip = advance(t, r, ref, tip, files{ref: fmt.Sprint(n)})
					wantFiles(t, r, inventory, fleet(20))
					check(t, r.Trim(inventory))
				}
			})
		})
	}
	wg.Wait()
}
