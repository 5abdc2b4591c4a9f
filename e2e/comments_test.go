//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// command comments as a user, and returns the one reply.
func (s *giteaSite) command(number int, user, text string) string {
	s.site.t.Helper()
	path := fmt.Sprintf("%s/issues/%d/comments", s.repo, number)
	var comment struct{ ID int64 }
	s.gitea.API(http.MethodPost, path+"?sudo="+user, object{"body": text}, &comment)
	var replies []string
	eventually(s.site.t, text+" is answered", func() bool {
		var all []struct{ Body string }
		s.gitea.API(http.MethodGet, path, nil, &all)
		for _, c := range all {
			if strings.Contains(c.Body, fmt.Sprintf(" reply %d -->", comment.ID)) {
				replies = append(replies, c.Body)
			}
		}
		return len(replies) > 0
	})
	if len(replies) > 1 {
		s.site.t.Fatalf("%s has the replies %q", text, replies)
	}
	return replies[0]
}

// approveAndMerge leaves it to branch protection to wait for the status.
func (s *giteaSite) approveAndMerge(number int, user string) {
	s.site.t.Helper()
	if s.merge(number) == nil {
		s.site.t.Fatal("it was merged without an approval")
	}
	s.gitea.API(http.MethodPost, fmt.Sprintf("%s/pulls/%d/reviews?sudo=%s", s.repo, number, user), object{"event": "APPROVED"}, nil)
	eventually(s.site.t, "Gitea merges", func() bool { return s.merge(number) == nil })
}

func TestCommentsGrantAReimageAndRetryAStuckHost(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	for user, access := range map[string]string{"alice": "write", "bob": "write", "carol": "read"} {
		s.gitea.API(http.MethodPost, "/admin/users", object{
			"username": user, "email": user + "@example.com", "password": s.gitea.Password, "must_change_password": false,
		}, nil)
		s.gitea.API(http.MethodPut, s.repo+"/collaborators/"+user, object{"permission": access}, nil)
	}
	type alert struct {
		Status, Command string
		Places          []struct{ URL string }
	}
	alerts := make(chan alert, 10)
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var a alert
		if json.NewDecoder(r.Body).Decode(&a) == nil {
			alerts <- a
		}
	}))
	t.Cleanup(pager.Close)
	nextAlert := func() alert {
		eventually(t, "an alert comes", func() bool { return len(alerts) > 0 })
		return <-alerts
	}
	// The drain hook fails until this file exists, which leaves the host stuck before its reimage.
	drainable := s.site.path("drainable")
	s.site.configure("{alerts: {url: %q}, limits: {attempts: 1}, hooks: {drain: {command: [/usr/bin/test, -e, %q]}}}", pager.URL, drainable)
	web := s.site.addRunning("web")
	s.site.commit()
	d := s.startAgent()
	d.awaitInSync(1)
	s.gitea.API(http.MethodPost, s.repo+"/branch_protections", object{
		"rule_name": "main", "required_approvals": 1, "block_admin_merge_override": true,
		"enable_status_check": true, "status_check_contexts": []string{"metalsync/" + s.site.name},
	}, nil)

	web.ExternallyProvisioned, web.Image = false, s.site.image("v2.iso")
	number := s.propose("upgrade", "Upgrade the web server")
	s.awaitComment(number, "v2.iso")
	mentions(t, s.command(number, "carol", "/metalsync grant"), "Only people with write access")
	mentions(t, s.command(number, "alice", "Looks right.\r\n\r\n/metalsync grant"), "Committed", web.name)
	s.site.repository.git("pull", "--ff-only", "origin", "upgrade")
	mentions(t, s.site.repository.git("log", "-1", "--format=%(trailers:key=Requested-by)"), "Requested-by: alice")
	s.awaitStatus("success")
	s.approveAndMerge(number, "bob")

	stuck := nextAlert()
	if stuck.Command != "/metalsync retry "+web.name || len(stuck.Places) != 1 || !strings.HasSuffix(stuck.Places[0].URL, "/fleet/src/branch/main/"+web.file()+"#L1") {
		t.Fatalf("the alert is %+v", stuck)
	}
	drift := s.awaitDrift("open")
	mentions(t, drift.Body, stuck.Command, stuck.Places[0].URL)
	must(t, os.WriteFile(drainable, nil, 0o600))
	reply := s.command(drift.Number, "alice", stuck.Command)
	opened := regexp.MustCompile(`Merge \[pull request (\d+)\]`).FindStringSubmatch(reply)
	if opened == nil {
		t.Fatalf("the reply is %s", reply)
	}
	retry, _ := strconv.Atoi(opened[1])
	s.approveAndMerge(retry, "bob")
	if end := nextAlert(); end.Status != "resolved" {
		t.Fatalf("the next alert is %+v", end)
	}
	d.awaitInSync(1)
	s.site.expectRunning(web, web.Image.URL)

	mentions(t, s.command(number, "bob", "/metalsync pause power work"), "The site is paused")
	s.site.repository.git("fetch", "origin", "metalsync/"+s.site.name)
	mentions(t, s.site.repository.git("show", "FETCH_HEAD:journal/site.json"), "power work")
	eventually(t, "the command's branch is gone", func() bool { return !strings.Contains(s.site.repository.refs(), "-command-") })
	d.terminate()
}
