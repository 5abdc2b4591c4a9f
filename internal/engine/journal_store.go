package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/internal/render"
)

// journalOnly is the message of a commit that changes no page and starts no step.
const journalOnly = "Update the journal"

// errJournalMoved means that another agent has written since we last looked.
var errJournalMoved = errors.New("the journal has moved")

// journalStore is the journal, as the status branch has it and as we have changed it since.
type journalStore struct {
	o *Options
	branchState
	highWater highWater
	// logins outlives a working journal, because a refusal has happened whoever pushes first.
	logins loginCounts
	// So do the readings of parts.
	parts unstoredParts
	// These count the listings of the remote, the commits that were taken from it, and the calls of note.
	reads, loads, edits int
	changes             changes
}

// branchState is what holds only until someone else moves the status branch.
type branchState struct {
	// commit is the status branch's, or empty. loaded is set once that has been read.
	commit string
	loaded bool
	// stored is nil while the branch has no journal, and working until Ironic has been listed too.
	stored, working *journal.Journal
	// unsure is a commit whose push may have arrived, with the journal that it holds.
	unsure        string
	unsureJournal *journal.Journal
	// decided is the last inventory commit that every host has been decided on.
	decided string
	// undecided holds the hosts that each round on the commit deciding has deferred.
	deciding  string
	undecided map[string]bool
	// rival says how another repository claims the site.
	rival string
	// notes were made while there was no working journal, as when Ironic is down from the start.
	notes []func(*journal.Site)
}

func newJournalStore(o *Options) *journalStore {
	return &journalStore{o: o, highWater: highWater{o: o}, logins: loginCounts{now: o.Now}}
}

// latest is never nil.
func (s *journalStore) latest() *journal.Journal {
	return cmp.Or(s.working, s.stored, &journal.Journal{})
}

func (s *journalStore) note(change func(*journal.Site)) {
	s.edits++
	if s.working != nil {
		change(&s.working.Site)
	} else {
		s.notes = append(s.notes, change)
	}
}

// complete adds to a journal what is kept beside it.
func (s *journalStore) complete(j *journal.Journal) {
	j.Logins = s.logins.byAccount
	for _, change := range s.notes {
		change(&j.Site)
	}
}

// read loads the journal if someone else has moved the status branch or tagged a later epoch, and
// reports whether they had.
func (s *journalStore) read(ctx context.Context, refs map[string]string) (bool, error) {
	commit := refs[branchRef(s.o.StatusBranch)]
	s.highWater.refs = refs
	s.reads++
	if s.unsure != "" && commit == s.unsure {
		s.commit, s.stored = commit, s.unsureJournal
		s.unsure, s.unsureJournal = "", nil
		s.loads++
	}
	if s.loaded && commit == s.commit && (s.working == nil || s.working.Site.Epoch >= s.highWater.epoch()) {
		return false, nil
	}
	stored, err := s.fetch(ctx, commit)
	if err == nil {
		err = s.highWater.read(ctx)
	}
	if err == nil {
		err = s.highWater.confirmRefs(ctx, stored, commit)
	}
	if err != nil {
		return false, err
	}
	s.logins.rebase(s.stored, stored)
	s.branchState, s.changes.everything = branchState{commit: commit, loaded: true, stored: stored}, true
	s.loads++
	return true, nil
}

// open makes the working journal, and reports whether there was none. It needs the nodes, whose
// tags may show that there has been a later journal.
func (s *journalStore) open(nodes *nodeCache, inventoryCommit string) (fresh bool) {
	if s.working != nil {
		return false
	}
	j, last := journal.New(s.o.Policy.Site, 0), s.lastEpoch(nodes)
	if s.stored != nil {
		j = s.stored.Clone()
	}
	why := "was lost"
	if j.Site.Epoch > 0 {
		why = s.whyUntrusted(nodes)
	}
	if j.Site.Epoch == 0 && last == 0 {
		j.Site.Epoch = 1
	} else if why != "" {
		// A new epoch voids every grant. Of each record, only what cannot lead to a loss is kept.
		j.Site.Epoch = max(j.Site.Epoch, last) + 1
		j.Site.Rebuilt, j.Site.RebuiltAt, j.Incomplete = why, inventoryCommit, false
		for key, record := range j.Records {
			j.Records[key] = new(*record)
			j.Records[key].Rewind()
		}
		s.o.Log.Warn("the journal "+why+": older grants are void", "branch", s.o.StatusBranch)
	}
	s.complete(j)
	s.working, s.notes = j, nil
	return true
}

// lastEpoch is that of the latest journal of which Git or a node's tag has a trace.
func (s *journalStore) lastEpoch(nodes *nodeCache) int {
	last := s.highWater.epoch()
	for _, node := range nodes.byUUID {
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Site == s.o.Policy.Site && s.ownRepository(tag.Repository) {
			last = max(last, tag.Epoch)
		}
	}
	return last
}

// whyUntrusted says why the stored journal cannot be gone on with, or is empty.
func (s *journalStore) whyUntrusted(nodes *nodeCache) string {
	switch {
	case s.stored.Incomplete:
		return "had a part missing or altered"
	case s.stored.Site.Sequence < s.highWater.mark.Sequence || s.stored.Site.Epoch < s.lastEpoch(nodes):
		return "had gone back in time"
	}
	return ""
}

// toPublish returns the journal that goes with a report. It is nil if that would begin a journal
// or an epoch before Ironic has been seen.
func (s *journalStore) toPublish(nodes *nodeCache) *journal.Journal {
	if s.working != nil || s.stored == nil || s.whyUntrusted(nodes) != "" {
		return s.working
	}
	j := s.stored.Clone()
	s.complete(j)
	return j
}

// recordSteps enters the records and the wipes of some steps in the working journal, once the status
// branch has those that must be journaled.
func (s *journalStore) recordSteps(ctx context.Context, begun map[string]journal.Record, wipes []time.Time, steps []render.HostStep, inventoryCommit string) (err error) {
	j, site, replaced := s.working, s.working.Site, map[string]journal.Record{}
	j.Site.Wipes = wipes
	for key, record := range begun {
		replaced[key] = *j.Records.Of(key)
		j.Put(key, record)
	}
	switch was := s.stored; {
	case len(steps) > 0:
		err = s.pushSteps(ctx, render.StepsMessage(steps, inventoryCommit))
	case was == nil || was.Site.Epoch != site.Epoch || was.Site.Repository != site.Repository:
		// A tag must not name an epoch or a repository that the status branch does not have.
		err = s.pushSteps(ctx, "Start the journal")
	default:
		err = s.highWater.push(ctx, was.Site)
	}
	if err != nil {
		j.Site = site
		for key, record := range replaced {
			j.Put(key, record)
		}
	}
	return err
}

func (s *journalStore) pushSteps(ctx context.Context, message string) error {
	commit, err := s.makeCommit(s.working, nil, nil, message)
	if err != nil {
		return err
	}
	if err = s.push(ctx, commit, s.working); err != nil {
		// The push may have arrived. The branch then holds steps that we will not send, and that
		// every agent waits out.
		s.loaded, s.unsure = false, ""
	}
	return err
}

// finishStep enters the outcome of a step in its record, unless that has moved on. It reports
// whether the step failed for a refused login.
func (s *journalStore) finishStep(key string, pending *journal.Pending, outcome action.Outcome) (loginRefused bool) {
	if s.working == nil {
		return false
	}
	record := *s.working.Records.Of(key)
	if now := record.Pending; now != nil && !now.Arrived && now.Signature == pending.Signature && now.At.Equal(pending.At) {
		record, loginRefused = track.Finish(record, outcome, s.o.Policy.Backoff)
		s.working.Put(key, record)
	}
	return loginRefused
}

// finishRecovery is finishStep for the recover hook.
func (s *journalStore) finishRecovery(key string, outcome action.Outcome) {
	if s.working != nil && s.working.Records.Of(key).Recovery.Open() {
		s.working.Put(key, track.FinishRecovery(*s.working.Records[key], outcome))
	}
}

// fetch returns the journal in a commit of the status branch, or nil if there is none.
func (s *journalStore) fetch(ctx context.Context, commit string) (*journal.Journal, error) {
	if commit == "" {
		return nil, nil
	}
	if err := s.o.Repo.FetchTip(ctx, commit); err != nil {
		return nil, err
	}
	tree, err := s.o.Repo.Tree(commit)
	if err != nil {
		return nil, err
	}
	stored, err := journal.Read(tree)
	switch {
	case errors.Is(err, journal.ErrAbsent):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("branch %s: %w", s.o.StatusBranch, err)
	case stored.Site.Name != s.o.Policy.Site:
		return nil, fmt.Errorf("the branch %s holds the journal of the site %q, and this is %q", s.o.StatusBranch, stored.Site.Name, s.o.Policy.Site)
	}
	return stored, nil
}

// makeCommit makes a commit of a journal and other files. It returns the parent if nothing differs.
func (s *journalStore) makeCommit(j *journal.Journal, files map[string][]byte, replace []string, message string) (string, error) {
	j.Site.Sequence = cmp.Or(s.stored, &journal.Journal{}).Site.Sequence
	if j.Advances(s.stored) {
		j.Site.Sequence = max(j.Site.Sequence, s.highWater.mark.Sequence) + 1
	}
	all, err := j.Files(s.stored)
	if err != nil {
		return "", err
	}
	maps.Copy(all, files)
	changed, err := s.addParts(all)
	if err != nil {
		return "", err
	}
	if message == journalOnly && len(changed) > 0 {
		message = render.PartsMessage(changed)
	}
	return s.o.Repo.Commit(gitrepo.Commit{Parent: s.commit, Files: all, Replace: replace, Cold: parts.Dir, Message: message, Time: s.o.Now()})
}

// push moves the status branch, unless someone else has, and then the high-water mark.
func (s *journalStore) push(ctx context.Context, commit string, j *journal.Journal) error {
	if commit != s.commit {
		err := s.o.Repo.Push(ctx, branchRef(s.o.StatusBranch), s.commit, commit)
		if errors.Is(err, gitrepo.ErrRejected) {
			return errJournalMoved
		} else if err != nil {
			s.unsure, s.unsureJournal = commit, j.Clone()
			return fmt.Errorf("push %s: %w", s.o.StatusBranch, err)
		}
		s.commit, s.unsure, s.unsureJournal = commit, "", nil
	}
	s.stored, s.parts = j.Saved(s.stored), nil
	return s.highWater.push(ctx, j.Site)
}
