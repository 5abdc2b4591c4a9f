package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/render"
)

const (
	// While hosts are in motion a report is made at most this often, and at most one part in
	// publishShare of the time goes to it.
	publishInterval = 5 * time.Second
	publishShare    = 10
	// readingPatience is how long a report waits for BMCs that are being read again.
	readingPatience = 30 * time.Second
	// outagePatience keeps a restart of Ironic out of the report.
	outagePatience = 10 * time.Second
)

// ErrUnpushed fails each pass while the status branch lacks the latest report.
var ErrUnpushed = errors.New("the report could not be pushed")

// publisher knows what the status branch shows, and pushes what differs.
type publisher struct {
	o       *Options
	journal *journalStore

	// shown is what the last report that was pushed was made of, or nil if a push has failed since.
	shown *version
	// files and report are that report. They are outdated once the journal store has loaded another
	// commit, which loads tells.
	files  render.Digests
	report *drift.Report
	loads  int

	dueSince, at time.Time
	took         time.Duration
	pace         pushPace
	// failure is why the last push of a report failed, until one succeeds.
	failure error
}

// version changes whenever the report or the journal may have.
type version struct {
	round, notes, logins int
	unobserved           *unobserved
}

func (e *Engine) version() version {
	return version{e.last.number, e.journal.edits, e.journal.logins.edits, e.unobserved}
}

func (p *publisher) lacks(v version) bool { return p.shown == nil || *p.shown != v }

// NextPublication returns when Publish should be called, or zero while there is no need.
func (e *Engine) NextPublication(p Progress) time.Time {
	pub := e.publisher
	switch {
	case !pub.lacks(e.version()) || e.source.inventory == nil || e.journal.working == nil && e.unobserved == nil:
		return time.Time{}
	case e.unobserved != nil && e.unobserved.Reason == drift.ReasonIronicUnreachable:
		return e.unobserved.since.Add(outagePatience)
	case e.unobserved != nil || !p.Busy:
		return e.o.Now()
	case pub.at.IsZero() && e.bmcs.someUnread():
		// A restart shows nothing until each BMC has had its turn.
		return time.Time{}
	}
	if pub.dueSince.IsZero() {
		pub.dueSince = e.o.Now()
	}
	if !e.last.moving && e.sender.out == 0 {
		// Only reads are out, and a report made now would flicker.
		return pub.dueSince.Add(readingPatience)
	}
	return latest(pub.dueSince.Add(time.Second), pub.at.Add(max(publishInterval, publishShare*pub.took)))
}

// Publish pushes the journal and the report, if they differ from the status branch.
func (e *Engine) Publish(ctx context.Context) (*Snapshot, error) {
	defer e.jobs.Hurry()()
	if e.mustDecide() {
		e.decide()
	}
	began, snapshot := e.o.Now(), e.Snapshot()
	tip := e.journal.commit
	err := e.publisher.push(ctx, e.journal.toPublish(e.nodes), snapshot.Report)
	if e.journal.commit != tip {
		e.publisher.pace.pushed(e.o.Now())
	}
	e.publisher.noteAttempt(e.version(), began, err)
	if errors.Is(err, errJournalMoved) {
		e.Wake(Changes)
	}
	if e.o.OnReport != nil {
		e.o.OnReport(snapshot)
	}
	if trimErr := e.o.Repo.Trim(e.source.commit, e.journal.commit, e.journal.highWater.mark.commit); trimErr != nil {
		e.o.Log.Warn("the Git cache could not be written", "error", trimErr)
	}
	return snapshot, err
}

func (p *publisher) noteAttempt(v version, began time.Time, err error) {
	p.at, p.dueSince, p.shown = p.o.Now(), time.Time{}, nil
	p.took = p.at.Sub(began)
	if err == nil {
		p.shown, p.failure = &v, nil
	} else if !errors.Is(err, errJournalMoved) {
		p.failure = fmt.Errorf("%w: %w", ErrUnpushed, err)
	}
}

// push pushes a report with its journal, and nothing without one.
func (p *publisher) push(ctx context.Context, j *journal.Journal, report *drift.Report) error {
	if j == nil {
		return nil
	}
	store := p.journal
	changed, replace, files, err := p.changedPages(report)
	if err != nil {
		return err
	}
	message := journalOnly
	if len(changed) > 0 {
		message = render.StatusMessage(p.report, report)
		// Only with other news, or each commit to the repository would make one here.
		j.Site.Commit = cmp.Or(store.decided, j.Site.Commit)
	}
	commit, err := store.makeCommit(j, changed, replace, message)
	if err == nil {
		err = store.push(ctx, commit, j)
	}
	if err == nil {
		p.files, p.report, p.loads, store.notes = files, report, store.loads, nil
	} else if commit == store.commit {
		p.files = nil
	}
	return err
}

// changedPages returns the files that the status branch lacks, the directories that they replace, and
// the digests of all.
func (p *publisher) changedPages(report *drift.Report) (changed map[string][]byte, replace []string, all render.Digests, err error) {
	if p.files != nil && p.loads == p.journal.loads {
		changed, all = render.StatusChanges(p.report, p.files, report)
		return changed, nil, all, nil
	}
	// Someone else wrote the branch last, so only a trial commit shows whether anything differs.
	changed, all = render.StatusChanges(nil, nil, report)
	replace = []string{"hosts"}
	trial, err := p.o.Repo.Commit(gitrepo.Commit{Parent: p.journal.commit, Files: changed, Replace: replace, Message: "Compare", Time: p.o.Now()})
	if err != nil || trial == p.journal.commit {
		return nil, nil, all, err
	}
	p.report = p.reportBefore(report)
	return changed, replace, all, nil
}

// reportBefore returns enough of the report on the status branch to word a commit message, or nil.
func (p *publisher) reportBefore(next *drift.Report) *drift.Report {
	tree, err := p.o.Repo.Tree(p.journal.commit)
	if err != nil {
		return nil
	}
	report, err := render.ReadStatusBefore(tree, next)
	if err != nil {
		return nil
	}
	return report
}
