package review

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/secrets"
)

func templateFile(lines ...string) files {
	return files{"hosts/template.yaml": "apiVersion: metalsync/v1\nkind: Template\nmetadata: {name: t}\nspec:\n  text: |\n    #cloud-config\n    " + strings.Join(lines, "\n    ") + "\n"}
}

func templatedSite(t *testing.T) *site {
	s := emptySite(t, forgetest.Gitea)
	s.world.SetSecret("cluster", "token", "hunter2")
	change := templateFile("fqdn: {{ .Name }}.old.example", `token: {{ secret "cluster" "token" }}`)
	change["hosts/fleet.yaml"] = strings.ReplaceAll(s.declare("a", "v1.qcow2")+s.declare("b", "v1.qcow2"), "spec:", "spec:\n  userData: {template: t}")
	s.commitToMain(change)
	s.restart()
	s.settle()
	return s
}

func TestAPreviewShowsATemplatesDifferenceOnce(t *testing.T) {
	s := templatedSite(t)
	n := s.open(templateFile("fqdn: {{ .Name }}.new.example", `token: {{ secret "cluster" "token" }}`, "note: |", "  ```", "  @everyone fixes #1"))
	s.round()
	s.expectComment(n, "`user_data` of `a`, `b`", "```diff\n #cloud-config\n-fqdn: a.old.example\n+fqdn: a.new.example\n token: \"[secret cluster/token]\"\n+note: |\n+  '''\n",
		"2 running hosts only through a reimage", "needs-reimage", "!b.new.example", "!hunter2", "!@everyone", "!fixes #1")
	s.expectStatus(n, "success", "")
	s.expectQuiet()

	n = s.open(templateFile("fqdn: {{ .Vars.zone }}"))
	s.round()
	s.expectComment(n, "hosts/template.yaml:7", "zone", "!Config drives")
	s.expectStatus(n, "failure", "2 errors")
}

func TestAPullRequestsTemplateHasNoSecretRead(t *testing.T) {
	s := templatedSite(t)
	s.world.SetSecret("unused", "key", "never-read")
	var store *secrets.Store
	s.adjust = func(o *Options) { o.Probe, o.Forks = true, true }
	s.restart(func(o *engine.Options) { store = o.Secrets })
	s.settle()
	for _, fork := range []bool{false, true} {
		n := s.openAs(forgetest.Pull{Fork: fork}, templateFile(`a: {{ secret "unused" "key" }}`, `b: {{ secret "cluster" "token" | b64enc }}`))
		s.settle()
		s.expectComment(n, "[secret unused/key]", "[b64enc [secret cluster/token]]", "!never-read", "!hunter2", "!aHVudGVyMg")
	}
	// The store remembers each value that it has read.
	if got := store.Scrub("hunter2 never-read"); got != "[redacted] never-read" {
		t.Errorf("the store knows %q", got)
	}
}
