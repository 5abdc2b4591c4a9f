package review

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestFromPreviewToRollout(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		n := s.open(s.reimage())
		s.round()
		s.expectComment(n, "Disks lost", "`a`", "**missing**", "!`b`")
		s.expectStatus(n, "failure", "grant")
		s.expectQuiet()

		s.push(n, s.grantIn(n))
		s.round()
		s.expectComment(n, "Disks lost", "granted", "!```yaml")
		s.expectStatus(n, "success", "1 host loses")

		s.merge(n)
		s.round()
		s.expectComment(n, "!Merged")
		s.reconcile(5 * time.Second)
		s.round()
		s.expectComment(n, "Merged, and rolling out", "`a`")

		s.restart()
		s.settle()
		s.expectComment(n, "Merged and rolled out", "`a`", "!`b`")
		s.expectQuiet()
		if following := s.world.Journal().Site.Following; len(following) > 0 {
			t.Fatalf("the journal still follows %v", following)
		}
	})
}

func TestCommentFollowsBaseAndReality(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(files{"hosts/c.yaml": strings.Replace(s.declare("c", "v1.qcow2"), "spec:", "spec:\n  profile: worker", 1)})
	s.round()
	s.expectComment(n, "hosts/c.yaml:", "worker")
	s.expectStatus(n, "failure", "1 error")

	s.commitToMain(files{"hosts/worker.yaml": "apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: worker}\nspec: {reimage: root}\n"})
	s.settle()
	s.expectStatus(n, "success", "may need a grant after merge")

	n = s.open(s.reimage())
	s.settle()
	s.world.Hosts["a"].Machine.SwapBoard()
	s.settle()
	s.expectComment(n, "identity")
}

func TestOtherDriftEditsNoComment(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimage())
	s.round()
	before := s.comment(n)
	s.world.Hosts["b"].Machine.SwapBoard()
	s.settle()
	if s.comment(n) != before {
		t.Fatalf("the comment became:\n%s", s.comment(n))
	}
}

func TestChangesThatLeaveTheInventoryAlone(t *testing.T) {
	onEveryForge(t, func(_ *testing.T, s *site) {
		original := s.file(scenario.MainRef, "hosts/fleet.yaml")
		other := s.open(files{"hosts/README.md": "Hosts.\n", "hosts-old/x.yaml": "a: b\n", "hosts/.ci/x.yaml": "a: b\n"})
		withdrawn := s.open(s.reimage())
		s.round()
		s.expectSilence(other)
		s.expectStatus(other, "success", "Does not change the inventory")

		s.push(withdrawn, files{"hosts/fleet.yaml": original})
		s.restart()
		s.settle()
		s.expectComment(withdrawn, "no longer changes the inventory", "!Disks lost")
		s.expectStatus(withdrawn, "success", "Does not change the inventory")

		s.merge(other)
		s.expectQuiet()
		s.expectSilence(other)
	})
}

func TestChangeBehindALink(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(files{"shared/fleet.yaml": s.file(scenario.MainRef, "hosts/fleet.yaml"), "hosts/fleet.yaml": "-> ../shared/fleet.yaml"})
	n := s.open(files{"shared/fleet.yaml": s.reimage()["hosts/fleet.yaml"]})
	s.settle()
	s.world.Expect(s.reviewer.view.Report, map[string]string{"a": "in-sync", "b": "in-sync"})
	s.expectComment(n, "Disks lost", "`a`")
	s.expectStatus(n, "failure", "grant")
}

func TestConflict(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(files{"hosts/c.yaml": "# one\n"})
	s.commitToMain(files{"hosts/c.yaml": "# other\n"})
	s.settle()
	s.expectComment(n, "conflicts", "hosts/c.yaml")
	s.expectStatus(n, "failure", "Conflicts")
}

func TestIdlePollIsOneRequest(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.configure(func(o *Options) { o.DriftPullRequest = true })
		n := s.open(s.reimage())
		s.open(files{"README.md": "Hello.\n"})
		s.world.Hosts["b"].Machine.SwapBoard()
		s.settle()
		s.settle()
		outcome := s.reviewer.open[n].outcome
		for range 10 {
			s.world.Sleep(30 * time.Second)
			s.reconcile(time.Second)
			requests, git := s.forge.Requests(), s.gitRequests
			s.round()
			if s.forge.Requests() != requests+1 || s.gitRequests != git || s.reviewer.open[n].outcome != outcome {
				t.Fatalf("%d forge requests, %d Git requests, previewed again: %t", s.forge.Requests()-requests, s.gitRequests-git, s.reviewer.open[n].outcome != outcome)
			}
		}
	})
}

// unplugged is the way to an Ironic that can be taken down.
type unplugged struct {
	http.RoundTripper
	down bool
}

func (u *unplugged) RoundTrip(r *http.Request) (*http.Response, error) {
	if u.down {
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody, Request: r}, nil
	}
	return u.RoundTripper.RoundTrip(r)
}

// withoutIronic runs a function while the reviewer's snapshot is that of an outage.
func (s *site) withoutIronic(during func()) {
	s.world.T.Helper()
	way := &unplugged{RoundTripper: s.world.Ironic}
	client, err := ironic.New(ironic.Options{URL: s.world.Ironic.URL(), Base: way})
	s.world.Must(err)
	s.restart(func(o *engine.Options) { o.Ironic = client })
	s.settle()
	way.down = true
	s.engine.Wake(engine.Full)
	snapshot, err := s.engine.Apply(s.world.T.Context(), s.world.Now())
	if err == nil {
		s.world.T.Fatal("Ironic is still up")
	}
	s.reviewer.Observe(snapshot)
	during()
	way.down = false
}

func TestNeverGreenWithoutIronic(t *testing.T) {
	onEveryForge(t, func(_ *testing.T, s *site) {
		n := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
		s.round()
		s.expectStatus(n, "success", "")
		s.withoutIronic(func() {
			broken := s.open(files{"hosts/d.yaml": "kind: Host\nspec: [\n"})
			s.round()
			s.expectStatus(n, "pending", "Ironic")
			s.expectComment(n, "no plan", "Ironic")
			s.expectStatus(broken, "failure", "1 error")
			s.expectComment(broken, "hosts/d.yaml")
		})
		s.settle()
		s.expectStatus(n, "success", "")
	})
}

func TestUnreadableBMCDoesNotHideALoss(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.world.Hosts["a"].Machine.SetPassword("changed")
	s.restart()
	s.settle()
	n := s.open(s.reimage())
	s.round()
	s.expectStatus(n, "failure", "grant")
	s.expectComment(n, "1 host would lose", "planned from the journal", "!No host is changed")

	// What repairs the host must not wait for it.
	n = s.open(files{"hosts/fleet.yaml": s.declare("a", "v1.qcow2") + "  retry: again\n" + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(n, "success", "")
}

func TestOldPlanIsNotLeftGreenWhenGitFails(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
	s.round()
	s.commitToMain(files{"README.md": "One.\n"})
	s.commitToMain(files{"README.md": "Two.\n"})
	s.reconcile(time.Second)
	s.world.Remote.SetHook(func(gitrepo.Event) error { return errors.New("Git is down") })
	if err := s.reviewer.round(t.Context()); err == nil {
		t.Fatal("the round did not fail")
	}
	s.expectStatus(n, "pending", "Git")
	s.world.Remote.SetHook(nil)
	s.world.Sleep(firstPause)
	s.round()
	s.expectStatus(n, "success", "")
}

func TestFailedPostsAreMadeLater(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		n := s.open(s.reimage())
		s.forge.LoseNextReply()
		if err := s.reviewer.round(t.Context()); err == nil {
			t.Fatal("the round did not fail")
		}
		s.expectStatus(n, "failure", "grant")
		s.round()
		s.expectComment(n, "Disks lost")

		s.forge.DeleteComment(s.forge.Comments(n)[0].ID)
		s.world.Sleep(time.Hour)
		s.round()
		s.expectComment(n, "Disks lost")
	})
}

// largeSite declares hosts of one profile, whose machines run already and are to be adopted.
func largeSite(t testing.TB, kind string, hosts int) (s *site, reimageAll files) {
	s = emptySite(t, kind)
	s.world.Fleet.StopLogging()
	profile := func(image string) string {
		i := s.world.Image(image)
		return fmt.Sprintf("apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: worker}\nspec:\n  online: true\n  image: {url: %q, checksum: %q, format: qcow2}\n", i.URL, i.Checksum)
	}
	change := files{"hosts/worker.yaml": profile("v1.qcow2") + "  externallyProvisioned: true\n  inspectionMode: disabled\n"}
	for i := range hosts {
		name := fmt.Sprintf("compute-%05d.rack-%03d.lab.example.com", i, i/40)
		host := s.world.Add(name, "", sim.MachineSpec{On: true, Root: "in use"})
		change[fmt.Sprintf("hosts/rack-%03d.yaml", i/40)] += fmt.Sprintf(
			"---\napiVersion: metalsync/v1\nkind: Host\nmetadata: {name: %s}\nspec: {profile: worker, bootMACAddress: %q, bmc: {address: %q, credentialsName: bmc}}\n",
			name, host.BootMACAddress, host.BMC.Address)
	}
	s.commitToMain(change)
	s.restart()
	return s, files{"hosts/worker.yaml": profile("v2.qcow2")}
}

// Atlantis 4932: a large plan became many comments, and ran into the rate limit.
func TestIncident22LargePlanUnderARateLimit(t *testing.T) {
	s, change := largeSite(t, forgetest.Gitea, 5200)
	snapshot := s.world.Plan()
	for _, kind := range forgetest.Kinds {
		s.forge = forgetest.Start(t, kind)
		s.restart()
		s.reviewer.Observe(snapshot)
		n := s.open(change)

		s.forge.RateLimit(time.Minute)
		for range 3 {
			if _, limited := errors.AsType[*forge.RateLimited](s.reviewer.round(t.Context())); !limited || s.forge.Requests() != 1 {
				t.Fatalf("%s: limited is %t after %d requests", kind, limited, s.forge.Requests())
			}
		}
		s.forge.Recover()
		s.world.Sleep(time.Minute)
		s.round()

		const plan = scenario.StatusRef + "-plan-1"
		s.expectComment(n, "Disks lost", "compute-00000", "Shortened to fit", "metalsync/lab-plan-1/plan.md")
		s.expectStatus(n, "failure", "5,200")
		if whole := s.file(plan, planFile); strings.Count(whole, "token:") != 5200 || s.forge.Writes() != 2 {
			t.Fatalf("%s: the whole plan has %d grants, after %d writes", kind, strings.Count(whole, "token:"), s.forge.Writes())
		}
		s.forge.Close(n)
		s.round()
		if s.world.Ref(plan) != "" {
			t.Fatalf("%s: the plan's branch outlives the pull request", kind)
		}
	}
}

// BenchmarkPreviewOf10000Hosts goes from listing to status, with nothing cached.
func BenchmarkPreviewOf10000Hosts(b *testing.B) {
	s, everyHost := largeSite(b, forgetest.GitHub, 10_000)
	s.world.Options.Policy.AtOnce, s.world.Options.Writes = 10_000, 10_000
	s.restart()
	for busy := true; busy; s.world.Sleep(10 * time.Second) {
		progress, err := s.engine.Round(b.Context())
		s.world.Must(err)
		busy = progress.Busy
	}
	snapshot := s.engine.Snapshot()
	if !snapshot.Report.Settled() {
		b.Fatalf("the hosts are not adopted: %+v", snapshot.Report.Hosts[0])
	}
	oneHost := files{"hosts/new.yaml": s.declare("new", "v1.qcow2")}
	for _, c := range []struct {
		name, state, description string
		change                   files
	}{{"OneHost", "success", "1 host", oneHost}, {"EveryHost", "failure", "10,000", everyHost}} {
		n := s.open(c.change)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s.reviewer = New(s.reviewer.o)
				s.reviewer.Observe(snapshot)
				s.round()
			}
		})
		s.expectStatus(n, c.state, c.description)
		s.forge.Close(n)
	}
}

func TestRunServesWakesAndStops(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimage())
	s.forge.Outage()
	requests := s.forge.Requests()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		s.reviewer.Run(ctx)
		close(stopped)
	}()
	await := func(done func() bool) {
		for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the reviewer does nothing")
			}
		}
	}
	await(func() bool { return s.forge.Requests() > requests })
	s.forge.Recover()
	for range 1000 {
		s.reviewer.Wake()
	}
	await(func() bool { return len(s.forge.Comments(n)) == 1 })
	stop()
	<-stopped
	if used := s.forge.Requests() - requests; used > 10 {
		t.Fatalf("a burst cost %d requests", used)
	}
}
