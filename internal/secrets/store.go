// Package secrets finds BMC credentials and other secret data by name. A name reaches nothing
// outside the configured sources, no error quotes a value, and values print redacted.
package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// ErrNotFound means that no source has the secret in a form that can be read. Any other error
// means that a source failed, and later ones were not asked.
var ErrNotFound = errors.New("not found")

// Options turns the sources on. They are asked in the order Dir, EnvPrefix, AgeDir, Command, and
// then the Secrets declared beside the hosts; each for namespace/name first, then for the name.
type Options struct {
	// Dir holds <name>/<key> files.
	Dir string
	// EnvPrefix starts variables such as <prefix>_<NAME>_PASSWORD.
	EnvPrefix string
	// AgeIdentityFile decrypts <AgeDir>/<name>.age in the repository.
	AgeIdentityFile string
	// AgeDir is "secrets" by default.
	AgeDir string
	// Command gets the name as one more argument, and prints the secret as JSON or YAML.
	Command []string
	// Verbatim names the secrets, as name or namespace/name, that only look as if they had placeholders.
	Verbatim []string
	// VersionKeyFile is read once, and makes versions useless for guessing values.
	VersionKeyFile string
	// OwnFiles are those of the agent's configuration, which no template may read.
	OwnFiles []string
	// Site salts the versions.
	Site string
	Now  func() time.Time
}

// Store lives as long as the agent. It is safe for concurrent use.
type Store struct {
	options  Options
	command  *commandSource
	versions *versions
	seen     *scrubber
}

var variableName = regexp.MustCompile(`^[A-Za-z]\w*$`)

// New checks the options and reads the key files. It runs no command.
func New(o Options) (*Store, error) {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.EnvPrefix != "" && !variableName.MatchString(o.EnvPrefix) {
		return nil, fmt.Errorf("the environment prefix %q must be a letter followed by letters, digits and underscores", o.EnvPrefix)
	}
	if err := o.checkAge(); err != nil {
		return nil, err
	}
	s := &Store{seen: newScrubber(), options: o}
	if len(o.Command) > 0 {
		if strings.TrimSpace(o.Command[0]) == "" {
			return nil, errors.New("the secrets command names no program")
		}
		s.command = newCommandSource(o.Command, o.Now)
	}
	var err error
	if s.versions, err = newVersions(o.Site, o.VersionKeyFile); err != nil {
		return nil, err
	}
	return s, nil
}

func (o *Options) checkAge() error {
	if o.AgeIdentityFile == "" {
		if o.AgeDir != "" {
			return errors.New("a directory of age files needs an age identity file")
		}
		return nil
	}
	o.AgeDir = path.Clean(filepath.ToSlash(cmp.Or(o.AgeDir, "secrets")))
	if !fs.ValidPath(o.AgeDir) {
		return fmt.Errorf("the directory of age files, %q, must be a relative path inside the repository", o.AgeDir)
	}
	_, err := readIdentities(o.AgeIdentityFile)
	return err
}

// View returns the secrets as one pass sees them. repo may be nil, and is read by one goroutine
// at a time.
func (s *Store) View(repo fs.FS, declared []inventory.Secret) *View {
	v := &View{store: s}
	o := s.options
	if o.Dir != "" {
		v.sources = append(v.sources, directorySource(o.Dir))
	}
	if o.EnvPrefix != "" {
		v.sources = append(v.sources, environmentSource(strings.TrimSuffix(o.EnvPrefix, "_")+"_"))
	}
	if o.AgeIdentityFile != "" && repo != nil {
		v.sources = append(v.sources, newAgeSource(repo, o.AgeDir, o.AgeIdentityFile))
	}
	if s.command != nil {
		v.sources = append(v.sources, s.command)
	}
	v.declared = newDeclaredSource(declared)
	v.sources = append(v.sources, v.declared)
	return v
}

// Scrub replaces in text every value that a View has returned, also where it is quoted,
// URL-encoded or in base64. Values under 4 bytes are left, and those of up to 7 letters and digits
// are replaced only as whole words. It also replaces the values of secret BIOS attributes, where
// Ironic or a BMC quotes them.
func (s *Store) Scrub(text string) string { return scrubAttributes(s.seen.Hide(text)) }
