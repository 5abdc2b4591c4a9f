package gitrepo

import (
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
	seed, _, err := writePack(append(r.store.Load().all(), delta, base))
	check(f, err)
	f.Add(seed[:len(seed)-sha1.Size])

	f.Fuzz(func(t *testing.T, body []byte) {
		sum, s := sha1.Sum(body), newStore(nil)
		if readPack(t.Context(), append(body[:len(body):len(body)], sum[:]...), s) != nil {
			return
		}
		for _, o := range s.all() {
			if plumbing.ComputeHash(o.kind, o.content()) != o.id {
				t.Errorf("%s does not have the content that it is named for", o.id)
			}
		}
	})
}
