package gitrepo

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgppacket "github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

// signedCommit returns a signed commit, and a copy whose message was changed afterwards.
func signedCommit(t *testing.T, r *Repo, sign func(payload []byte) string) (good, altered string) {
	s := r.store.Load()
	payload := s.find(plumbing.NewHash(commit(t, r, "", files{"a": "1"}))).content()
	header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(sign(payload)), "\n", "\n ") + "\n\n"
	text := strings.Replace(string(payload), "\n\n", header, 1)
	add := func(text string) string { return s.add(newObject(plumbing.CommitObject, []byte(text))).id.String() }
	return add(text), add(text + "more\n")
}

func newPGPKey(t *testing.T) (sign func([]byte) string, armoured, binary string) {
	key, err := openpgp.NewEntity("Operator", "", "operator@example.com", &pgppacket.Config{Algorithm: pgppacket.PubKeyAlgoEdDSA})
	check(t, err)
	var raw, text bytes.Buffer
	check(t, key.Serialize(&raw))
	w, err := armor.Encode(&text, openpgp.PublicKeyType, nil)
	check(t, err)
	check(t, key.Serialize(w))
	check(t, w.Close())
	return func(payload []byte) string {
		var signature strings.Builder
		check(t, openpgp.ArmoredDetachSign(&signature, key, bytes.NewReader(payload), nil))
		return signature.String()
	}, text.String() + "\n", raw.String()
}

// asSaved returns a file as various editors would write it.
func asSaved(t *testing.T, text string) []string {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	return []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", " \r\n  "), wide, strings.TrimSpace(text)}
}

func TestVerifyPGP(t *testing.T) {
	r := NewMemoryRemote().Open()
	sign, key, binary := newPGPKey(t)
	_, other, _ := newPGPKey(t)
	good, altered := signedCommit(t, r, sign)
	for _, text := range append(asSaved(t, other+key), binary) {
		signers, err := LoadSigners(writeFile(t, "keys", text), "")
		check(t, err)
		check(t, r.Verify(good, signers))
		wantText(t, r.Verify(altered, signers), "not accepted")
	}
	signers, err := LoadSigners(writeFile(t, "keys", other), "")
	check(t, err)
	wantText(t, r.Verify(good, signers), "not listed")
	wantText(t, r.Verify(commit(t, r, good, files{"a": "2"}), signers), "not signed")

	_, err = LoadSigners(writeFile(t, "keys", "# keys\n"+key[:100]), "")
	wantText(t, err, "keys:2:")
	_, err = LoadSigners(writeFile(t, "keys", ""), "")
	wantText(t, err, "no public PGP key")
}

func TestVerifySSH(t *testing.T) {
	r := NewMemoryRemote().Open()
	signer, _, key := newSSHKey(t)
	_, _, other := newSSHKey(t)
	signFor := func(namespace string) func([]byte) string {
		return func(payload []byte) string {
			signature, err := sshsig.Sign(bytes.NewReader(payload), signer, sshsig.HashSHA512, namespace)
			check(t, err)
			return string(sshsig.Armor(signature))
		}
	}
	good, altered := signedCommit(t, r, signFor("git"))
	misused, _ := signedCommit(t, r, signFor("file"))
	verify := func(commit, text string) error {
		signers, err := LoadSigners("", writeFile(t, "keys", text))
		if err != nil {
			return err
		}
		return r.Verify(commit, signers)
	}

	for _, text := range append(asSaved(t, "# team\n\n"+other+key),
		"a@example.com,b@example.com "+key, `no-pty,command="a b" `+key,
		"*@example.com\t"+`namespaces="file,g*",valid-after="20260101",valid-before="202603011201Z" `+key,
	) {
		check(t, verify(good, text))
	}
	wantText(t, verify(altered, key), "not accepted")
	wantText(t, verify(misused, key), "namespace")
	for text, want := range map[string]string{
		other:                                    "is not listed",
		`a namespaces="file" ` + key:             "namespace git",
		`a namespaces="*,!git" ` + key:           "namespace git",
		`a valid-before="202603011159Z" ` + key:  "not valid at the time",
		`a valid-after="20270101" ` + key:        "not valid at the time",
		`a valid-before="soon" ` + key:           "keys:1: the time",
		"a cert-authority " + key:                "keys:1: cert-authority",
		"@revoked " + key:                        "keys:1: expected",
		key + "ssh-ed25519 AAAAC3NzaC1lZDI1NT\n": "keys:2: expected",
		"# nobody\n":                             "no public SSH key",
	} {
		wantText(t, verify(good, text), want)
	}
}

func TestAShortRSAKeyIsNotTrustedWhereGoAllowsIt(t *testing.T) {
	t.Setenv("GODEBUG", "rsa1024min=0") // as in the command, for the sake of old BMCs
	r := NewMemoryRemote().Open()
	private, err := rsa.GenerateKey(rand.Reader, 1000) //nolint:gosec // it is to be refused
	check(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	check(t, err)
	bySSH, _ := signedCommit(t, r, func(payload []byte) string {
		signature, err := sshsig.Sign(bytes.NewReader(payload), signer, sshsig.HashSHA512, "git")
		check(t, err)
		return string(sshsig.Armor(signature))
	})
	entity := &openpgp.Entity{PrivateKey: pgppacket.NewRSAPrivateKey(time.Now(), private), Identities: map[string]*openpgp.Identity{}}
	entity.PrimaryKey = &entity.PrivateKey.PublicKey
	check(t, entity.AddUserId("Operator", "", "operator@example.com", nil))
	byPGP, _ := signedCommit(t, r, func(payload []byte) string {
		var signature strings.Builder
		check(t, openpgp.ArmoredDetachSign(&signature, entity, bytes.NewReader(payload), nil))
		return signature.String()
	})
	signers := &Signers{pgp: openpgp.EntityList{entity}, ssh: []sshSigner{{key: signer.PublicKey()}}}
	wantText(t, r.Verify(byPGP, signers), "under 1,024 bits")
	wantText(t, r.Verify(bySSH, signers), "under 1,024 bits")
	anyHost := func(string, net.Addr, ssh.PublicKey) error { return nil }
	wantText(t, soundHostKey(anyHost)("git", nil, signer.PublicKey()), "under 1,024 bits")
}
