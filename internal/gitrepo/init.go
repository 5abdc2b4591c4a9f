package gitrepo

import (
	"context"
	"fmt"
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

// InitWorkTree clones one branch of a local repository, for a person to use with git.
func InitWorkTree(dir, remote, branch string) error {
	if err := initWorkTree(dir, remote, plumbing.NewBranchReferenceName(branch)); err != nil {
		return fmt.Errorf("cloning %s into %s: %w", remote, dir, err)
	}
	return nil
}

func initWorkTree(dir, remote string, branch plumbing.ReferenceName) error {
	remote, err := filepath.Abs(remote)
	if err != nil {
		return err
	}
	ctx := context.Background()
	origin := newRepo(&localRemote{path: remote}, remote)
	refs, err := origin.Refs(ctx)
	if err != nil {
		return err
	}
	clone, err := initTracking(dir, remote, branch)
	tip := refs[branch.String()]
	if err != nil || tip == "" {
		return err
	}

	if err := origin.Fetch(ctx, tip); err != nil {
		return err
	}
	origin.remote = &localRemote{path: dir}
	if err := origin.Push(ctx, "refs/remotes/origin/"+branch.Short(), "", tip); err != nil {
		return err
	}
	if err := clone.Storer.SetReference(plumbing.NewHashReference(branch, plumbing.NewHash(tip))); err != nil {
		return err
	}
	files, err := clone.Worktree()
	if err != nil {
		return err
	}
	return files.Reset(&git.ResetOptions{Mode: git.HardReset, Commit: plumbing.NewHash(tip)})
}

func initTracking(dir, remote string, branch plumbing.ReferenceName) (*git.Repository, error) {
	clone, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: branch}})
	if err != nil {
		return nil, err
	}
	if _, err := clone.CreateRemote(&config.RemoteConfig{Name: "origin", URLs: []string{remote}}); err != nil {
		return nil, err
	}
	return clone, clone.CreateBranch(&config.Branch{Name: branch.Short(), Remote: "origin", Merge: branch})
}
