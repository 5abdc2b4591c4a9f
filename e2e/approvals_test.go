//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAGrantNeedsAnApprovedPullRequest(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	s.addUsers(map[string]string{"bob": "write", "reader": "read"})
	s.site.configure("approvals: {destructive: 1}")
	web, db, git := s.site.addQuick("web", "v1.iso"), s.site.addRunning("db"), s.site.repository.git
	s.site.converge()
	s.gitea.API(http.MethodPost, s.repo+"/branch_protections", object{
		"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{s.gitea.User}, "required_approvals": 1,
	}, nil)
	approve := func(number int, users ...string) {
		for _, user := range users {
			s.gitea.API(http.MethodPost, fmt.Sprintf("%s/pulls/%d/reviews?sudo=%s", s.repo, number, user), object{"event": "APPROVED"}, nil)
		}
	}
	merge := func(number int, style string) {
		eventually(t, "Gitea merges by "+style, func() bool {
			return s.gitea.TryAPI(http.MethodPost, fmt.Sprintf("%s/pulls/%d/merge", s.repo, number), object{"Do": style}, nil) == nil
		})
		git("switch", "main")
		git("pull", "--ff-only", "origin", "main")
	}

	web.Image = s.site.image("v2.iso")
	grant := s.site.run("grant", "--dir", s.site.writeInventory(), "--all").exits(0).stdout
	s.site.files["hosts/grant.yaml"] = grant
	mentions(t, s.site.apply().expect("blocked grant-not-approved", web).of(web).Message, "no pull request")

	// Another branch takes the push in. After the fast-forward, the grant seems to come with that merge.
	git("switch", "--create", "other", "main~")
	s.site.write("checkout/OTHER.md", "Something else.\n")
	git("add", "OTHER.md")
	git("commit", "--message", "Add a note")
	git("merge", "--no-edit", "main")
	git("push", "origin", "HEAD:refs/heads/unrelated")
	unrelated := s.propose("unrelated", "Add a note")
	approve(unrelated, "bob")
	merge(unrelated, "fast-forward-only")
	s.site.apply().expect("blocked grant-not-approved", web)
	s.site.expectRunning(web, s.site.image("v1.iso").URL)

	// The grant is not in the last commit, which alone Gitea names after a rebase.
	s.site.files["hosts/grant.yaml"] = "# Withdrawn.\n"
	s.site.commit()
	git("switch", "--create", "grant")
	s.site.files["hosts/grant.yaml"] = grant
	s.site.commit()
	s.site.files["NOTES.md"] = "The web server moves on.\n"
	number := s.propose("upgrade", "Upgrade the web server")
	approve(number, "bob", "reader", agentUser)
	git("switch", "main")
	git("commit", "--allow-empty", "--message", "Move the branch")
	git("push", "origin", "main")
	merge(number, "rebase")

	db.ExternallyProvisioned, db.Image = false, web.Image
	s.site.grant(db)
	squashed := s.propose("database", "Upgrade the database")
	approve(squashed, "bob")
	merge(squashed, "squash")

	s.site.converge()
	for h, number := range map[*host]int{web: number, db: squashed} {
		s.site.expectRunning(h, s.site.image("v2.iso").URL)
		history := s.site.run("explain", "--history", h.name).exits(0).stdout
		if want := fmt.Sprintf("pull request %d by %s, approved by bob\n", number, s.gitea.User); !strings.Contains(history, want) {
			t.Errorf("no %q in\n%s", want, history)
		}
	}
	approved := fmt.Sprintf("pull request %d by %s, approved by bob (commit ", number, s.gitea.User)
	mentions(t, s.site.run("history", "--ask-forge=false", web.name).exits(0).stdout, approved)
	mentions(t, s.site.run("history").exits(0).stdout, ": Upgrade the web server By "+approved)
}
