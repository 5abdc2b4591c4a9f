package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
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
	objects := r.store.Load()
	c, err := r.commit(objects, commit)
	if err != nil {
		return err
	}
	details, err := objects.logEntry(commit)
	if err != nil {
		return err
	}
	signed, signature := splitSignature(c.content())
	switch {
	case len(signature) == 0:
		return fmt.Errorf("commit %s is not signed", commit)
	case s == nil:
		err = errors.New("no keys are listed")
	case bytes.HasPrefix(signature, []byte("-----BEGIN SSH SIGNATURE-----")):
		err = s.verifySSH(signed, signature, details.Time)
	case bytes.HasPrefix(signature, []byte("-----BEGIN PGP SIGNATURE-----")):
		_, err = openpgp.CheckArmoredDetachedSignature(s.pgp, bytes.NewReader(signed), bytes.NewReader(signature), nil)
		if errors.Is(err, pgperrors.ErrUnknownIssuer) {
			err = errors.New("its PGP key is not listed")
		}
	default:
		err = errors.New("it is neither PGP nor SSH")
	}
	if err != nil {
		return scrub(fmt.Errorf("the signature of commit %s is not accepted: %w", commit, err), nil)
	}
	return nil
}

// splitSignature works on the stored bytes, so that what is checked is exactly what is used.
func splitSignature(commit []byte) (signed, signature []byte) {
	inHeaders, inSignature := true, false
	for line := range bytes.Lines(commit) {
		inHeaders = inHeaders && line[0] != '\n'
		if first, ok := bytes.CutPrefix(line, []byte("gpgsig ")); ok && inHeaders {
			signature = append(signature, first...)
			inSignature = true
		} else if inSignature && line[0] == ' ' {
			signature = append(signature, line[1:]...)
		} else {
			signed = append(signed, line...)
			inSignature = false
		}
	}
	return signed, signature
}

func (s *Signers) verifySSH(signed, armoured []byte, at time.Time) error {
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
			return sshsig.Verify(bytes.NewReader(signed), signature, signer.key, signature.HashAlgorithm, sshNamespace)
		}
	}
	return fmt.Errorf("the SSH key %s %s", ssh.FingerprintSHA256(signature.PublicKey), refusal)
}
