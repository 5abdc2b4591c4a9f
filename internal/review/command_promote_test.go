package review

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

func TestPromoteFromTheMergedPullRequest(t *testing.T) {
	for name, layout := range map[string]files{
		"plain":      {"NOTES.md": "Nothing."},
		"kustomized": {"hosts/kustomization.yaml": "resources: [fleet.yaml]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, forgetest.Gitea)
			s.world.Options.Policy.Canary, s.world.Options.Policy.PromoteManually = 1, true
			s.commitToMain(layout)
			s.takeCommands()
			unrelated := s.mergedPull()
			n := s.openBranch(files{"hosts/fleet.yaml": s.declare("a", "v2.qcow2") + s.declare("b", "v2.qcow2")})
			s.command(n, "/metalsync grant", "Committed")
			s.catchUp(n)
			s.merge(n)
			s.settle()
			if host := s.reported("b"); host.ReasonCode() != drift.ReasonWaitingPromotion {
				t.Fatalf("the second host is %+v", host)
			}
			s.command(unrelated, "/metalsync promote", "Nothing was done")
			s.command(n, "/metalsync promote", "Merge [pull request 3]", "go on to `b`")
			s.merge(3)
			s.settle()
			if host := s.reported("b"); host.Verdict != drift.InSync || !strings.HasSuffix(host.Node.Image, "v2.qcow2") {
				t.Fatalf("after the promotion it is %+v", host)
			}
		})
	}
}
