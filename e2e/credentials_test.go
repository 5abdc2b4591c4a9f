//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestAChangedPasswordNeverLocksTheAccount(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	changed, stale := s.addRunning("changed"), s.addRunning("stale")
	changed.BMC.CredentialsName = "rotated"
	s.setSecret("rotated", "username", "admin")
	s.setSecret("rotated", "password", bmcPassword)
	s.converge()
	const lockoutAfter = 5
	for _, h := range s.hosts {
		h.machine.SetFaults(sim.Faults{LockoutAfter: lockoutAfter})
		h.Online = new(false)
	}
	// One BMC refuses everyone. The other refuses only Ironic, whose copy nobody can read back.
	changed.machine.SetPassword("a-new-password")
	s.person.patch(stale.name, "/driver_info/redfish_password", "mistyped")

	for range 2 {
		s.apply().expect("unknown bmc-login-refused", changed).expect("in-sync", stale)
	}
	spent := changed.machine.State().FailedLogins
	for range 3 {
		cron, preview := s.start("apply"), s.start("plan")
		cron.wait().exits(2)
		preview.wait().exits(2)
	}
	for _, h := range s.hosts {
		if failed := h.machine.State().FailedLogins; failed == 0 || failed >= lockoutAfter {
			t.Errorf("%s saw %d failed logins", h.name, failed)
		}
	}
	if failed := changed.machine.State().FailedLogins; failed != spent {
		t.Errorf("failed logins went from %d to %d once the budget was spent", spent, failed)
	}

	s.setSecret("rotated", "password", "a-new-password")
	s.converge()
	if got := changed.machine.State(); got.On || got.FailedLogins != spent {
		t.Errorf("on: %t, after %d failed logins", got.On, got.FailedLogins)
	}
	s.quiet()
}

func TestRotatedPasswordReachesIronicOnceAndTheHostLeftBehindIsListed(t *testing.T) {
	t.Parallel()
	const rotated = "rotated-bmc-secret"
	s := newSite(t, siteOptions{})
	changed, behind := s.addRunning("changed"), s.addRunning("behind")
	s.converge()
	s.proxy.forget()
	changed.machine.SetPassword(rotated)
	s.setSecret("bmc", "password", rotated)

	s.apply().expect("in-sync", changed).expect("unknown bmc-login-refused", behind)
	passwords := func(h *host) int {
		return strings.Count(strings.Join(s.patchedPaths(h), " "), "redfish_password")
	}
	// Reading the boot device makes Ironic log in to the BMC.
	confirmed := slices.ContainsFunc(s.proxy.requests(), func(e exchange) bool {
		return e.node == changed.name && strings.HasSuffix(e.path, "/management/boot_device") && e.status == http.StatusOK
	})
	if passwords(changed) != 1 || !confirmed || len(s.proxy.actions(behind.name)) > 0 {
		t.Errorf("confirmed is %t, after %q", confirmed, s.proxy.writes())
	}
	// Ironic keeps the password that still works there.
	s.person.api(http.MethodGet, "/nodes/"+behind.name+"/management/boot_device", nil, nil)
	s.quiet()
	if page := s.repository.statusFile("README.md"); !strings.Contains(page, behind.name) || strings.Contains(page, rotated) {
		t.Errorf("want the host and not the password in:\n%s", page)
	}
	if failed := behind.machine.State().FailedLogins; failed > 2 {
		t.Errorf("%d failed logins", failed)
	}

	behind.machine.SetPassword(rotated)
	behind.Retry = "1"
	s.converge()
	if passwords(changed) != 1 || passwords(behind) != 1 {
		t.Errorf("Ironic was sent %q", s.proxy.writes())
	}
	s.quiet()
}

func TestCheckTellsAReadOnlyGitTokenWithoutPushing(t *testing.T) {
	t.Parallel()
	gitea := lab.StartGitea(t)
	url := gitea.CreateRepo("fleet")
	s := newSite(t, siteOptions{gitURL: withLogin(url, gitea.User, gitea.Token)})
	s.commit()
	s.configure("git: {url: %q, username: %q, tokenFile: %q}", url, gitea.User, s.write("token", gitea.Token))
	s.configure("forge: {kind: gitea, url: %q, repo: %s/fleet, tokenFile: token}", gitea.URL, gitea.User)
	s.writesNothing(func() { s.run("check").exits(0) })

	s.configure("git: {tokenFile: %q}", s.write("read-only-token", newToken(t, gitea, gitea.User, "read:repository")))
	if out := s.run("check").exits(1).stdout; !strings.Contains(out, "FAILED   git push") || strings.Count(out, "FAILED") != 1 {
		t.Errorf("check says\n%s", out)
	}
}
