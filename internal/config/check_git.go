package config

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"
)

// longestAuthor is not in the patterns, since a counted Unicode class takes megabytes.
const longestAuthor = 202

var (
	// The rules of git check-ref-format --branch.
	badBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)|^(@|HEAD)$`)
	// As in Git, a colon before the first slash makes an address SSH.
	scpLike      = regexp.MustCompile(`^[^/]+:`)
	passwordLike = regexp.MustCompile(`^[^/@]*:[^/]*@`)
	repoName     = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)+$`)
	// A commit has its author on one line, with the address in angle brackets.
	authorName  = regexp.MustCompile(`^[^<>\pC\s]([^<>\p{Cc}]*[^<>\pC\s])?$`)
	authorEmail = regexp.MustCompile(`^[^<>@\pC\s]+@[^<>@\pC\s]+$`)
)

func validBranch(name string) bool { return !badBranch.MatchString(name) }

func (c *checker) git(g *Git, site string) {
	if c.require("git.url", g.URL, "the repository that holds the inventory") {
		c.gitURL("git.url", &g.URL)
	}
	if g.MovedFrom != "" {
		c.gitURL("git.movedFrom", &g.MovedFrom)
	}
	g.Branch = cmp.Or(g.Branch, "main")
	c.branch("git.branch", g.Branch)
	if g.StatusBranch == "" {
		g.StatusBranch = "metalsync/" + site
	} else {
		c.branch("git.statusBranch", g.StatusBranch)
	}
	switch {
	case strings.EqualFold(g.StatusBranch, g.Branch):
		c.fail("git.statusBranch", "must differ from git.branch, or the reports would replace the inventory")
	case strings.HasPrefix(g.StatusBranch, g.Branch+"/"), strings.HasPrefix(g.Branch, g.StatusBranch+"/"):
		c.fail("git.statusBranch", "Git cannot hold both this and git.branch, as one is a directory of the other; choose another name")
	}
	c.repositoryPath("git.path", &g.Path)
	c.file("git.tokenFile", &g.TokenFile)
	c.file("git.sshKeyFile", &g.SSHKeyFile)
	c.file("git.knownHostsFile", &g.KnownHostsFile)
	c.file("git.signers.pgpKeysFile", &g.Signers.PGPKeysFile)
	c.file("git.signers.sshKeysFile", &g.Signers.SSHKeysFile)
	c.file("git.signingKeyFile", &g.SigningKeyFile)
	c.author(&g.Author)
	c.tls("git.tls", &g.TLS)
	c.positive("git.timeout", g.Timeout)
	c.positive("git.poll", g.Poll)
}

func (c *checker) author(a *Author) {
	a.Name, a.Email = cmp.Or(a.Name, "metalsync"), cmp.Or(a.Email, "metalsync@localhost")
	if !authorName.MatchString(a.Name) || utf8.RuneCountInString(a.Name) > longestAuthor {
		c.fail("git.author.name", "expected a name on one line, without angle brackets; the address goes in git.author.email")
	}
	if !authorEmail.MatchString(a.Email) || utf8.RuneCountInString(a.Email) > 2*longestAuthor {
		c.fail("git.author.email", "expected an address alone, such as metalsync@example.com")
	}
}

func (c *checker) gitURL(key string, address *string) {
	scheme, rest, hasScheme := strings.Cut(*address, "://")
	scheme = strings.ToLower(scheme)
	meantForWeb := passwordLike.MatchString(*address) || strings.HasPrefix(scheme, "http:") || strings.HasPrefix(scheme, "https:")
	switch {
	case !hasScheme && meantForWeb:
		c.fail(key, "a web address must start with http:// or https://")
	case !hasScheme && scpLike.MatchString(*address):
	case !hasScheme:
		c.file(key, address)
	case scheme == "http", scheme == "https", scheme == "ssh":
		c.hostURL(key, *address)
	case scheme != "file":
		c.fail(key, "expected http://, https://, ssh://, user@host:path, file:// or a local path")
	case !strings.HasPrefix(rest, "/"):
		c.fail(key, "file:// takes an absolute path; write a relative one without it")
	}
}

func (c *checker) branch(key, name string) {
	if strings.HasPrefix(name, "refs/") {
		c.fail(key, "expected the branch's own name, without refs/heads/")
	} else if !validBranch(name) {
		c.fail(key, "Git does not accept this as the name of a branch")
	}
}

func (c *checker) forge(f *Forge) {
	if f.Kind == "forgejo" {
		f.Kind = "gitea"
	}
	c.file("forge.tokenFile", &f.TokenFile)
	c.file("forge.webhookSecretFile", &f.WebhookSecretFile)
	c.tls("forge.tls", &f.TLS)
	if u := c.webURL("forge.url", f.URL); u != nil && (u.User != nil || u.RawQuery != "") {
		c.fail("forge.url", "expected the forge's web address alone; the token goes in forge.tokenFile")
	}
	usesWebhooks := f.WebhookSecretFile != ""
	kindAlone := f.Kind != "" && !usesWebhooks
	usesAPI := f.URL != "" || f.Repo != "" || f.TokenFile != "" || f.App.Enabled() || kindAlone
	if usesAPI || usesWebhooks {
		c.require("forge.kind", f.Kind, "gitea, github or gitlab")
	}
	if !usesAPI {
		return
	}
	if f.Kind == "gitea" {
		c.require("forge.url", f.URL, "the forge's web address")
	}
	c.forgeLogin(f)
	c.require("forge.repo", f.Repo, "owner/name")
	inSubgroup := strings.Count(f.Repo, "/") > 1
	if !repoName.MatchString(f.Repo) || inSubgroup && f.Kind != "gitlab" {
		c.fail("forge.repo", "expected owner/name, with no host; only GitLab has subgroups")
	}
}

func (c *checker) forgeLogin(f *Forge) {
	switch app := &f.App; {
	case !app.Enabled():
		c.require("forge.tokenFile", f.TokenFile, "a file that holds an API token")
	case f.Kind != "github":
		c.fail("forge.app", "only GitHub has apps; use forge.tokenFile")
	case f.TokenFile != "":
		c.fail("forge.app", "set either this or forge.tokenFile")
	default:
		c.atLeast("forge.app.id", app.ID, 1)
		c.atLeast("forge.app.installationID", app.InstallationID, 1)
		c.file("forge.app.keyFile", &app.KeyFile)
		c.require("forge.app.keyFile", app.KeyFile, "a file that holds the app's private key")
	}
}
