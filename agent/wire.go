package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/pass"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// wire makes the adapters that the configuration describes.
func (a *Agent) wire() error {
	cfg := a.config
	a.engine = pass.Options{
		Policy: policyOf(cfg), Observe: cfg.Mode == config.ModeObserve, Selects: selectorOf(cfg.Shard), Log: a.log,
		Branch: cfg.Git.Branch, Path: cfg.Git.Path, StatusBranch: cfg.Git.StatusBranch,
		ReaderCredentials: cfg.BMC.CredentialsName, CheckImages: cfg.Images.Check, Reads: cfg.BMC.Concurrency, Writes: cfg.Ironic.Concurrency,
	}
	if cfg.PauseFile != "" {
		a.engine.Paused = func() bool {
			// When in doubt, it is paused.
			_, err := os.Lstat(cfg.PauseFile)
			return !errors.Is(err, fs.ErrNotExist)
		}
	}
	for _, part := range []struct {
		name string
		wire func() error
	}{{"ironic", a.wireIronic}, {"bmc", a.wireBMCs}, {"secrets", a.wireSecrets}, {"images", a.wireImages}, {"hooks", a.wireHooks}, {"git", a.wireGit}} {
		if err := part.wire(); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

func policyOf(cfg *config.Config) plan.Policy {
	limits := cfg.Limits
	policy := plan.Policy{
		Site: cfg.Site, DriverInfo: cfg.Ironic.DriverInfo, DistrustNew: cfg.NewMachines == config.NewMachinesUnknown,
		AtOnce: limits.AtOnce, WipesPerHour: limits.WipesPerHour, Attempts: limits.Attempts, Logins: limits.Logins,
		Backoff: limits.Backoff, Overdue: limits.Overdue, Canary: cfg.Rollout.Canary, MaxFailures: cfg.Rollout.MaxFailures,
		Drain: cfg.Hooks.Drain.Enabled(), Health: cfg.Hooks.Health.Enabled(),
	}
	for _, limit := range cfg.Rollout.PerLabel {
		policy.PerLabel = append(policy.PerLabel, plan.LabelLimit(limit))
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

func (a *Agent) wireGit() error {
	git := a.config.Git
	tls, err := git.TLS.Config()
	if err != nil {
		return err
	}
	count := a.observer("git")
	repo, err := gitrepo.Open(gitrepo.Options{
		URL: git.URL, Username: git.Username, Token: tokenIn(git.TokenFile), SSHKeyFile: git.SSHKeyFile, KnownHostsFile: git.KnownHostsFile,
		TLS: tls, Timeout: git.Timeout, CacheDir: a.config.CacheDir,
		Observe: func(operation string, ok bool) { count(operation, map[bool]int{true: 200}[ok]) },
	})
	if a.engine.Repo = repo; err != nil || git.Signers == (config.Signers{}) {
		return err
	}
	// The keys are read for each commit, so that removing one needs no restart.
	a.engine.Verify = func(commit string) error {
		signers, err := gitrepo.LoadSigners(git.Signers.PGPKeysFile, git.Signers.SSHKeysFile)
		if err != nil {
			return err
		}
		return repo.Verify(commit, signers)
	}
	_, err = gitrepo.LoadSigners(git.Signers.PGPKeysFile, git.Signers.SSHKeysFile)
	return err
}

func (a *Agent) wireIronic() error {
	settings := a.config.Ironic
	tls, err := settings.TLS.Config()
	if err != nil {
		return err
	}
	options := ironic.Options{
		URL: settings.URL, Cloud: settings.Cloud, CloudsFile: settings.CloudsFile, FromEnv: settings.FromEnv, TLS: tls, Timeout: settings.Timeout,
		ConductorGroup: a.config.Shard.ConductorGroup, Shard: a.config.Shard.IronicShard, Observe: a.observer("ironic"),
	}
	if settings.Username != "" {
		options.Basic = func() (string, string, error) {
			password, err := secrets.File(settings.PasswordFile)()
			return settings.Username, password, err
		}
	}
	a.engine.MovedFrom = settings.MovedFrom
	if old, err := ironic.New(ironic.Options{URL: settings.MovedFrom}); err == nil && !strings.Contains(settings.MovedFrom, " ") {
		a.engine.MovedFrom = old.Address()
	}
	a.engine.Ironic, err = ironic.New(options)
	return err
}

func (a *Agent) wireBMCs() error {
	settings := a.config.BMC
	tls, err := settings.TLS.Config()
	if err != nil {
		return err
	}
	a.engine.Allow, err = redfish.ParseAllow(settings.Allow)
	a.engine.BMCs = redfish.NewReader(redfish.Options{Allow: a.engine.Allow, TLS: tls, Timeout: settings.Timeout, Observe: a.observer("bmc")})
	return err
}

func (a *Agent) wireSecrets() (err error) {
	settings := a.config.Secrets
	if settings.Age.IdentityFile != "" {
		a.engine.AgeDir = settings.Age.Dir
	}
	a.engine.Secrets, err = secrets.New(secrets.Options{
		Dir: settings.Dir, EnvPrefix: settings.EnvPrefix, AgeIdentityFile: settings.Age.IdentityFile, AgeDir: a.engine.AgeDir,
		Command: settings.Command, VersionKeyFile: settings.VersionKeyFile, Site: a.config.Site,
	})
	return err
}

func (a *Agent) wireImages() error {
	tls, err := a.config.Images.TLS.Config()
	if err == nil {
		a.engine.Images, err = hooks.NewImageChecker(a.config.Images.Allow, tls, nil)
	}
	return err
}

func (a *Agent) wireHooks() error {
	var drainErr, healthErr error
	a.engine.Drain, drainErr = hookOf(a.config.Hooks.Drain)
	a.engine.Health, healthErr = hookOf(a.config.Hooks.Health)
	return errors.Join(drainErr, healthErr)
}

func hookOf(settings config.Hook) (hooks.Hook, error) {
	tls, err := settings.TLS.Config()
	return hooks.Hook{Command: settings.Command, URL: settings.URL, Token: tokenIn(settings.TokenFile), TLS: tls, Timeout: settings.Timeout}, err
}
