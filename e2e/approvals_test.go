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
	for user, permission := range map[string]string{"bob": "write", "reader": "read"} {
		s.gitea.API(http.MethodPost, "/admin/users", object{"username": user, "email": user + "@example.com", "password": s.gitea.Password, "must_change_password": false}, nil)
		s.gitea.API(http.MethodPut, s.repo+"/collaborators/"+user, object{"permission": permission}, nil)
	}
	s.site.configure("approvals: {destructive: 1}")
	web, git := s.site.addQuick("web", "v1.iso"), s.site.repository.git
	s.site.converge()
	s.gitea.API(http.MethodPost, s.repo+"/branch_protections", object{
		"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{s.gitea.User}, "required_approvals": 1,
	}, nil)

	web.Image = s.site.image("v2.iso")
	grant := s.site.run("grant", "--dir", s.site.writeInventory(), "--all").exits(0).stdout
	s.site.files["hosts/grant.yaml"] = grant
	mentions(t, s.site.apply().expect("blocked grant-not-approved", web).of(web).Message, "no pull request")
	s.site.expectRunning(web, s.site.image("v1.iso").URL)

	// The grant is not in the last commit, which alone Gitea names after a rebase.
	s.site.files["hosts/grant.yaml"] = "# Withdrawn.\n"
	s.site.commit()
	git("switch", "--create", "grant")
	s.site.files["hosts/grant.yaml"] = grant
	s.site.commit()
	s.site.files["NOTES.md"] = "The web server moves on.\n"
	number := s.propose("upgrade", "Upgrade the web server")
	pull := fmt.Sprintf("%s/pulls/%d", s.repo, number)
	for _, user := range []string{"bob", "reader", agentUser} {
		s.gitea.API(http.MethodPost, pull+"/reviews?sudo="+user, object{"event": "APPROVED"}, nil)
	}
	git("switch", "main")
	git("commit", "--allow-empty", "--message", "Move the branch")
	git("push", "origin", "main")
	eventually(t, "Gitea merges", func() bool { return s.gitea.TryAPI(http.MethodPost, pull+"/merge", object{"Do": "rebase"}, nil) == nil })
	git("pull", "--ff-only", "origin", "main")

	s.site.converge()
	s.site.expectRunning(web, s.site.image("v2.iso").URL)
	history := s.site.run("explain", "--history", web.name).exits(0).stdout
	if want := fmt.Sprintf("pull request %d by %s, approved by bob\n", number, s.gitea.User); !strings.Contains(history, want) {
		t.Errorf("no %q in\n%s", want, history)
	}
	approved := fmt.Sprintf("pull request %d by %s, approved by bob (commit ", number, s.gitea.User)
	mentions(t, s.site.run("history", web.name).exits(0).stdout, approved)
	mentions(t, s.site.run("history", "--ask-forge").exits(0).stdout, ": Upgrade the web server By "+approved)
}
