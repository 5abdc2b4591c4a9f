//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// smallPages makes every listing of a few nodes take several requests.
const smallPages = "[api]\nmax_limit = 3\n"

func TestIronicStopsAndStartsAgain(t *testing.T) {
	t.Parallel()
	crash := func(ironic *lab.IronicServer) error { ironic.Kill(); return nil }
	tellTogether(t, smallPages, []event{crash, (*lab.IronicServer).Start}, map[string]story{
		"a node stuck in deploying stays in view, and converges once it is freed": stuckDeployConverges,
		"an outage is one incident, and a removal waits for its end":              removalOutlastsAnOutage,
		"a failed, partial or empty read is never taken for intent":               badReadsAreNotIntent,
	})
}

// hangInDeploying declares a host, and leaves its node in a state that no request can end.
func hangInDeploying(s *site) *host {
	s.t.Helper()
	s.configure("limits: {overdue: {deploying: 2s}}")
	h := s.addQuick("sno", "live.iso")
	h.machine.SetFaults(sim.Faults{HangOnInsert: true})
	s.apply()
	// A slow Ironic may be overdue before it has even asked the BMC.
	eventually(s.t, "the BMC hangs", func() bool {
		return slices.ContainsFunc(h.machine.Requests(), func(r sim.Request) bool { return strings.HasSuffix(r.Path, "InsertMedia") })
	})
	s.apply().expect("stuck overdue", h)
	return h
}

func stuckDeployConverges(s *site, next func()) {
	t := s.t
	h := hangInDeploying(s)
	stuck := s.quiet().of(h)
	if stuck.Since.IsZero() || stuck.Node.ProvisionState != "deploying" || stuck.Node.LockedBy != "lab" || stuck.Machine == nil {
		t.Errorf("%+v, with the node %+v", stuck, stuck.Node)
	}
	mentions(t, s.run("explain", h.name).exits(0).stdout, "deploying", "conductor lab", "restarted", h.machine.State().Serial)

	s.proxy.forget()
	s.undeclare(h)
	mentions(t, s.apply().expect("orphan undeclared", h).of(h).Message, "deploying")
	h.name = s.name + "-sno-again"
	s.declare(h)
	r := s.apply().expect("stuck overdue", h)
	if got := r.of(h); len(r.Hosts) != 1 || got.Node.UUID != stuck.Node.UUID || !got.Since.Equal(stuck.Since) {
		t.Errorf("the host came back as %+v", r.Hosts)
	}
	s.expectNoWrites()

	next()
	h.machine.SetFaults(sim.Faults{})
	next()
	s.configure("limits: {overdue: null}")
	s.converge()
	if got := s.person.node(h.name).UUID; got != stuck.Node.UUID {
		t.Errorf("the node is now %s", got)
	}
	s.expectRunning(h, h.Image.URL)
	s.quiet()
}

func removalOutlastsAnOutage(s *site, next func()) {
	leaving, staying := s.addQuick("leaving", ""), s.addRunning("staying")
	s.converge()

	next()
	leaving.State = inventory.Retired
	s.commit()
	s.run("apply").fails("Ironic")
	s.writesNothing(func() { s.run("apply").fails("Ironic") })
	stored := s.repository.published().expect("unknown ironic-unreachable", leaving, staying)
	if len(stored.Incidents) != 1 || len(stored.Incidents[0].Hosts) != 2 || len(stored.Ended) != 0 {
		s.t.Errorf("incidents %+v, records %+v", stored.Incidents, stored.Ended)
	}

	next()
	if r := s.converge(); len(r.Ended) != 1 || len(r.Incidents) != 0 || s.person.hasNode(leaving.name) {
		s.t.Errorf("incidents %+v, records %+v", r.Incidents, r.Ended)
	}
	s.quiet()
}

func badReadsAreNotIntent(s *site, _ func()) {
	hosts := []*host{s.addRunning("a"), s.addRunning("b"), s.addRunning("c"), s.addRunning("d")}
	s.converge()
	s.proxy.forget()
	untouched := s.watch(hosts...)

	s.hosts = hosts[1:]
	s.files[hosts[0].file()] = strings.Replace(hosts[0].document(s.t), "spec:", "spec: [", 1)
	s.apply().expect("blocked file-unreadable", hosts[0]).expect("in-sync", hosts[1:]...)
	delete(s.files, hosts[0].file())
	s.hosts = nil
	s.apply().expect("orphan undeclared", hosts...)

	s.repository.git("rm", "-r", "hosts")
	s.repository.git("commit", "--message", "Remove the directory")
	s.repository.git("push", "origin", "HEAD")
	mentions(s.t, s.run("apply").exits(2).stdout, "git.path does not exist", "4 orphaned")
	s.hosts = hosts
	s.commit()
	s.configure("git: {branch: gone}")
	s.run("apply").fails("gone")
	s.configure("git: {branch: main}")

	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if strings.HasPrefix(e.path, "/v1/nodes") && strings.Contains(e.query, "marker=") {
			return answerStatus(http.StatusInternalServerError)
		}
		return nil
	}, nil)
	s.run("apply").fails("Ironic", "500")
	s.proxy.setHooks(nil, nil)

	s.converge()
	s.expectNoWrites()
	untouched()
}
