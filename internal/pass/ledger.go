package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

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
	// rival says how another repository claims the site.
	rival string
	// notes were made while there was no working journal, as when Ironic is down from the start.
	notes []func(*journal.Site)
}

func (l *ledger) applyNotes(j *journal.Journal) {
	for _, change := range l.notes {
		change(&j.Site)
	}
}

// readJournal loads the journal if someone else has moved the status branch, or marked a later epoch.
func (e *Engine) readJournal(ctx context.Context, commit string) (bool, error) {
	l := &e.ledger
	if l.unsure != "" && commit == l.unsure {
		l.commit, l.stored = commit, l.unsureJournal
		e.published.files = nil
	}
	if l.loaded && commit == l.commit && (l.working == nil || l.working.Site.Epoch >= e.markedEpoch()) {
		return false, nil
	}
	stored, err := e.fetchJournal(ctx, commit)
	if err == nil {
		err = e.readMark(ctx)
	}
	if err == nil {
		err = e.confirmRefs(ctx, stored, commit)
	}
	if err != nil {
		return false, err
	}
	logins := l.loginsOver(stored)
	// What the other agent did must be seen in Ironic before its journal is believed.
	e.nodes.wantAll, e.source.decided = true, ""
	*l = ledger{commit: commit, loaded: true, stored: stored, logins: logins}
	e.published.files, e.published.report, e.stale = nil, nil, true
	return true, nil
}

// fetchJournal returns the journal in a commit of the status branch, or nil if there is none.
func (e *Engine) fetchJournal(ctx context.Context, commit string) (*journal.Journal, error) {
	if commit == "" {
		return nil, nil
	}
	if err := e.o.Repo.FetchTip(ctx, commit); err != nil {
		return nil, err
	}
	tree, err := e.o.Repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	stored, err := journal.Read(tree)
	switch {
	case errors.Is(err, journal.ErrAbsent):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("branch %s: %w", e.o.StatusBranch, err)
	case stored.Site.Name != e.o.Policy.Site:
		return nil, fmt.Errorf("the branch %s holds the journal of the site %q, and this is %q", e.o.StatusBranch, stored.Site.Name, e.o.Policy.Site)
	}
	return stored, nil
}

// loginsOver returns the refusals in another agent's journal, which may be nil, with those that
// we have counted and not pushed.
func (l *ledger) loginsOver(theirs *journal.Journal) map[string]journal.Logins {
	logins := map[string]journal.Logins{}
	if theirs != nil {
		maps.Copy(logins, theirs.Logins)
	}
	for key, ours := range l.logins {
		unpushed := l.stored == nil || l.stored.Logins[key] != ours
		if unpushed && (ours.For != logins[key].For || ours.Failures > logins[key].Failures) {
			logins[key] = ours
		}
	}
	return logins
}

// openJournal makes the working journal. A new one needs the nodes, whose tags may show that
// there was another before it.
func (e *Engine) openJournal() {
	l := &e.ledger
	fresh := l.working == nil
	if fresh {
		l.working = journal.New(e.o.Policy.Site, 0)
		if l.stored != nil {
			l.working = l.stored.Clone()
		}
	}
	switch site := &l.working.Site; {
	case site.Epoch == 0 && e.lastEpoch() == 0:
		site.Epoch = 1
	case site.Epoch == 0:
		e.renewEpoch(l.working, "was lost")
	case fresh && e.whyUntrusted(l.stored) != "":
		e.renewEpoch(l.working, e.whyUntrusted(l.stored))
	}
	l.applyNotes(l.working)
	l.working.Logins, l.notes = l.logins, nil

	site, address := &l.working.Site, e.o.Ironic.Address()
	if site.Ironic != address && site.Ironic != "" && site.Ironic != e.o.MovedFrom && knowsNodes(l.working) {
		e.noteOutage(plan.Cause{Reason: plan.IronicMoved, Message: fmt.Sprintf("this site's nodes were seen at %s, and ironic.url is now %s", site.Ironic, address)})
		return
	}
	site.Ironic = address
	if fresh || e.stale || e.outage != nil {
		l.rival = e.rivalClaim()
	}
	if l.rival == "" {
		e.noteRepository(site)
	} else if !e.planning && !e.o.Observe {
		e.noteOutage(plan.Cause{Reason: plan.SiteClaimed, Message: l.rival})
		return
	}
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

// commit makes a commit of a journal and other files. It returns the parent if nothing differs.
func (e *Engine) commit(j *journal.Journal, files map[string][]byte, replace []string, message string) (string, error) {
	j.Site.Sequence = cmp.Or(e.ledger.stored, &journal.Journal{}).Site.Sequence
	if j.Advances(e.ledger.stored) {
		j.Site.Sequence = max(j.Site.Sequence, e.mark.Sequence) + 1
	}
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

// Note changes the part of the journal that concerns no single host. It is pushed with the next
// report. It may be called from any goroutine.
func (e *Engine) Note(change func(*journal.Site)) {
	e.post(func() {
		e.published.due = true
		if e.ledger.working != nil {
			change(&e.ledger.working.Site)
		} else {
			e.ledger.notes = append(e.ledger.notes, change)
		}
	})
}
