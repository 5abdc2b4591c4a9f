//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func (o *openStack) testCheck(t *testing.T) {
	s := o.newSite(t)
	project := o.NewProject(t, s.name)
	for _, c := range []struct {
		role, project string
		code          int
		says          []string
	}{
		{"admin", "", 0, []string{"ok: admin with system scope, which may do all that is needed"}},
		{"admin", project, 0, []string{"ok: admin in the project " + s.name, "baremetal:node:disable_cleaning", "a first deployment needs a grant"}},
		{"member", project, 1, []string{"it cannot retire or abandon hosts: that needs the role admin in the project (baremetal:node:delete)"}},
		{"service", "", 1, []string{"it cannot retire or abandon hosts: that needs the role admin with system scope"}},
		{"reader", "", 1, []string{"enough for plan and mode: observe", "it cannot switch or reboot hosts: that needs the role member with system scope"}},
		{"member", "", 1, []string{"it cannot enrol hosts: that needs the role admin with system scope (baremetal:node:create, baremetal:port:create)"}},
	} {
		o.logIn(s, c.role, c.project)
		mentions(t, s.checked("login", c.code), c.says...)
	}
	s.configure(`ironic: {permitted: ["baremetal:node:create", "baremetal:node:delete", "baremetal:port:create"]}`)
	mentions(t, s.checked("login", 0), "which can take hosts from enrolment to retirement")

	s.write("clouds.yaml", strings.Replace(readFile(t, s.path("clouds.yaml")), lab.KeystonePassword, "wrong", 1))
	mentions(t, s.checked("ironic", 1), "Keystone answered the login with 401", "Check the user, password")
	s.expectNoWrites()
}

func (o *openStack) testSystemAdmin(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", "")
	h := s.add("a", "v1.qcow2", sim.MachineSpec{})
	s.converge()
	reimageAndRetire(s, h)
}

func (o *openStack) testProjectAdmin(t *testing.T) {
	s := o.newSite(t)
	project := o.NewProject(t, s.name)
	credential := o.NewApplicationCredential(t, o.NewLogin(t, s.name, "admin", project))
	s.write("clouds.yaml", fmt.Sprintf("clouds: {lab: {auth_type: v3applicationcredential, auth: "+
		"{auth_url: %q, application_credential_id: %q, application_credential_secret: %s}}}", o.URL, credential, lab.KeystonePassword))
	// It could be another project's, whose node this login does not see.
	h := s.add("a", "v1.qcow2", sim.MachineSpec{Root: "their-os", Data: "their-data"})
	s.apply().expect("blocked wipe-not-granted", h)
	if got := h.machine.State(); got.Root != "their-os" || got.Data != "their-data" {
		t.Fatalf("without a grant, the disks hold %q and %q", got.Root, got.Data)
	}
	s.grant()
	s.converge()
	var n struct{ Owner string }
	if s.person.api(http.MethodGet, "/nodes/"+h.name, nil, &n); n.Owner != project {
		t.Errorf("the node's owner is %q", n.Owner)
	}
	reimageAndRetire(s, h)
}

// reimageAndRetire takes a deployed host, whose cleaning is on, through the rest of its life.
func reimageAndRetire(s *site, h *host) {
	s.t.Helper()
	s.quiet()
	h.machine.Change(func(m *sim.State) { m.Data = "osd" })
	h.Image = s.image("v2.qcow2")
	s.grant()
	s.converge()
	s.expectRunning(h, h.Image.URL)
	if got := h.machine.State().Data; got != "osd" {
		s.t.Errorf("after a reimage the data disks hold %q", got)
	}
	h.State, h.Reason = inventory.Retired, "sold"
	s.grant()
	s.apply()
	if got := h.machine.State(); got.Root != "" || got.Data != "" || s.person.hasNode(h.name) {
		s.t.Errorf("after retirement the disks hold %q and %q, and the report says %+v", got.Root, got.Data, s.plan().Hosts)
	}
	s.expectNoDenials()
}

func (o *openStack) testReader(t *testing.T) {
	for _, project := range []string{"", o.NewProject(t, "readers")} {
		s := o.newSite(t)
		o.logIn(s, "admin", project)
		kept, changed := s.addRunning("kept"), s.addRunning("changed")
		s.converge()
		changed.Reboot = "1"
		fresh := s.addRunning("fresh")
		admins := s.plan().expect("drifted steps-planned", changed, fresh)

		s.proxy.forget()
		o.logIn(s, "reader", project)
		planned := s.plan()
		mentions(t, s.apply().expect("in-sync", kept).expect("blocked not-permitted", changed, fresh).of(changed).Message, "the role member")
		s.configure("mode: observe")
		mentions(t, s.checked("login", 0), "enough for mode: observe")
		for _, r := range []report{planned, s.apply()} {
			for _, h := range s.hosts {
				if got, want := r.of(h), admins.of(h); got.Reason != want.Reason || !slices.Equal(got.Steps, want.Steps) {
					t.Errorf("a reader sees %+v, and an administrator %+v", got, want)
				}
			}
		}
		s.expectNoWrites()
	}
}

func (o *openStack) testMissingRole(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", "")
	reimaged, retired := s.add("reimaged", "v1.qcow2", sim.MachineSpec{}), s.addRunning("retired")
	abandoned, rebooted := s.addRunning("abandoned"), s.addRunning("rebooted")
	s.converge()
	reimaged.Image, rebooted.Reboot = s.image("v2.qcow2"), "1"
	retired.State, retired.Reason = inventory.Retired, "sold"
	abandoned.State, abandoned.Reason = inventory.Abandoned, "burnt"
	s.grant()

	var login lab.Login
	untouched := s.watch(reimaged, retired, abandoned)
	s.proxy.forget()
	for _, role := range []string{"service", "member"} {
		login = o.logIn(s, role, "")
		r := s.apply().expect("blocked not-permitted", reimaged, retired, abandoned).expect("in-sync", rebooted)
		mentions(t, r.of(reimaged).Message, "baremetal:node:disable_cleaning", "the role admin with system scope")
		mentions(t, r.of(retired).Message, "baremetal:node:delete", "the role admin with system scope")
		if len(r.StaleGrants) > 0 {
			t.Errorf("as %s, grants became stale: %+v", role, r.StaleGrants)
		}
	}
	untouched()
	for _, h := range []*host{reimaged, retired, abandoned} {
		if actions := s.proxy.actions(h.name); len(actions) > 0 {
			t.Errorf("%s was sent %q", h.name, actions)
		}
	}
	s.expectVerbs(rebooted, "soft power off", "rebooting")

	// The same grants still serve.
	o.AddRole(t, login, "admin")
	s.apply().expect("in-sync", reimaged)
	s.expectRunning(reimaged, reimaged.Image.URL)
	if s.person.hasNode(retired.name) || s.person.hasNode(abandoned.name) {
		t.Error("a node remains")
	}
	s.expectNoDenials()
}

func (o *openStack) testUnprovenInterface(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", o.NewProject(t, s.name))
	h := s.addQuick("a", "v1.qcow2")
	s.apply().expect("blocked wipe-not-granted", h)
	s.grant()
	s.converge()

	// This Ironic has no such interface, which a project's login cannot find out beforehand.
	h.Image, h.Ironic.Interfaces = s.image("v2.qcow2"), map[string]string{"deploy": "ansible"}
	s.proxy.forget()
	mentions(t, s.apply().expect("blocked not-permitted", h).of(h).Message, "ansible", "system scope")
	s.expectVerbs(h)
}

func (o *openStack) testOtherProjects(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", "")
	owned, leased, hidden := s.addRunning("owned"), s.addRunning("leased"), s.addRunning("hidden")
	s.converge()
	project := o.NewProject(t, s.name)
	s.person.patch(owned.name, "/owner", project)
	s.person.patch(leased.name, "/lessee", project)
	watched := s.addRunning("watched")
	s.person.enrol(watched.name, watched.machine)
	s.person.patch(watched.name, "/lessee", project)

	o.logIn(s, "admin", project)
	untouched := s.watch(owned, leased, hidden, watched)
	s.proxy.forget()
	r := s.apply().expect("in-sync", owned).expect("blocked not-permitted", leased)
	mentions(t, r.of(leased).Message, "in the project that owns the node")
	mentions(t, r.expect("stuck update-failed", hidden).of(hidden).Message, "sees only its project's nodes")
	for _, f := range r.of(watched).Findings {
		if strings.Contains(fmt.Sprint(f), "Redacted") || f.Field == "bmc" {
			t.Errorf("what is hidden gave the finding %+v", f)
		}
	}
	untouched()
	if actions := s.proxy.actions(leased.name); len(actions) > 0 {
		t.Errorf("the leased node was sent %q", actions)
	}
}

func (o *openStack) testOutage(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", "")
	s.addRunning("a")
	s.configure("listen: 127.0.0.1:0\ngit: {poll: 1s}")
	s.commit()
	// Keystone goes once it has given the token, so that it is Ironic that misses it.
	var once sync.Once
	s.proxy.setHooks(func(exchange) http.HandlerFunc { once.Do(o.Kill); return nil }, nil)
	mentions(t, s.checked("ironic", 1), "Ironic cannot reach Keystone", "Check that Keystone is running")
	said := s.checked("ironic", 1)
	if mentions(t, said, "no answer from Keystone", "Check that Keystone is running"); strings.Contains(said, "ironic.url") {
		t.Errorf("check blames Ironic: %s", said)
	}
	d := startDaemon(t, s.configFile())
	eventually(t, "the daemon has failed", func() bool { return strings.Contains(d.stderr(), "no answer from Keystone") })
	o.Start(t)
	d.awaitInSync(1)
}
