// Package scenario runs the real engine and adapters against the simulator, on a virtual clock.
// Tests use it to tell stories of hours in milliseconds.
package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// The refs of a world's site.
const (
	MainRef   = "refs/heads/main"
	StatusRef = "refs/heads/metalsync/lab"
)

// World is a site: its machines, its Ironic, its repository and its clock.
type World struct {
	T      testing.TB
	Fleet  *sim.Fleet
	Ironic *sim.Ironic
	Remote *gitrepo.MemoryRemote
	// Person is a client of the remote that is no agent.
	Person *gitrepo.Repo

	// Hosts, Grants and Files are what the next Commit declares.
	Hosts  map[string]*Host
	Grants []inventory.Grant
	Files  map[string]string
	// Options are those of the next engine, apart from its adapters.
	Options engine.Options
	// Skip moves the clock when an engine waits. It defaults to Wait.
	Skip func(until time.Time)
	// Rested counts the hosts that rounds have passed over. Each such round is checked against a full one.
	Rested *atomic.Int64

	elapsed    *atomic.Int64
	secretsDir string
}

// Host is a declared host and the machine that it was made for.
type Host struct {
	inventory.Spec
	Labels  map[string]string
	Machine *sim.Machine
}

// New returns an empty site. Work in its Ironic takes seconds unless the options say otherwise.
func New(t testing.TB, options sim.IronicOptions) *World {
	w := &World{
		T: t, Remote: gitrepo.NewMemoryRemote(), Hosts: map[string]*Host{}, Files: map[string]string{},
		Rested: new(atomic.Int64), elapsed: new(atomic.Int64), secretsDir: t.TempDir(),
	}
	if options.Durations == (sim.Durations{}) {
		options.Durations = sim.Durations{BMC: 2 * time.Second, Boot: 30 * time.Second, Step: 10 * time.Second}
	}
	w.Fleet, w.Skip = sim.NewFleet(w.Now), w.Wait
	w.Ironic, w.Person = sim.NewIronic(w.Fleet, options), w.Remote.Open()
	w.Options = engine.Options{
		Branch: "main", StatusBranch: strings.TrimPrefix(StatusRef, "refs/heads/"), CheckImages: true, Now: w.Now, Reads: 8, Writes: 64,
		PartsEvery: 24 * time.Hour,
		LookUp: func(_ context.Context, name string) ([]string, error) {
			if name != "localhost" {
				return nil, &net.DNSError{Name: name, IsNotFound: true}
			}
			return []string{"127.0.0.1"}, nil
		},
		Policy: facts.Policy{
			Site: "lab", DriverInfo: map[string]any{"deploy_iso": w.Fleet.Images().DeployISO()},
			AtOnce: 10, WipesPerHour: 100, Attempts: 3, Logins: 2, Backoff: time.Minute, Canary: 1, MaxFailures: 1,
		},
	}
	w.Options.Audit = func(resting int, difference error) {
		w.Rested.Add(int64(resting))
		if difference != nil {
			t.Errorf("a round in which %d hosts rested is wrong: %v", resting, difference)
		}
	}
	w.SetSecret("bmc", "username", "admin")
	w.SetSecret("bmc", "password", "sim-bmc-secret")
	w.Must(os.WriteFile(filepath.Join(w.secretsDir, "version-key"), []byte(strings.Repeat("k", 64)), 0o600))
	if dir := os.Getenv(traceVariable); dir != "" {
		t.Cleanup(func() { w.writeTrace(dir) })
	}
	return w
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.T.Helper()
	if err != nil {
		w.T.Fatal(err)
	}
}

// Now is the virtual time.
func (w *World) Now() time.Time {
	return time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC).Add(time.Duration(w.elapsed.Load()))
}

// Sleep lets virtual time pass with no agent at work.
func (w *World) Sleep(d time.Duration) {
	w.elapsed.Add(int64(d))
	w.Ironic.Advance()
}

// SetSecret writes one key of a secret.
func (w *World) SetSecret(name, key, value string) {
	w.Must(os.MkdirAll(filepath.Join(w.secretsDir, name), 0o700))
	w.Must(os.WriteFile(filepath.Join(w.secretsDir, name, key), []byte(value), 0o600))
}

// Image returns a disk image of the simulated image server.
func (w *World) Image(name string) *inventory.Image {
	images := w.Fleet.Images()
	if strings.HasSuffix(name, ".iso") {
		return &inventory.Image{URL: images.URL(name), Format: inventory.LiveISO}
	}
	return &inventory.Image{URL: images.URL(name), Checksum: images.Checksum(name), Format: "qcow2"}
}

// Add makes a machine and declares a host for it, online and with an image if one is named.
func (w *World) Add(name, image string, machine sim.MachineSpec) *Host {
	machine.Name = name
	m := w.Fleet.Add(machine)
	host := &Host{Machine: m, Spec: inventory.Spec{
		BMC: inventory.BMC{Address: m.Address(), CredentialsName: "bmc"}, BootMACAddress: m.State().MACs[0],
	}}
	if image != "" {
		host.Image, host.Online = w.Image(image), new(true)
	}
	w.Hosts[name] = host
	return host
}

// Commit pushes the inventory as it stands.
func (w *World) Commit() {
	w.T.Helper()
	files := map[string][]byte{"README.md": []byte("The fleet.\n")}
	for name, host := range w.Hosts {
		document, err := json.Marshal(map[string]any{
			"apiVersion": "metalsync/v1", "kind": "Host", "metadata": map[string]any{"name": name, "labels": host.Labels}, "spec": host.Spec,
		})
		w.Must(err)
		files["hosts/"+name+".json"] = document
	}
	if len(w.Grants) > 0 {
		document, err := inventory.GroupedGrantDocument("grants", w.Grants)
		w.Must(err)
		files["grants.yaml"] = document
	}
	for name, text := range w.Files {
		files[name] = []byte(text)
	}
	parent := w.Ref(MainRef)
	commit, err := w.Person.Commit(gitrepo.Commit{Parent: parent, Files: files, Replace: []string{"."}, Message: "Change the fleet", Time: w.Now()})
	w.Must(err)
	if commit != parent {
		w.Must(w.Person.Push(context.Background(), MainRef, parent, commit))
	}
}

// Ref returns the commit of a ref, or "".
func (w *World) Ref(ref string) string {
	refs, err := w.Person.Refs(context.Background())
	w.Must(err)
	return refs[ref]
}

// Status returns the files of the status branch, or nil.
func (w *World) Status() *gitrepo.Tree {
	commit := w.Ref(StatusRef)
	if commit == "" {
		return nil
	}
	w.Must(w.Person.FetchTip(context.Background(), commit))
	tree, err := w.Person.Tree(commit)
	w.Must(err)
	return tree
}

// Journal returns the journal on the status branch, or nil.
func (w *World) Journal() *journal.Journal {
	tree := w.Status()
	if tree == nil {
		return nil
	}
	j, err := journal.Read(tree)
	w.Must(err)
	return j
}

// DeleteRef removes a branch or a tag.
func (w *World) DeleteRef(ref string) {
	if commit := w.Ref(ref); commit != "" {
		w.Must(w.Person.Push(context.Background(), ref, commit, ""))
	}
}

// Client returns a client of the site's Ironic, as a person would use.
func (w *World) Client() *ironic.Client { return w.clientOver(w.Ironic) }

func (w *World) clientOver(network http.RoundTripper) *ironic.Client {
	client, err := ironic.New(ironic.Options{URL: w.Ironic.URL(), Base: network})
	w.Must(err)
	return client
}

// Engine returns an agent that has just started. adjust may replace its adapters.
func (w *World) Engine(adjust ...func(*engine.Options)) *engine.Engine {
	o, turn := w.Options, new(sync.Mutex)
	var err error
	o.Repo, o.Ironic = w.Remote.Open(), w.clientOver(inTurn{turn, w.Ironic})
	o.Scheduler = &virtualTime{Scheduler: engine.NewScheduler(o.Reads, 0, w.Now), now: w.Now, skip: w.Skip}
	o.Allow, err = redfish.ParseAllow([]string{"127.0.0.0/8"})
	w.Must(err)
	o.BMCs = redfish.NewReader(redfish.Options{Allow: o.Allow, Base: inTurn{turn, w.Fleet}})
	o.Secrets, err = secrets.New(secrets.Options{Dir: w.secretsDir, Site: "lab", Now: w.Now, VersionKeyFile: filepath.Join(w.secretsDir, "version-key")})
	w.Must(err)
	o.Images, err = hooks.NewImageChecker(nil, nil, w.Fleet)
	w.Must(err)
	for _, change := range adjust {
		change(&o)
	}
	return engine.New(o)
}

// Plan is the plan command.
func (w *World) Plan() *engine.Snapshot {
	w.T.Helper()
	engine := w.Engine()
	defer engine.Close()
	snapshot, err := engine.Plan(context.Background())
	w.Must(err)
	return snapshot
}

// Grant commits the inventory with the grants that its hosts wait for, and returns those.
func (w *World) Grant() []inventory.Grant {
	w.T.Helper()
	w.Commit()
	var grants []inventory.Grant
	for _, host := range w.Plan().Report.Hosts {
		if host.Grant != nil {
			grants = append(grants, *host.Grant)
		}
	}
	w.Grants = append(w.Grants, grants...)
	w.Commit()
	return grants
}

// Apply commits the inventory and is the apply command, with a timeout of six hours.
func (w *World) Apply() *drift.Report { w.T.Helper(); return w.ApplyFor(6 * time.Hour) }

// ApplyFor is Apply with a timeout.
func (w *World) ApplyFor(timeout time.Duration) *drift.Report {
	w.T.Helper()
	w.Commit()
	engine := w.Engine()
	defer engine.Close()
	snapshot, err := engine.Apply(context.Background(), w.Now().Add(timeout))
	w.Must(err)
	return snapshot.Report
}

// Wait moves the clock to a time, and always a little.
func (w *World) Wait(until time.Time) { w.Sleep(max(until.Sub(w.Now()), time.Millisecond)) }

// Writes returns what Ironic was asked to write after the first skip requests, as "host verb".
func (w *World) Writes(skip int) []string {
	names := map[string]string{}
	for _, node := range w.Ironic.Nodes() {
		names[node.UUID] = node.Name
	}
	var writes []string
	for _, request := range w.Ironic.Writes()[skip:] {
		var body struct{ Target, Name string }
		// Patches are lists, and have neither.
		_ = json.Unmarshal([]byte(request.Body), &body)
		parts := strings.Split(strings.TrimPrefix(request.Path, "/v1/"), "/")
		what := strings.ToLower(request.Method) + " " + parts[0]
		if len(parts) > 2 {
			what = strings.ToLower(request.Method) + " " + parts[len(parts)-1]
		}
		if body.Target != "" {
			what = body.Target
		}
		if len(parts) > 1 && names[parts[1]] != "" {
			what = names[parts[1]] + " " + what
		}
		writes = append(writes, what)
	}
	return writes
}

// Expect fails the test unless hosts have verdicts, each given as "verdict" or "verdict reason".
func (w *World) Expect(report *drift.Report, want map[string]string) {
	w.T.Helper()
	for _, name := range slices.Sorted(maps.Keys(want)) {
		host := cmp.Or(report.Host(name), &drift.HostReport{Verdict: "not in the report"})
		if got := strings.TrimSpace(fmt.Sprint(host.Verdict, " ", host.Reason)); got != want[name] {
			w.T.Fatalf("%s is %q, want %q: %s\nfindings: %+v\nsteps: %+v\nwrites: %q", name, got, want[name], host.Message, host.Findings, host.Steps, w.Writes(0))
		}
	}
}

// Quiet fails the test if another apply, a little later, writes to Ironic or Git.
func (w *World) Quiet() {
	w.T.Helper()
	writes, status := len(w.Ironic.Writes()), w.Ref(StatusRef)
	w.Sleep(7 * time.Second)
	w.ApplyFor(time.Second)
	if extra := w.Writes(writes); len(extra) > 0 {
		w.T.Fatalf("a quiet pass wrote %q", extra)
	}
	if now := w.Ref(StatusRef); now != status {
		w.Must(w.Person.FetchTip(context.Background(), now))
		for entry := range w.Person.Log(now) {
			w.T.Fatalf("a quiet pass committed: %s", entry.Message)
		}
	}
}
