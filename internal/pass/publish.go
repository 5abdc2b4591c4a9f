package pass

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/render"
)

const (
	// While hosts are in motion the report is pushed at most this often, and at most one part in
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

// publication is what the status branch shows.
type publication struct {
	// due is set when the report or the journal may have changed.
	due      bool
	dueSince time.Time
	// files and report are nil when someone else wrote the branch last.
	files  map[string][]byte
	report *drift.Report
	at     time.Time
	took   time.Duration
	// failure is why the last push of a report failed, until one succeeds.
	failure error
}

// NextPublication returns when Publish should be called, or zero while there is no need.
func (e *Engine) NextPublication(p Progress) time.Time {
	pub := &e.published
	switch {
	case !pub.due || e.source.inventory == nil || e.ledger.working == nil && e.outage == nil:
		return time.Time{}
	case e.outage != nil && e.outage.Reason == plan.IronicUnreachable:
		return e.outageSince.Add(outagePatience)
	case e.outage != nil || !p.Busy:
		return e.o.Now()
	case pub.at.IsZero() && e.sights.firstAwaited():
		// A restart shows nothing until each BMC has had its turn.
		return time.Time{}
	}
	if pub.dueSince.IsZero() {
		pub.dueSince = e.o.Now()
	}
	if !e.last.moving && len(e.flights) == 0 {
		// Only reads are out, and a report made now would flicker.
		return pub.dueSince.Add(readingPatience)
	}
	return latest(pub.dueSince.Add(time.Second), pub.at.Add(max(publishInterval, publishShare*pub.took)))
}

// Publish pushes the journal and the report, if they differ from the status branch.
func (e *Engine) Publish(ctx context.Context) (*Snapshot, error) {
	if e.stale {
		e.decide()
		// The steps of that round have yet to be started.
		e.stale = e.stale || len(e.choose()) > 0 && e.halted() == ""
	}
	began := e.o.Now()
	snapshot := e.Snapshot()
	err := e.pushReport(ctx, snapshot.Report)
	if errors.Is(err, errJournalMoved) {
		e.Wake(Changes)
	} else if e.published.failure = nil; err != nil {
		e.published.failure = fmt.Errorf("%w: %w", ErrUnpushed, err)
	}
	e.published.at, e.published.dueSince = e.o.Now(), time.Time{}
	e.published.took, e.published.due = e.published.at.Sub(began), err != nil
	if e.o.OnReport != nil {
		e.o.OnReport(snapshot)
	}
	if trimErr := e.o.Repo.Trim(e.source.commit, e.ledger.commit, e.mark.commit); trimErr != nil {
		e.o.Log.Warn("the Git cache could not be written", "error", trimErr)
	}
	return snapshot, err
}

func (e *Engine) pushReport(ctx context.Context, report *drift.Report) error {
	l, pub := &e.ledger, &e.published
	j := l.working
	if j == nil {
		if l.stored == nil || e.whyUntrusted(l.stored) != "" {
			// No journal or epoch is begun before Ironic has been seen.
			return nil
		}
		j = l.stored.Clone()
		j.Logins = l.logins
		l.applyNotes(j)
	}
	files := render.StatusFiles(report)
	changed, replace, err := e.changedPages(j, files)
	if err != nil {
		return err
	}
	message := "Update the journal"
	if len(changed) > 0 {
		message = render.StatusMessage(pub.report, report)
		// Not for its own sake, or each commit to the repository would make one here.
		j.Site.Commit = cmp.Or(e.source.decided, j.Site.Commit)
	}
	commit, err := e.commit(j, changed, replace, message)
	if err == nil {
		err = e.push(ctx, commit, j)
	}
	if err == nil {
		pub.files, pub.report, l.notes = files, report, nil
	} else if commit == l.commit {
		pub.files = nil
	}
	return err
}

// changedPages returns the files that the status branch lacks, and the directories that they replace.
func (e *Engine) changedPages(j *journal.Journal, files map[string][]byte) (changed map[string][]byte, replace []string, err error) {
	if e.published.files != nil {
		return difference(e.published.files, files), nil, nil
	}
	// Someone else wrote the branch last, so only a trial commit shows whether anything differs.
	replace = []string{"hosts"}
	trial, err := e.commit(j, files, replace, "Compare")
	if err != nil || trial == e.ledger.commit {
		return nil, nil, err
	}
	e.published.report = e.storedReport()
	return files, replace, nil
}

// storedReport returns the report on the status branch, or nil. It only words a commit message.
func (e *Engine) storedReport() *drift.Report {
	tree, err := e.o.Repo.Tree(e.ledger.commit)
	if err != nil {
		return nil
	}
	report, err := render.ReadStatus(tree)
	if err != nil {
		return nil
	}
	return report
}

func difference(before, after map[string][]byte) map[string][]byte {
	changed := map[string][]byte{}
	for name, data := range after {
		if !bytes.Equal(before[name], data) {
			changed[name] = data
		}
	}
	for name := range before {
		if after[name] == nil {
			changed[name] = nil
		}
	}
	return changed
}
