//go:build e2e

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

const (
	rackSize    = 40
	bmcUser     = "admin"
	bmcPassword = "sim-bmc-secret"
	bmcLatency  = 50 * time.Millisecond
)

var slowTLS = sim.ListenOptions{TLS: true, Latency: bmcLatency}

// site is a simulator, a bare repository with a file for each host, and a configuration.
type site struct {
	*simulator
	repo        repository
	binary, dir string
	ironicURL   string
	// gitURL is where the agent finds the repository, and upload brings its branches there.
	gitURL string
	upload func()
	// These are for the configuration: the entries of ironic.driverInfo, and the key of the forge.
	driverInfo       string
	driftPullRequest bool
}

type siteOptions struct {
	fleetOptions
	// ironicURL replaces the simulated Ironic.
	ironicURL string
	// manageable declares hosts with no image.
	manageable bool
	// serve may put a server between the repository and the agent.
	serve func(*site)
}

// newSite leaves a fleet that is in service taken over and in sync.
func (b *bench) newSite(owner *scope, o siteOptions) *site {
	s := &site{simulator: startSimulator(owner, o.fleetOptions), binary: b.binary, dir: owner.TempDir()}
	s.ironicURL = cmp.Or(o.ironicURL, s.ironic.URL())
	s.repo = newRepository(s.dir)
	s.gitURL, s.upload = string(s.repo), func() {}
	if o.serve != nil {
		o.serve(s)
	}
	writeFiles(s.dir, map[string]string{
		"secrets/bmc/username": bmcUser, "secrets/bmc/password": bmcPassword, "version-key": strings.Repeat("k", 64), "bmc-ca.pem": string(s.ca),
	})
	goal := fmt.Sprintf("online: true\n  image: {url: %q, format: live-iso}\n  takeOver: %t", s.iso, o.inService)
	if o.manageable {
		goal = "state: manageable"
	}
	s.repo.commit(mainRef, "", inventoryFiles(s.machines, goal))
	s.upload()
	if o.inService {
		s.takeOver(s.configure("", ""))
	}
	return s
}

func inventoryFiles(machines []machine, goal string) map[string]string {
	files := map[string]string{"hosts/profile.yaml": `apiVersion: metalsync/v1
kind: Profile
metadata:
  name: worker
spec:
  automatedCleaningMode: disabled
  inspectionMode: disabled
  ` + goal + "\n"}
	for _, m := range machines {
		files[m.file()] = m.document()
	}
	return files
}

// machineName sorts as the index does, and starts with the rack.
func machineName(index int) string { return fmt.Sprintf("r%04d-%02d", index/rackSize, index%rackSize) }

func (m machine) rack() string { return m.Name()[:strings.IndexByte(m.Name(), '-')] }

func (m machine) file() string { return "hosts/" + m.rack() + "/" + m.Name() + ".yaml" }

// document declares the machine's host, with any further lines of its spec.
func (m machine) document(spec ...string) string {
	text := fmt.Sprintf(`apiVersion: metalsync/v1
kind: Host
metadata:
  name: %s
  labels: {rack: %s}
spec:
  profile: worker
  bmc:
    address: %s
    credentialsName: bmc
  bootMACAddress: %q
`, m.Name(), m.rack(), m.Address(), m.mac())
	for _, line := range spec {
		text += "  " + line + "\n"
	}
	return text
}

// declared is document as a change to the repository.
func (m machine) declared(spec ...string) map[string]string {
	return map[string]string{m.file(): m.document(spec...)}
}

func writeFiles(dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(text), 0o600))
	}
}

// configure writes the configuration and returns its path. Whatever it leaves out has the default.
// bmc is further fields of that section, and rest further lines.
func (s *site) configure(bmc, rest string) string {
	if len(s.ca) > 0 {
		bmc = "tls: {caFile: bmc-ca.pem}, " + bmc
	}
	writeFiles(s.dir, map[string]string{"metalsync.yaml": fmt.Sprintf(`site: lab
git: {url: %q, path: hosts}
ironic: {url: %q, driverInfo: {%s}}
secrets: {dir: secrets, versionKeyFile: version-key}
bmc: {allow: [127.0.0.0/8], %s}
%s
`, s.gitURL, s.ironicURL, s.driverInfo, bmc, rest)})
	return filepath.Join(s.dir, "metalsync.yaml")
}

// run measures plan or apply, with further lines of configuration.
func (s *site) run(command, settings string) (*drift.Report, usage) {
	stdout, cost := measure(exec.Command(s.binary, command, "-c", s.configure("", settings), "-o", "json"), 0, 2)
	var report drift.Report
	check(json.Unmarshal(stdout, &report))
	return &report, cost
}

func requireInSync(report *drift.Report, hosts int) {
	requireVerdicts(report, hosts, func(int) drift.Verdict { return drift.InSync })
}

// requireVerdicts also demands that every BMC was read, unless its host is to be unknown. Hosts are
// reported in the order of their names, which is that of the machines.
func requireVerdicts(report *drift.Report, hosts int, verdictOf func(index int) drift.Verdict) {
	require(len(report.Hosts) == hosts, "the report has %d hosts, not %d: %v", len(report.Hosts), hosts, report.Problems)
	for i, host := range report.Hosts {
		want := verdictOf(i)
		require(host.Verdict == want, "%s is %s, not %s: %s %s %v", host.Name, host.Verdict, want, host.Reason, host.Message, host.Findings)
		wasRead := host.Machine != nil && host.Machine.Serial != ""
		require(wasRead || want == drift.Unknown, "the BMC of %s was not read", host.Name)
	}
}
