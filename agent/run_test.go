package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/review"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestAVerifiedWebhookStartsTheWork(t *testing.T) {
	r := newRig(t)
	r.commit()
	d := r.start()
	d.await()
	machine := r.add("a", sim.Faults{})
	r.commit()
	if status := d.webhook("guessed", rigMain); status != http.StatusUnauthorized || strings.Contains(d.log.String(), "woken") {
		t.Fatalf("a forged webhook was answered with %d", status)
	}
	d.wake()
	d.await("a in-sync")
	if running := machine.State().Running; !strings.HasSuffix(running, "live.iso") {
		t.Errorf("the machine runs %q", running)
	}
	d.awaitLog("msg=step host=a action=deploy risk=destructive result=accepted")
	d.awaitLog("msg=verdict host=a verdict=in-sync")
}

func TestTheWebhookNeedsASecret(t *testing.T) {
	r := newRig(t)
	delete(r.settings, "forge")
	if status := r.start().webhook("", rigMain); status != http.StatusServiceUnavailable {
		t.Errorf("got %d", status)
	}
}

func TestABurstOfWebhooksIsOnePass(t *testing.T) {
	r := newRig(t)
	r.commit()
	d := r.start()
	d.await()
	before := d.goodPasses()
	held, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held); <-release })
	r.ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference { hold(); return sim.Interference{} }})
	d.wake()
	<-held
	r.specs["broken"] = map[string]any{"colour": "red"}
	r.commit()
	for range 50 {
		d.wake()
	}
	close(release)
	d.await("broken blocked invalid-host")
	if passes := d.goodPasses() - before; passes != 2 {
		t.Errorf("the first webhook and the 50 behind it made %v passes", passes)
	}
}

// Polls are an hour apart, so a webhook that is lost fails the test.
func TestNoWebhookIsLostWhereverItMeetsTheLoop(t *testing.T) {
	r := newRig(t)
	r.commit()
	d := r.start()
	d.await()
	// A request is counted after its answer, so the round that made it has missed what comes next.
	for i, request := range []string{"git refs", "git fetch", "ironic GET", "git push"} {
		var commit atomic.Value
		pushBehind := sync.OnceFunc(func() {
			r.specs[fmt.Sprint("late-", i)] = map[string]any{"colour": "red"}
			commit.Store(d.push())
		})
		r.specs[fmt.Sprint("early-", i)] = map[string]any{"colour": "red"}
		r.commit()
		afterRequest := func(made string) {
			if made == request {
				pushBehind()
			}
		}
		d.afterRequest.Store(&afterRequest)
		d.wake()
		r.eventually("the push behind "+request+" is reported", func() bool { return commit.Load() == d.report.Load().Commit })
	}
}

func TestOwnPushesDoNotWakeIt(t *testing.T) {
	r := newRig(t)
	r.commit()
	d := r.start()
	d.await()
	refs, err := r.person.Refs(t.Context())
	r.must(err)
	delete(refs, rigMain)
	if len(refs) != 3 {
		t.Fatalf("want the status branch, its mark and its marker, got %v", refs)
	}
	refs["refs/heads/"+review.DriftBranch("metalsync/lab")] = ""
	for ref := range refs {
		if status := d.webhook(rigWebhookSecret, ref); status != http.StatusAccepted || strings.Contains(d.log.String(), "woken") {
			t.Fatalf("%s was answered with %d, or woke it", ref, status)
		}
	}
	d.wake()
	d.awaitLog("woken")
}

func TestIncident24AQuietFleetWithAStuckHostMakesNoCommit(t *testing.T) {
	r := newRig(t)
	machine := r.add("good", sim.Faults{})
	r.add("stuck", sim.Faults{FailInsert: true})
	r.commit()
	first := r.start()
	first.await("good in-sync", "stuck stuck deploy-failed")
	r.awaitAnnounced(1)
	first.stop()
	status, writes, reads := r.ref(rigStatus), len(r.ironic.Writes()), machine.State().Reads

	d := r.start(func(d *daemon) { d.schedule = func(now time.Time) time.Time { return now.Add(20 * time.Millisecond) } })
	// Minutes that passed during the first reading would rightly be reported.
	d.await("good in-sync", "stuck stuck deploy-failed")
	r.eventually("100 passes have run", func() bool {
		r.ahead.Add(int64(time.Minute))
		d.webhook(rigWebhookSecret, rigStatus)
		return d.reports.Load() >= 100
	})
	d.stop()
	tip := r.ref(rigStatus)
	r.must(r.person.Fetch(t.Context(), tip))
	for entry, err := range r.person.Log(tip) {
		r.must(err)
		if entry.Commit == status {
			break
		}
		t.Error("it committed:", entry.Message)
	}
	if extra := r.ironic.Writes()[writes:]; len(extra) > 0 {
		t.Errorf("Ironic got %v", extra)
	}
	if reads = machine.State().Reads - reads; reads < 100 {
		t.Errorf("the BMC was read only %d times", reads)
	}
	r.expectAlerts("firing deploy-failed [stuck]")
}

func TestItOutlastsAnOutageOfGit(t *testing.T) {
	r := newRig(t)
	r.settings["git"]["poll"] = "20ms"
	r.commit()
	r.must(os.Rename(r.path("fleet.git"), r.path("away.git")))
	d := r.start()
	r.eventually("a pass fails", func() bool { return d.failedPasses() > 0 })
	live, _ := d.get("/healthz")
	if ready, _ := d.get("/readyz"); live != http.StatusOK || ready != http.StatusServiceUnavailable || d.metric("last_good_pass") != 0 {
		t.Errorf("before a good pass, /healthz is %d and /readyz %d", live, ready)
	}
	r.must(os.Rename(r.path("away.git"), r.path("fleet.git")))
	d.await()

	r.must(os.Rename(r.path("fleet.git"), r.path("away.git")))
	failed := d.failedPasses()
	r.eventually("another pass fails", func() bool { return d.failedPasses() > failed })
	good, failed := d.goodPasses(), d.failedPasses()
	r.eventually("and another", func() bool { return d.failedPasses() > failed })
	if ready, _ := d.get("/readyz"); ready != http.StatusOK || d.goodPasses() != good {
		t.Errorf("during a later outage, /readyz is %d and good passes went from %v to %v", ready, good, d.goodPasses())
	}
	r.must(os.Rename(r.path("away.git"), r.path("fleet.git")))
	r.add("a", sim.Faults{})
	r.commit()
	d.await("a in-sync")
	d.awaitLog("passes succeed again")
}

func TestASweepSeesThePowerAndIsNoPass(t *testing.T) {
	r := newRig(t)
	r.settings["bmc"]["powerSweep"] = "20ms"
	machine := r.add("a", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync")
	good, reads := d.goodPasses(), machine.State().Reads
	r.eventually("the BMC is swept", func() bool { return machine.State().Reads > reads+10 })
	if d.goodPasses() != good {
		t.Error("a sweep, which reads neither Git nor Ironic, counted as a good pass")
	}
	machine.PowerOff()
	r.eventually("the machine is on again", func() bool { return machine.State().On })
}

func TestItOutlastsAnOutageOfTheForge(t *testing.T) {
	r := newRig(t)
	r.write("token", forgetest.Token)
	r.settings["git"]["poll"] = "100ms"
	r.settings["forge"] = map[string]any{"kind": "gitea", "url": r.forge.URL, "repo": forgetest.Repo, "tokenFile": "token", "driftPullRequest": false}
	r.add("a", sim.Faults{})
	r.commit()
	r.add("b", sim.Faults{})
	number := r.forge.Open(forgetest.Pull{Title: "Add b", HeadBranch: "b", HeadCommit: r.commitTo("refs/pull/1/head")})
	r.forge.Outage()
	d := r.start()
	d.await("a in-sync")
	r.eventually("the forge has failed", func() bool { return d.metric("metalsync_requests_total", `service="forge"`, `code="5`) > 0 })
	r.forge.Recover()
	r.eventually("the pull request has its comment", func() bool { return len(r.forge.Comments(number)) == 1 })
}

func TestRotatedSecretsNeedNoRestart(t *testing.T) {
	r := newRig(t)
	r.settings["bmc"]["powerSweep"] = "50ms"
	machine := r.add("a", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync")
	machine.SetPassword("rotated-secret")
	d.await("a unknown bmc-login-refused")
	r.write("secrets/bmc/password", "rotated-secret")
	d.await("a in-sync")
	if node, _ := r.ironic.Node("a"); node.DriverInfo["redfish_password"] != "rotated-secret" {
		t.Error("Ironic still has the old password")
	}

	r.write("webhook", "next-secret")
	if old, next := d.webhook(rigWebhookSecret, rigMain), d.webhook("next-secret", rigMain); old != http.StatusUnauthorized || next != http.StatusAccepted {
		t.Errorf("the old webhook secret got %d, and the new one %d", old, next)
	}
}

func TestThePauseFileStopsStepsUntilItIsRemoved(t *testing.T) {
	r := newRig(t)
	r.commit()
	d := r.start()
	d.await()
	r.write("pause", "")
	d.awaitLog("This site is paused")
	r.add("a", sim.Faults{})
	d.push()
	d.await("a drifted steps-planned")
	if writes := r.ironic.Writes(); len(writes) > 0 || d.metric("metalsync_paused") != 1 {
		t.Fatalf("while paused, the gauge is %v and Ironic got %v", d.metric("metalsync_paused"), writes)
	}
	r.must(os.Remove(r.path("pause")))
	d.await("a in-sync")
}

func TestTheChartAndTheManualNameOnlyMetricsThatExist(t *testing.T) {
	r := newRig(t)
	r.add("good", sim.Faults{})
	r.add("stuck", sim.Faults{FailInsert: true})
	r.add("pooled", sim.Faults{})
	r.specs["pooled"]["state"] = "pooled"
	r.commit()
	d := r.start()
	d.await("good in-sync", "pooled in-sync", "stuck stuck deploy-failed")
	all := d.series()
	for series, want := range map[string]float64{
		`metalsync_pool_hosts{resource_class="",site="lab",use="free"}`:                          1,
		`metalsync_hosts{reason="deploy-failed",site="lab",verdict="stuck"}`:                     1,
		`metalsync_hosts{reason="",site="lab",verdict="in-sync"}`:                                2,
		`metalsync_steps_total{action="deploy",result="accepted",risk="destructive",site="lab"}`: 2,
		`metalsync_requests_total{code="201",method="POST",service="ironic",site="lab"}`:         6,
		`metalsync_passes_total{result="error",site="lab"}`:                                      0,
		`metalsync_build_info{site="lab",version="1.2.3"}`:                                       1,
		`metalsync_leader{site="lab"}`:                                                           1,
		`metalsync_paused{site="lab"}`:                                                           0,
	} {
		if got, ok := all[series]; !ok || got != want {
			t.Errorf("%s is %v (exported: %v), want %v", series, got, ok, want)
		}
	}
	for _, name := range []string{"metalsync_oldest_stuck_host_age_seconds", "metalsync_last_good_pass_timestamp_seconds", "go_goroutines"} {
		if all[name+`{site="lab"}`] <= 0 {
			t.Errorf("%s is missing or zero", name)
		}
	}
	_, body := d.get("/metrics")
	for _, file := range []string{"charts/metalsync/files/alerts.yaml", "charts/metalsync/files/dashboard.json", "docs/daemon.md"} {
		text, err := os.ReadFile("../" + file)
		r.must(err)
		uses := regexp.MustCompile(`(metalsync_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(string(text), -1)
		if len(uses) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, use := range uses {
			for _, label := range regexp.MustCompile(`(\w+)(?:=|!=|!~)`).FindAllStringSubmatch("site= "+use[2], -1) {
				if !regexp.MustCompile(fmt.Sprintf(`(?m)^%s\{(.*,)?%s="`, use[1], label[1])).MatchString(body) {
					t.Errorf("%s uses %s with the label %s, which is not exported", file, use[1], label[1])
				}
			}
		}
	}
}

func TestStoppingDuringAReadIsNoOutage(t *testing.T) {
	r := newRig(t)
	r.add("a", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync")
	status := r.ref(rigStatus)
	held, release := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	r.ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference {
		if !first.Swap(true) {
			close(held)
			<-release
		}
		return sim.Interference{}
	}})
	defer close(release)
	d.wake()
	<-held
	d.stop()
	if r.ref(rigStatus) != status {
		t.Errorf("it left the report as %+v", d.report.Load().Hosts)
	}
}

func TestAFormerLeaderForgetsItsTerm(t *testing.T) {
	r := newRig(t)
	r.add("a", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync")
	d.stop()
	standby := httptest.NewServer(d.daemon.newServer(t.Context()).Handler)
	defer standby.Close()
	d.url = standby.URL
	if _, body := d.get("/metrics"); strings.Contains(body, "metalsync_hosts") || strings.Contains(body, "oldest_stuck") || d.metric("metalsync_leader") != 0 {
		t.Errorf("a standby exports:\n%s", body)
	}
	r.add("b", sim.Faults{})
	d.push()

	ctx, stop := context.WithCancel(t.Context())
	var term sync.WaitGroup
	term.Go(func() { d.daemon.lead(ctx) })
	defer term.Wait()
	defer stop()
	d.await("a in-sync", "b in-sync")
}

func TestRunSaysWhyItCannotStart(t *testing.T) {
	r := newRig(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	defer taken.Close()
	a := r.open(Options{})
	a.config.Listen = taken.Addr().String()
	if err := a.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "set listen to a free address") {
		t.Errorf("with the port taken, got %v", err)
	}
	a.config.Listen, a.config.Lease.Name, a.config.Lease.Kubeconfig = "127.0.0.1:0", "lab", r.path("absent")
	if err := a.Run(t.Context()); err == nil || !strings.Contains(err.Error(), r.path("absent")) {
		t.Errorf("with no kubeconfig, got %v", err)
	}
}
