package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/metalsync/metalsync/internal/pass"
)

// localInventory opens a directory so that its files have the paths that they have in Git, and
// a kustomization reaches its bases. The top of a clone means the clone's git.path.
func localInventory(dir, gitPath string) (*pass.Local, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return nil, fmt.Errorf("read the inventory: %w", err)
	}
	top := absolute
	for !exists(filepath.Join(top, ".git")) {
		if top == filepath.Dir(top) {
			// It is no clone, so it is the whole inventory.
			if top = absolute; !isDir(top) {
				top = filepath.Dir(top)
			}
			break
		}
		top = filepath.Dir(top)
	}
	inner, err := filepath.Rel(top, absolute)
	if err != nil {
		return nil, err
	}
	if inner == "." && gitPath != "" && isDir(filepath.Join(top, gitPath)) {
		inner = gitPath
	}
	return &pass.Local{Files: os.DirFS(top), Path: filepath.ToSlash(inner)}, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
