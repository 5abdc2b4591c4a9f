package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/inventory"
)

// reading is what one read found of a host's BMC and secrets.
type reading struct {
	machine    *drift.Machine
	unreadable *reason.Status
	oldTLS     bool
	described  facts.Secrets
	// target reaches the BMC again, and password is the one that Ironic is given.
	target     redfish.Target
	password   secrets.Value
	deployment *deploymentSecrets
	// rescue is the password of the rescue ramdisk.
	rescue secrets.Value

	// account is Ironic's, and readAccount ours. They differ with a separate reader.
	account, readAccount plan.Account
	refusals             int
	// refusal is the last of them.
	refusal *redfish.Error
	// differs is set when a brief read found a change that calls for a whole one.
	differs bool
}

func (r *reading) inputs() facts.Inputs {
	if r == nil {
		return facts.Inputs{Awaited: true}
	}
	return facts.Inputs{Machine: r.machine, Unreadable: r.unreadable, OldTLS: r.oldTLS, Secrets: r.described}
}

// readJob is one read of a host. It touches no state of the engine.
type readJob struct {
	o    *Options
	host *inventory.Host
	view *secrets.View
	// logins is the budget of the account that it will use.
	logins journal.Logins
	now    time.Time
	// previous makes it a brief read, which only confirms that machine.
	previous *drift.Machine
	// triedVersions are those of the secrets with which the host's templates have been rendered before.
	triedVersions map[string]string
	// probe is a read for a pull request, which is not given the secrets of a deployment.
	probe bool
}

func (r *readJob) run(ctx context.Context) *reading {
	result := &reading{}
	host := r.host
	if len(host.Errors) > 0 || ctx.Err() != nil {
		return result
	}
	if r.o.Only != nil && !r.o.Only(host) {
		result.unreadable = &reason.Status{Reason: drift.ReasonBMCUnreachable, Message: "it was not read"}
		return result
	}
	if !r.probe {
		r.readDeploymentSecrets(ctx, result)
		r.readRescuePassword(ctx, result)
	}
	if host.Address.Host == "" {
		return result
	}
	if cause := r.readBMC(ctx, result); cause != nil {
		cause.Message = r.o.Secrets.Scrub(cause.Message)
		result.unreadable = cause
	}
	return result
}

func (r *readJob) readBMC(ctx context.Context, result *reading) *reason.Status {
	host := r.host
	// This also guards driver_info: no step stores a password for a host that fails it.
	if err := r.o.Allow.Check(ctx, host.Address.Host); err != nil {
		return causeOf(err)
	}
	name, credentials, err := r.readCredentials(ctx, result)
	if err != nil {
		return &reason.Status{Reason: drift.ReasonSecretUnreadable, Message: err.Error()}
	}
	if !host.Address.Redfish() {
		return nil
	}
	result.readAccount = plan.AccountOf(host, name, credentials.Version)
	if !result.readAccount.MayTry(r.logins, r.o.Policy.Logins, r.now) {
		return loginRefused(name, r.logins.Said, r.logins.Refusal)
	}
	result.target = redfish.Target{
		Origin: host.Address.Origin, System: host.Address.System, Username: credentials.Username, Password: credentials.Password.Reveal(),
		Insecure: host.Spec.BMC.DisableCertificateVerification,
	}
	target := result.target
	target.LastLogin = result.readAccount.Left(r.logins, r.o.Policy.Logins) < 2
	if r.previous == nil {
		target = withParts(target, &host.Spec)
		target.AllFirmware = true // for the report
	}
	machine, err := r.o.BMCs.Read(ctx, target)
	result.refusals = refusalsOf(err)
	if failure, ok := errors.AsType[*redfish.Error](err); ok && failure.Kind == redfish.LoginRefused {
		result.refusal = failure
		return loginRefused(name, failure.Said, failure.Refusal)
	}
	result.oldTLS = redfish.KindOf(err) == redfish.OldTLS
	if err != nil {
		return causeOf(err)
	}
	result.machine = &machine
	if was := r.previous; was != nil {
		result.machine = was
		result.differs = identity.Of(was) != identity.Of(&machine) || was.PowerState != machine.PowerState ||
			was.Health != machine.Health || was.HealthRollup != machine.HealthRollup || was.PartsHealth != machine.PartsHealth || was.State != machine.State
	}
	return nil
}

func (r *readJob) readRescuePassword(ctx context.Context, result *reading) {
	if r.host.Spec.State != inventory.Rescue {
		return
	}
	var err error
	if result.rescue, err = r.view.Password(ctx, r.host.Namespace, r.host.Spec.Rescue.CredentialsName); err != nil {
		result.described.RescueMissing = r.o.Secrets.Scrub("rescue.credentialsName: " + err.Error())
	}
}

// withParts asks for all that a host is compared with.
func withParts(target redfish.Target, spec *inventory.Spec) redfish.Target {
	target.Parts, target.BIOS, target.Firmware = hostfield.Parts(spec), slices.Sorted(maps.Keys(spec.BIOS)), hostfield.Versions(spec)
	return target
}

// loginRefused has the same words whether or not the BMC was asked, so that the report stays still.
func loginRefused(credentials, said string, refusal drift.Refusal) *reason.Status {
	status := &reason.Status{Reason: drift.ReasonBMCLoginRefused, Message: "the BMC refuses the credentials " + credentials, Remedy: refusal.Remedy()}
	if refusal != "" && refusal != drift.RefusalPasswordChange {
		// Those count as failed logins, which are tried again only rarely.
		status.Remedy += phrase.ThenRetry
	}
	if said != "" {
		status.Message += ": " + said
	}
	return status
}

// readCredentials notes the account that Ironic is given, and returns the one for our own reads.
func (r *readJob) readCredentials(ctx context.Context, result *reading) (name string, _ secrets.Credentials, _ error) {
	host, reader := r.host, r.o.ReaderCredentials
	name = host.Spec.BMC.CredentialsName
	credentials, err := r.view.Credentials(ctx, host.Namespace, name)
	if err == nil {
		result.password = credentials.Password
		result.account = plan.AccountOf(host, name, credentials.Version)
		result.described.Username = credentials.Username
		result.described.Version = credentials.Version
	} else if r.o.Observe && (reader != "" || !host.Address.Redfish()) {
		// Watching needs no account that can write.
		err = nil
	}
	if err != nil || reader == "" || !host.Address.Redfish() {
		return name, credentials, err
	}
	credentials, err = r.view.Credentials(ctx, "", reader)
	return reader, credentials, err
}

func refusalsOf(err error) int {
	if failure, ok := errors.AsType[*redfish.Error](err); ok {
		return failure.Logins
	}
	return 0
}

func causeOf(err error) *reason.Status {
	cause := &reason.Status{Reason: drift.ReasonBMCUnreachable, Message: err.Error()}
	if failure, ok := errors.AsType[*redfish.Error](err); ok {
		cause.Remedy = failure.Refusal.Remedy()
	}
	switch redfish.KindOf(err) {
	case redfish.NotAllowed:
		cause.Reason = drift.ReasonBMCNotAllowed
	case redfish.NoSuchSystem, redfish.Ambiguous:
		cause.Reason = drift.ReasonBMCSystem
	case redfish.Unreachable, redfish.LoginRefused, redfish.Malformed, redfish.OldTLS, redfish.Silent, redfish.NoBMC:
	}
	return cause
}
