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

// awaitPlan waits until the agent's first comment, among the commands and their replies, holds a phrase.
func (s *giteaSite) awaitPlan(number int, phrase string) string {
	s.site.t.Helper()
	var comments []struct{ Body string }
	eventually(s.site.t, "the plan says "+phrase, func() bool {
		s.gitea.API(http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", s.repo, number), nil, &comments)
		return len(comments) > 0 && strings.Contains(comments[0].Body, phrase)
	})
	return comments[0].Body
}

// mergeCommand has alice give a command that opens a pull request, and bob approve that.
func (s *giteaSite) mergeCommand(number int, text string) {
	s.site.t.Helper()
	reply := s.command(number, "alice", text)
	opened := regexp.MustCompile(`Merge \[pull request (\d+)\]`).FindStringSubmatch(reply)
	if opened == nil {
		s.site.t.Fatalf("the reply is %s", reply)
	}
	number, _ = strconv.Atoi(opened[1])
	s.approveAndMerge(number, "bob")
}

// runProtected adopts the site's hosts, and then lets nothing reach main without an approval and the status.
func (s *giteaSite) runProtected() *daemon {
	s.addUsers(map[string]string{"alice": "write", "bob": "write", "carol": "read"})
	s.site.commit()
	d := s.startAgent()
	d.awaitInSync(float64(len(s.site.hosts)))
	s.gitea.API(http.MethodPost, s.repo+"/branch_protections", object{
		"rule_name": "main", "required_approvals": 1, "block_admin_merge_override": true,
		"enable_status_check": true, "status_check_contexts": []string{"metalsync/" + s.site.name},
	}, nil)
	return d
}

func TestTwentyHostsAreReimagedByOneEditOneCommentAndOneApproval(t *testing.T) {
	t.Parallel()
	const hosts, profile = 20, "apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: web}\nspec:\n  %s\n"
	s := newGiteaSite(t)
	s.site.configure("{approvals: {destructive: 1}, limits: {atOnce: %d}}", hosts)
	s.site.files["hosts/web.yaml"] = fmt.Sprintf(profile, "externallyProvisioned: true")
	for i := range hosts {
		h := s.site.addRunning(fmt.Sprintf("web-%02d", i))
		h.Profile, h.ExternallyProvisioned = "web", false
	}
	d, git, image := s.runProtected(), s.site.repository.git, s.site.image("v2.iso").URL

	s.site.files["hosts/web.yaml"] = fmt.Sprintf(profile, "image: {url: "+image+", format: live-iso}")
	number := s.propose("upgrade", "Upgrade the web servers")
	mentions(t, git("diff", "--shortstat", "main"), "1 file changed, 1 insertion(+), 1 deletion(-)")
	s.awaitComment(number, "20 hosts need a grant")
	mentions(t, s.command(number, "carol", "/metalsync grant"), "Only people with write access")
	mentions(t, s.command(number, "alice", "Looks right.\r\n\r\n/metalsync grant"), "Committed", s.site.hosts[0].name)
	git("pull", "--ff-only", "origin", "upgrade")
	mentions(t, git("log", "-1", "--format=%(trailers:key=Requested-by)"), "Requested-by: alice")
	mentions(t, git("show", "--shortstat", "--format="), "1 file changed, 33 insertions(+)")
	s.awaitStatus("success")
	s.approveAndMerge(number, "bob")

	mentions(t, s.awaitPlan(number, "Merged and rolled out"), "20 hosts in sync")
	for _, h := range s.site.hosts {
		s.site.expectRunning(h, image)
	}
	// The pause takes the journal to the status branch.
	mentions(t, s.command(number, "bob", "/metalsync pause power work"), "The site is paused")
	mentions(t, s.site.repository.statusFile("journal/site.json"), "power work")
	d.terminate()
	history := s.site.run("explain", "--history", s.site.hosts[hosts-1].name).exits(0).stdout
	mentions(t, history, fmt.Sprintf("pull request %d by %s, asked for by alice, approved by bob", number, s.gitea.User))
}

type alert struct {
	Status, Reason, Command string
	Places                  []struct{ URL string }
}

// page returns a function that waits for the site's next alert.
func (s *site) page() func() alert {
	alerts := make(chan alert, 10)
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var a alert
		if json.NewDecoder(r.Body).Decode(&a) == nil {
			alerts <- a
		}
	}))
	s.t.Cleanup(pager.Close)
	s.configure("alerts: {url: %q}", pager.URL)
	return func() alert {
		eventually(s.t, "an alert comes", func() bool { return len(alerts) > 0 })
		return <-alerts
	}
}

func TestCommentsRetryAStuckCanaryAndPromoteItsRollout(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	// The drain hook fails until this file exists, which leaves the canary stuck before its reimage.
	drainable, nextAlert := s.site.path("drainable"), s.site.page()
	s.site.configure(`
limits: {attempts: 1}
hooks: {drain: {command: [/usr/bin/test, -e, %q]}}
rollout: {soak: 2s, promote: manual}
bmc: {powerSweep: 2s}
`, drainable)
	canary, other := s.site.addRunning("web-1"), s.site.addRunning("web-2")
	d, otherUntouched := s.runProtected(), s.site.watch(other)
	for _, h := range s.site.hosts {
		h.ExternallyProvisioned, h.Image = false, s.site.image("v2.iso")
	}
	number := s.propose("upgrade", "Upgrade the web servers")
	s.awaitComment(number, "v2.iso")
	mentions(t, s.command(number, "alice", "/metalsync grant"), "Committed")
	s.approveAndMerge(number, "bob")

	retryFromAlert := func(reason string, repair func()) {
		t.Helper()
		a := nextAlert()
		if a.Reason != reason || a.Command != "/metalsync retry "+canary.name || len(a.Places) != 1 ||
			!strings.HasSuffix(a.Places[0].URL, "/fleet/src/branch/main/"+canary.file()+"#L1") {
			t.Fatalf("the alert is %+v", a)
		}
		s.awaitPlan(number, "halted because of `"+canary.name+"`")
		repair()
		s.mergeCommand(s.awaitDriftWith(a.Command, a.Places[0].URL), a.Command)
		if end := nextAlert(); end.Status != "resolved" {
			t.Fatalf("the next alert is %+v", end)
		}
		s.awaitPlan(number, "waiting to be promoted")
		s.site.expectRunning(canary, canary.Image.URL)
	}
	retryFromAlert("drain-failed", func() { must(t, os.WriteFile(drainable, nil, 0o600)) })
	// The agent switches it on again, so the halt is all that is left to tell.
	canary.machine.PowerOff()
	retryFromAlert("rollout-halted", func() {})
	otherUntouched()

	s.mergeCommand(number, "/metalsync promote")
	s.awaitPlan(number, "Merged and rolled out")
	s.site.expectRunning(other, other.Image.URL)
	eventually(t, "the commands' branches are gone", func() bool { return !strings.Contains(s.site.repository.refs(), "-command-") })
	d.terminate()
}

// awaitDriftWith returns the number of the open drift pull request, once it holds a command and a link.
func (s *giteaSite) awaitDriftWith(command, link string) int {
	s.site.t.Helper()
	var pulls []giteaPull
	eventually(s.site.t, "the drift pull request gives "+command, func() bool {
		s.gitea.API(http.MethodGet, s.repo+"/pulls?state=open", nil, &pulls)
		return len(pulls) == 1 && strings.Contains(pulls[0].Body, command) && strings.Contains(pulls[0].Body, link)
	})
	return pulls[0].Number
}
