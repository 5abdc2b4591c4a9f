package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// wiring is an agent that is being put together.
type wiring struct{ *Agent }

// wire makes the adapters that the configuration describes.
func (a wiring) wire() error {
	cfg := a.config
	a.wired = engine.Options{
		Policy: policyOf(cfg), Observe: cfg.Mode == config.ModeObserve, Selects: selectorOf(cfg.Shard), Log: a.log,
		Branch: cfg.Git.Branch, Path: cfg.Git.Path, StatusBranch: cfg.Git.StatusBranch,
		Repository: gitrepo.Name(cfg.Git.URL), RepositoryWas: gitrepo.Name(cfg.Git.MovedFrom),
		ReaderCredentials: cfg.BMC.CredentialsName, CheckImages: cfg.Images.Check,
		PartsEvery: cfg.BMC.PartsEvery, Reads: cfg.BMC.Concurrency, Writes: cfg.Ironic.Concurrency,
	}
	if cfg.PauseFile != "" {
		a.wired.Paused = func() bool {
			// When in doubt, it is paused.
			_, err := os.Lstat(cfg.PauseFile)
			return !errors.Is(err, fs.ErrNotExist)
		}
	}
	for _, part := range []struct {
		name string
		wire func() error
	}{
		{"ironic", a.wireIronic}, {"bmc", a.wireBMCs}, {"secrets", a.wireSecrets},
		{"images", a.wireImages}, {"hooks", a.wireHooks}, {"forge", a.wireApp}, {"git", a.wireGit}, {"forge", a.wirePages}, {"approvals", a.wireApprovals},
	} {
		if err := part.wire(); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func policyOf(cfg *config.Config) facts.Policy {
	limits := cfg.Limits
	policy := facts.Policy{
		Site: cfg.Site, DriverInfo: cfg.Ironic.DriverInfo, DistrustNew: cfg.NewMachines == config.NewMachinesUnknown,
		AtOnce: limits.AtOnce, WipesPerHour: limits.WipesPerHour, Attempts: limits.Attempts, Logins: limits.Logins,
		Backoff: limits.Backoff, Overdue: limits.Overdue, Canary: cfg.Rollout.Canary, MaxFailures: cfg.Rollout.MaxFailures,
		GrantLifetime: limits.GrantLifetime, StopsPerChange: limits.StopsPerChange, Tenants: cfg.Tenants,
		Soak: cfg.Rollout.Soak, PromoteManually: cfg.Rollout.Promote == config.PromoteManually,
		Drain: cfg.Hooks.Drain.Enabled(), Health: cfg.Hooks.Health.Enabled(), Recover: cfg.Hooks.Recover.Enabled(),
	}
	policy.DriverInfoFor = map[string]map[string]any{}
	for architecture, ramdisk := range cfg.Ironic.Ramdisks {
		policy.DriverInfoFor[architecture] = nodespec.WithRamdisk(cfg.Ironic.DriverInfo, ramdisk)
	}
	for _, limit := range cfg.Rollout.PerLabel {
		policy.PerLabel = append(policy.PerLabel, facts.LabelLimit(limit))
	}
	for _, window := range cfg.Rollout.Windows {
		policy.Windows = append(policy.Windows, window)
	}
	return policy
}

func selectorOf(shard config.Shard) func(*inventory.Host) bool {
	return func(host *inventory.Host) bool {
		node := host.Spec.Ironic
		return shard.Selector.Matches(host.Labels) &&
			(shard.ConductorGroup == "" || strings.EqualFold(shard.ConductorGroup, node.ConductorGroup)) &&
			(shard.IronicShard == "" || shard.IronicShard == node.Shard)
	}
}

// observer counts one service's requests, once something listens.
func (a *Agent) observer(service string) func(method string, status int) {
	return func(method string, status int) {
		if a.onRequest != nil {
			a.onRequest(service, method, status)
		}
	}
}

// tokenIn returns nil for no file.
func tokenIn(path string) func() (string, error) {
	if path == "" {
		return nil
	}
	return secrets.File(path)
}

func (a wiring) wireGit() error {
	git := a.config.Git
	tls, err := git.TLS.Config()
	if err != nil {
		return err
	}
	username, token := a.gitLogin()
	a.wired.Repo, err = gitrepo.Open(gitrepo.Options{
		URL: git.URL, Username: username, Token: token, SSHKeyFile: git.SSHKeyFile, KnownHostsFile: git.KnownHostsFile,
		Author: gitrepo.Author{Name: git.Author.Name, Email: git.Author.Email, SigningKeyFile: git.SigningKeyFile},
		TLS:    tls, Timeout: git.Timeout, CacheDir: a.config.CacheDir, ShortLived: a.shortLived, Observe: a.observeGit,
	})
	if err != nil {
		return err
	}
	return a.wireSigners()
}

// observeGit counts an operation as a request that was answered with 200, or not at all.
func (a *Agent) observeGit(operation string, ok bool) {
	status := 0
	if ok {
		status = http.StatusOK
	}
	a.observer("git")(operation, status)
}

func (a wiring) wireSigners() error {
	files := a.config.Git.Signers
	if files == (config.Signers{}) {
		return nil
	}
	// The keys are read for each commit, so that removing one needs no restart.
	a.wired.Verify = func(commit string) error {
		signers, err := gitrepo.LoadSigners(files.PGPKeysFile, files.SSHKeysFile)
		if err != nil {
			return err
		}
		return a.wired.Repo.Verify(commit, signers)
	}
	_, err := gitrepo.LoadSigners(files.PGPKeysFile, files.SSHKeysFile)
	return err
}

func (a wiring) wireIronic() error {
	settings := a.config.Ironic
	tls, err := settings.TLS.Config()
	if err != nil {
		return err
	}
	options := ironic.Options{
		URL: settings.URL, Cloud: settings.Cloud, CloudsFile: settings.CloudsFile, FromEnv: settings.FromEnv, TLS: tls, Timeout: settings.Timeout,
		ConductorGroup: a.config.Shard.ConductorGroup, Shard: a.config.Shard.IronicShard, Observe: a.observer("ironic"),
		Permitted: settings.Permitted, Watching: a.wired.Observe,
	}
	if settings.Username != "" {
		options.Basic = func() (string, string, error) {
			password, err := secrets.File(settings.PasswordFile)()
			return settings.Username, password, err
		}
	}
	if a.wired.Ironic, err = ironic.New(options); err != nil {
		return err
	}
	a.wired.MovedFrom = cmp.Or(asJournaled(settings.MovedFrom), a.wired.Ironic.FormerAddress())
	return nil
}

// asJournaled spells a URL of Ironic as the journal does. Any other address, such as a
// Keystone's with its region, stays as it is.
func asJournaled(address string) string {
	client, err := ironic.New(ironic.Options{URL: address})
	if err != nil {
		return address
	}
	return client.Address()
}

func (a wiring) wireBMCs() error {
	settings := a.config.BMC
	tls, err := settings.TLS.Config()
	if err != nil {
		return err
	}
	allow, err := redfish.ParseAllow(settings.Allow)
	if err != nil {
		return err
	}
	a.wired.Allow = allow
	a.wired.BMCs = redfish.NewReader(redfish.Options{Allow: allow, TLS: tls, Timeout: settings.Timeout, Pause: time.Second / 4, Observe: a.observer("bmc")})
	return nil
}

func (a wiring) wireSecrets() (err error) {
	settings := a.config.Secrets
	if settings.Age.IdentityFile != "" {
		a.wired.AgeDir = settings.Age.Dir
	}
	a.wired.Secrets, err = secrets.New(secrets.Options{
		Dir: settings.Dir, EnvPrefix: settings.EnvPrefix, AgeIdentityFile: settings.Age.IdentityFile, AgeDir: a.wired.AgeDir,
		Command: settings.Command, VersionKeyFile: settings.VersionKeyFile, Verbatim: settings.Verbatim, Site: a.config.Site,
		OwnFiles: a.config.Paths(),
	})
	return err
}

func (a wiring) wireImages() error {
	tls, err := a.config.Images.TLS.Config()
	if err == nil {
		a.wired.Images, err = hooks.NewImageChecker(a.config.Images.Allow, tls, nil)
	}
	return err
}

func (a wiring) wireHooks() error {
	var drainErr, healthErr, recoverErr error
	a.wired.Drain, drainErr = hookOf(a.config.Hooks.Drain)
	a.wired.Health, healthErr = hookOf(a.config.Hooks.Health)
	a.wired.Recover, recoverErr = hookOf(a.config.Hooks.Recover)
	return errors.Join(drainErr, healthErr, recoverErr)
}

func hookOf(settings config.Hook) (hooks.Hook, error) {
	tls, err := settings.TLS.Config()
	return hooks.Hook{Command: settings.Command, URL: settings.URL, Token: tokenIn(settings.TokenFile), TLS: tls, Timeout: settings.Timeout}, err
}
