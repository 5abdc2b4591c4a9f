package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/metalsync/metalsync/internal/engine"
)

// localInventory opens a directory so that its files have the paths that they have in Git, and
// a kustomization reaches its bases. The top of a clone means the clone's git.path.
func localInventory(dir, gitPath string) (local *engine.Local, top string, err error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the inventory: %w", err)
	}
	top = topOf(absolute)
	inner, err := filepath.Rel(top, absolute)
	if err != nil {
		return nil, "", err
	}
	if inner == "." && gitPath != "" && isDir(filepath.Join(top, gitPath)) {
		inner = gitPath
	}
	return &engine.Local{Files: os.DirFS(top), Path: filepath.ToSlash(inner)}, top, nil
}

// topOf returns the top of the clone that holds a path. Outside any clone, the path is the whole
// inventory, or a file of it.
func topOf(path string) string {
	for dir := path; ; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if isDir(path) {
		return path
	}
	return filepath.Dir(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
