package gitrepo

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// rawCommit makes what Commit cannot: merges, submodules and malformed trees.
func rawCommit(t testing.TB, r *Repo, entries []entry, parents ...string) string {
	s := r.store.Load()
	var ids []id
	for _, parent := range parents {
		ids = append(ids, plumbing.NewHash(parent))
	}
	c, err := Commit{Message: "Raw", Time: noon}.encode(Author{}, s.addRoot(entries), ids)
	check(t, err)
	return s.add(c).id.String()
}

func blob(r *Repo, content string) id {
	return r.store.Load().add(newObject(plumbing.BlobObject, []byte(content))).id
}

func TestCommitEdits(t *testing.T) {
	r := NewMemoryRemote().Open()
	before := files{"a": "1", "d/b": "2", "d/e/c": "3"}
	parent := commit(t, r, "", before)
	for name, c := range map[string]struct {
		change Commit
		want   files
	}{
		"remove prunes":    {Commit{Files: map[string][]byte{"d/e/c": nil}}, files{"a": "1", "d/b": "2"}},
		"remove directory": {Commit{Files: map[string][]byte{"d": nil}}, files{"a": "1"}},
		"empty is a file":  {Commit{Files: map[string][]byte{"a": {}, "d": nil}}, files{"a": ""}},
		"replace":          {Commit{Replace: []string{"d"}, Files: map[string][]byte{"d/n": []byte("4")}}, files{"a": "1", "d/n": "4"}},
		"replace all":      {Commit{Replace: []string{"."}}, files{}},
		"file to dir":      {Commit{Files: map[string][]byte{"a": nil, "a/x": []byte("5"), "d": nil}}, files{"a/x": "5"}},
		"dir to file":      {Commit{Files: map[string][]byte{"d/b": nil, "d/e/c": nil, "d": []byte("6")}}, files{"a": "1", "d": "6"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.change.Parent = parent
			made, err := r.Commit(c.change)
			check(t, err)
			wantFiles(t, r, made, c.want)
		})
	}
	if same := commit(t, r, parent, files{"a": "1", "absent/x": "-", "d/b/below": "-"}); same != parent {
		t.Error("no change made a commit")
	}
	for _, path := range []string{"", ".", "/a", "x/", "x//y", "../x", ".GIT/config", "x\x00", "a/below-a-file", "d"} {
		if _, err := r.Commit(Commit{Parent: parent, Files: map[string][]byte{path: {}}}); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestPushSendsOnlyWhatIsNew(t *testing.T) {
	r := NewMemoryRemote().Open()
	parent := commit(t, r, "", fleet(500))
	made := commit(t, r, parent, files{"hosts/h000001.yaml": "new"})
	u := update{new: plumbing.NewHash(made), from: r.store.Load()}
	objects, err := u.objects(func(c id) bool { return c.String() == parent })
	check(t, err)
	if len(objects) != 4 {
		t.Errorf("%d objects, want a file, two directories and a commit", len(objects))
	}
}

func TestTreeIsAFileSystem(t *testing.T) {
	r := NewMemoryRemote().Open()
	// Git sorts these otherwise than by name.
	first := commit(t, r, "", files{"a/x": "1", "a.b": "2", "a0": "", "d/e/f": "3"})
	before := treeOf(t, r, first)
	check(t, fstest.TestFS(before, "a/x", "a.b", "a0", "d/e/f"))

	after := treeOf(t, r, commit(t, r, first, files{"d/e/f": "4"}))
	for path, same := range map[string]bool{".": false, "d": false, "d/e/f": false, "a": true, "a.b": true} {
		old, _ := before.Hash(path)
		if now, ok := after.Hash(path); !ok || (old == now) != same {
			t.Errorf("Hash(%q): %s, then %s", path, old, now)
		}
	}
	_, err := after.ReadFile("a.b/below")
	wantIs(t, err, fs.ErrNotExist)
}

func TestBadTreesAreRefused(t *testing.T) {
	r := NewMemoryRemote().Open()
	file := blob(r, "x")
	huge := []entry{{"f", filemode.Regular, file}}
	for range 40 {
		huge = []entry{r.store.Load().addDir("a", huge), r.store.Load().addDir("b", huge)}
	}
	for want, entries := range map[string][]entry{
		`name ".."`:   {{"..", filemode.Regular, file}},
		`name "a"`:    {{"a", filemode.Regular, file}, {"a", filemode.Regular, file}},
		"not fetched": {{"hosts", filemode.Dir, id{1}}},
		"more than":   huge,
	} {
		_, err := r.Tree(rawCommit(t, r, entries))
		wantText(t, err, want)
	}
}

func TestLog(t *testing.T) {
	m := NewMemoryRemote()
	r := m.Open()
	first := commit(t, r, "", files{"a": "1"})
	side := commit(t, r, first, files{"a": "2"})
	merge := rawCommit(t, r, nil, first, side)
	var got []Entry
	for e, err := range r.Log(merge) {
		check(t, err)
		got = append(got, e)
	}
	if want := []Entry{{merge, first, noon, "metalsync", "Raw"}, {first, "", noon, "metalsync", "Change"}}; !slices.Equal(got, want) {
		t.Errorf("log = %v, want %v", got, want)
	}
	wantContains(t, r, merge, side, true)
	wantContains(t, r, side, merge, false)

	check(t, r.Push(t.Context(), mainRef, "", merge))
	shallow := m.Open()
	check(t, shallow.FetchTip(t.Context(), merge))
	var last error
	for _, last = range shallow.Log(merge) {
	}
	wantIs(t, last, ErrNotFetched)
}

func BenchmarkOneFileCommitAndPush(b *testing.B) {
	benchmarkCommitAndPush(b, Options{URL: bareDir(b)})
}

func BenchmarkFetchAndRead(b *testing.B) { benchmarkFetchAndRead(b, Options{URL: bareDir(b)}) }

func BenchmarkNoticeOneFile(b *testing.B) { benchmarkNotice(b, Options{URL: bareDir(b)}) }

func BenchmarkReadDirectory(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := NewMemoryRemote().Open()
			tip := commit(b, r, "", fleet(n))
			for b.Loop() {
				contents(b, treeOf(b, r, tip))
			}
		})
	}
}

func benchmarkCommitAndPush(b *testing.B, o Options) {
	r := open(b, o)
	tip := advance(b, r, mainRef, "", fleet(10_000))
	for b.Loop() {
		tip = advance(b, r, mainRef, tip, files{"hosts/h000007.yaml": tip})
	}
}

func benchmarkFetchAndRead(b *testing.B, o Options) {
	tip := advance(b, open(b, o), mainRef, "", fleet(10_000))
	for b.Loop() {
		r := open(b, o)
		check(b, r.Fetch(b.Context(), tip))
		contents(b, treeOf(b, r, tip))
	}
}

// benchmarkNotice is a daemon's share of the time from a push to acting on it.
func benchmarkNotice(b *testing.B, o Options) {
	person, daemon := open(b, o), open(b, o)
	tip := advance(b, person, mainRef, "", fleet(10_000))
	check(b, daemon.Fetch(b.Context(), tip))
	for b.Loop() {
		b.StopTimer()
		tip = advance(b, person, mainRef, tip, files{"hosts/h000007.yaml": tip})
		b.StartTimer()
		wantRefs(b, daemon, map[string]string{mainRef: tip})
		check(b, daemon.Fetch(b.Context(), tip))
		contents(b, treeOf(b, daemon, tip))
	}
}
