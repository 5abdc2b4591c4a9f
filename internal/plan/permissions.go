package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// actionRules has the policy rule of each request that is neither an update nor a provision request.
var actionRules = map[drift.Action]nodespec.Rule{
	drift.Enrol: nodespec.CreateNode, drift.Delete: nodespec.DeleteNode,
	drift.AddPort: nodespec.CreatePort, drift.UpdatePort: nodespec.UpdatePort, drift.RemovePort: nodespec.DeletePort,
	drift.SetTraits: nodespec.SetTraits, drift.SetRAID: nodespec.SetRAIDState, drift.CheckBMC: nodespec.GetBootDevice,
	drift.SetMaintenance: nodespec.SetMaintenance, drift.ClearMaintenance: nodespec.ClearMaintenance,
	drift.PowerOn: nodespec.SetPowerState, drift.PowerOff: nodespec.SetPowerState, drift.ShutDown: nodespec.SetPowerState,
	drift.Reboot: nodespec.SetPowerState, drift.SoftReboot: nodespec.SetPowerState, drift.SetSecureBoot: nodespec.SetSecureBoot,
	drift.EjectMedia: nodespec.DetachMedia,
}

// need is a rule that must be passed, and what for.
type need struct {
	rule nodespec.Rule
	what string
}

func (st *Step) rules() []need {
	if st.provisions() {
		return []need{{nodespec.SetProvisionState, string(st.Action)}}
	}
	if rule := actionRules[st.Action]; rule != "" {
		return []need{{rule, string(st.Action)}}
	}
	needs := make([]need, len(st.Changes))
	for i, change := range st.Changes {
		needs[i] = need{change.Rule(), "change " + fieldName(change.Path)}
	}
	return needs
}

// withholdForbidden holds back a host whose way needs more than the login may do.
func (s *Situation) withholdForbidden(step *Step) *Decision {
	access := s.Capabilities.Access
	if s.Node != nil && s.Node.Redacted {
		// Its BMC's address, its lock and its errors are unknown, so no step can be shown to be right.
		return &Decision{Reason: Forbidden, Message: fmt.Sprintf("the login (%s) may not read its node's driver_info, lock and last error: that needs %s",
			access.Login(), access.RoleFor(nodespec.UpdateDriverInfo, s.Node))}
	}
	if access.Hypothetical || access.Unrestricted() {
		return nil
	}
	way := []*Step{step}
	if s.startsWhatMustFinish(step) {
		way = append(way, s.wayToGoal()...)
	}
	if lacks := s.describeForbidden(way); lacks != "" {
		return &Decision{Reason: Forbidden, Message: fmt.Sprintf("the login (%s) may not %s", access.Login(), lacks),
			Remedy: Forbidden.Remedy() + " If Ironic's policy is your own and allows it, list the rule in ironic.permitted."}
	}
	return s.withholdUnproven(way)
}

// startsWhatMustFinish reports whether a host would be worse off for having stopped after the
// step. A correction of the node's records stands by itself, and a host that is down already is
// taken as far as it can be.
func (s *Situation) startsWhatMustFinish(step *Step) bool {
	switch {
	case step.Action == drift.Enrol, s.declared() && s.spec().State == inventory.Abandoned:
		return true
	case !s.Record.Disks.Free(step.needs) && !s.Record.Disks.Operating():
		return true
	}
	outage := s.Record.Outage
	return (step.Change != "" || step.needs.Scope >= disks.System) && (outage == nil || !outage.Acted)
}

// wayToGoal returns the steps that follow if all goes well, and every grant is given.
func (s *Situation) wayToGoal() (way []*Step) {
	ahead, site := *s, *s.Site
	site.Capabilities.Access.Hypothetical, site.Unasked = true, true
	ahead.Site, ahead.Image.Due, ahead.Earlier = &site, false, nil
	for range longestRoute {
		d := Decide(&ahead)
		step := cmp.Or(d.Step, d.Withheld)
		if step == nil || len(way) > 0 && (d.Reason == Retrying || d.Verdict == drift.Stuck) {
			break
		}
		way = append(way, step)
		if d.Grant != nil {
			step = ahead.supposeGranted(step, d.Grant)
		}
		ahead.supposeDone(step)
	}
	return way
}

// describeForbidden words what the login may not do of some steps, by the role that would allow it.
func (s *Situation) describeForbidden(steps []*Step) string {
	access := s.Capabilities.Access
	var roles []string
	byRole, seen := map[string][]string{}, map[nodespec.Rule]bool{}
	for _, step := range steps {
		for _, n := range step.rules() {
			if seen[n.rule] || access.May(n.rule, s.Node) {
				continue
			}
			role := access.RoleFor(n.rule, s.Node)
			if byRole[role] == nil {
				roles = append(roles, role)
			}
			seen[n.rule], byRole[role] = true, append(byRole[role], fmt.Sprintf("%s (%s)", n.what, n.rule))
		}
	}
	for i, role := range roles {
		roles[i] = strings.Join(byRole[role], ", ") + ": that needs " + role
	}
	return strings.Join(roles, "; nor ")
}

// withholdUnproven keeps a host as it is if a later step names an interface that Ironic may lack.
// Only a login that may not list drivers has such steps.
func (s *Situation) withholdUnproven(way []*Step) *Decision {
	first := slices.IndexFunc(way, (*Step).Touches)
	if first < 0 || !s.Capabilities.Unlisted || !s.inService() && s.Record.Disks.Free(way[first].needs) {
		return nil
	}
	for _, step := range way[first:] {
		for _, change := range step.Changes {
			if !s.rendering().Proven(change) {
				return &Decision{Reason: Forbidden,
					Message: fmt.Sprintf("it would be taken down for %s %s, and the login (%s) may not ask whether Ironic has that (baremetal:driver:get): that needs system scope",
						fieldName(change.Path), nodespec.Text(change.Value), s.Capabilities.Access.Login()),
					Remedy: "Give that interface to any idle node of the project and hardware type, which shows that Ironic has it. Or use a login with system scope."}
			}
		}
	}
	return nil
}
