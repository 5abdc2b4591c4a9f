package secrets

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// ForTemplate returns a value that a template names, and its version. A template chooses its own
// key, so this keeps from it what no field of a config drive can name: a login, a pull secret, and
// the agent's own tokens and keys. One line of text loses its line ending, which is the editor's.
func (v *View) ForTemplate(ctx context.Context, namespace, name, key string) (Value, string, error) {
	ref := reference{namespace, name}
	answer, err := v.templated.get(ctx, dataRequest{ref, key}, func() (versioned, error) {
		if err := v.refuseToTemplate(ctx, ref, key); err != nil {
			return versioned{}, err
		}
		value, version, err := v.Data(ctx, namespace, name, key)
		if line, ended := strings.CutSuffix(value.Reveal(), "\n"); ended && !strings.Contains(line, "\n") && utf8.ValidString(line) {
			value = newValue(strings.TrimSuffix(line, "\r"))
		}
		return versioned{value, version}, err
	})
	return answer.value, answer.version, err
}

func (v *View) refuseToTemplate(ctx context.Context, ref reference, key string) error {
	if err := ref.check(); err != nil {
		return err
	}
	// The environment, and some file systems, take other spellings for the same key.
	switch strings.ToLower(noPunctuation.Replace(key)) {
	case "dockerconfigjson", "dockercfg":
		return fmt.Errorf("secret %s: no template may read a pull secret", ref)
	case "username", "password":
		found, _, err := v.find(ctx, ref, []string{key, "username", "password"})
		if err != nil {
			return err
		}
		if found.first([]string{"username"}) != "" && found.first([]string{"password"}) != "" {
			return fmt.Errorf("secret %s: it has a username and a password, so it may be a BMC's login, which no template may read; store the value under another key", ref)
		}
	}
	if dir := v.store.options.Dir; dir != "" {
		for _, namespace := range []string{ref.namespace, ""} {
			if v.store.isOwnFile(filepath.Join(dir, namespace, ref.name, key)) {
				return fmt.Errorf("secret %s: the key %s is a file of the agent's configuration, which no template may read", ref, key)
			}
		}
	}
	return nil
}

// isOwnFile also knows a file through a link.
func (s *Store) isOwnFile(path string) bool {
	file, err := os.Stat(path)
	if err != nil {
		return false
	}
	for _, own := range s.options.OwnFiles {
		if other, err := os.Stat(own); err == nil && os.SameFile(file, other) {
			return true
		}
	}
	return false
}
