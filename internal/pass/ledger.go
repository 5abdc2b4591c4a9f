package pass

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
)

// ledger is the journal, as the status branch has it and as we have changed it since.
type ledger struct {
	// commit is the status branch's, or empty. loaded is set once that has been read.
	commit string
	loaded bool
	// stored is nil while the branch has no journal, and working until Ironic has been listed too.
	stored, working *journal.Journal
	// unsure is a commit whose push may have arrived, with the journal that it holds.
	unsure        string
	unsureJournal *journal.Journal
	// logins outlives a working journal, because a refusal has happened whoever pushes first.
	logins map[string]journal.Logins
	// notes were made while there was no working journal, as when Ironic is down from the start.
	notes []func(*journal.Site)
}

func (l *ledger) applyNotes(j *journal.Journal) {
	for _, change := range l.notes {
		change(&j.Site)
	}
}

// readJournal loads the journal if someone else has moved the status branch.
func (e *Engine) readJournal(ctx context.Context, commit string) (bool, error) {
	l := &e.ledger
	if l.unsure != "" && commit == l.unsure {
		l.commit, l.stored = commit, l.unsureJournal
		e.published.files = nil
	}
	if l.loaded && commit == l.commit {
		return false, nil
	}
	var stored *journal.Journal
	if commit != "" {
		if err := e.o.Repo.FetchTip(ctx, commit); err != nil {
			return false, err
		}
		tree, err := e.o.Repo.Tree(commit)
		if err != nil {
			return false, err
		}
		if stored, err = journal.Read(tree); err != nil && !errors.Is(err, journal.ErrAbsent) {
			return false, fmt.Errorf("branch %s: %w", e.o.StatusBranch, err)
		}
	}
	if stored != nil && stored.Site.Name != e.o.Policy.Site {
		return false, fmt.Errorf("the branch %s holds the journal of the site %q, and this is %q", e.o.StatusBranch, stored.Site.Name, e.o.Policy.Site)
	}
	logins := map[string]journal.Logins{}
	if stored != nil {
		maps.Copy(logins, stored.Logins)
	}
	for key, ours := range l.logins {
		if unpushed := l.stored == nil || l.stored.Logins[key] != ours; unpushed && (ours.For != logins[key].For || ours.Failures > logins[key].Failures) {
			logins[key] = ours
		}
	}
	// What the other agent did must be seen in Ironic before its journal is believed.
	e.nodes.wantAll = true
	*l = ledger{commit: commit, loaded: true, stored: stored, logins: logins}
	e.published.files, e.published.report, e.stale = nil, nil, true
	return true, nil
}

// openJournal makes the working journal. A new one needs the nodes, whose tags may show that
// there was another before it.
func (e *Engine) openJournal() {
	l := &e.ledger
	switch {
	case l.working != nil:
	case l.stored != nil:
		l.working = l.stored.Clone()
	default:
		l.working = journal.New(e.o.Policy.Site, e.lastEpoch()+1)
		if l.working.Site.Epoch > 1 {
			l.working.Site.RebuiltAt = e.source.commit
			e.o.Log.Warn("the journal was lost, and is rebuilt from the nodes' tags: older grants are void", "branch", e.o.StatusBranch)
		}
	}
	l.applyNotes(l.working)
	l.working.Logins, l.notes = l.logins, nil

	site, address := &l.working.Site, e.o.Ironic.Address()
	if site.Ironic != address && site.Ironic != "" && site.Ironic != e.o.MovedFrom && knowsNodes(l.working) {
		e.noteOutage(plan.Cause{Reason: plan.IronicMoved, Message: fmt.Sprintf("this site's nodes were seen at %s, and ironic.url is now %s", site.Ironic, address)})
		return
	}
	site.Ironic = address
	if e.outage != nil {
		e.outage, e.stale = nil, true
	}
}

func knowsNodes(j *journal.Journal) bool {
	for _, record := range j.Records {
		if record.Node != "" {
			return true
		}
	}
	return false
}

func (e *Engine) noteOutage(cause plan.Cause) {
	if e.outage == nil {
		e.outageSince = e.o.Now()
	}
	// The first words stand for the whole outage, so that it stays one incident.
	if e.outage == nil || e.outage.Reason != cause.Reason {
		cause.Message = e.o.Secrets.Scrub(cause.Message)
		e.outage, e.stale, e.published.due = &cause, true, true
	}
}

func (e *Engine) markerPrefix() string { return "refs/tags/" + e.o.StatusBranch + "-epoch-" }

// lastEpoch is that of the latest journal of which a marker or a node's tag is left.
func (e *Engine) lastEpoch() int {
	last := 0
	for ref := range e.source.refs {
		if number, ok := strings.CutPrefix(ref, e.markerPrefix()); ok {
			epoch, _ := strconv.Atoi(number)
			last = max(last, epoch)
		}
	}
	for _, node := range e.nodes.byUUID {
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Site == e.o.Policy.Site {
			last = max(last, tag.Epoch)
		}
	}
	return last
}

// commit makes a commit of a journal and other files. It returns the parent if nothing differs.
func (e *Engine) commit(j *journal.Journal, files map[string][]byte, replace []string, message string) (string, error) {
	all, err := j.Files(e.ledger.stored)
	if err != nil {
		return "", err
	}
	maps.Copy(all, files)
	return e.o.Repo.Commit(gitrepo.Commit{Parent: e.ledger.commit, Files: all, Replace: replace, Message: message, Time: e.o.Now()})
}

// push moves the status branch, unless someone else has, and sees to the marker.
func (e *Engine) push(ctx context.Context, commit string, j *journal.Journal) error {
	l := &e.ledger
	if commit != l.commit {
		err := e.o.Repo.Push(ctx, branchRef(e.o.StatusBranch), l.commit, commit)
		if errors.Is(err, gitrepo.ErrRejected) {
			return errJournalMoved
		} else if err != nil {
			l.unsure, l.unsureJournal = commit, j.Clone()
			return fmt.Errorf("push %s: %w", e.o.StatusBranch, err)
		}
		l.commit, l.unsure, l.unsureJournal = commit, "", nil
	}
	l.stored = j.Clone()
	return e.pushMarker(ctx)
}

// pushMarker leaves a tag that outlives the status branch. It names a commit of its own, so
// that it holds none of the branch's history.
func (e *Engine) pushMarker(ctx context.Context) error {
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
