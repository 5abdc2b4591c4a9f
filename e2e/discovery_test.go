//go:build e2e

package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestDiscoveryProposesANewHostAndAMoveInOnePullRequest(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	site := s.site
	_, err := site.fleet.Listen(sim.ListenOptions{})
	must(t, err)
	known := site.fleet.Add(sim.MachineSpec{Name: site.name + "-known", Serial: site.name + "-k", MACs: []string{site.mac(1)}})
	fresh := site.fleet.Add(sim.MachineSpec{Serial: site.name + "-n", MACs: []string{site.mac(1)}})
	origin, err := url.Parse(known.Origin())
	must(t, err)
	site.files["hosts/profile.yaml"] = "apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: spare}\nspec: {state: manageable, inspectionMode: disabled}\n"
	h := &host{name: known.Name(), machine: known}
	h.Profile, h.BootMACAddress, h.BMC.CredentialsName = "spare", known.State().MACs[0], "bmc"
	h.BMC.Address = strings.Replace(known.Address(), "127.1.0.1", "127.1.0.3", 1)
	site.declare(h)
	site.commit()
	site.configure(`
log: {level: debug}
forge: {driftPullRequest: false}
discovery: {networks: [127.1.0.1, 127.1.0.2], credentialsName: bmc, profile: spare, schedule: "@every 1s", http: true, port: %s}
`, origin.Port())
	d := s.startAgent()
	awaitScans := func() {
		scans := func() int { return strings.Count(d.stderr(), "msg=scanned") }
		before := scans()
		eventually(t, "it has scanned twice more", func() bool { return scans() >= before+2 })
	}
	// Gitea lists no pull requests until it has noticed the first push.
	eventually(t, "it has proposed", func() bool { return strings.Contains(d.stderr(), "opened the discovery pull request") })
	pull := s.awaitDrift("open")
	mentions(t, pull.Title+pull.Body, "1 new host, 1 move", fresh.Address(), known.Address())
	s.awaitComment(pull.Number, "node-"+site.name+"-n")
	branch := site.repository.git("ls-remote", "origin", pull.Head.Label)
	awaitScans()
	if now := site.repository.git("ls-remote", "origin", pull.Head.Label); now != branch || d.metric("metalsync_steps_total") > 0 {
		t.Fatalf("with nothing merged, the branch went from %s to %s, after %v steps", branch, now, d.metric("metalsync_steps_total"))
	}

	// Named as the site's other hosts are, so that its node is removed from the shared Ironic.
	site.repository.git("pull", "--ff-only", "origin", pull.Head.Label)
	file := "checkout/hosts/node-" + site.name + "-n.yaml"
	site.write(file, strings.Replace(readFile(t, site.path(file)), "name: node-", "name: ", 1))
	site.repository.git("commit", "--all", "--message", "Name the new host")
	site.repository.git("push", "origin", "HEAD:"+pull.Head.Label)
	s.awaitStatus("success")
	eventually(t, "Gitea merges", func() bool { return s.merge(pull.Number) == nil })
	d.awaitInSync(2)
	awaitScans()
	var pulls []giteaPull
	if s.gitea.API(http.MethodGet, s.repo+"/pulls?state=all", nil, &pulls); len(pulls) != 1 {
		t.Errorf("with nothing new, there are %+v", pulls)
	}
	d.terminate()
}
