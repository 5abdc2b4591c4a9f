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

// driftKeeper keeps the one pull request that carries the drift.
type driftKeeper struct {
	keeper

	kept driftState
}

// driftState spares work while nothing changes. All that must outlive the process is on the forge.
type driftState struct {
	revision int
	// number and head are those of the pull request that was open then.
	number int
	head   string
	// content and base are the digest and the inventory commit that it was last brought up to.
	content, base string
}

func (k *driftKeeper) update(ctx context.Context, open []forge.PullRequest) error {
	s := k.view.Snapshot
	// Without Ironic every host is unknown, which is not the same as well.
	if ironicDown(s) {
		return nil
	}
	pull := findOpen(open, DriftBranch(k.o.StatusBranch))
	was := k.kept
	now := driftState{revision: k.view.revision, number: pull.Number, head: pull.HeadCommit, base: s.Report.Commit}
	samePull := was.number == now.number && was.head == now.head
	if samePull && was.revision == now.revision {
		return nil
	}
	var err error
	if _, _, needed := render.DriftPullRequest(s.Report, render.Proposal{}, "", 1); needed {
		report, suggestions := render.DriftReport(s.Report), k.suggestions()
		now.content = contentDigest(report, suggestions)
		if !samePull || was.content != now.content || was.base != now.base {
			err = k.offer(ctx, pull, now.content, report, suggestions)
		}
	} else if pull.Open && !render.DriftInDoubt(s.Report, pull.Body) {
		err = k.close(ctx, pull, "No host needs a person any more.")
	}
	if err == nil {
		k.kept = now
	}
	return err
}

// findOpen returns the pull request from a branch of the repository itself, or a zero one.
func findOpen(open []forge.PullRequest, branch string) forge.PullRequest {
	for _, pull := range open {
		if !pull.Fork && pull.HeadBranch == branch {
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

// mark starts the hidden last line of the description, which says what content it had.
func (k *driftKeeper) mark() string { return "<!-- " + k.o.name() + " drift " }

func (k *driftKeeper) offer(ctx context.Context, pull forge.PullRequest, content string, report []byte, suggestions []suggestion) error {
	s := k.view.Snapshot
	mark := k.mark() + content + " -->"
	var last forge.PullRequest
	if !pull.Open {
		var err error
		if last, err = k.o.lastClosed(ctx, k.mark()); err != nil {
			return err
		}
		if strings.Contains(last.Body, mark) {
			return nil // a person has dismissed this very drift
		}
	}
	if err := k.branches.fetchBase(ctx, s.Report.Commit); err != nil {
		return err
	}
	p, err := k.propose(ctx, suggestions, report)
	switch {
	case err != nil:
		return err
	case len(p.files) == 0 && pull.Open:
		return k.close(ctx, pull, "What remains is in the report that was merged before.")
	case len(p.files) == 0:
		return nil
	}
	b, err := k.branches.read(ctx, DriftBranch(k.o.StatusBranch))
	if err != nil {
		return err
	}
	// What a person has merged is safe in the inventory branch.
	tipWasMerged := last.Merged && last.HeadCommit == b.tip
	p.Foreign = b.foreign && !tipWasMerged
	if !p.Foreign {
		if err := k.branches.write(ctx, b, s.Report.Commit, p.files, "Report the drift at "+fileName(k.o.Site)); err != nil {
			return err
		}
	}
	return k.post(ctx, pull, p.Proposal, mark)
}

// post describes the drift in the open pull request, or opens one.
func (k *driftKeeper) post(ctx context.Context, pull forge.PullRequest, p render.Proposal, mark string) error {
	title, body, _ := render.DriftPullRequest(k.view.Report, p, k.o.reportURL(), k.o.Forge.BodyLimit()-markRoom)
	return k.describe(ctx, pull, "drift", DriftBranch(k.o.StatusBranch), title, body+"\n"+mark)
}

// lastClosed returns the newest pull request of ours with a mark that is closed or merged, or a zero one.
func (o *Options) lastClosed(ctx context.Context, mark string) (last forge.PullRequest, err error) {
	closed, err := o.Forge.ClosedPullRequests(ctx, o.Branch, dismissalPages)
	for _, pull := range closed {
		if pull.Ours && pull.Number > last.Number && strings.Contains(pull.Body, mark) {
			last = pull
		}
	}
	return last, err
}

// close takes the content out of the mark first, so that the same drift can come back.
func (k *driftKeeper) close(ctx context.Context, pull forge.PullRequest, why string) error {
	b, err := k.branches.read(ctx, pull.HeadBranch)
	if err != nil {
		return err
	}
	body := "**" + why + "** metalsync closed this pull request. Its files show the drift as it last was.\n\n" + k.mark() + "ended -->"
	if err := k.o.closeWith(ctx, pull, body); err != nil {
		return err
	}
	k.o.Log.Info("closed the drift pull request", "url", pull.URL)
	return k.branches.remove(ctx, b)
}

func (o *Options) closeWith(ctx context.Context, pull forge.PullRequest, body string) error {
	if err := o.Forge.EditPullRequest(ctx, pull.Number, pull.Title, body); err != nil {
		return err
	}
	return o.Forge.ClosePullRequest(ctx, pull.Number)
}
