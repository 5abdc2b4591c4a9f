package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/alert"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/sim"
)

const (
	rigMain   = "refs/heads/main"
	rigStatus = "refs/heads/metalsync/lab"
	// Every secret of a rig holds this word, and no log may.
	rigSecretWord    = "-secret"
	rigWebhookSecret = "webhook-secret"
)

// rig is a site on loopback, in real time. Nothing wakes its daemon unless the test says so.
type rig struct {
	t      *testing.T
	dir    string
	fleet  *sim.Fleet
	ironic *sim.Ironic
	forge  *forgetest.Forge
	person *gitrepo.Repo
	// specs are what the next commit declares.
	specs    map[string]map[string]any
	settings map[string]map[string]any
	// ahead is added to the engine's clock.
	ahead atomic.Int64

	mu           sync.Mutex
	alerts       []alert.Message
	refuseAlerts bool
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir(), fleet: sim.NewFleet(time.Now), forge: forgetest.Start(t, forgetest.Gitea), specs: map[string]map[string]any{}}
	t.Cleanup(r.fleet.Close)
	r.ironic = sim.NewIronic(r.fleet, sim.IronicOptions{})
	r.must(r.ironic.Listen())
	r.must(r.fleet.Images().Listen())
	r.must(gitrepo.InitBare(r.path("fleet.git"), "main"))
	var err error
	r.person, err = gitrepo.Open(gitrepo.Options{URL: r.path("fleet.git")})
	r.must(err)
	receiver := httptest.NewServer(http.HandlerFunc(r.receiveAlert))
	t.Cleanup(receiver.Close)
	r.write("secrets/bmc/username", "admin")
	r.write("secrets/bmc/password", "sim-bmc-secret")
	r.write("webhook", rigWebhookSecret)
	r.write("alert-url", receiver.URL+"/chat-secret\n")
	r.settings = map[string]map[string]any{
		"git":     {"url": "fleet.git", "poll": "1h"},
		"ironic":  {"url": r.ironic.URL(), "driverInfo": map[string]string{"deploy_iso": r.fleet.Images().DeployISO()}},
		"secrets": {"dir": "secrets"},
		"bmc":     {"allow": []string{"127.0.0.0/8"}, "powerSweep": "1h"},
		"limits":  {"attempts": 1},
		"forge":   {"kind": "gitea", "webhookSecretFile": "webhook"},
		"alerts":  {"urlFile": "alert-url"},
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// write replaces a file in one step, as Kubernetes does.
func (r *rig) write(name, text string) {
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.must(os.WriteFile(r.path("new"), []byte(text), 0o600))
	r.must(os.Rename(r.path("new"), r.path(name)))
}

// add declares a host that is to run a live image.
func (r *rig) add(name string, faults sim.Faults) *sim.Machine {
	m := r.fleet.Add(sim.MachineSpec{Name: name})
	r.must(m.Listen())
	m.SetFaults(faults)
	r.specs[name] = map[string]any{
		"bmc": map[string]string{"address": m.Address(), "credentialsName": "bmc"}, "bootMACAddress": m.State().MACs[0], "online": true,
		"image": map[string]string{"url": r.fleet.Images().URL("live.iso"), "format": "live-iso"}, "inspectionMode": "disabled", "automatedCleaningMode": "disabled",
	}
	return m
}

func (r *rig) commit() string { return r.commitTo(rigMain) }

// commitTo pushes the hosts to a ref, on top of main.
func (r *rig) commitTo(ref string) string {
	files := map[string][]byte{"README.md": []byte("The fleet.\n")}
	for name, spec := range r.specs {
		document, err := yaml.Marshal(map[string]any{"apiVersion": "metalsync/v1", "kind": "Host", "metadata": map[string]string{"name": name}, "spec": spec})
		r.must(err)
		files[name+".yaml"] = document
	}
	parent := r.ref(rigMain)
	if parent != "" {
		r.must(r.person.Fetch(r.t.Context(), parent))
	}
	commit, err := r.person.Commit(gitrepo.Commit{Parent: parent, Files: files, Replace: []string{"."}, Message: "Change the fleet"})
	r.must(err)
	r.must(r.person.Push(r.t.Context(), ref, r.ref(ref), commit))
	return commit
}

func (r *rig) ref(name string) string {
	refs, err := r.person.Refs(r.t.Context())
	r.must(err)
	return refs[name]
}

// awaitAnnounced waits until the status branch holds so many open incidents.
func (r *rig) awaitAnnounced(open int) {
	r.t.Helper()
	r.awaitJournal(fmt.Sprint(open, " incidents"), func(site journal.Site) bool { return len(site.Alerted) == open })
}

func (r *rig) awaitJournal(what string, holds func(journal.Site) bool) {
	r.t.Helper()
	r.eventually("the journal holds "+what, func() bool {
		tip := r.ref(rigStatus)
		if tip == "" || r.person.FetchTip(r.t.Context(), tip) != nil {
			return false
		}
		tree, err := r.person.Tree(tip)
		r.must(err)
		j, err := journal.Read(tree)
		r.must(err)
		return holds(j.Site)
	})
}

func (r *rig) stopIronic() {
	r.ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference { return sim.Interference{Status: http.StatusUnauthorized} }})
}

func (r *rig) startIronic() { r.ironic.SetHooks(sim.Hooks{}) }

func (r *rig) receiveAlert(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var message alert.Message
	if r.refuseAlerts || json.NewDecoder(request.Body).Decode(&message) != nil {
		http.Error(w, "no such hook: "+request.URL.Path, http.StatusBadGateway)
		return
	}
	r.alerts = append(r.alerts, message)
}

func (r *rig) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

// expectAlerts waits for these alerts, and fails the test if there are others.
func (r *rig) expectAlerts(want ...string) {
	r.t.Helper()
	var got []string
	r.eventually(fmt.Sprint("the alerts are ", want), func() bool {
		got = nil
		r.locked(func() {
			for _, message := range r.alerts {
				got = append(got, fmt.Sprint(message.Status, " ", message.Reason, " ", message.Hosts))
			}
		})
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		r.t.Fatalf("the alerts are %q, want %q", got, want)
	}
}

func (r *rig) open(options Options) *Agent {
	r.t.Helper()
	document := map[string]any{"site": "lab", "pauseFile": "pause", "schedule": "@every 24h"}
	for section, settings := range r.settings {
		document[section] = settings
	}
	text, err := yaml.Marshal(document)
	r.must(err)
	r.write("metalsync.yaml", string(text))
	a, err := Open(r.path("metalsync.yaml"), options)
	r.must(err)
	a.wired.Now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	r.t.Cleanup(func() { r.must(a.Close()) })
	return a
}

// running is a rig's daemon.
type running struct {
	*rig
	daemon  *daemon
	url     string
	log     lockedLog
	report  atomic.Pointer[drift.Report]
	reports atomic.Int64
	stop    func()
	// afterRequest, if set, holds up whoever made a request. It is given "service method".
	afterRequest atomic.Pointer[func(string)]
}

type lockedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *lockedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (r *rig) start(adjust ...func(*daemon)) *running {
	r.t.Helper()
	d := &running{rig: r}
	a := r.open(Options{
		Version: "1.2.3", Log: slog.New(slog.NewTextHandler(&d.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnReport: func(report *drift.Report) {
			d.report.Store(report)
			d.reports.Add(1)
		},
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	d.url = "http://" + listener.Addr().String()
	d.daemon, err = a.newDaemon()
	r.must(err)
	a.onRequest = func(service, method string, status int) {
		d.daemon.metrics.Request(service, method, status)
		if after := d.afterRequest.Load(); after != nil {
			(*after)(service + " " + method)
		}
	}
	for _, change := range adjust {
		change(d.daemon)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- d.daemon.run(ctx, listener) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-ended)
	})
	r.t.Cleanup(func() {
		d.stop()
		if strings.Contains(d.log.String(), rigSecretWord) {
			r.t.Error("the log holds a secret")
		}
		if r.t.Failed() {
			r.t.Log(&d.log)
		}
	})
	return d
}

// await waits until the latest report has exactly these hosts, each as "name verdict [reason]".
func (d *running) await(want ...string) {
	d.t.Helper()
	d.eventually(fmt.Sprintf("the report is %q", want), func() bool {
		report := d.report.Load()
		return report != nil && slices.EqualFunc(report.Hosts, want, func(host drift.HostReport, want string) bool {
			return strings.TrimSpace(fmt.Sprint(host.Name, " ", host.Verdict, " ", host.Reason)) == want
		})
	})
}

func (d *running) awaitLog(text string) {
	d.t.Helper()
	d.eventually("the log says "+text, func() bool { return strings.Contains(d.log.String(), text) })
}

func (d *running) get(path string) (status int, body string) {
	d.t.Helper()
	request, err := http.NewRequest(http.MethodGet, d.url+path, nil)
	d.must(err)
	return d.send(request)
}

func (d *running) send(request *http.Request) (status int, body string) {
	d.t.Helper()
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	d.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	d.must(err)
	return response.StatusCode, string(data)
}

func (d *running) webhook(secret, ref string) int {
	d.t.Helper()
	status, _ := d.send(d.forge.PushDelivery(d.url+"/webhook", secret, ref))
	return status
}

// push commits, and delivers the webhook.
func (d *running) push() string {
	d.t.Helper()
	commit := d.commit()
	d.wake()
	return commit
}

func (d *running) wake() {
	d.t.Helper()
	if status := d.webhook(rigWebhookSecret, rigMain); status != http.StatusAccepted {
		d.t.Fatalf("the webhook was answered with %d", status)
	}
}

// series returns each value of /metrics, keyed by its name and labels.
func (d *running) series() map[string]float64 {
	_, body := d.get("/metrics")
	all := map[string]float64{}
	for line := range strings.Lines(body) {
		if i := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
			d.must(err)
			all[line[:i]] = value
		}
	}
	return all
}

// metric sums the series that hold every part.
func (d *running) metric(parts ...string) (sum float64) {
	for key, value := range d.series() {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(key, part) }) {
			sum += value
		}
	}
	return sum
}

func (d *running) goodPasses() float64 { return d.metric("metalsync_passes_total", `result="ok"`) }

func (d *running) failedPasses() float64 { return d.metric("metalsync_passes_total", `result="error"`) }
