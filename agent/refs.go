package agent

import (
	"path"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/review"
)

// pushesTo reports whether a ref is one that the agent writes.
func (a *Agent) pushesTo(ref string) bool {
	status, forge := a.config.Git.StatusBranch, a.config.Forge
	numbered := func(prefix string) bool {
		number, ok := strings.CutPrefix(ref, prefix)
		_, err := strconv.Atoi(number)
		return ok && err == nil
	}
	switch {
	case ref == "refs/heads/"+status, ref == "refs/heads/"+status+engine.MarkSuffix, numbered("refs/tags/" + status + "-epoch-"):
		return true
	case ref == "refs/heads/"+review.DriftBranch(status):
		return forge.Enabled() && forge.DriftPullRequest
	default:
		return forge.Enabled() && numbered("refs/heads/"+status+"-plan-")
	}
}

// blockedBy reports whether a ref keeps the agent from making one of its own. Git lets no name be
// both a ref and a directory of refs.
func (a *Agent) blockedBy(ref string) bool {
	for dir := path.Dir(ref); strings.Contains(dir, "/"); dir = path.Dir(dir) {
		if a.pushesTo(dir) {
			return true
		}
	}
	// The agent's branches all lie in one directory, and so do its tags.
	status := a.config.Git.StatusBranch
	return strings.HasPrefix("refs/heads/"+status, ref+"/") || strings.HasPrefix("refs/tags/"+status, ref+"/")
}
