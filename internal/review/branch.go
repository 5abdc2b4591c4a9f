package review

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
)

// sealTrailer starts the last line of our commits, which has a digest of the files that they
// change. A commit that a person has amended keeps the line, but no longer fits it.
const sealTrailer = "Metalsync-Content: "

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

func (r *Reviewer) readBranch(ctx context.Context, name string) (branch, error) {
	refs, err := r.o.Repo.Refs(ctx)
	b := branch{name: name, tip: refs[branchRef(name)]}
	if err != nil || b.tip == "" {
		return b, err
	}
	if err := r.o.Repo.Fetch(ctx, b.tip); err != nil {
		return b, err
	}
	entry, before, after, err := r.change(b.tip)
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
func (r *Reviewer) change(commit string) (entry gitrepo.Entry, before, after *gitrepo.Tree, err error) {
	for entry, err = range r.o.Repo.Log(commit) {
		break
	}
	if err == nil && entry.Parent != "" {
		before, err = r.o.Repo.Tree(entry.Parent)
	}
	if err == nil {
		after, err = r.o.Repo.Tree(commit)
	}
	return entry, before, after, err
}

// write makes a branch one commit that changes these files of parent, unless it has them already.
// Every file must differ from the parent's. It fails if the branch has moved since it was read.
func (r *Reviewer) write(ctx context.Context, b branch, parent string, files map[string][]byte, subject string) error {
	sealed := seal(files)
	if !b.foreign && b.seal == sealed {
		return nil
	}
	message := subject + "\n\n" + sealTrailer + sealed
	commit, err := r.o.Repo.Commit(gitrepo.Commit{Parent: parent, Files: files, Message: message, Time: r.o.Now()})
	if err != nil {
		return err
	}
	return r.push(ctx, b, commit)
}

// remove deletes a branch, unless it has a person's commits.
func (r *Reviewer) remove(ctx context.Context, b branch) error {
	if b.tip == "" || b.foreign {
		return nil
	}
	return r.push(ctx, b, "")
}

func (r *Reviewer) push(ctx context.Context, b branch, commit string) error {
	if b.name == r.o.Branch {
		return fmt.Errorf("%s is the inventory branch, and is never pushed to: choose another git.statusBranch", b.name)
	}
	return r.o.Repo.Push(ctx, branchRef(b.name), b.tip, commit)
}
