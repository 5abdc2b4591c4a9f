package convert

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// File is one file to write, with its slash-separated path.
type File struct {
	Path string
	Data []byte
}

// WriteSecrets writes <credentialsName>/username and /password under dir, for the owner alone.
// If any of them exists with another value, it writes nothing.
func (r *Result) WriteSecrets(dir string) error {
	var files []File
	for _, name := range slices.Sorted(maps.Keys(*r.logins)) {
		login := (*r.logins)[name]
		files = append(files,
			File{Path: name + "/username", Data: []byte(login.username)},
			File{Path: name + "/password", Data: []byte(login.password)})
	}
	return writeNew(dir, files, 0o600)
}

// Write puts the files under dir. If any of them exists with other contents, it writes nothing.
func (i *Imported) Write(dir string) error { return writeNew(dir, i.Files, 0o644) }

func writeNew(dir string, files []File, mode fs.FileMode) error {
	dirMode := mode | mode&0o444>>2 // whoever may read may search
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	// The root keeps a symbolic link from leading a password elsewhere.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var missing []File
	for _, file := range files {
		switch old, err := root.ReadFile(file.Path); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, file)
		case err != nil:
			return fmt.Errorf("in %s: %w", dir, err)
		case !bytes.Equal(bytes.TrimRight(old, "\r\n"), bytes.TrimRight(file.Data, "\r\n")):
			return fmt.Errorf("%s exists with other contents, so nothing was written; remove it, or choose another directory", filepath.Join(dir, file.Path))
		}
	}
	for _, file := range missing {
		if err := root.MkdirAll(path.Dir(file.Path), dirMode); err != nil {
			return fmt.Errorf("in %s: %w", dir, err)
		}
		if err := create(root, file, mode); err != nil {
			return fmt.Errorf("in %s: %w", dir, err)
		}
	}
	return nil
}

func create(root *os.Root, file File, mode fs.FileMode) error {
	f, err := root.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(file.Data)
	if err = errors.Join(err, f.Close()); err != nil {
		// Half a password would later pass for a whole one.
		return errors.Join(err, root.Remove(file.Path))
	}
	return nil
}
