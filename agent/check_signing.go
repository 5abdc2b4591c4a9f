package agent

import (
	"context"
	"fmt"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/gitrepo"
)

// checkSigning gives a result for our own key, if there is one, and warns of merges that git.signers would refuse.
func (a checkup) checkSigning(ctx context.Context) (results []CheckResult) {
	git := a.config.Git
	if git.SigningKeyFile != "" {
		const subject = "signing key"
		if fingerprint, err := gitrepo.CheckSigningKey(git.SigningKeyFile); err != nil {
			results = append(results, checkFailed(subject, err, "Correct git.signingKeyFile. Until then the journal cannot be written, so no step starts."))
		} else {
			results = append(results, checkPassed(subject, fmt.Sprintf("commits by %s <%s> are signed with %s", git.Author.Name, git.Author.Email, fingerprint)))
		}
	}
	if git.Signers == (config.Signers{}) {
		return results
	}
	// The check of the forge reports whatever fails here.
	if client, err := a.openForge(); err == nil && client != nil {
		if how, _ := client.UnsignedMerges(ctx); how != "" {
			results = append(results, CheckResult{
				Subject: "signers", Status: CheckWarning, Message: how,
				Remedy: "Allow only merges that end in a commit signed by a key in git.signers. After any other, no step starts.",
			})
		}
	}
	return results
}
