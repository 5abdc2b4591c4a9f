package gitrepo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// sshNamespace keeps a signature that was made for something else from passing for a commit's.
const sshNamespace = "git"

// Verify checks that one of the signers signed this commit. It does not look at the parents.
//
// A PGP key must be valid now. The dates of an SSH key are held against the commit's own time, as
// Git does, so a key that is no longer trusted must be removed.
func (r *Repo) Verify(commit string, s *Signers) error {
	stored, err := r.commit(r.store.Load(), commit)
	if err != nil {
		return err
	}
	c, err := decodeCommit(stored)
	if err != nil {
		return err
	}
	// This copies the stored bytes, so what is checked is exactly what is used.
	var payload plumbing.MemoryObject
	if err := c.EncodeWithoutSignature(&payload); err != nil {
		return err
	}
	signed, _ := payload.Reader() // it cannot fail
	signature := []byte(c.PGPSignature)
	switch {
	case len(signature) == 0:
		return fmt.Errorf("commit %s is not signed", commit)
	case s == nil:
		err = errors.New("no keys are listed")
	case bytes.HasPrefix(signature, []byte("-----BEGIN SSH SIGNATURE-----")):
		err = s.verifySSH(signed, signature, c.Committer.When)
	case bytes.HasPrefix(signature, []byte("-----BEGIN PGP SIGNATURE-----")):
		err = s.verifyPGP(signed, signature)
	default:
		err = errors.New("it is neither PGP nor SSH")
	}
	if err != nil {
		return scrub(fmt.Errorf("the signature of commit %s is not accepted: %w", commit, err), nil)
	}
	return nil
}

func (s *Signers) verifyPGP(signed io.Reader, armoured []byte) error {
	block, err := armor.Decode(bytes.NewReader(armoured))
	if err != nil {
		return err
	}
	signature, signer, err := openpgp.VerifyDetachedSignature(s.pgp, signed, block.Body, nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return errors.New("its PGP key is not listed")
	} else if err != nil {
		return err
	}
	err = soundKey(signer.PrimaryKey.PublicKey)
	for _, key := range s.pgp.KeysById(*signature.IssuerKeyId) {
		err = cmp.Or(err, soundKey(key.PublicKey.PublicKey))
	}
	return err
}

func (s *Signers) verifySSH(signed io.Reader, armoured []byte, at time.Time) error {
	signature, err := sshsig.Unarmor(armoured)
	if err != nil {
		return err
	}
	refusal := "is not listed"
	for _, signer := range s.ssh {
		switch {
		case !bytes.Equal(signer.key.Marshal(), signature.PublicKey.Marshal()):
		case signer.otherUse:
			refusal = "is not listed for the namespace " + sshNamespace
		case at.Before(signer.validAfter), !signer.validBefore.IsZero() && at.After(signer.validBefore):
			refusal = "was not valid at the time of the commit"
		default:
			return cmp.Or(soundKey(signer.key), sshsig.Verify(signed, signature, signer.key, signature.HashAlgorithm, sshNamespace))
		}
	}
	return fmt.Errorf("the SSH key %s %s", ssh.FingerprintSHA256(signature.PublicKey), refusal)
}
