//go:build e2e

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

var grantBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestReviewFromCommentToRolloutAndDrift(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	web, db := s.site.addQuick("web", "v1.iso"), s.site.addRunning("db")
	s.site.commit()
	d := s.startAgent()
	d.awaitInSync(2)
	dbUntouched := s.site.watch(db)
	s.gitea.API(http.MethodPost, s.repo+"/branch_protections", object{
		"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{s.gitea.User},
		"enable_status_check": true, "status_check_contexts": []string{"metalsync/" + s.site.name},
	}, nil)

	web.Image = s.site.image("v2.iso")
	number := s.propose("upgrade", "Upgrade the web server")
	comment := s.awaitComment(number, "Disks lost")
	mentions(t, comment, web.name, "v2.iso")
	s.awaitStatus("failure")
	if err := s.merge(number); err == nil {
		t.Fatal("the change was merged without its grant")
	}

	s.site.files["hosts/grant.yaml"] = grantBlock.FindStringSubmatch(comment)[1]
	s.site.commit()
	s.awaitComment(number, "| granted |")
	s.awaitStatus("success")
	eventually(t, "Gitea merges", func() bool { return s.merge(number) == nil })
	s.awaitComment(number, "Merged and rolled out")
	s.site.expectRunning(web, s.site.image("v2.iso").URL)

	s.site.repository.git("switch", "main")
	s.site.repository.git("pull", "--ff-only", "origin", "main")
	s.site.undeclare(db)
	s.site.commit()
	drift := s.awaitDrift("open")
	mentions(t, drift.Title+" "+drift.Body, "1 orphan", db.name, "Proposed declarations")
	s.site.repository.git("fetch", "origin", drift.Head.Label)
	mentions(t, s.site.repository.git("show", "FETCH_HEAD:"+db.file()), "externallyProvisioned: true")

	s.site.declare(db)
	s.site.commit()
	mentions(t, s.awaitDrift("closed").Body, "No host needs a person")
	eventually(t, "the drift branch is gone", func() bool { return !strings.Contains(s.site.repository.refs(), "-drift") })
	s.mergePastObstacles(t, web)
	dbUntouched()
	d.terminate()
}
