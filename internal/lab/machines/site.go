//go:build linux

package machines

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The names in a Site.
const (
	ConfigFile = "metalsync.yaml"
	Remote     = "fleet.git"
	// Checkout is a clone of Remote, with the inventory in hosts/.
	Checkout = "fleet"
	// Credentials is the secret with the BMCs' login.
	Credentials = "bmc"
)

const config = `site: %s
git: {url: ` + Remote + `, path: hosts}
ironic: {url: %q, driverInfo: {%s}}
secrets: {dir: secrets}
bmc: {allow: [127.0.0.0/8], timeout: 30s}
`

// Site is a directory with what metalsync needs to run the lab: a configuration, secrets and a repository.
type Site struct{ Name, dir, ironicURL string }

// NewSite makes dir a site with an empty inventory.
func (l *Lab) NewSite(name, dir string) (Site, error) {
	s := Site{Name: name, dir: dir, ironicURL: l.Ironic.URL}
	for name, text := range map[string]string{
		"secrets/" + Credentials + "/username": bmcUser,
		"secrets/" + Credentials + "/password": bmcPassword,
		Checkout + "/hosts/.keep":              "",
	} {
		if err := s.Write(name, text); err != nil {
			return s, err
		}
	}
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch=main", s.Path(Remote)},
		{"init", "--initial-branch=main"},
		{"remote", "add", "origin", s.Path(Remote)},
		{"config", "user.name", "Operator"},
		{"config", "user.email", "operator@example.com"},
		{"config", "commit.gpgSign", "false"},
	} {
		if _, err := s.Git(args...); err != nil {
			return s, err
		}
	}
	return s, s.Configure("")
}

// Configure writes the configuration afresh, with more top-level keys.
func (s Site) Configure(extra string) error { return s.ConfigureDriverInfo("", extra) }

// ConfigureDriverInfo is Configure with entries for ironic.driverInfo.
func (s Site) ConfigureDriverInfo(entries, extra string) error {
	return s.Write(ConfigFile, fmt.Sprintf(config, s.Name, s.ironicURL, entries)+extra)
}

// Path names a file of the site.
func (s Site) Path(elem ...string) string { return filepath.Join(s.dir, filepath.Join(elem...)) }

// Write makes a file of the site, and its directory.
func (s Site) Write(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(s.Path(name)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.Path(name), []byte(text), 0o600)
}

// Git runs git in the checkout, and returns its trimmed output.
func (s Site) Git(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stderr = s.Path(Checkout), &stderr
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Commit pushes whatever has changed in the checkout.
func (s Site) Commit(message string) error {
	if changes, err := s.Git("status", "--porcelain"); err != nil || changes == "" {
		return err
	}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message", message}, {"push", "--set-upstream", "origin", "main"}} {
		if _, err := s.Git(args...); err != nil {
			return err
		}
	}
	return nil
}
