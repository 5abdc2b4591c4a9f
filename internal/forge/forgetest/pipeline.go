package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// pipeline is one of GitLab's. Its identifier is its place in the list, from 1.
type pipeline struct {
	id          int
	commit, ref string
	running     bool
}

// StartPipeline starts one on the head of a merge request, and makes it the one that gates the merge.
func (f *Forge) StartPipeline(number int) {
	f.withPull(number, func(p *Pull) { f.lab.addPipeline(p.HeadCommit, p.HeadBranch).running = true })
}

// StartMergedResultsPipeline is StartPipeline on a trial merge, which is another commit than the head.
func (f *Forge) StartMergedResultsPipeline(number int) {
	f.withPull(number, func(p *Pull) {
		f.lab.addPipeline(madeUpCommit("trial "+p.HeadCommit), fmt.Sprintf("refs/merge-requests/%d/merge", number)).running = true
	})
}

// FinishPipelines lets the project's own jobs succeed.
func (f *Forge) FinishPipelines() {
	defer f.lock()()
	for _, p := range f.lab.pipelines {
		p.running = false
	}
}

// Mergeable reports whether GitLab's "Pipelines must succeed" would let a merge request through.
func (f *Forge) Mergeable(number int) (is bool) {
	f.withPull(number, func(p *Pull) { is = f.lab.mergeStatus(p) == "mergeable" })
	return is
}

// PipelineDelivery returns GitLab's webhook request for a change to a pipeline on a branch.
func (f *Forge) PipelineDelivery(url, secret, branch string) *http.Request {
	return f.delivery(url, secret, "Pipeline Hook", object{"object_kind": "pipeline", "object_attributes": object{"ref": branch}})
}

func (g *gitLabAPI) addPipeline(commit, ref string) *pipeline {
	p := &pipeline{id: len(g.pipelines) + 1, commit: commit, ref: ref}
	g.pipelines = append(g.pipelines, p)
	return p
}

func (g *gitLabAPI) newestPipeline(fits func(*pipeline) bool) *pipeline {
	if all := filter(g.pipelines, fits); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// pipelineFor finds the pipeline that a posted status joins, or makes one.
func (g *gitLabAPI) pipelineFor(c call) *pipeline {
	commit, ref := c.PathValue("commit"), c.text("ref")
	id, _ := c.fields["pipeline_id"].(float64)
	if p := g.newestPipeline(func(p *pipeline) bool {
		return p.commit == commit && (ref == "" || p.ref == ref) && (id == 0 || p.id == int(id))
	}); p != nil {
		return p
	}
	if i := slices.IndexFunc(g.forge.pulls, func(p *Pull) bool { return p.HeadCommit == commit }); i >= 0 {
		ref = cmp.Or(ref, g.forge.pulls[i].HeadBranch)
	}
	return g.addPipeline(commit, ref)
}

// headPipeline stays that of an older head until the new one has its own.
func (g *gitLabAPI) headPipeline(pull *Pull) *pipeline {
	return g.newestPipeline(func(p *pipeline) bool {
		return p.ref == pull.HeadBranch || strings.HasPrefix(p.ref, fmt.Sprintf("refs/merge-requests/%d/", pull.Number))
	})
}

func (g *gitLabAPI) mergeStatus(pull *Pull) string {
	p := g.headPipeline(pull)
	switch {
	case !pull.Open:
		return "not_open"
	case p == nil || p.commit != pull.HeadCommit && p.commit != madeUpCommit("trial "+pull.HeadCommit):
		return "ci_must_pass"
	}
	shown := filter(g.currentStatuses(p.commit), func(s Status) bool { return s.pipeline == p.id })
	has := func(state string) bool {
		return slices.ContainsFunc(shown, func(s Status) bool { return s.State == state })
	}
	return choose(p.running || has("pending"), "ci_still_running", choose(has("failure"), "ci_must_pass", "mergeable"))
}

// currentStatuses returns the last of each name in each of a commit's pipelines.
func (g *gitLabAPI) currentStatuses(commit string) []Status {
	all := g.forge.statusesOf(commit)
	return filter(all, func(s Status) bool {
		return !slices.ContainsFunc(all, func(later Status) bool {
			return later.id > s.id && later.pipeline == s.pipeline && later.Context == s.Context
		})
	})
}

// withPipeline adds what only the reply about a single merge request has.
func (g *gitLabAPI) withPipeline(pull *Pull) object {
	shown := g.mergeRequest(pull)
	shown["head_pipeline"] = nil
	if p := g.headPipeline(pull); p != nil {
		shown["head_pipeline"] = object{"id": p.id, "project_id": repoID, "sha": p.commit, "ref": p.ref}
	}
	return shown
}
