package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// DefaultGrantLifetime stands where a policy gives none.
const DefaultGrantLifetime = 168 * time.Hour

// Offers finds the grants in an inventory by the host's name or the machine's, so that one
// outlasts a rename.
type Offers map[string][]string

// OffersOf indexes an inventory's grants.
func OffersOf(grants []inventory.Grant) Offers {
	offers := Offers{}
	for _, grant := range grants {
		for _, key := range []string{"host " + grant.Host, grant.Machine} {
			offers[key] = append(offers[key], grant.Token)
		}
	}
	return offers
}

// GrantsAt returns the terms on which grants live, with none on offer.
func (p *Policy) GrantsAt(now time.Time) disks.Grants {
	return disks.Grants{Now: now, Lifetime: cmp.Or(p.GrantLifetime, DefaultGrantLifetime)}
}

func (s *Situation) grants() disks.Grants {
	grants := s.GrantsAt(s.Now)
	if s.Host != nil && len(s.Offers)+len(s.supposed) > 0 {
		grants.Tokens = slices.Concat(s.Offers["host "+s.Host.Name], s.Offers[s.machineName()], s.supposed)
	}
	return grants
}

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

// MachineName is how a grant names a machine: by its identity, or by its BMC where it has none.
func MachineName(r *journal.Record, host *inventory.Host) string {
	if r.Identity != (journal.Identity{}) {
		return describeIdentity(r.Identity)
	}
	return "BMC " + cmp.Or(host.Address.Key(), "of node "+r.Node)
}

func (s *Situation) machineName() string { return MachineName(&s.Record, s.Host) }

// claim is what a grant for one of the host's reasons would be for.
func (s *Situation) claim(reason string) disks.Claim {
	spec := s.spec()
	claim := disks.Claim{
		Site: s.Policy.Site, Epoch: s.Epoch, Machine: s.machineName(), Intent: s.intent(), Reason: reason,
		Details: digest(s.deployable(), spec.DeploySteps, spec.Ironic.Properties["root_device"], spec.Ironic.Properties["skip_block_devices"]),
		Cost:    disks.Cost{Scope: disks.Stop}, Named: disks.DiskOf(nodespec.RootDevice(spec.RootDeviceHints)),
	}
	if macs := s.Record.MACs; len(macs) > 0 {
		// Twins have one name, and a grant for one is none for the other.
		claim.Details = digest(claim.Details, macs[0])
	}
	if !s.Record.StopNeedsGrant {
		claim.Cost = s.routeCost()
	}
	return claim
}

// reasons lists why the host would use a grant now: "" where its intent demands that, and else each
// lesser difference that only a reimage mends. partial is set while some cannot be seen.
func (s *Situation) reasons() (reasons []string, partial bool) {
	switch {
	case s.Record.StopNeedsGrant:
		return []string{stopReason}, false
	case !stateOf(s.Node).phase.holdsSystem() || s.spec().State != inventory.Active || s.demandsReimage():
		return []string{""}, false
	case !s.deployable():
		return nil, false
	}
	for _, f := range s.awaitingReimage(s.findings()) {
		reasons = append(reasons, strings.Join(strings.Fields(f.Code+" "+f.Field+" "+f.Git), " "))
	}
	return reasons, s.unread() || !AtRest(s.Node) || s.unreadPart(anyPart) != "" || s.checkIdentity() != nil
}

// observeGrants lets the kernel see which grants are waited on, and which changes are called off.
func (s *Situation) observeGrants() {
	switch grants := s.grants(); {
	case len(grants.Tokens) == 0 && !s.Record.Disks.Watching():
	case s.declared():
		for _, token := range grants.Tokens {
			if s.Lapsed[token] {
				s.tell(disks.CalledOff{Token: token})
			}
		}
		s.observeSkippedCommits()
		reasons, partial := s.reasons()
		s.tell(disks.Declared{Claim: s.claim(""), Reasons: reasons, Partial: partial, Spec: s.specDigest(), Grants: grants})
	case s.Leaving || s.Host == nil && !s.Unparsed[s.Record.File]:
		s.tell(disks.Declared{})
	}
}

// specDigest is empty while the reasons that cannot be seen soon will be.
func (s *Situation) specDigest() string {
	if s.Awaited || !AtRest(s.Node) {
		return ""
	}
	spec := *s.spec()
	spec.Hold, spec.Retry, spec.BMC = nil, "", inventory.BMC{}
	return digest(spec)
}

// Version is a host and the grants as an earlier commit declared them. Host is nil if it had none.
type Version struct {
	Host   *inventory.Host
	Offers Offers
}

// observeSkippedCommits ends the grants and the operation whose changes were called off between two
// passes. It may be shown the same commits again after a later grant has been spent.
func (s *Situation) observeSkippedCommits() {
	if len(s.Earlier) == 0 {
		return
	}
	var waiting []string
	operating := false
	for _, version := range append(slices.Clone(s.Earlier), Version{s.Host, s.Offers}) {
		then, site := *s, *s.Site
		then.Site, then.Host, then.image, site.Offers = &site, version.Host, nil, version.Offers
		if then.Host != nil && !then.declared() {
			continue
		}
		then.Record.StopNeedsGrant = s.Record.StopNeedsGrant && then.wantsStop()
		if s.Record.WasActive {
			// Its grants are for the machine as it will be once it is adopted again.
			then.tell(disks.Adopted{})
		}
		// A grant that has been taken out of the inventory is still waited on.
		then.supposed = waiting
		wanted := then.awaitedGrants()
		for _, token := range waiting {
			if !slices.Contains(wanted, token) {
				s.tell(disks.CalledOff{Token: token})
			}
		}
		waiting = wanted
		if s.Record.Disks.Operating() {
			operating = s.followOperation(&then, operating)
		}
	}
}

// followOperation ends the operation if an earlier commit had it and this one has not, and reports
// whether this one has.
func (s *Situation) followOperation(then *Situation, had bool) bool {
	declared := disks.Declared{Partial: true}
	if then.Host != nil {
		declared.Claim = then.claim("")
	}
	fits, spent := s.Record.Disks.Apply(declared).Operating(), s.Record.Disks.Spent()
	if had && !fits {
		s.tell(declared)
	}
	return fits && (had || len(spent) > 0 && slices.Contains(then.grants().Tokens, spent[len(spent)-1]))
}

// awaitedGrants returns the tokens that the host would spend.
func (s *Situation) awaitedGrants() (tokens []string) {
	if s.Host == nil {
		return nil
	}
	reasons, _ := s.reasons()
	for _, reason := range reasons {
		claim := s.claim(reason)
		if permit, _ := disks.Authorise(s.Record.Disks, claim.Cost, claim, s.grants()); permit.Token() != "" {
			tokens = append(tokens, permit.Token())
		}
	}
	return tokens
}

// permit asks the kernel for leave to pay a cost, for whichever of the host's reasons has it.
// Otherwise it returns the grant that the first would need.
func (s *Situation) permit(cost disks.Cost) (disks.Permit, *inventory.Grant) {
	state := s.Record.Disks
	if state.Free(cost) {
		permit, _ := disks.Authorise(state, cost, disks.Claim{}, disks.Grants{})
		return permit, nil
	}
	reasons, _ := s.reasons()
	if len(reasons) == 0 {
		reasons = []string{""}
	}
	var missing *inventory.Grant
	for _, reason := range reasons {
		permit, refusal := disks.Authorise(state, cost, s.claim(reason), s.grants())
		if refusal == nil {
			return permit, nil
		}
		if missing == nil {
			missing = s.grant(refusal.Token, refusal.Cost, reason)
		}
	}
	return disks.Permit{}, missing
}

func (s *Situation) grant(token string, cost disks.Cost, reason string) *inventory.Grant {
	return &inventory.Grant{
		Host: s.Host.Name, Machine: s.machineName(), Contents: describeContents(s.contents()),
		Loses: s.describeLoss(cost), Becomes: s.describeGoal(reason), Token: token,
	}
}

func (s *Situation) describeGoal(reason string) string {
	switch spec := s.spec(); {
	case reason == stopReason && spec.State == inventory.Active:
		return "switched off"
	case spec.State != inventory.Active || spec.ExternallyProvisioned:
		return string(spec.State)
	case reason != "":
		return "active with " + s.wantedImage().String() + ", to mend its " + reason
	}
	return "active with " + s.wantedImage().String()
}

// authorise gives a step its permit, or returns the decision that holds it back.
func (s *Situation) authorise(step *Step) *Decision {
	permit, grant := s.permit(step.needs)
	switch {
	case grant != nil && step.needs.Scope == disks.Stop:
		return &Decision{Reason: StopNotGranted, Grant: grant,
			Message: fmt.Sprintf("it would be %s, along with more running hosts than limits.stopsPerChange (%d) allows", grant.Becomes, *s.StopsPerChange)}
	case grant != nil:
		d := &Decision{Reason: WipeNotGranted, Grant: grant, Message: fmt.Sprintf("to become %s, it would lose %s (contents: %s)", grant.Becomes, grant.Loses, grant.Contents)}
		if s.contents().InUse && s.spec().State == inventory.Active {
			d.Remedy = "To keep what runs there, set externallyProvisioned: true. If the loss is meant, commit the output of `metalsync grant` for this host."
		}
		return d
	}
	step.Permit = permit
	if step.Spends() && s.Frozen != "" {
		return &Decision{Reason: GrantsFrozen, Message: "no granted operation starts while " + s.Frozen + " cannot be parsed"}
	}
	return nil
}

// Spends reports whether beginning the step starts a granted operation.
func (st *Step) Spends() bool { return st.Permit.Token() != "" }

// Wipes reports whether that operation counts against limits.wipesPerHour.
func (st *Step) Wipes() bool { return st.Spends() && st.needs.Scope != disks.Stop }

// Request is the step as the kernel prices it.
func (st *Step) Request() disks.Request {
	return disks.Request{Action: st.Action, Verb: st.Verb, Steps: st.Steps}
}

// need raises what a step must be permitted to what it costs on a node.
func (st *Step) need(node *drift.Node) *Step {
	st.needs = st.needs.And(disks.CostOf(st.Request(), node))
	return st
}
