package config

import (
	"cmp"
	"net"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	// A site's name goes into branches, tags, node records and metrics.
	siteName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?$`)
	// This is Ironic's own rule.
	conductorGroup = regexp.MustCompile(`^[a-zA-Z0-9_.-]{0,255}$`)
)

func (c *checker) config(cfg *Config) {
	cfg.Mode = cmp.Or(cfg.Mode, ModeApply)
	cfg.NewMachines = cmp.Or(cfg.NewMachines, NewMachinesEmpty)
	cfg.Listen = cmp.Or(cfg.Listen, "127.0.0.1:8080")
	cfg.Log = Log{Format: cmp.Or(cfg.Log.Format, "text"), Level: cmp.Or(cfg.Log.Level, "info")}
	cfg.Schedule.text = cmp.Or(cfg.Schedule.text, "*/5 * * * *")

	c.require("site", cfg.Site, "a name for what this agent manages, such as lab")
	if !siteName.MatchString(cfg.Site) || !validBranch(cfg.Site) {
		c.fail("site", `expected up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end, that Git accepts as a branch`)
	}
	if _, port, err := net.SplitHostPort(cfg.Listen); err != nil || !validPort(port) || strings.Contains(cfg.Listen, "/") {
		c.fail("listen", `expected address:port, such as 127.0.0.1:8080, or ":8080" for every address`)
	}
	if err := cfg.Schedule.compile(time.UTC); err != nil {
		c.fail("schedule", "%v", err)
	}
	c.file("cacheDir", &cfg.CacheDir)
	c.file("pauseFile", &cfg.PauseFile)

	c.git(&cfg.Git, cfg.Site)
	c.forge(&cfg.Forge)
	c.approvals(cfg.Approvals, cfg.Forge)
	c.ironic(&cfg.Ironic)
	c.secrets(&cfg.Secrets)
	c.bmc(&cfg.BMC)
	c.discovery(&cfg.Discovery, cfg.BMC)
	c.limits(cfg.Limits)
	c.rollout(&cfg.Rollout)
	c.hook("hooks.drain", &cfg.Hooks.Drain)
	c.hook("hooks.health", &cfg.Hooks.Health)
	c.hook("hooks.recover", &cfg.Hooks.Recover)
	c.images(&cfg.Images)
	c.alerts(&cfg.Alerts)
	c.shard(&cfg.Shard)
	c.lease(&cfg.Lease)
}

func (c *checker) alerts(a *Alerts) {
	c.webURL("alerts.url", a.URL)
	c.file("alerts.urlFile", &a.URLFile)
	c.file("alerts.tokenFile", &a.TokenFile)
	c.tls("alerts.tls", &a.TLS)
	switch {
	case a.URL != "" && a.URLFile != "":
		c.fail("alerts.urlFile", "give url or urlFile, not both")
	case !a.Enabled() && a.TokenFile != "":
		c.fail("alerts.url", "required with tokenFile, unless urlFile is set")
	}
}

func (c *checker) shard(s *Shard) {
	if err := s.Selector.compile(); err != nil {
		c.fail("shard.selector", "%v", err)
	}
	if !conductorGroup.MatchString(s.ConductorGroup) {
		c.fail("shard.conductorGroup", `Ironic takes up to 255 letters, digits, "-", "_" and "."`)
	}
	s.ConductorGroup = strings.ToLower(s.ConductorGroup)
	// Ironic's filter splits at commas.
	if len(s.IronicShard) > 255 || strings.Contains(s.IronicShard, ",") {
		c.fail("shard.ironicShard", "expected the name of one shard, of up to 255 characters and with no comma")
	}
}

func (c *checker) lease(l *Lease) {
	c.file("lease.kubeconfig", &l.Kubeconfig)
	if l.Namespace != "" || l.Kubeconfig != "" {
		c.require("lease.name", l.Name, "without it there is no election")
	}
	if l.Name != "" && len(validation.IsDNS1123Subdomain(l.Name)) > 0 {
		c.fail("lease.name", `expected a Kubernetes name: lower-case letters, digits, "-" and "."`)
	}
	if l.Namespace != "" && len(validation.IsDNS1123Label(l.Namespace)) > 0 {
		c.fail("lease.namespace", `expected a Kubernetes namespace: lower-case letters, digits and "-"`)
	}
	if l.Duration < 2*time.Second || l.Duration%time.Second != 0 {
		c.fail("lease.duration", "expected whole seconds, from 2s up")
	}
}
