package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// intent names what replaces the contents. Stored operations and committed grants depend on it:
// to change what goes into it voids them all.
func (s *Situation) intent() string {
	spec := s.spec()
	parts := []any{spec.State, spec.AutomatedCleaningMode}
	if spec.State == inventory.Active {
		parts = append(parts, spec.Reimage, spec.ExternallyProvisioned, s.wantedImage().Key(),
			nodespec.DescribeRootDevice(nodespec.RootDevice(spec.RootDeviceHints)))
	}
	return digest(append(parts, s.wantedRAID())...)
}

// scope is the most that the way to the goal costs, so that one grant covers all of it.
func (s *Situation) scope() drift.Scope {
	spec := s.spec()
	switch {
	case s.Record.WipeOwed, s.raidDiffers():
	case spec.State == inventory.Active && spec.Reimage == inventory.ReimageFull:
	case spec.State != inventory.Active && spec.AutomatedCleaningMode != inventory.CleanDisabled:
	default:
		return drift.RootDisk
	}
	return drift.AllDisks
}

func widest(a, b drift.Scope) drift.Scope {
	if a == drift.AllDisks || b == "" {
		return a
	}
	return b
}

// machineName is how a grant names the machine: by its identity, or by its BMC where it has none.
func (s *Situation) machineName() string {
	if id := s.Record.Identity; id != (journal.Identity{}) {
		return describeIdentity(id)
	}
	return "BMC " + cmp.Or(s.Host.Address.Key(), "of node "+s.Record.Node)
}

func (s *Situation) token(scope drift.Scope) string {
	contents := s.Record.Contents
	sum := sha256.New()
	// Nothing here can fail to encode.
	_ = json.NewEncoder(sum).Encode([]any{"grant 1", s.Policy.Site, s.Epoch, s.machineName(), contents.Generation, contents.Origin.UnixMicro(), s.intent(), scope})
	return "g" + strings.ToLower(base32.StdEncoding.EncodeToString(sum.Sum(nil))[:25])
}

func (s *Situation) grant(scope drift.Scope) *inventory.Grant {
	return &inventory.Grant{
		Host: s.Host.Name, Machine: s.machineName(), Contents: describeContents(s.Record.Contents),
		Loses: s.describeLoss(scope), Becomes: s.describeGoal(), Token: s.token(scope),
	}
}

func (s *Situation) describeLoss(scope drift.Scope) string {
	spec := s.spec()
	hints := nodespec.DescribeRootDevice(s.rootDevice())
	switch {
	case scope == drift.AllDisks:
		return "every disk, data included"
	case spec.State != inventory.Active || nodespec.Live(spec):
		return "the running system, and its root disk is free to be overwritten; data disks are kept"
	case hints != nodespec.DescribeRootDevice(recordedRootDevice(s.Record.Contents)):
		return fmt.Sprintf("the running system, and the disk that the hints choose (%s), which may hold data; other disks are kept", hints)
	}
	return "the root disk; data disks are kept"
}

func (s *Situation) describeGoal() string {
	if spec := s.spec(); spec.State != inventory.Active || spec.ExternallyProvisioned {
		return string(spec.State)
	}
	return "active with " + s.wantedImage().String()
}

// underOperation reports whether a spent grant still covers a scope.
func (s *Situation) underOperation(scope drift.Scope) bool {
	op := s.Record.Operation
	return op != nil && widest(op.Scope, scope) == op.Scope
}

// authorise lets a step through if it destroys nothing of worth or has a grant. Otherwise it
// returns the decision that holds the step back.
func (s *Situation) authorise(step *Step) *Decision {
	if s.expendable(step.destroys) || s.underOperation(step.destroys) {
		return nil
	}
	scope := widest(s.scope(), step.destroys)
	grant := s.grant(scope)
	switch {
	case !s.Granted[grant.Token]:
		return &Decision{Reason: WipeNotGranted, Grant: grant, Message: fmt.Sprintf("to become %s, it would lose %s (contents: %s)", grant.Becomes, grant.Loses, grant.Contents)}
	case s.Frozen != "":
		return &Decision{Reason: GrantsFrozen, Grant: grant, Message: "no granted operation starts while " + s.Frozen + " cannot be parsed"}
	}
	step.spends = &journal.Operation{Token: grant.Token, Intent: s.intent(), Scope: scope, Commit: s.Commit}
	return nil
}
