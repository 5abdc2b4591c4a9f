package review

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
)

// sealTrailer starts the last line of our commits, which has a digest of the files that they
// change. A commit that a person has amended keeps the line, but no longer fits it.
const sealTrailer = "Metalsync-Content: "

// branches fetches commits, and keeps the branches that the reviewer writes.
type branches struct{ o *Options }

// branch is one of those that the reviewer writes.
type branch struct {
	name string
	// tip is empty if there is no such branch.
	tip string
	// seal is that of the tip, unless it is foreign: not a commit of ours as we made it.
	seal    string
	foreign bool
}

func branchRef(name string) string { return "refs/heads/" + name }

func seal(files map[string][]byte) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(sum, "%q %d %s", name, len(files[name]), files[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

func (bs *branches) read(ctx context.Context, name string) (branch, error) {
	refs, err := bs.o.Repo.Refs(ctx)
	b := branch{name: name, tip: refs[branchRef(name)]}
	if err != nil || b.tip == "" {
		return b, err
	}
	if err := bs.o.Repo.Fetch(ctx, b.tip); err != nil {
		return b, err
	}
	entry, before, after, err := bs.change(b.tip)
	if err != nil {
		return b, err
	}
	_, claimed, sealed := strings.Cut(entry.Message, "\n"+sealTrailer)
	if !sealed {
		b.foreign = true
		return b, nil
	}
	files := map[string][]byte{}
	for _, file := range gitrepo.ChangedFiles(before, after, ownLimits.files) {
		// What is missing or is no file reads as empty, and so breaks the seal.
		files[file], _ = after.ReadFile(file)
	}
	b.seal = seal(files)
	b.foreign = b.seal != claimed
	return b, nil
}

// change returns a commit with the files of its first parent, which are nil if it has none, and its own.
func (bs *branches) change(commit string) (entry gitrepo.Entry, before, after *gitrepo.Tree, err error) {
	for entry, err = range bs.o.Repo.Log(commit) {
		break
	}
	if err == nil && entry.Parent != "" {
		before, err = bs.o.Repo.Tree(entry.Parent)
	}
	if err == nil {
		after, err = bs.o.Repo.Tree(commit)
	}
	return entry, before, after, err
}

// write makes a branch one commit that changes these files of parent, unless it has them already.
// Every file must differ from the parent's. It fails if the branch has moved since it was read.
func (bs *branches) write(ctx context.Context, b branch, parent string, files map[string][]byte, subject string) error {
	sealed := seal(files)
	if !b.foreign && b.seal == sealed {
		return nil
	}
	message := subject + "\n\n" + sealTrailer + sealed
	commit, err := bs.o.Repo.Commit(gitrepo.Commit{Parent: parent, Files: files, Message: message, Time: bs.o.Now()})
	if err != nil {
		return err
	}
	return bs.push(ctx, b, commit)
}

// remove deletes a branch, unless it has a person's commits.
func (bs *branches) remove(ctx context.Context, b branch) error {
	if b.tip == "" || b.foreign {
		return nil
	}
	return bs.push(ctx, b, "")
}

func (bs *branches) push(ctx context.Context, b branch, commit string) error {
	if b.name == bs.o.Branch {
		return fmt.Errorf("%s is the inventory branch, and is never pushed to: choose another git.statusBranch", b.name)
	}
	return bs.o.Repo.Push(ctx, branchRef(b.name), b.tip, commit)
}

// planBranch holds the whole text of a pull request's comment. It has one commit, which is replaced.
func (bs *branches) planBranch(number int) string {
	return fmt.Sprintf("%s-plan-%d", bs.o.StatusBranch, number)
}

func (bs *branches) pushPlan(ctx context.Context, number int, text string) error {
	b, err := bs.read(ctx, bs.planBranch(number))
	if err != nil {
		return err
	}
	if b.foreign {
		return fmt.Errorf("the branch %s has a person's commits, so the whole plan is not pushed there", b.name)
	}
	// The number is not written as a reference, or the forge would note each push on the pull request.
	return bs.write(ctx, b, "", map[string][]byte{planFile: []byte(text + "\n")}, fmt.Sprint("The whole plan of pull request ", number))
}

func (bs *branches) dropPlan(ctx context.Context, number int) error {
	b, err := bs.read(ctx, bs.planBranch(number))
	if err != nil {
		return err
	}
	return bs.remove(ctx, b)
}

// fetchBase gets the history of an inventory commit, which the branch may have moved on from.
func (bs *branches) fetchBase(ctx context.Context, commit string) error {
	err := bs.o.Repo.Fetch(ctx, commit)
	if !errors.Is(err, gitrepo.ErrMoved) {
		return err
	}
	refs, err := bs.o.Repo.Refs(ctx)
	if err != nil {
		return err
	}
	return bs.o.Repo.Fetch(ctx, refs[branchRef(bs.o.Branch)])
}
