package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

var (
	// Before API 1.98, a patch path has only these characters.
	patchableKey = regexp.MustCompile(`^[\w-]{1,255}$`)
	// One of these for every node would get round bmc.allow, or aim the fleet at one machine.
	bmcKey = regexp.MustCompile(`(?i)^(redfish|ipmi|ilo|drac|idrac|irmc|ibmc|snmp|xclarity)_` +
		`((.*_)?(address|host|ip|username|user|community|key)|port|system_id|hardware_id|outlet)$`)
	// Ironic shows these as asterisks, so they could never be compared either.
	maskedKey = regexp.MustCompile(`(?i)password|secret|token`)
	envPrefix = regexp.MustCompile(`^([A-Za-z_]\w*)?$`)
)

func (c *checker) ironic(i *Ironic) {
	keystone := i.Cloud != "" || i.FromEnv
	if !keystone {
		c.require("ironic.url", i.URL, "Ironic's address, such as http://127.0.0.1:6385")
	}
	c.webURL("ironic.url", i.URL)
	// The journal names an Ironic behind Keystone as "URL#region".
	movedFrom, _, _ := strings.Cut(i.MovedFrom, "#")
	c.webURL("ironic.movedFrom", movedFrom)
	basic := i.Username != "" || i.PasswordFile != ""
	switch {
	case i.Cloud != "" && i.FromEnv:
		c.fail("ironic.fromEnv", "choose one way to log in: username, cloud or fromEnv")
	case basic && keystone:
		c.fail("ironic.username", "choose one way to log in: username, cloud or fromEnv")
	case basic:
		c.require("ironic.username", i.Username, "passwordFile is set")
		c.require("ironic.passwordFile", i.PasswordFile, "username is set")
	}
	if i.CloudsFile != "" {
		c.require("ironic.cloud", i.Cloud, "the entry of cloudsFile to use")
	}
	c.file("ironic.passwordFile", &i.PasswordFile)
	c.file("ironic.cloudsFile", &i.CloudsFile)
	c.tls("ironic.tls", &i.TLS)
	c.positive("ironic.timeout", i.Timeout)
	c.atLeast("ironic.concurrency", i.Concurrency, 1)
	c.driverInfo()
	c.ramdisks()
	c.permitted(i.Permitted, keystone)
}

func (c *checker) permitted(rules []string, keystone bool) {
	if len(rules) > 0 && !keystone {
		c.fail("ironic.permitted", "only a Keystone login has permissions: set cloud or fromEnv, or remove this")
	}
	for _, rule := range rules {
		if rule != nodespec.AllRules && !slices.Contains(nodespec.Rules(), nodespec.Rule(rule)) {
			c.fail("ironic.permitted", "%q is no rule that metalsync needs: give %q, or rules as `metalsync check` names them", rule, nodespec.AllRules)
		}
	}
}

// driverInfo walks the document, since a key with a dot in it cannot be named to fail.
func (c *checker) driverInfo() {
	for key, value := range yamldoc.Entries(yamldoc.Find(c.root, "ironic", "driverInfo")) {
		switch {
		case !patchableKey.MatchString(key.Value):
			c.failAt(key.Line, `ironic.driverInfo: Ironic can patch only keys of letters, digits, "_" and "-"`)
		case yamldoc.IsNull(value):
			c.failAt(key.Line, "ironic.driverInfo: the key on this line has no value")
		case bmcKey.MatchString(key.Value), maskedKey.MatchString(key.Value):
			c.failAt(key.Line, "ironic.driverInfo.%s: BMC addresses and credentials cannot be set here; each host's spec.bmc gives them", key.Value)
		}
	}
}

func (c *checker) secrets(s *Secrets) {
	c.file("secrets.dir", &s.Dir)
	c.file("secrets.versionKeyFile", &s.VersionKeyFile)
	c.command("secrets.command", s.Command)
	if !envPrefix.MatchString(s.EnvPrefix) {
		c.fail("secrets.envPrefix", "expected the start of a variable's name, such as BMC")
	}
	if s.Age.Dir != "" {
		c.require("secrets.age.identityFile", s.Age.IdentityFile, "the key that opens the files in secrets.age.dir")
	}
	c.file("secrets.age.identityFile", &s.Age.IdentityFile)
	s.Age.Dir = cmp.Or(s.Age.Dir, "secrets")
	c.repositoryPath("secrets.age.dir", &s.Age.Dir)
	c.require("secrets.age.dir", s.Age.Dir, "a directory below the root of the repository")
}

func (c *checker) bmc(b *BMC) {
	if len(b.Allow) == 0 {
		c.fail("bmc.allow", "required: the only places that BMC credentials may go, such as [10.20.0.0/16]")
	}
	for i, entry := range b.Allow {
		// ParseAllow's own error quotes the entry, which may be a URL with a password in it.
		if _, err := redfish.ParseAllow([]string{entry}); err != nil {
			c.fail(item("bmc.allow", i), "expected one network (10.20.0.0/16), address, host name or pattern (*.bmc.example.com), with no scheme or port")
		}
	}
	c.tls("bmc.tls", &b.TLS)
	c.positive("bmc.timeout", b.Timeout)
	c.atLeast("bmc.concurrency", b.Concurrency, 1)
	c.positive("bmc.powerSweep", b.PowerSweep)
	c.positive("bmc.partsEvery", b.PartsEvery)
}
