package secrets

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"sync"
)

const (
	// versionRounds is as many as a first plan of 10,000 different passwords can afford. Changing
	// it, or the salt, changes every version and so sends every password to Ironic again.
	versionRounds = 1024
	versionBytes  = 4
	minKeyBytes   = 16
)

// versions names values in a way that may be published.
type versions struct {
	site string
	key  []byte
	seed maphash.Seed

	mu     sync.Mutex
	bySalt map[string]derived
}

type derived struct {
	fingerprint uint64
	version     string
}

func newVersions(site, keyFile string) (*versions, error) {
	v := &versions{site: site, seed: maphash.MakeSeed(), bySalt: map[string]derived{}}
	if keyFile == "" {
		return v, nil
	}
	key, err := readFile(keyFile)
	if err != nil {
		return nil, fmt.Errorf("read the version key: %w", err)
	}
	v.key = bytes.TrimSpace(withoutMark(key))
	if len(v.key) < minKeyBytes {
		return nil, fmt.Errorf("the version key %s must have at least %d bytes; make one with: openssl rand -hex 32", keyFile, minKeyBytes)
	}
	return v, nil
}

func (v *versions) of(ref reference, purpose, value string) (string, error) {
	salt := "metalsync\x00" + v.site + "\x00" + ref.String() + "\x00" + purpose + "\x00"
	if v.key != nil {
		mac := hmac.New(sha256.New, v.key)
		mac.Write([]byte(salt + value))
		return hex.EncodeToString(mac.Sum(nil)[:versionBytes]), nil
	}
	fingerprint := maphash.String(v.seed, value)
	v.mu.Lock()
	known, ok := v.bySalt[salt]
	v.mu.Unlock()
	if ok && known.fingerprint == fingerprint {
		return known.version, nil
	}
	// HMAC pads its key with zeros, so without a last byte "a" and "a\x00" would be one value.
	sum, err := pbkdf2.Key(sha256.New, value+"\n", []byte(salt), versionRounds, sha256.Size)
	if err != nil {
		return "", fmt.Errorf("derive the version of secret %s: %w", ref, err)
	}
	version := hex.EncodeToString(sum[:versionBytes])
	v.mu.Lock()
	defer v.mu.Unlock()
	v.bySalt[salt] = derived{fingerprint, version}
	return version, nil
}
