package pass

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
)

// A journal cannot tell by itself that it is an old copy. So its epoch and sequence are also pushed
// to a second branch, which a restore of the status branch leaves as it is.

// MarkSuffix makes that branch's name of the status branch's.
const MarkSuffix = ".mark"

const markFile = "mark.json"

// mark is how far the journal is known to have come.
type mark struct {
	Epoch    int `json:"epoch"`
	Sequence int `json:"sequence"`
	commit   string
}

func (e *Engine) markRef() string { return branchRef(e.o.StatusBranch + MarkSuffix) }

// readMark brings e.mark up to the latest listing of refs.
func (e *Engine) readMark(ctx context.Context) error {
	commit := e.source.refs[e.markRef()]
	if commit == "" || commit == e.mark.commit {
		e.mark.commit = commit
		return nil
	}
	if err := e.o.Repo.FetchTip(ctx, commit); err != nil {
		return err
	}
	tree, err := e.o.Repo.Tree(commit)
	if err != nil {
		return err
	}
	var read mark
	data, err := fs.ReadFile(tree, markFile)
	if err == nil {
		err = json.Unmarshal(data, &read)
	}
	if err != nil {
		return fmt.Errorf("the branch %s is damaged, and can be deleted: %w", e.o.StatusBranch+MarkSuffix, err)
	}
	// What this process has seen counts even if the branch goes back too.
	e.mark = mark{max(read.Epoch, e.mark.Epoch), max(read.Sequence, e.mark.Sequence), commit}
	return nil
}

// pushMark follows each push of the journal that has advanced its sequence.
func (e *Engine) pushMark(ctx context.Context) error {
	site := e.ledger.stored.Site
	if err := e.readMark(ctx); err != nil || site.Sequence == 0 || site.Sequence <= e.mark.Sequence && e.mark.commit != "" {
		return err
	}
	next := mark{Epoch: site.Epoch, Sequence: site.Sequence}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	next.commit, err = e.o.Repo.Commit(gitrepo.Commit{
		Parent: e.mark.commit, Files: map[string][]byte{markFile: append(data, '\n')}, Time: e.o.Now(),
		Message: fmt.Sprintf("Mark journal %d.%d\n\nLeave this branch alone when you restore %s: it shows that the journal went back.", site.Epoch, site.Sequence, e.o.StatusBranch),
	})
	if err == nil {
		err = e.o.Repo.Push(ctx, e.markRef(), e.mark.commit, next.commit)
	}
	if errors.Is(err, gitrepo.ErrRejected) {
		return errJournalMoved
	} else if err != nil {
		return fmt.Errorf("push %s: %w", e.o.StatusBranch+MarkSuffix, err)
	}
	e.mark, e.source.refs[e.markRef()] = next, next.commit
	return nil
}

// confirmRefs returns gitrepo.ErrMoved if a journal only looks old because another agent pushed
// while the refs were being listed.
func (e *Engine) confirmRefs(ctx context.Context, stored *journal.Journal, commit string) error {
	if stored != nil && stored.Site.Sequence >= e.mark.Sequence && stored.Site.Epoch >= e.markedEpoch() || e.markedEpoch() == 0 {
		return nil
	}
	refs, err := e.o.Repo.Refs(ctx)
	if err == nil && refs[branchRef(e.o.StatusBranch)] != commit {
		return gitrepo.ErrMoved
	}
	return err
}

// whyUntrusted says why a stored journal cannot be gone on with, or is empty.
func (e *Engine) whyUntrusted(stored *journal.Journal) string {
	switch {
	case stored.Incomplete:
		return "had a part missing or altered"
	case stored.Site.Sequence < e.mark.Sequence || stored.Site.Epoch < e.lastEpoch():
		return "had gone back in time"
	}
	return ""
}

// renewEpoch voids every grant, and keeps of a journal only what cannot lead to a loss.
func (e *Engine) renewEpoch(j *journal.Journal, why string) {
	j.Site.Epoch = max(j.Site.Epoch, e.lastEpoch()) + 1
	j.Site.Rebuilt, j.Site.RebuiltAt, j.Incomplete = why, e.source.commit, false
	for key, record := range j.Records {
		j.Records[key] = plan.Rewound(record)
	}
	e.o.Log.Warn("the journal "+why+": older grants are void", "branch", e.o.StatusBranch)
}
