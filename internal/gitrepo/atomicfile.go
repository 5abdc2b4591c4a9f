package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	temporaryPrefix = "tmp_"
	lockPoll        = 5 * time.Millisecond
	// markSuffix names a hard link to a lock file, which shows that the lock is ours. Git takes no
	// name that ends so for a ref.
	markSuffix = ".lock"
)

var errLocked = errors.New("another program holds a lock")

// replaceFile writes a file whole or not at all, in a directory that exists.
func replaceFile(name string, mode os.FileMode, write func(io.Writer) error) error {
	temporary, err := writeTemporary(name, mode, write)
	if err != nil {
		return err
	}
	if err = os.Rename(temporary, name); err != nil {
		os.Remove(temporary)
	}
	return err
}

// writeTemporary writes a file beside the named one, and returns its path. It leaves none after an error.
func writeTemporary(name string, mode os.FileMode, write func(io.Writer) error) (string, error) {
	f, err := os.CreateTemp(filepath.Dir(name), temporaryPrefix+filepath.Base(name))
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriter(f)
	if err = errors.Join(f.Chmod(mode), write(buffered), buffered.Flush(), f.Sync(), f.Close()); err != nil {
		os.Remove(f.Name())
		return "", err
	}
	return f.Name(), nil
}

func writeAndClose(f *os.File, content []byte) error {
	_, err := f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}

// rewriteLocked replaces a file as Git does, through FILE.lock. Nil content deletes it.
func rewriteLocked(ctx context.Context, file string, next func() ([]byte, error)) error {
	lock, err := createLock(ctx, file+".lock")
	if err != nil {
		return err
	}
	defer os.Remove(lock.Name() + markSuffix)
	content, err := next()
	err = errors.Join(err, writeAndClose(lock, content))
	switch {
	case err != nil:
	case content == nil:
		if err = os.Remove(file); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	default:
		removeEmptyDirs(file)
		if err = os.Rename(lock.Name(), file); err == nil {
			syncDir(filepath.Dir(file))
			return nil
		}
	}
	os.Remove(lock.Name())
	return err
}

// createLock waits for another program's lock, however old. The caller holds metalsync.lock, so a
// lock with our mark is a dead agent's.
func createLock(ctx context.Context, name string) (*os.File, error) {
	mark := name + markSuffix
	if marked, err := os.Stat(mark); err == nil {
		if held, err := os.Stat(name); err == nil && os.SameFile(held, marked) {
			os.Remove(name)
		}
		os.Remove(mark)
	}
	for {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return nil, err
		}
		lock, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			_ = os.Link(name, mark) // without hard links, a person clears up after a crash
		}
		if !errors.Is(err, fs.ErrExist) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: remove %s if no git is running there: %w", errLocked, name, context.Cause(ctx))
		case <-time.After(lockPoll):
		}
	}
}

// removeEmptyDirs clears away what deleted refs left where a new one is to go.
func removeEmptyDirs(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return
	}
	for _, e := range entries {
		removeEmptyDirs(filepath.Join(dir, e.Name()))
	}
	os.Remove(dir)
}

// syncDir makes a rename survive a power cut, where the file system can.
func syncDir(dir string) {
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync()
		f.Close()
	}
}
