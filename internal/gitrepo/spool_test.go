package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// bulk is more than a store holds in memory, with one file that is large by itself.
func bulk() files {
	all := files{"z/large": noise(0, largeFile+1), "z/notes": noise(1, 20_000)}
	for i := range byte(22) {
		all[fmt.Sprint("bulk/", i)] = noise(i+2, 500_000)
	}
	return all
}

func TestALargeRepositoryIsNotHeldInMemory(t *testing.T) {
	dir, older, newer := bareDir(t), bulk(), bulk()
	newer["z/notes"] += "more"
	writer := open(t, Options{URL: dir})
	first := advance(t, writer, mainRef, "", older)
	tip := advance(t, writer, mainRef, first, newer)
	pack, err := writePack(writer.store.Load().all())
	check(t, err)
	for name, url := range map[string]string{"local": dir, "http": serve(t, canned(advertise(tip), packet("NAK\n")+string(pack)))} {
		o := Options{URL: url, CacheDir: t.TempDir()}
		for wantRequests := 1; wantRequests >= 0; wantRequests-- { // from the remote, then from the cache
			r := open(t, o)
			requests := countRequests(r)
			check(t, r.Fetch(t.Context(), tip))
			if held := r.store.Load().filesInMemory(); held > memoryForFiles+500_000 || *requests != wantRequests {
				t.Errorf("%s: %d bytes of files are in memory after %d requests", name, held, *requests)
			}
			check(t, r.Close())
			wantFiles(t, r, tip, newer)
			r.store.Store(r.store.Load().retain(map[id]extent{plumbing.NewHash(first): tipOnly}))
			wantFiles(t, r, first, older)
		}
		if left, _ := os.ReadDir(o.CacheDir); len(left) != 1 {
			t.Errorf("%s: the cache directory has %v", name, left)
		}
	}
}

func TestASpoolThatFailsNeverGivesAnEmptyFile(t *testing.T) {
	dir, all := bareDir(t), bulk()
	tip := advance(t, open(t, Options{URL: dir}), mainRef, "", all)
	r := open(t, Options{URL: dir})
	check(t, r.FetchTip(t.Context(), tip))
	check(t, r.store.Load().spool.file.Truncate(0))
	for _, name := range []string{"z/large", "z/notes"} {
		if content, err := treeOf(t, r, tip).ReadFile(name); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: read %d bytes, and %v", name, len(content), err)
		}
	}

	t.Setenv("TMPDIR", filepath.Join(dir, "absent"))
	r = open(t, Options{URL: dir})
	check(t, r.FetchTip(t.Context(), tip))
	wantFiles(t, r, tip, all)
}

func TestAPushLoadsNoIndexOfAPack(t *testing.T) {
	dir := bareDir(t)
	r := open(t, Options{URL: dir})
	tip := advance(t, r, mainRef, "", fleet(2*maxLoose))
	check(t, r.Push(t.Context(), "refs/tags/v1", "", tip))
	wantRefs(t, r, map[string]string{mainRef: tip, "refs/tags/v1": tip})
	indexes, _ := filepath.Glob(filepath.Join(dir, "objects", "pack", "*.idx"))
	check(t, os.Remove(indexes[0]))
	advance(t, r, mainRef, tip, files{"a": "1"})
}

func TestWhatIsCommittedDoesNotStayInMemory(t *testing.T) {
	dir, all := bareDir(t), fleet(2*maxLoose)
	maps.Copy(all, bulk())
	r := open(t, Options{URL: dir})
	tip := advance(t, r, statusRef, "", all)
	all["z/large"] = noise(99, largeFile)
	tip = advance(t, r, statusRef, tip, files{"z/large": all["z/large"]})
	if held := r.store.Load().filesInMemory(); held > memoryForCommits {
		t.Errorf("%d bytes of files are in memory", held)
	}
	wantFiles(t, r, tip, all)
	other := open(t, Options{URL: dir})
	check(t, other.FetchTip(t.Context(), tip))
	wantFiles(t, other, tip, all)
}

func TestOldDirectoriesLeaveMemoryHoweverMuchIsSpooled(t *testing.T) {
	r, all := open(t, Options{URL: bareDir(t)}), fleet(1000)
	maps.Copy(all, bulk())
	r.usage.slack = 100 << 10
	tip := commit(t, r, "", all)
	needed := r.store.Load().bytesInMemory()
	for range 100 {
		tip = commit(t, r, tip, files{"hosts/h000001.yaml": tip})
		check(t, r.Trim(tip))
	}
	if held := r.store.Load().bytesInMemory(); held > 3*needed/2 {
		t.Errorf("%d bytes are in memory, and %d are needed", held, needed)
	}
}

func TestAFileThatNeverChangesKeepsNoOldOnesOnTheDisk(t *testing.T) {
	r, all := open(t, Options{URL: bareDir(t)}), files{}
	r.usage.slack = -1 << 30
	spool, tip := r.store.Load().spool, ""
	for i := range byte(4) {
		spool.size = spoolFileSize
		name := fmt.Sprint("host", i)
		all[name] = noise(i, memoryForCommits+1)
		tip = commit(t, r, tip, files{name: all[name]})
	}
	check(t, r.Trim(tip))
	for _, o := range r.store.Load().all() {
		if o.kind == plumbing.BlobObject && o.spooled.file != spool.file {
			t.Errorf("%s holds on to an old file", o.id)
		}
	}
	wantFiles(t, r, tip, all)
}
