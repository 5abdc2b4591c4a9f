package gitrepo

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

const pgpPrivateBlock = "-----BEGIN PGP PRIVATE KEY BLOCK-----"

// Author is who makes our commits. What is empty takes its default.
type Author struct {
	Name, Email string
	// SigningKeyFile holds a private SSH or PGP key. It is read for each commit, so it can be rotated.
	SigningKeyFile string
}

// CheckSigningKey signs a trial text, and returns the key's fingerprint as a forge shows it.
func CheckSigningKey(file string) (fingerprint string, err error) {
	_, fingerprint, err = signWith(file, strings.NewReader("trial"))
	return fingerprint, err
}

func (a Author) sign(commit *gitobject.Commit) (err error) {
	if a.SigningKeyFile == "" {
		return nil
	}
	var payload plumbing.MemoryObject
	if err := commit.EncodeWithoutSignature(&payload); err != nil {
		return err
	}
	signed, _ := payload.Reader() // it cannot fail
	commit.PGPSignature, _, err = signWith(a.SigningKeyFile, signed)
	return err
}

func signWith(file string, payload io.Reader) (signature, fingerprint string, err error) {
	text, err := readText(file)
	if err != nil {
		return "", "", fmt.Errorf("reading the signing key: %w", err)
	}
	sign := signSSH
	if strings.Contains(text, pgpPrivateBlock) {
		sign = signPGP
	}
	if signature, fingerprint, err = sign(text, payload); err != nil {
		return "", "", scrub(fmt.Errorf("%s cannot sign; it must hold a private SSH or armoured PGP key, without a passphrase: %w", file, err), nil)
	}
	return signature, fingerprint, nil
}

func signSSH(keyText string, payload io.Reader) (signature, fingerprint string, err error) {
	key, err := ssh.ParsePrivateKey([]byte(keyText))
	if err != nil {
		return "", "", err
	}
	made, err := sshsig.Sign(payload, key, sshsig.HashSHA512, sshNamespace)
	if err != nil {
		return "", "", err
	}
	return string(sshsig.Armor(made)), ssh.FingerprintSHA256(key.PublicKey()), nil
}

func signPGP(keyText string, payload io.Reader) (signature, fingerprint string, err error) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(keyText))
	if err != nil {
		return "", "", err
	}
	if len(keys) != 1 {
		return "", "", fmt.Errorf("it holds %d keys", len(keys))
	}
	var made bytes.Buffer
	err = openpgp.ArmoredDetachSign(&made, keys[0], payload, nil)
	return made.String(), fmt.Sprintf("%X", keys[0].PrimaryKey.Fingerprint), err
}
