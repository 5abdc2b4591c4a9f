package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/parallel"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// checksAtOnce bounds the name look-ups and secret commands that run together.
const checksAtOnce = 16

// needs lists the hosts that depend on each of some things, in the order of first use.
type needs[T comparable] struct {
	order []T
	hosts map[T][]string
}

func (n *needs[T]) add(thing T, host string) {
	if n.hosts == nil {
		n.hosts = map[T][]string{}
	}
	if n.hosts[thing] == nil {
		n.order = append(n.order, thing)
	}
	n.hosts[thing] = append(n.hosts[thing], host)
}

// unmet tries each thing once, and describes those that fail.
func (n *needs[T]) unmet(try func(T) error) []string {
	failures := make([]string, len(n.order))
	parallel.Each(len(n.order), checksAtOnce, func(i int) {
		const hostsNamed = 3
		if err := try(n.order[i]); err != nil {
			failures[i] = fmt.Sprintf("%s: %v", phrase.Plain.List(n.hosts[n.order[i]], hostsNamed), err)
		}
	})
	return slices.DeleteFunc(failures, func(failure string) bool { return failure == "" })
}

// secretUse is a secret with the keys of which it must have one. A login has neither, and a
// template names one.
type secretUse struct{ namespace, name, key, otherKey string }

// secretsOf lists what a pass reads for a host.
func (a checkup) secretsOf(host *inventory.Host) []secretUse {
	var uses []secretUse
	spec, reader := &host.Spec, a.wired.ReaderCredentials
	witnessed := host.Address.Redfish()
	// Watching needs no account that can write, unless there is no other to read with.
	needsLogin := !a.wired.Observe || witnessed && reader == ""
	if host.Address.Host != "" && needsLogin {
		uses = append(uses, secretUse{namespace: host.Namespace, name: spec.BMC.CredentialsName})
	}
	if witnessed && reader != "" {
		uses = append(uses, secretUse{name: reader})
	}
	for _, secret := range hostfield.Secrets(spec) {
		uses = append(uses, secretUse{cmp.Or(secret.Namespace, host.Namespace), secret.Name, secret.Keys[0], secret.Keys[1]})
	}
	for _, rendering := range host.Renderings {
		for _, used := range rendering.Secrets {
			if use := (secretUse{namespace: host.Namespace, name: used.Name, key: used.Key}); !spec.ExternallyProvisioned && !slices.Contains(uses, use) {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

func (a checkup) checkSecrets(ctx context.Context, view *secrets.View, hosts []*inventory.Host) CheckResult {
	const subject = "secrets"
	var wanted needs[secretUse]
	for _, host := range hosts {
		// The secrets of a broken host are never read.
		if len(host.Errors) == 0 {
			for _, use := range a.secretsOf(host) {
				wanted.add(use, host.Name)
			}
		}
	}
	if settings := a.config.Discovery; settings.Enabled() {
		for _, name := range settings.Credentials() {
			wanted.add(secretUse{name: name}, "discovery")
		}
	}
	missing := wanted.unmet(func(use secretUse) (err error) {
		switch {
		case use.key == "":
			_, err = view.Credentials(ctx, use.namespace, use.name)
		case use.otherKey == "":
			_, _, err = view.ForTemplate(ctx, use.namespace, use.name, use.key)
			return err
		case use.otherKey == "password":
			_, err = view.Password(ctx, use.namespace, use.name)
		default:
			_, _, err = view.Data(ctx, use.namespace, use.name, use.key, use.otherKey)
		}
		if use.key == "networkData" && len(view.OtherKeys(ctx, err, use.namespace, use.name, "nmstate")) > 0 {
			// It can be read, and the plan says what its keys mean for each host.
			return nil
		}
		return err
	})
	all := phrase.Plain.Count(len(wanted.order), "secret")
	if len(missing) == 0 {
		return checkPassed(subject, all+" read; plan tries the logins on the BMCs")
	}
	result := checkFailed(subject, fmt.Errorf("%d of %s cannot be read", len(missing), all),
		"Supply them, for example as <name>/<key> files under secrets.dir, or correct their names.")
	result.Details = missing
	return result
}

func (a checkup) checkAllow(ctx context.Context, hosts []*inventory.Host) CheckResult {
	const subject = "bmc.allow"
	var bmcs needs[string]
	for _, host := range hosts {
		if host.Address.Host != "" {
			bmcs.add(host.Address.Host, host.Name)
		}
	}
	outside := bmcs.unmet(func(bmc string) error { return a.wired.Allow.Check(ctx, bmc) })
	if len(outside) == 0 {
		return checkPassed(subject, "it covers every BMC")
	}
	result := checkFailed(subject, fmt.Errorf("it leaves out %s", phrase.Plain.Count(len(outside), "BMC")),
		"Add their networks or names to bmc.allow, or correct bmc.address.")
	result.Details = outside
	return result
}
