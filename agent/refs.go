package agent

import (
	"path"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/review"
)

// ownsRef reports whether a ref's name is one of the agent's, in use or not.
func (a *Agent) ownsRef(ref string) bool {
	return writesRef(ref, a.config.Git.StatusBranch, true, true, true)
}

// writesRef reports whether an agent writes a ref, given whether it reviews, proposes drift and discovers.
func writesRef(ref, status string, reviews, proposes, discovers bool) bool {
	numbered := func(prefix string) bool {
		number, ok := strings.CutPrefix(ref, prefix)
		_, err := strconv.Atoi(number)
		return ok && err == nil
	}
	switch {
	case ref == "refs/heads/"+status, ref == "refs/heads/"+status+engine.MarkSuffix, numbered("refs/tags/" + status + "-epoch-"):
		return true
	case ref == "refs/heads/"+review.DriftBranch(status):
		return reviews && proposes
	case ref == "refs/heads/"+review.DiscoveryBranch(status):
		return reviews && discovers
	default:
		return reviews && (numbered("refs/heads/"+status+"-plan-") || numbered("refs/heads/"+review.CommandBranches(status)))
	}
}

// blockedBy reports whether a ref keeps the agent from making one of its own. Git lets no name be
// both a ref and a directory of refs.
func (a *Agent) blockedBy(ref string) bool {
	status, forge := a.config.Git.StatusBranch, a.config.Forge
	for dir := path.Dir(ref); strings.Contains(dir, "/"); dir = path.Dir(dir) {
		if writesRef(dir, status, forge.Enabled(), forge.DriftPullRequest, a.config.Discovery.Enabled()) {
			return true
		}
	}
	// The agent's branches all lie in one directory, and so do its tags.
	return strings.HasPrefix("refs/heads/"+status, ref+"/") || strings.HasPrefix("refs/tags/"+status, ref+"/")
}
