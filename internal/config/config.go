// Package config reads the agent's configuration. A Config that it returns is complete: defaults
// are filled in, paths are absolute and every value is checked. It opens none of the files that
// the configuration names, and no error repeats a credential.
package config

import (
	"time"

	"github.com/metalsync/metalsync/internal/transport"
)

// The values of Config.Mode and Config.NewMachines.
const (
	ModeApply   = "apply"
	ModeObserve = "observe"

	NewMachinesEmpty   = "empty"
	NewMachinesUnknown = "unknown"
)

// Config is one site's configuration. Its URLs may hold credentials: see redact.URL.
type Config struct {
	Site      string   `json:"site"`
	Mode      string   `json:"mode" enum:"apply,observe"`
	CacheDir  string   `json:"cacheDir"`
	Schedule  Schedule `json:"schedule"`
	Listen    string   `json:"listen"`
	PauseFile string   `json:"pauseFile"`
	// NewMachines is what a never-seen, powered-off machine is taken to hold.
	NewMachines string `json:"newMachines" enum:"empty,unknown"`
	// Tenants takes a watched host that declares no image as pooled.
	Tenants bool `json:"tenants"`

	Approvals Approvals `json:"approvals"`
	Discovery Discovery `json:"discovery"`

	Log     Log     `json:"log"`
	Git     Git     `json:"git"`
	Ironic  Ironic  `json:"ironic"`
	Secrets Secrets `json:"secrets"`
	BMC     BMC     `json:"bmc"`
	Limits  Limits  `json:"limits"`
	Rollout Rollout `json:"rollout"`
	Hooks   Hooks   `json:"hooks"`
	Images  Images  `json:"images"`
	Alerts  Alerts  `json:"alerts"`
	Forge   Forge   `json:"forge"`
	Shard   Shard   `json:"shard"`
	Lease   Lease   `json:"lease"`
}

// Approvals are asked of the pull request that brings a grant.
type Approvals struct {
	// Destructive is how many people other than its author must approve it.
	Destructive int `json:"destructive"`
}

// Log shapes what goes to standard error. Level is text that slog.Level can unmarshal.
type Log struct {
	Format string `json:"format" enum:"text,json"`
	Level  string `json:"level" enum:"debug,info,warn,error"`
}

// Git is the repository of the inventory and the status branch.
type Git struct {
	URL string `json:"url"`
	// MovedFrom is the old address: a person's word that URL is the same repository.
	MovedFrom string `json:"movedFrom"`
	Branch    string `json:"branch"`
	// Path is clean, with no slash at either end, and empty for the whole repository.
	Path           string        `json:"path"`
	StatusBranch   string        `json:"statusBranch"`
	Username       string        `json:"username"`
	TokenFile      string        `json:"tokenFile"`
	SSHKeyFile     string        `json:"sshKeyFile"`
	KnownHostsFile string        `json:"knownHostsFile"`
	TLS            transport.TLS `json:"tls"`
	Timeout        time.Duration `json:"timeout"`
	Poll           time.Duration `json:"poll"`
	Signers        Signers       `json:"signers"`
	Author         Author        `json:"author"`
	// SigningKeyFile holds a private SSH or PGP key.
	SigningKeyFile string `json:"signingKeyFile"`
}

// Author is who makes the agent's commits.
type Author struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Signers are the keys that may sign the inventory's commits.
type Signers struct {
	PGPKeysFile string `json:"pgpKeysFile"`
	SSHKeysFile string `json:"sshKeysFile"`
}

// Ironic says where Ironic is and how to log in. At most one of Username, Cloud and FromEnv is set.
type Ironic struct {
	// URL is empty only with Cloud or FromEnv.
	URL          string         `json:"url"`
	DriverInfo   map[string]any `json:"driverInfo"`
	Username     string         `json:"username"`
	PasswordFile string         `json:"passwordFile"`
	Cloud        string         `json:"cloud"`
	CloudsFile   string         `json:"cloudsFile"`
	FromEnv      bool           `json:"fromEnv"`
	// Ramdisks holds, by architecture, the keys that replace the ramdisk in DriverInfo.
	Ramdisks map[string]map[string]string `json:"ramdisks"`
	// Permitted names the rules of Ironic's policy that the site has opened to the login, or is ["all"].
	Permitted []string      `json:"permitted"`
	TLS       transport.TLS `json:"tls"`
	Timeout   time.Duration `json:"timeout"`
	// Concurrency is the number of writes at once.
	Concurrency int `json:"concurrency"`
	// MovedFrom is the old address: a person's word that URL is the same Ironic.
	MovedFrom string `json:"movedFrom"`
}

// Secrets are the sources of BMC credentials.
type Secrets struct {
	Dir            string   `json:"dir"`
	EnvPrefix      string   `json:"envPrefix"`
	Age            Age      `json:"age"`
	Command        []string `json:"command"`
	VersionKeyFile string   `json:"versionKeyFile"`
	Verbatim       []string `json:"verbatim"`
}

// Age opens credentials that are kept encrypted in the repository.
type Age struct {
	IdentityFile string `json:"identityFile"`
	// Dir is inside the repository, in the form of Git.Path.
	Dir string `json:"dir"`
}

// BMC governs the agent's own reads.
type BMC struct {
	// Allow is accepted by redfish.ParseAllow.
	Allow       []string      `json:"allow"`
	TLS         transport.TLS `json:"tls"`
	Timeout     time.Duration `json:"timeout"`
	Concurrency int           `json:"concurrency"`
	// CredentialsName, if set, is a read-only account that is used in place of each host's.
	CredentialsName string        `json:"credentialsName"`
	PowerSweep      time.Duration `json:"powerSweep"`
	PartsEvery      time.Duration `json:"partsEvery"`
}

// Limits bound the work that the agent starts.
type Limits struct {
	AtOnce int `json:"atOnce"`
	// WipesPerHour may be zero, and then no granted operation starts.
	WipesPerHour int           `json:"wipesPerHour"`
	Attempts     int           `json:"attempts"`
	Backoff      time.Duration `json:"backoff"`
	// Overdue holds only the provision states that the file names; the planner has the defaults.
	Overdue map[string]time.Duration `json:"overdue"`
	// Logins is the number of failed logins for each BMC account.
	Logins int `json:"logins"`
	// GrantLifetime is that of a grant on which nothing is waiting.
	GrantLifetime time.Duration `json:"grantLifetime"`
	// StopsPerChange is nil for no limit.
	StopsPerChange *int `json:"stopsPerChange"`
}

// Rollout paces changes that disrupt hosts in service.
type Rollout struct {
	// Canary is zero for no canary.
	Canary      int          `json:"canary"`
	MaxFailures int          `json:"maxFailures"`
	PerLabel    []LabelLimit `json:"perLabel"`
	// Windows is empty when work may start at any time.
	Windows []Window `json:"windows"`
	// Soak is how long the canaries must stay well before the rest follow.
	Soak    time.Duration `json:"soak"`
	Promote string        `json:"promote" enum:"auto,manual"`
}

// PromoteManually is the value of Rollout.Promote with which the rest wait for a Promotion.
const PromoteManually = "manual"

// LabelLimit bounds the hosts that are down among those that share a label's value.
type LabelLimit struct {
	Label string `json:"label"`
	// Value is empty when the limit holds for each value of the label, separately.
	Value  string `json:"value"`
	AtOnce int    `json:"atOnce"`
}

// Hooks run before and after a host in service is disrupted, and for a node that no request can free.
type Hooks struct {
	Drain   Hook `json:"drain"`
	Health  Hook `json:"health"`
	Recover Hook `json:"recover"`
}

// Hook is a command or an HTTP call, never both.
type Hook struct {
	Command   []string      `json:"command"`
	URL       string        `json:"url"`
	TokenFile string        `json:"tokenFile"`
	TLS       transport.TLS `json:"tls"`
	Timeout   time.Duration `json:"timeout"`
}

// Enabled reports whether the hook is configured.
func (h Hook) Enabled() bool { return len(h.Command) > 0 || h.URL != "" }

// Images governs the check of an image before its host is taken down.
type Images struct {
	Check bool `json:"check"`
	// Allow is accepted by hooks.NewImageChecker. Nil allows any origin.
	Allow []string      `json:"allow"`
	TLS   transport.TLS `json:"tls"`
}

// Alerts is the outgoing webhook. At most one of URL and URLFile is set.
type Alerts struct {
	URL       string        `json:"url"`
	URLFile   string        `json:"urlFile"`
	TokenFile string        `json:"tokenFile"`
	TLS       transport.TLS `json:"tls"`
}

// Enabled reports whether alerts have somewhere to go.
func (a Alerts) Enabled() bool { return a.URL != "" || a.URLFile != "" }

// Forge is the service that hosts the pull requests.
type Forge struct {
	// Kind is never "forgejo" in a loaded Config: that becomes "gitea".
	Kind      string `json:"kind" enum:"gitea,forgejo,github,gitlab"`
	URL       string `json:"url"`
	Repo      string `json:"repo"`
	TokenFile string `json:"tokenFile"`
	App       App    `json:"app"`
	// WebhookSecretFile may be set with Kind alone, for webhooks without pull requests.
	WebhookSecretFile string        `json:"webhookSecretFile"`
	TLS               transport.TLS `json:"tls"`
	Forks             bool          `json:"forks"`
	// Probe lets branches of the same repository probe new BMCs.
	Probe            bool `json:"probe"`
	DriftPullRequest bool `json:"driftPullRequest"`
	Commands         bool `json:"commands"`
}

// App is an installation of a GitHub App, as which the agent logs in.
type App struct {
	ID             int    `json:"id"`
	InstallationID int    `json:"installationID"`
	KeyFile        string `json:"keyFile"`
}

// Enabled reports whether the agent logs in as an app.
func (a App) Enabled() bool { return a != App{} }

// Enabled reports whether the agent can call the forge's API.
func (f Forge) Enabled() bool { return f.Repo != "" }

// Shard narrows the site to part of a fleet. Its zero value is the whole fleet.
type Shard struct {
	Selector Selector `json:"selector"`
	// ConductorGroup is in lower case, as Ironic stores it.
	ConductorGroup string `json:"conductorGroup"`
	IronicShard    string `json:"ironicShard"`
}

// Lease is the Kubernetes Lease through which agents elect a leader. Election is on when Name is set.
type Lease struct {
	Name       string        `json:"name"`
	Namespace  string        `json:"namespace"`
	Kubeconfig string        `json:"kubeconfig"`
	Duration   time.Duration `json:"duration"`
}
