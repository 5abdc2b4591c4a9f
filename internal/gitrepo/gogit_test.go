package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/revlist"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/memory"
)

// BenchmarkAgainstGoGit gives the figures in the package's comment. Where a new go-git has caught
// up, our own code can go.
func BenchmarkAgainstGoGit(b *testing.B) {
	remote := NewMemoryRemote()
	writer, r := remote.Open(), remote.Open()
	parent, tip := "", advance(b, writer, mainRef, "", fleet(10_000))
	for range 100 {
		parent, tip = tip, advance(b, writer, mainRef, tip, files{"hosts/h000001.yaml": tip})
	}
	check(b, r.Fetch(b.Context(), tip))
	ours, history := r.store.Load(), r.store.Load().all()
	slices.SortFunc(history, func(a, b *object) int { return a.chain - b.chain }) // go-git needs bases first
	pack, err := writePack(history)
	check(b, err)
	inMemory, packed := memory.NewStorage(), filesystem.NewStorage(memfs.New(), gitcache.NewObjectLRU(0))
	check(b, packfile.UpdateObjectStorage(inMemory, bytes.NewReader(pack)))
	check(b, packfile.UpdateObjectStorage(packed, bytes.NewReader(pack)))

	u, had := update{new: plumbing.NewHash(tip), from: ours}, []id{plumbing.NewHash(parent)}
	choose := func() ([]*object, error) { return u.objects(func(c id) bool { return c == had[0] }) }
	change, err := choose()
	check(b, err)
	var changed []id
	for _, o := range change {
		changed = append(changed, o.id)
	}
	hosts, err := gitobject.GetTree(inMemory, changed[1])
	check(b, err)
	entries, err := ours.list(hosts.Hash)
	check(b, err)
	each := func(read func(id) (any, error)) (last any, err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			last, err = read(entries[i].id)
		}
		return last, err
	}

	for name, pair := range map[string][2]func() (any, error){
		"hold history": {
			func() (any, error) { s := newStore(nil); return s, readPack(b.Context(), bytes.NewReader(pack), s) },
			func() (any, error) {
				s := memory.NewStorage()
				return s, packfile.UpdateObjectStorage(s, bytes.NewReader(pack))
			},
		},
		"read files from packs": {
			func() (any, error) { return each(func(h id) (any, error) { return ours.get(plumbing.BlobObject, h) }) },
			func() (any, error) { return each(func(h id) (any, error) { return gitobject.GetBlob(packed, h) }) },
		},
		"choose what to push": {
			func() (any, error) { return choose() },
			func() (any, error) { return revlist.Objects(inMemory, []id{u.new}, had) },
		},
		"write a pack": {
			func() (any, error) { pack, err := writePack(change); return pack, err },
			func() (any, error) { return packfile.NewEncoder(io.Discard, inMemory, false).Encode(changed, 0) },
		},
		"decode and encode a directory": {
			func() (any, error) { entries, err := decodeTree(change[1].content()); return encodeTree(entries), err },
			func() (any, error) {
				var o plumbing.MemoryObject
				err := errors.Join(hosts.Decode(inMemory.Objects[changed[1]]), hosts.Encode(&o))
				return o.Hash(), err
			},
		},
	} {
		for i, who := range []string{"ours", "go-git"} {
			b.Run(fmt.Sprint(name, "/", who), func(b *testing.B) {
				before := liveHeap()
				var result any
				for b.Loop() {
					result, err = pair[i]()
					check(b, err)
				}
				b.ReportMetric((liveHeap()-before)/1e6, "MB-held")
				runtime.KeepAlive(result)
			})
		}
	}
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
