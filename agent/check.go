package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// CheckStatus is how one check went.
type CheckStatus string

// The statuses. A check is skipped if it does not apply, or needs what another could not read.
const (
	CheckOK      CheckStatus = "ok"
	CheckFailed  CheckStatus = "failed"
	CheckSkipped CheckStatus = "skipped"
	// CheckWarning is likely to cause trouble, and fails nothing.
	CheckWarning CheckStatus = "warning"
)

// CheckResult is what Check found of one part of the set-up.
type CheckResult struct {
	// Subject is "git", "git push", "inventory", "ironic", "forge", "secrets" or "bmc.allow", and
	// for a Keystone login also "login", and with git.signingKeyFile "signing key". "ramdisk" and
	// "signers" appear only as warnings.
	Subject string      `json:"subject"`
	Status  CheckStatus `json:"status"`
	Message string      `json:"message"`
	// Details list the causes of a failure, where it has several, and what a login may not do.
	Details []string `json:"details,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
}

// Failed reports whether something must be fixed.
func (r CheckResult) Failed() bool { return r.Status == CheckFailed }

func checkPassed(subject, message string) CheckResult {
	return CheckResult{Subject: subject, Status: CheckOK, Message: message}
}

func checkSkipped(subject, why string) CheckResult {
	return CheckResult{Subject: subject, Status: CheckSkipped, Message: why}
}

func checkFailed(subject string, err error, remedy string) CheckResult {
	return CheckResult{Subject: subject, Status: CheckFailed, Message: err.Error(), Remedy: remedy}
}

// Check tries Git, Ironic, the forge, each secret that the inventory names, and whether bmc.allow
// covers each BMC. It changes nothing, and logs in to no BMC.
func (a *Agent) Check(ctx context.Context) []CheckResult { return checkup{a}.run(ctx) }

// checkup is an agent that tries what it is configured with.
type checkup struct{ *Agent }

func (a checkup) run(ctx context.Context) []CheckResult {
	files, git := a.checkGit(ctx)
	push := checkSkipped("git push", "the branch was not read")
	if !git.Failed() {
		push = a.checkPush(ctx)
	}
	results := append([]CheckResult{git, push}, a.checkIronic(ctx)...)
	results = append(results, a.checkForge(ctx))
	results = append(results, a.checkSigning(ctx)...)
	results = append(results, a.checkInventory(ctx, files)...)
	for i := range results {
		result := &results[i]
		result.Message = a.wired.Secrets.Scrub(result.Message)
		for j, detail := range result.Details {
			result.Details[j] = a.wired.Secrets.Scrub(detail)
		}
	}
	return results
}

const gitAccess = "Check git.url, and the token or key that goes with it."

// checkGit returns the files of the inventory's branch, or nil.
func (a checkup) checkGit(ctx context.Context) (fs.FS, CheckResult) {
	const subject = "git"
	repo, branch := a.wired.Repo, a.config.Git.Branch
	refs, err := repo.Refs(ctx)
	if err != nil {
		return nil, checkFailed(subject, err, gitAccess)
	}
	head := refs["refs/heads/"+branch]
	if head == "" {
		return nil, checkFailed(subject, fmt.Errorf("the repository has no branch %s", branch), "Push the inventory to that branch, or correct git.branch.")
	}
	if err := repo.FetchTip(ctx, head); err != nil {
		return nil, checkFailed(subject, err, gitAccess)
	}
	if verify := a.wired.Verify; verify != nil {
		if err := verify(head); err != nil {
			return nil, checkFailed(subject, fmt.Errorf("commit %.10s: %w", head, err), "Push a commit that is signed with a key in git.signers.")
		}
	}
	tree, err := repo.Tree(head)
	if err != nil {
		return nil, checkFailed(subject, err, gitAccess)
	}
	return tree, checkPassed(subject, fmt.Sprintf("%s is at %.10s", branch, head))
}

func (a checkup) checkPush(ctx context.Context) CheckResult {
	const subject = "git push"
	refs, err := a.wired.Repo.Refs(ctx)
	if err != nil {
		return checkFailed(subject, err, gitAccess)
	}
	inTheWay := slices.DeleteFunc(slices.Sorted(maps.Keys(refs)), func(ref string) bool { return !a.blockedBy(ref) })
	if len(inTheWay) > 0 {
		err := fmt.Errorf("the agent's branches and tags cannot all be made beside %s", strings.Join(inTheWay, ", "))
		return checkFailed(subject, err, "Delete or rename what is in the way. At a new site, you can choose another git.statusBranch instead.")
	}
	// From absent to absent: the server must admit us to its push service, and is sent no update.
	branch := a.config.Git.StatusBranch
	if err := a.wired.Repo.Push(ctx, "refs/heads/"+branch, "", ""); err != nil && !errors.Is(err, gitrepo.ErrRejected) {
		return checkFailed(subject, err, "Let the agent push the branch "+branch+" and tags, even in observe mode. Only plan works without.")
	}
	return checkPassed(subject, "allowed, unless a rule protects "+branch+" or tags")
}

func (a checkup) checkForge(ctx context.Context) CheckResult {
	const subject = "forge"
	settings := a.config.Forge
	if settings.WebhookSecretFile != "" {
		if _, err := tokenIn(settings.WebhookSecretFile)(); err != nil {
			return checkFailed(subject, err, "Put the webhook's secret in forge.webhookSecretFile.")
		}
	}
	if !settings.Enabled() {
		return checkSkipped(subject, "forge.repo is not set, so pull requests get no comments")
	}
	client, err := a.openForge()
	if err == nil {
		err = client.Check(ctx)
	}
	switch {
	case err != nil && settings.App.Enabled():
		return checkFailed(subject, err, "Check forge.app and this machine's clock, and that the app is installed on forge.repo.")
	case err != nil:
		return checkFailed(subject, err, "Check forge.url and forge.repo, and that the token in forge.tokenFile may write there.")
	}
	return checkPassed(subject, "the token works on "+settings.Repo)
}

func (a checkup) checkInventory(ctx context.Context, files fs.FS) []CheckResult {
	const subject, remedy = "inventory", "Correct the files, or git.path. `metalsync validate` lists every problem."
	unread := func(first CheckResult) []CheckResult {
		const why = "the inventory was not read"
		return []CheckResult{first, checkSkipped("secrets", why), checkSkipped("bmc.allow", why)}
	}
	if files == nil {
		return unread(checkSkipped(subject, "the branch was not read"))
	}
	inv, err := engine.LoadInventory(&inventory.Loader{}, files, a.config.Git.Path)
	if err != nil {
		return unread(checkFailed(subject, err, remedy))
	}
	var hosts []*inventory.Host
	for i := range inv.Hosts {
		if host := &inv.Hosts[i]; a.wired.Selects(host) {
			hosts = append(hosts, host)
		}
	}
	var problems []string
	for _, problem := range inv.Problems {
		if problem.Severity == inventory.Error {
			problems = append(problems, problem.String())
		}
	}
	result := checkPassed(subject, phrase.Plain.Count(len(hosts), "host"))
	if len(problems) > 0 {
		result = checkFailed(subject, errors.New(phrase.Plain.Count(len(problems), "error")), remedy)
		result.Details = problems
	}
	results := []CheckResult{result, a.checkSecrets(ctx, a.wired.Secrets.View(files, inv.Secrets), hosts), a.checkAllow(ctx, hosts)}
	return append(results, a.checkRamdisk(hosts)...)
}
