package discovery

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
)

// LoginFile keeps the refused logins of a command, which does not write to the journal. Each is
// appended as it happens, so that a run which is interrupted forgets none.
type LoginFile struct {
	path string

	mu     sync.Mutex
	counts map[string]journal.Logins
	err    error
}

// loginLine has no failures after a login that was accepted.
type loginLine struct {
	Account string `json:"account"`
	journal.Logins
}

// OpenLoginFile reads a file, which need not exist, and raises counts to those that it holds.
func OpenLoginFile(path string, counts map[string]journal.Logins) (*LoginFile, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	kept := map[string]journal.Logins{}
	for text := range bytes.Lines(data) {
		// A line that a full disk cut short spoils no other.
		if line := (loginLine{}); json.Unmarshal(text, &line) == nil {
			kept[line.Account] = line.Logins
		}
	}
	for key, ours := range kept {
		theirs := counts[key]
		sameSecret := ours.For == theirs.For
		if ours.Failures > 0 && (sameSecret && ours.Failures > theirs.Failures || !sameSecret && !ours.Last.Before(theirs.Last)) {
			counts[key] = ours
		}
	}
	return &LoginFile{path: path, counts: maps.Clone(counts)}, nil
}

// Count is for Options.OnLogin.
func (f *LoginFile) Count(account plan.Account, failure *redfish.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	line := loginLine{Account: account.Key}
	if failure != nil {
		line.Logins = account.Refused(f.counts[account.Key], failure.Logins, time.Now())
		line.Said, line.Refusal = failure.Said, failure.Refusal
	}
	f.counts[account.Key] = line.Logins
	if err := f.append(line); f.err == nil {
		f.err = err
	}
}

func (f *LoginFile) append(line loginLine) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(line), file.Close())
}

// Err is the first failure to write.
func (f *LoginFile) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}
