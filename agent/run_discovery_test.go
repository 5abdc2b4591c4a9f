package agent

import (
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/discovery"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func (d *running) scans() int { return strings.Count(d.log.String(), "msg=scanned") }

func (d *running) awaitScans(more int) {
	d.t.Helper()
	want := d.scans() + more
	d.eventually("it has scanned again", func() bool { return d.scans() >= want })
}

func TestScheduledDiscoveryKeepsItsLoginBudgetOverRestarts(t *testing.T) {
	r := newRig(t)
	_, err := r.fleet.Listen(sim.ListenOptions{})
	r.must(err)
	locked, fresh := r.fleet.Add(sim.MachineSpec{Password: "another"}), r.fleet.Add(sim.MachineSpec{})
	origin, err := url.Parse(fresh.Origin())
	r.must(err)
	r.write("token", forgetest.Token)
	r.forge.Configure(func(f *forgetest.Settings) {
		f.Branch = func(name string) string { return r.ref("refs/heads/" + name) }
	})
	r.settings["forge"] = map[string]any{"kind": "gitea", "url": r.forge.URL, "repo": forgetest.Repo, "tokenFile": "token"}
	r.settings["discovery"] = map[string]any{
		"networks": []string{"127.1.0.1", "127.1.0.2"}, "credentialsName": "bmc", "schedule": "@every 1s", "http": true, "port": origin.Port(),
	}
	r.commit()
	d := r.start()
	d.awaitLog("opened the discovery pull request")
	d.awaitScans(2)
	d.stop()

	d = r.start()
	d.awaitScans(2)
	pulls := r.forge.Pulls()
	if failed := locked.State().FailedLogins; failed != 2 || len(r.ironic.Writes()) > 0 || len(pulls) != 1 {
		t.Fatalf("%d failed logins, the writes %v, and %+v", failed, r.ironic.Writes(), pulls)
	}
	if body := pulls[0].Body; !strings.Contains(body, fresh.Address()) || !strings.Contains(body, "refuses the credentials") {
		t.Errorf("got %s", body)
	}
	fresh.SetFaults(sim.Faults{Down: true})
	d.awaitLog("closed the discovery pull request")
}

func TestAMachineThatMissesOneScanStaysProposed(t *testing.T) {
	found := func(addresses ...string) *discovery.Result {
		result := &discovery.Result{}
		for _, address := range addresses {
			result.Hosts = append(result.Hosts, discovery.Host{Name: address, Address: "redfish://" + address})
		}
		return result
	}
	d := &discoverer{term: &term{daemon: &daemon{agent: &Agent{log: slog.New(slog.DiscardHandler)}}}}
	for i, c := range []struct {
		found *discovery.Result
		shown int
	}{{found("a", "b"), 2}, {found("a"), 2}, {found("a", "b"), 2}, {found("a"), 2}, {found("a"), 1}, {found("a", "c"), 2}} {
		if d.take(c.found, &inventory.Inventory{}); len(d.shown.Hosts) != c.shown {
			t.Errorf("after scan %d it shows %+v", i+1, d.shown.Hosts)
		}
	}
}
