package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// PipelineEvent says that a pipeline of GitLab's has begun or changed.
const PipelineEvent EventKind = "pipeline"

// place is where a status goes. On GitLab that is a pipeline, or a branch that has none yet. The
// zero place is nowhere.
type place struct {
	commit   string
	pipeline int64
	branch   string
}

// gateKey changes with whatever hints that another pipeline may gate a merge request.
type gateKey struct {
	number           int
	head, mergeState string
	pipelineEvents   int64
}

// SetPullStatus is SetStatus for what gates the merge of a pull request, as it was last listed. That is
// its head, or on GitLab its head pipeline, which may be newer than the head or run on a trial merge.
func (c *Client) SetPullStatus(ctx context.Context, pull PullRequest, s Status) error {
	lab, isGitLab := c.api.(gitLabAPI)
	if !isGitLab {
		return c.SetStatus(ctx, pull.HeadCommit, s)
	}
	key := gateKey{pull.Number, pull.HeadCommit, pull.MergeState, c.pipelineEvents.Load()}
	last, known := c.gates.Get(pull.Number)
	if !known || last.key != key {
		m, _, err := lab.client.MergeRequests.GetMergeRequest(lab.project, int64(pull.Number), nil, gitlab.WithContext(ctx))
		// After a push, the pipeline may be for a head that the status is not about.
		if err != nil || m == nil || m.SHA != pull.HeadCommit {
			return failed(fmt.Sprintf("find the pipeline of merge request %d", pull.Number), err)
		}
		last = knownGate{key, gateOf(m)}
		c.gates.Set(pull.Number, last)
	}
	if last.at == (place{}) {
		return nil
	}
	return c.setStatusAt(ctx, last.at, s)
}

type knownGate struct {
	key gateKey
	at  place
}

// PipelinesChanged makes SetPullStatus look for each head pipeline again.
func (c *Client) PipelinesChanged() { c.pipelineEvents.Add(1) }

// trialMergeRef is that of a merged-results pipeline or of a merge train.
var trialMergeRef = regexp.MustCompile(`^refs/merge-requests/\d+/(merge|train)$`)

func gateOf(m *gitlab.MergeRequest) place {
	switch p := m.HeadPipeline; {
	case p != nil && p.ProjectID == m.TargetProjectID && (p.SHA == m.SHA || trialMergeRef.MatchString(p.Ref)):
		return place{commit: p.SHA, pipeline: p.ID}
	case m.SourceProjectID != m.TargetProjectID:
		// A status needs a branch or a pipeline of this project.
		return place{}
	}
	return place{commit: m.SHA, branch: m.SourceBranch}
}

func pipelineEvent(body []byte) Event {
	var hook struct {
		Pipeline struct{ Ref string } `json:"object_attributes"`
	}
	if json.Unmarshal(body, &hook) != nil || hook.Pipeline.Ref != asTitle(hook.Pipeline.Ref, maxRefName) {
		return Event{Kind: PipelineEvent}
	}
	return Event{Kind: PipelineEvent, Ref: "refs/heads/" + hook.Pipeline.Ref}
}
