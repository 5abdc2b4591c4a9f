package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// FuzzReadPack mends the checksum, which would otherwise stop every mutation at the door.
func FuzzReadPack(f *testing.F) {
	r := NewMemoryRemote().Open()
	commit(f, r, "", files{"a": "1", "d/b": "2"})
	base := newObject(plumbing.BlobObject, []byte(fleet(1)["hosts/h000000.yaml"]))
	longer := newObject(plumbing.BlobObject, []byte(string(base.data)+"more\n"))
	delta := longer.heldAs(base, packfile.DiffDelta(base.data, longer.data))
	seed, err := writePack(append(r.store.Load().all(), delta, base))
	check(f, err)
	f.Add(seed[:len(seed)-sha1.Size])

	f.Fuzz(func(t *testing.T, body []byte) {
		sum, s := sha1.Sum(body), newStore(nil)
		if readPack(t.Context(), bytes.NewReader(append(body[:len(body):len(body)], sum[:]...)), s) != nil {
			return
		}
		for _, o := range s.all() {
			if plumbing.ComputeHash(o.kind, o.content()) != o.id {
				t.Errorf("%s does not have the content that it is named for", o.id)
			}
		}
	})
}

func TestLargeFilesAreHeldDeflatedAndSurviveAPack(t *testing.T) {
	text := bytes.Repeat([]byte("one line of a report\n"), 1000)
	base := newObject(plumbing.BlobObject, text).asDeflated()
	longer := newObject(plumbing.BlobObject, append(bytes.Clone(text), "more\n"...))
	pack, err := writePack([]*object{base, longer.heldAs(base, packfile.DiffDelta(text, longer.data))})
	if err != nil {
		t.Fatal(err)
	}
	read := newStore(nil)
	if err := readPack(t.Context(), bytes.NewReader(pack), read); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[id][]byte{base.id: text, longer.id: longer.data} {
		if o := read.find(name); o == nil || !bytes.Equal(o.content(), want) {
			t.Errorf("%s did not come back", name)
		} else if len(o.data) > len(want)/10 {
			t.Errorf("%s is held in %d bytes of %d", name, len(o.data), len(want))
		}
	}
}
