package changelog

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
)

// mergeMessages are what forges write for a merge or a squash. The first that fits counts.
var mergeMessages = []*regexp.Regexp{
	regexp.MustCompile(`^Merge pull request #(?P<number>\d+) from .*(?:\n\n(?P<title>.+))?`),                                         // GitHub
	regexp.MustCompile(`^Merge pull request '(?P<title>.*)' \(#(?P<number>\d+)\) from `),                                             // Gitea
	regexp.MustCompile(`^(?:Merge branch .*\n\n)?(?P<title>.+)\n(?s:.*)\nSee merge request \S*!(?P<number>\d+)(?:\n|$)`),             // GitLab
	regexp.MustCompile(`^(?P<title>.+) \([#!](?P<number>\d+)\)(?:\n|$)`),                                                             // a squash
	regexp.MustCompile(`^(?P<title>.+)\n(?s:.*)\n(?:Reviewed-on|Part-of): <?\S+/(?:pulls|merge_requests)/(?P<number>\d+)>?(?:\n|$)`), // a rebase
}

var approverTrailer = regexp.MustCompile(`(?m)^(?:Reviewed|Approved)-by: *([^<\n]*[^<\s])`)

// originOf begins a change with what its commit says of itself.
func originOf(commit gitrepo.Entry) *drift.Change {
	subject, _, _ := strings.Cut(commit.Message, "\n")
	c := &drift.Change{
		Kind: drift.ChangeEdit, Time: commit.Time, Until: commit.Time, Title: bounded(subject),
		Commit: commit.Commit, Author: bounded(commit.Author), Source: drift.ByCommit,
	}
	for _, form := range mergeMessages {
		if m := form.FindStringSubmatch(commit.Message); m != nil {
			if number, err := strconv.Atoi(m[form.SubexpIndex("number")]); err == nil {
				c.PullRequest = number
			}
			if title := m[form.SubexpIndex("title")]; title != "" {
				c.Title = bounded(title)
			}
			break
		}
	}
	const mostApprovers = 50
	for _, m := range approverTrailer.FindAllStringSubmatch(commit.Message, mostApprovers) {
		c.Approvers = append(c.Approvers, bounded(m[1]))
	}
	c.Approvers = slices.Compact(slices.Sorted(slices.Values(c.Approvers)))
	return c
}

// mostPages bounds the search among closed pull requests.
const mostPages = 20

// findPulls corrects the origins of the commits that the forge has merged.
func (s Source) findPulls(ctx context.Context, commits []gitrepo.Entry, origins []*drift.Change) error {
	closed, err := s.Forge.ClosedPullRequests(ctx, s.Branch, mostPages)
	if err != nil {
		return err
	}
	merged := map[string]forge.PullRequest{}
	for _, pull := range closed {
		merged[pull.MergeCommit] = pull
	}
	unclaimed := 0
	for i, commit := range commits {
		pull, found := merged[commit.Commit]
		if !found {
			continue
		}
		earlier, err := s.rebased(ctx, pull, commits[unclaimed:i+1])
		if err != nil {
			return fmt.Errorf("pull request %d: %w", pull.Number, err)
		}
		for _, c := range origins[i-earlier : i+1] {
			c.PullRequest, c.URL, c.Title, c.Source = pull.Number, bounded(pull.URL), bounded(pull.Title), drift.ByForge
		}
		unclaimed = i + 1
	}
	return nil
}

// rebased counts the commits before the last that a pull request also put on the branch. The forge
// names only the last, and a rebase keeps each one's author and subject.
func (s Source) rebased(ctx context.Context, pull forge.PullRequest, commits []gitrepo.Entry) (earlier int, err error) {
	// A forge need not keep the head of a pull request that it has merged.
	if len(commits) == 1 || s.Repo.Fetch(ctx, pull.HeadCommit) != nil {
		return 0, ctx.Err()
	}
	bases, err := s.Forge.MergeBases(ctx, pull.Number)
	if err != nil {
		return 0, err
	}
	subject := func(e gitrepo.Entry) string { return e.Author + "\n" + strings.SplitN(e.Message, "\n", 2)[0] }
	own := 0
	for entry, err := range s.Repo.Log(pull.HeadCommit) {
		if err != nil {
			return 0, err
		}
		if own == len(commits) || slices.Contains(bases, entry.Commit) || subject(entry) != subject(commits[len(commits)-1-own]) {
			break
		}
		own++
	}
	return max(own-1, 0), nil
}

// AskApprovers asks the forge who opened and who approved each pull request that it has named.
func (s Source) AskApprovers(ctx context.Context, changes []*drift.Change) error {
	for _, c := range changes {
		if c.Source != drift.ByForge {
			continue
		}
		author, approvals, err := s.Forge.Approvals(ctx, c.PullRequest)
		if err != nil {
			return err
		}
		c.Author, c.Approvers = bounded(author), nil
		for _, approval := range approvals {
			c.Approvers = append(c.Approvers, bounded(approval.Login))
		}
		slices.Sort(c.Approvers)
	}
	return nil
}
