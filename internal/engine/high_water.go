package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
)

// highWater is how far the journal is known to have come. A journal cannot tell by itself that it is
// an old copy. So its epoch and sequence are also pushed to a second branch, which a restore of the
// status branch leaves as it is, and each epoch has a tag.
type highWater struct {
	o *Options
	// refs is the remote's latest listing, with what we have pushed since.
	refs map[string]string
	mark mark
}

// MarkSuffix makes the second branch's name of the status branch's.
const MarkSuffix = ".mark"

const markFile = "mark.json"

// mark is the file on that branch.
type mark struct {
	Epoch    int `json:"epoch"`
	Sequence int `json:"sequence"`
	commit   string
}

func (h *highWater) markRef() string { return branchRef(h.o.StatusBranch + MarkSuffix) }

// read brings the mark up to the latest listing of refs.
func (h *highWater) read(ctx context.Context) error {
	commit := h.refs[h.markRef()]
	if commit == "" || commit == h.mark.commit {
		h.mark.commit = commit
		return nil
	}
	if err := h.o.Repo.FetchTip(ctx, commit); err != nil {
		return err
	}
	tree, err := h.o.Repo.Tree(commit)
	if err != nil {
		return err
	}
	var stored mark
	data, err := fs.ReadFile(tree, markFile)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return fmt.Errorf("the branch %s is damaged, and can be deleted: %w", h.o.StatusBranch+MarkSuffix, err)
	}
	// What this process has seen counts even if the branch goes back too.
	h.mark = mark{max(stored.Epoch, h.mark.Epoch), max(stored.Sequence, h.mark.Sequence), commit}
	return nil
}

// pushMark follows each push of the journal that has advanced its sequence.
func (h *highWater) pushMark(ctx context.Context, site journal.Site) error {
	if err := h.read(ctx); err != nil || site.Sequence == 0 || site.Sequence <= h.mark.Sequence && h.mark.commit != "" {
		return err
	}
	next := mark{Epoch: site.Epoch, Sequence: site.Sequence}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	next.commit, err = h.o.Repo.Commit(gitrepo.Commit{
		Parent: h.mark.commit, Files: map[string][]byte{markFile: append(data, '\n')}, Time: h.o.Now(),
		Message: fmt.Sprintf("Mark journal %d.%d\n\nLeave this branch alone when you restore %s: it shows that the journal went back.", site.Epoch, site.Sequence, h.o.StatusBranch),
	})
	if err == nil {
		err = h.o.Repo.Push(ctx, h.markRef(), h.mark.commit, next.commit)
	}
	if errors.Is(err, gitrepo.ErrRejected) {
		return errJournalMoved
	} else if err != nil {
		return fmt.Errorf("push %s: %w", h.o.StatusBranch+MarkSuffix, err)
	}
	h.mark, h.refs[h.markRef()] = next, next.commit
	return nil
}

// confirmRefs returns gitrepo.ErrMoved if a journal only looks old because another agent pushed
// while the refs were being listed.
func (h *highWater) confirmRefs(ctx context.Context, stored *journal.Journal, commit string) error {
	if stored != nil && stored.Site.Sequence >= h.mark.Sequence && stored.Site.Epoch >= h.epoch() || h.epoch() == 0 {
		return nil
	}
	refs, err := h.o.Repo.Refs(ctx)
	if err == nil && refs[branchRef(h.o.StatusBranch)] != commit {
		return gitrepo.ErrMoved
	}
	return err
}

func (h *highWater) tagPrefix() string { return "refs/tags/" + h.o.StatusBranch + "-epoch-" }

// epoch is the latest of which Git has a mark or a tag.
func (h *highWater) epoch() int {
	last := h.mark.Epoch
	for ref := range h.refs {
		if number, ok := strings.CutPrefix(ref, h.tagPrefix()); ok {
			epoch, _ := strconv.Atoi(number)
			last = max(last, epoch)
		}
	}
	return last
}

// push raises the mark to a journal that has been pushed, and tags its epoch. The tag names a
// commit of its own, so that it holds none of the branch's history.
func (h *highWater) push(ctx context.Context, site journal.Site) error {
	if err := h.pushMark(ctx, site); err != nil {
		return err
	}
	tag := h.tagPrefix() + strconv.Itoa(site.Epoch)
	if h.refs[tag] != "" {
		return nil
	}
	note := "This tag shows that the site " + h.o.Policy.Site + " has had a journal. Keep it: if the status branch is lost,\n" +
		"metalsync then knows that the hosts are not new, and that old grants are void.\n"
	commit, err := h.o.Repo.Commit(gitrepo.Commit{Files: map[string][]byte{"README.md": []byte(note)}, Message: "Mark the start of a journal", Time: h.o.Now()})
	if err == nil {
		err = h.o.Repo.Push(ctx, tag, "", commit)
	}
	if err != nil && !errors.Is(err, gitrepo.ErrRejected) {
		return fmt.Errorf("push %s: %w", tag, err)
	}
	h.refs[tag] = commit
	return nil
}
