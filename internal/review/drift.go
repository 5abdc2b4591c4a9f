package review

import (
	"context"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/render"
)

const (
	// dismissalPages is how far back among closed pull requests the last drift pull request is sought.
	dismissalPages = 6
	// markRoom is kept free in the description for the mark.
	markRoom = 400
)

// driftState spares work while nothing changes. All that must outlive the process is on the forge.
type driftState struct {
	era int
	// number and head are those of the pull request that was open then.
	number int
	head   string
	// content and base are the digest and the inventory commit that it was last brought up to.
	content, base string
}

func (r *Reviewer) keepDrift(ctx context.Context, open []forge.PullRequest) error {
	s := r.view.Snapshot
	// Without Ironic every host is unknown, which is not the same as well.
	if ironicDown(s) {
		return nil
	}
	pull := r.openDrift(open)
	was := r.drift
	now := driftState{era: r.view.era, number: pull.Number, head: pull.HeadCommit, base: s.Report.Commit}
	samePull := was.number == now.number && was.head == now.head
	if samePull && was.era == now.era {
		return nil
	}
	var err error
	if _, _, needed := render.DriftPullRequest(s.Report, render.Proposal{}, "", 1); needed {
		report, suggestions := render.DriftReport(s.Report), r.suggestions()
		now.content = contentDigest(report, suggestions)
		if !samePull || was.content != now.content || was.base != now.base {
			err = r.offerDrift(ctx, pull, now.content, report, suggestions)
		}
	} else if pull.Open && !render.DriftInDoubt(s.Report, pull.Body) {
		err = r.closeDrift(ctx, pull, "No host needs a person any more.")
	}
	if err == nil {
		r.drift = now
	}
	return err
}

// openDrift returns the drift pull request among those that are open, or a zero one.
func (r *Reviewer) openDrift(open []forge.PullRequest) forge.PullRequest {
	for _, pull := range open {
		if !pull.Fork && pull.HeadBranch == DriftBranch(r.o.StatusBranch) {
			return pull
		}
	}
	return forge.PullRequest{}
}

// contentDigest leaves out the base, so that other commits do not make old drift look new.
func contentDigest(report []byte, suggestions []suggestion) string {
	parts := map[string][]byte{"": report}
	for _, s := range suggestions {
		parts[s.host.Name] = fmt.Appendf(nil, "%q %v", s.document, s.host.Edit)
	}
	return seal(parts)
}

// driftMark starts the hidden last line of the description, which says what content it had.
func (r *Reviewer) driftMark() string { return "<!-- " + r.name() + " drift " }

func (r *Reviewer) offerDrift(ctx context.Context, pull forge.PullRequest, content string, report []byte, suggestions []suggestion) error {
	s := r.view.Snapshot
	mark := r.driftMark() + content + " -->"
	var last forge.PullRequest
	if !pull.Open {
		var err error
		if last, err = r.lastDrift(ctx); err != nil {
			return err
		}
		if strings.Contains(last.Body, mark) {
			return nil // a person has dismissed this very drift
		}
	}
	if err := r.fetchBase(ctx, s.Report.Commit); err != nil {
		return err
	}
	p, err := r.propose(ctx, suggestions, report)
	switch {
	case err != nil:
		return err
	case len(p.files) == 0 && pull.Open:
		return r.closeDrift(ctx, pull, "What remains is in the report that was merged before.")
	case len(p.files) == 0:
		return nil
	}
	b, err := r.readBranch(ctx, DriftBranch(r.o.StatusBranch))
	if err != nil {
		return err
	}
	// What a person has merged is safe in the inventory branch.
	tipWasMerged := last.Merged && last.HeadCommit == b.tip
	p.Foreign = b.foreign && !tipWasMerged
	if !p.Foreign {
		if err := r.write(ctx, b, s.Report.Commit, p.files, "Report the drift at "+fileName(r.o.Site)); err != nil {
			return err
		}
	}
	return r.postDrift(ctx, pull, p.Proposal, mark)
}

// postDrift describes the drift in the open pull request, or opens one.
func (r *Reviewer) postDrift(ctx context.Context, pull forge.PullRequest, p render.Proposal, mark string) error {
	title, body, _ := render.DriftPullRequest(r.view.Report, p, r.reportURL(), r.o.Forge.BodyLimit()-markRoom)
	body += "\n" + mark
	if pull.Open {
		return r.o.Forge.EditPullRequest(ctx, pull.Number, title, body)
	}
	opened, err := r.o.Forge.CreatePullRequest(ctx, DriftBranch(r.o.StatusBranch), r.o.Branch, title, body)
	if err != nil {
		return err
	}
	r.o.Log.Info("opened the drift pull request", "url", opened.URL)
	r.Wake() // it needs a status too
	return nil
}

// lastDrift returns the newest drift pull request that is closed or merged, or a zero one.
func (r *Reviewer) lastDrift(ctx context.Context) (last forge.PullRequest, err error) {
	closed, err := r.o.Forge.ClosedPullRequests(ctx, r.o.Branch, dismissalPages)
	for _, pull := range closed {
		if pull.Ours && pull.Number > last.Number && strings.Contains(pull.Body, r.driftMark()) {
			last = pull
		}
	}
	return last, err
}

// closeDrift takes the content out of the mark first, so that the same drift can come back.
func (r *Reviewer) closeDrift(ctx context.Context, pull forge.PullRequest, why string) error {
	b, err := r.readBranch(ctx, pull.HeadBranch)
	if err != nil {
		return err
	}
	body := "**" + why + "** metalsync closed this pull request. Its files show the drift as it last was.\n\n" + r.driftMark() + "ended -->"
	if err := r.o.Forge.EditPullRequest(ctx, pull.Number, pull.Title, body); err != nil {
		return err
	}
	if err := r.o.Forge.ClosePullRequest(ctx, pull.Number); err != nil {
		return err
	}
	r.o.Log.Info("closed the drift pull request", "url", pull.URL)
	return r.remove(ctx, b)
}
