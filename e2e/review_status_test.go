//go:build e2e

package e2e

import (
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

// mergePastObstacles reimages a running host in a pull request that the required status must first
// refuse, for its image, and then let through, despite a rename and a dead BMC.
func (s *giteaSite) mergePastObstacles(t *testing.T, h *host) {
	const grantFile = "hosts/grant.yaml"
	onMain, oldGrant := *h, s.site.files[grantFile]
	s.site.fleet.Images().Set("typo.iso", sim.ImageMissing)
	h.Image, h.dir = s.site.image("typo.iso"), "moved"
	number := s.propose("again", "Upgrade it again")
	s.site.files[grantFile] = grantBlock.FindStringSubmatch(s.awaitComment(number, "Cannot be fetched"))[1]
	s.site.commit()
	s.awaitStatus("failure")

	h.Image = s.site.image("v3.iso")
	s.site.commit()
	s.site.files[grantFile] = grantBlock.FindStringSubmatch(s.awaitComment(number, "v3.iso"))[1]
	s.site.commit()
	s.awaitStatus("success")

	// The edit has the agent read the BMC again.
	h.machine.SetFaults(sim.Faults{Down: true})
	s.site.repository.git("switch", "main")
	*h, s.site.files[grantFile] = onMain, oldGrant
	h.Retry = "once more"
	s.site.commit()
	s.site.repository.git("switch", "again")
	mentions(t, s.awaitComment(number, "planned from the journal"), "1 host loses")
	s.awaitStatus("success")

	// Git follows the rename as the preview did. Gitea's own check for conflicts does not.
	s.site.repository.git("merge", "--no-edit", "main")
	s.site.repository.git("push", "origin", "HEAD")
	s.awaitStatus("success")
	eventually(t, "Gitea merges", func() bool { return s.merge(number) == nil })
}
