package gitrepo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
)

// InitBare makes an empty bare repository whose default branch is the one given.
func InitBare(dir, branch string) error {
	options := git.PlainInitOptions{Bare: true}
	options.DefaultBranch = plumbing.NewBranchReferenceName(branch)
	if _, err := git.PlainInitWithOptions(dir, &options); err != nil {
		return fmt.Errorf("making a repository in %s: %w", dir, err)
	}
	return nil
}

// InitWorkTree clones one branch of a local, bare repository, for a person to use with git.
func InitWorkTree(dir, remote, branch string) error {
	if err := initWorkTree(dir, remote, plumbing.NewBranchReferenceName(branch)); err != nil {
		return fmt.Errorf("cloning %s into %s: %w", remote, dir, err)
	}
	return nil
}

// initWorkTree copies the objects itself, because go-git clones a local path with the git binary.
func initWorkTree(dir, remote string, branch plumbing.ReferenceName) error {
	remote, err := filepath.Abs(remote)
	if err != nil {
		return err
	}
	origin, err := git.PlainOpen(remote)
	if err != nil {
		return err
	}
	tip, err := origin.Reference(branch, true)
	if err != nil {
		return err
	}
	clone, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: branch}})
	if err != nil {
		return err
	}
	_, remoteErr := clone.CreateRemote(&config.RemoteConfig{Name: "origin", URLs: []string{remote}})
	files, filesErr := clone.Worktree()
	err = errors.Join(remoteErr, filesErr,
		os.CopyFS(filepath.Join(dir, git.GitDirName, "objects"), os.DirFS(filepath.Join(remote, "objects"))),
		clone.CreateBranch(&config.Branch{Name: branch.Short(), Remote: "origin", Merge: branch}),
		clone.Storer.SetReference(tip),
		clone.Storer.SetReference(plumbing.NewHashReference(plumbing.NewRemoteReferenceName("origin", branch.Short()), tip.Hash())))
	if err != nil {
		return err
	}
	return files.Reset(&git.ResetOptions{Mode: git.HardReset, Commit: tip.Hash()})
}
