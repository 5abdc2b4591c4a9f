//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

const bmcPassword = "sim-bmc-secret"

type object = map[string]any

// site is one agent's world: an Ironic behind a recording proxy, machines, a repository, secrets
// and a configuration. A test changes hosts and files, and then calls apply, plan or commit.
type site struct {
	t *testing.T
	// name is also the prefix of its hosts' names, which keeps them apart in a shared Ironic.
	name string
	// dir holds metalsync.yaml, secrets/, cache/ and the checkout.
	dir        string
	ironic     *lab.IronicServer
	proxy      *proxy
	fleet      *sim.Fleet
	gitURL     string
	person     person
	repository repository

	// hosts and files are what the next commit declares. Files are keyed by their path in the repository.
	hosts []*host
	files map[string]string

	// number keeps its MACs, serials and UUIDs apart from other sites'.
	number   int
	settings object
}

// siteOptions adjusts a site. The zero value shares an Ironic and has a local bare repository.
type siteOptions struct {
	// ironic is one that the test has started, in place of the shared one.
	ironic *lab.IronicServer
	// gitURL is an empty repository, with any credentials in the URL.
	gitURL string
	// config is given to configure.
	config string
}

var siteCount atomic.Int32

func newSite(t *testing.T, o siteOptions) *site {
	t.Helper()
	number := int(siteCount.Add(1))
	s := &site{
		t: t, name: fmt.Sprintf("s%02d", number), number: number, dir: t.TempDir(), ironic: o.ironic, gitURL: o.gitURL,
		fleet: sim.NewFleet(time.Now), files: map[string]string{"README.md": "The fleet.\n"}, settings: object{},
	}
	s.person.site, s.repository.site = s, s
	if s.ironic == nil {
		s.ironic = sharedIronic(t)
		t.Cleanup(s.person.removeNodes)
	}
	t.Cleanup(s.fleet.Close)
	must(t, s.fleet.Images().Listen())
	must(t, s.fleet.ConnectRamdisks(s.ironic.URL))
	s.proxy = newProxy(t, s.ironic.URL, s.name+"-")
	s.repository.create()
	s.setSecret("bmc", "username", "admin")
	s.setSecret("bmc", "password", bmcPassword)
	s.configure(`
site: %s
git: {url: %q, path: hosts}
ironic: {url: %q, driverInfo: {deploy_iso: %q}}
secrets: {dir: secrets}
bmc: {allow: [127.0.0.0/8], timeout: 30s}
cacheDir: cache
limits: {backoff: 500ms, wipesPerHour: 100}
`, s.name, s.gitURL, s.proxy.url, s.fleet.Images().DeployISO())
	s.configure("%s", o.config)
	return s
}

func (s *site) path(elem ...string) string { return filepath.Join(s.dir, filepath.Join(elem...)) }

func (s *site) configFile() string { return s.path("metalsync.yaml") }

// write makes a file below the site's directory, and returns its path.
func (s *site) write(name, text string) string {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

func (s *site) setSecret(name, key, value string) {
	s.t.Helper()
	s.write(filepath.Join("secrets", name, key), value)
}

// configure merges YAML into the configuration file. A null removes a key.
func (s *site) configure(format string, args ...any) {
	s.t.Helper()
	var changes object
	must(s.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &changes))
	mergeSettings(s.settings, changes)
	text, err := yaml.Marshal(s.settings)
	must(s.t, err)
	s.write("metalsync.yaml", string(text))
}

func mergeSettings(settings, changes object) {
	for key, value := range changes {
		old, wasObject := settings[key].(object)
		inner, isObject := value.(object)
		switch {
		case isObject && wasObject:
			mergeSettings(old, inner)
		case value == nil:
			delete(settings, key)
		default:
			settings[key] = value
		}
	}
}
