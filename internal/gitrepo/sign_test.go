package gitrepo

import (
	"crypto/ed25519"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgppacket "github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/crypto/ssh"
)

func sshKeyPair(t *testing.T) (private, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, err)
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func pgpKeyPair(t *testing.T) (private, public string) {
	key, err := openpgp.NewEntity("Agent", "", "agent@example.com", &pgppacket.Config{Algorithm: pgppacket.PubKeyAlgoEdDSA})
	check(t, err)
	var secret, shared strings.Builder
	armoured, err := armor.Encode(&secret, openpgp.PrivateKeyType, nil)
	check(t, err)
	check(t, key.SerializePrivate(armoured, nil))
	check(t, armoured.Close())
	check(t, key.Serialize(&shared))
	return secret.String(), shared.String()
}

func TestOurCommitsHaveTheAuthorAndASignature(t *testing.T) {
	dir := t.TempDir()
	sshPrivate, sshPublic := sshKeyPair(t)
	pgpPrivate, pgpPublic := pgpKeyPair(t)
	signers, err := LoadSigners(writeFile(t, filepath.Join(dir, "pgp.pub"), pgpPublic), writeFile(t, filepath.Join(dir, "ssh.pub"), sshPublic))
	check(t, err)
	keyFile := filepath.Join(dir, "key")
	r := open(t, Options{URL: bareDir(t), Author: Author{Name: "Fleet agent", Email: "agent@example.com", SigningKeyFile: keyFile}})
	for _, key := range append(asSaved(t, sshPrivate), asSaved(t, pgpPrivate)...) {
		writeFile(t, keyFile, key)
		made := commit(t, r, "", files{"report": "1"})
		check(t, r.Verify(made, signers))
		stored, err := r.commit(r.store.Load(), made)
		check(t, err)
		if text := string(stored.content()); strings.Count(text, " Fleet agent <agent@example.com> ") != 2 {
			t.Fatalf("the commit is:\n%s", text)
		}
	}

	writeFile(t, keyFile, sshPublic)
	_, err = r.Commit(Commit{Files: map[string][]byte{"report": []byte("1")}})
	wantText(t, err, keyFile+" cannot sign; it must hold a private SSH or armoured PGP key")
}
