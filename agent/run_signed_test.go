package agent

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestOnlySignedCommitsAreActedOn(t *testing.T) {
	r := newRig(t)
	key, err := openpgp.NewEntity("Operator", "", "operator@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	r.must(err)
	var public bytes.Buffer
	r.must(key.Serialize(&public))
	r.write("signers.gpg", public.String())
	r.settings["git"]["signers"] = map[string]string{"pgpKeysFile": "signers.gpg"}
	r.commit()
	r.signMain(key)
	d := r.start()
	d.await()

	r.add("a", sim.Faults{})
	d.push()
	d.awaitLog("no step starts until a signed one follows it")
	d.await()
	if len(r.ironic.Writes()) > 0 {
		t.Fatalf("an unsigned commit caused %v", r.ironic.Writes())
	}
	r.signMain(key)
	d.wake()
	d.await("a in-sync")
}

// signMain amends the tip of main with a signature.
func (r *rig) signMain(key *openpgp.Entity) {
	repo, err := git.PlainOpen(r.path("fleet.git"))
	r.must(err)
	commit, err := repo.CommitObject(plumbing.NewHash(r.ref(rigMain)))
	r.must(err)
	var unsigned, signed plumbing.MemoryObject
	r.must(commit.Encode(&unsigned))
	payload, err := unsigned.Reader()
	r.must(err)
	var signature strings.Builder
	r.must(openpgp.ArmoredDetachSign(&signature, key, payload, nil))
	commit.PGPSignature = signature.String()
	r.must(commit.Encode(&signed))
	id, err := repo.Storer.SetEncodedObject(&signed)
	r.must(err)
	r.must(repo.Storer.SetReference(plumbing.NewHashReference(rigMain, id)))
}
