package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/metalsync/metalsync/internal/textfile"
)

const ageArmour = armor.Header

// ageSource has one file for a whole secret. With a file for each key, anyone who can commit could
// copy a password's file to a name that is sent to a host as user data.
type ageSource struct {
	mu         sync.Mutex // guards repo
	repo       fs.FS
	dir        string
	identities func() ([]age.Identity, error)
}

func newAgeSource(repo fs.FS, dir, identityFile string) *ageSource {
	return &ageSource{repo: repo, dir: dir, identities: sync.OnceValues(func() ([]age.Identity, error) {
		return readIdentities(identityFile)
	})}
}

func readIdentities(file string) ([]age.Identity, error) {
	data, err := readFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the age identity: %w", err)
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(textfile.Unindent(data))); err == nil {
		return identities, nil
	}
	// The library's message may quote part of a key.
	return nil, fmt.Errorf("%s is not an age identity file: expected lines that start with AGE-SECRET-KEY-, as age-keygen writes", file)
}

func (a *ageSource) place(ref reference) string { return path.Join(a.dir, ref.String()+".age") }

func (a *ageSource) read(_ context.Context, ref reference, keys []string) (fields, error) {
	name := a.place(ref)
	sealed, err := a.readFile(name)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	plain, err := a.decrypt(name, sealed)
	if err != nil {
		return nil, err
	}
	found, err := parseDocument(plain, keys)
	if err != nil {
		return nil, fmt.Errorf("%s, once decrypted: %w", name, err)
	}
	return found, nil
}

func (a *ageSource) readFile(name string) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	file, err := a.repo.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAll(file, name)
}

func (a *ageSource) decrypt(name string, sealed []byte) ([]byte, error) {
	identities, err := a.identities()
	if err != nil {
		return nil, err
	}
	var in io.Reader = bytes.NewReader(sealed)
	if text := textfile.Unindent(sealed); bytes.HasPrefix(bytes.TrimSpace(text), []byte(ageArmour)) {
		in = armor.NewReader(bytes.NewReader(text))
	}
	out, err := age.Decrypt(in, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, fmt.Errorf("%s is not encrypted to the agent's age identity", name)
	}
	if err == nil {
		if plain, err := io.ReadAll(out); err == nil {
			return plain, nil
		}
	}
	// The library would quote the first line of a file that was never encrypted.
	return nil, fmt.Errorf("%s is damaged or is not an age file; encrypt it again with age --armor", name)
}
