package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"golang.org/x/crypto/ssh"

	"github.com/metalsync/metalsync/internal/textfile"
)

const (
	maxKeyFile = 16 << 20
	pgpBlock   = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
)

// Signers are the keys whose commits are trusted.
type Signers struct {
	pgp openpgp.EntityList
	ssh []sshSigner
}

type sshSigner struct {
	key ssh.PublicKey
	// A zero time is no limit.
	validAfter, validBefore time.Time
	otherUse                bool
}

// LoadSigners reads public keys. Either name may be empty. PGP keys are armoured or binary, and
// SSH keys are in the format of allowed_signers or authorized_keys.
func LoadSigners(pgpKeysFile, sshKeysFile string) (*Signers, error) {
	if pgpKeysFile == "" && sshKeysFile == "" {
		return nil, errors.New("no file of signing keys is named")
	}
	var s Signers
	var pgpErr, sshErr error
	if pgpKeysFile != "" {
		s.pgp, pgpErr = readPGPKeys(pgpKeysFile)
	}
	if sshKeysFile != "" {
		s.ssh, sshErr = readSSHSigners(sshKeysFile)
	}
	if err := errors.Join(pgpErr, sshErr); err != nil {
		return nil, err
	}
	return &s, nil
}

func readKeyFile(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxKeyFile+1))
	if len(raw) > maxKeyFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", file, maxKeyFile>>20)
	}
	return raw, err
}

func readText(file string) (string, error) {
	raw, err := readKeyFile(file)
	return cleanText(raw), err
}

var editorMarks = strings.NewReplacer("\ufeff", "", "\u00a0", " ")

// cleanText undoes what editors and pasting do: byte order marks, UTF-16, line ends and indents.
func cleanText(raw []byte) string {
	return editorMarks.Replace(string(textfile.Unindent(raw)))
}

func readPGPKeys(file string) (openpgp.EntityList, error) {
	raw, err := readKeyFile(file)
	if err != nil {
		return nil, err
	}
	// The library reads only the first block, and people join several files into one.
	parts := strings.Split(cleanText(raw), pgpBlock)
	if len(parts) == 1 {
		keys, err := openpgp.ReadKeyRing(bytes.NewReader(raw))
		if err != nil || len(keys) == 0 {
			return nil, fmt.Errorf("%s has no public PGP key: write it with gpg --export --armor", file)
		}
		return keys, nil
	}
	var keys openpgp.EntityList
	line := 1
	for i, block := range parts[1:] {
		line += strings.Count(parts[i], "\n")
		more, err := openpgp.ReadArmoredKeyRing(strings.NewReader(pgpBlock + block))
		if err == nil && len(more) == 0 {
			err = errors.New("it is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: the PGP key cannot be read: %w", file, line, err)
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

func readSSHSigners(file string) ([]sshSigner, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	var signers []sshSigner
	for i, line := range strings.Split(text, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		signer, err := parseSSHSigner(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
		signers = append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, fmt.Errorf("%s has no public SSH key", file)
	}
	return signers, nil
}

// parseSSHSigner reads "[principals] [options] type key [comment]". Principals that stand alone
// parse as options, and like the options of authorized_keys they limit nothing here.
func parseSSHSigner(line string) (sshSigner, error) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if end := strings.IndexAny(line, " \t"); err != nil && end > 0 {
		key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(line[end:]))
	}
	if err != nil || line[0] == '@' {
		return sshSigner{}, errors.New("expected a public SSH key, as in allowed_signers or authorized_keys")
	}
	signer := sshSigner{key: key}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		value = strings.Trim(value, `"`)
		switch strings.ToLower(name) {
		case "cert-authority":
			err = errors.New("cert-authority is not supported: list each key")
		case "namespaces":
			signer.otherUse = !matchesPatterns(sshNamespace, value)
		case "valid-after":
			signer.validAfter, err = parseSSHTime(value)
		case "valid-before", "expiry-time":
			signer.validBefore, err = parseSSHTime(value)
		}
		if err != nil {
			return sshSigner{}, err
		}
	}
	return signer, nil
}

// matchesPatterns applies an OpenSSH pattern list, in which a match on a "!" pattern refuses.
func matchesPatterns(name, list string) bool {
	found := false
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		matches, _ := path.Match(pattern, name)
		if matches && negated {
			return false
		}
		found = found || matches
	}
	return found
}

func parseSSHTime(value string) (time.Time, error) {
	zone := time.Local
	digits, utc := strings.CutSuffix(value, "Z")
	if utc {
		zone = time.UTC
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if t, err := time.ParseInLocation(layout, digits, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("the time %q is not YYYYMMDD[HHMM[SS]][Z]", value)
}
