package secrets

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// directorySource follows symbolic links: Kubernetes mounts are made of them, and only the
// operator can make one.
type directorySource string

func (d directorySource) place(ref reference) string {
	return filepath.Join(string(d), ref.namespace, ref.name)
}

func (d directorySource) read(_ context.Context, ref reference, keys []string) (fields, error) {
	found := fields{}
	for _, key := range keys {
		data, err := readFile(filepath.Join(d.place(ref), key))
		switch {
		case err == nil:
			found[key] = data
		case !isAbsent(err):
			return nil, err
		}
	}
	return found, nil
}

// isAbsent includes a name that is a plain file, such as a token kept in the same directory.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// environmentSource is the prefix, with its underscore.
type environmentSource string

func (e environmentSource) place(ref reference) string { return "$" + e.stem(ref) + "*" }

func (e environmentSource) stem(ref reference) string {
	return string(e) + strings.ToUpper(underscores.Replace(ref.String())) + "_"
}

var (
	underscores = strings.NewReplacer("/", "__", "-", "_", ".", "_", "~", "_")
	// A key has no underscore, so no name and key can spell the variable of another key.
	noPunctuation = strings.NewReplacer("-", "", ".", "", "_", "")
)

func (e environmentSource) read(_ context.Context, ref reference, keys []string) (fields, error) {
	found := fields{}
	for _, key := range keys {
		if value, ok := os.LookupEnv(e.stem(ref) + strings.ToUpper(noPunctuation.Replace(key))); ok {
			found[key] = []byte(value)
		}
	}
	return found, nil
}
