package pass

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
)

func (e *Engine) markerPrefix() string { return "refs/tags/" + e.o.StatusBranch + "-epoch-" }

// markedEpoch is that of the latest journal of which Git has a mark or a marker.
func (e *Engine) markedEpoch() int {
	last := e.mark.Epoch
	for ref := range e.source.refs {
		if number, ok := strings.CutPrefix(ref, e.markerPrefix()); ok {
			epoch, _ := strconv.Atoi(number)
			last = max(last, epoch)
		}
	}
	return last
}

// lastEpoch also counts the nodes' tags.
func (e *Engine) lastEpoch() int {
	last := e.markedEpoch()
	for _, node := range e.nodes.byUUID {
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Site == e.o.Policy.Site && e.ownRepository(tag.Repository) {
			last = max(last, tag.Epoch)
		}
	}
	return last
}

// pushMarker sees to the mark, and leaves a tag that outlives the status branch. The tag names a
// commit of its own, so that it holds none of the branch's history.
func (e *Engine) pushMarker(ctx context.Context) error {
	if err := e.pushMark(ctx); err != nil {
		return err
	}
	marker := e.markerPrefix() + strconv.Itoa(e.ledger.stored.Site.Epoch)
	if e.source.refs[marker] != "" {
		return nil
	}
	note := "This tag shows that the site " + e.o.Policy.Site + " has had a journal. Keep it: if the status branch is lost,\n" +
		"metalsync then knows that the hosts are not new, and that old grants are void.\n"
	commit, err := e.o.Repo.Commit(gitrepo.Commit{Files: map[string][]byte{"README.md": []byte(note)}, Message: "Mark the start of a journal", Time: e.o.Now()})
	if err == nil {
		err = e.o.Repo.Push(ctx, marker, "", commit)
	}
	if err != nil && !errors.Is(err, gitrepo.ErrRejected) {
		return fmt.Errorf("push %s: %w", marker, err)
	}
	e.source.refs[marker] = commit
	return nil
}
