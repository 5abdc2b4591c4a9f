package authorise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// need is a rule of Ironic's policy that must be passed, and what for.
type need struct {
	rule nodespec.Rule
	what string
}

func needsOf(step *action.Step) []need {
	if rule := action.Of(step.Action).Rule; rule != "" {
		return []need{{rule, string(step.Action)}}
	}
	needs := make([]need, len(step.Changes))
	for i, change := range step.Changes {
		needs[i] = need{change.Rule(), "change " + nodespec.FieldName(change.Path)}
	}
	return needs
}

// forbidden holds back a host whose way needs more than our login to Ironic may do.
func forbidden(f *facts.Facts, step *action.Step, ahead Lookahead) *Decision {
	access := f.Capabilities.Access
	if f.Node != nil && f.Node.Redacted {
		// Its BMC's address, its lock and its errors are unknown, so no step can be shown to be right.
		return because(drift.ReasonForbidden, "the login (%s) may not read its node's driver_info, lock and last error: that needs %s",
			access.Login(), access.RoleFor(nodespec.UpdateDriverInfo, f.Node))
	}
	if access.Hypothetical || access.Unrestricted() {
		return nil
	}
	way := []*action.Step{step}
	if startsWhatMustFinish(f, step) {
		way = append(way, ahead(*f)...)
	}
	if lacks := describeForbidden(access, f.Node, way); lacks != "" {
		d := because(drift.ReasonForbidden, "the login (%s) may not %s", access.Login(), lacks)
		d.Remedy = drift.ReasonForbidden.Remedy() + " If Ironic's policy is your own and allows it, list the rule in ironic.permitted."
		return d
	}
	return unproven(f, way)
}

// startsWhatMustFinish reports whether a host would be worse off for having stopped after the
// step. A correction of the node's records stands by itself, and a host that is down already is
// taken as far as it can be.
func startsWhatMustFinish(f *facts.Facts, step *action.Step) bool {
	state, outage := f.Record.Disks, f.Record.Service.Outage
	if step.Action == drift.Enrol || f.Declared() && f.Spec().State == inventory.Abandoned || !state.Free(step.Needs) && !state.Operating() {
		return true
	}
	return (step.Change != "" || step.Needs.Scope >= disks.System) && (outage == nil || !outage.Acted)
}

// describeForbidden words what the login may not do of some steps, by the role that would allow it.
func describeForbidden(access nodespec.Access, node *drift.Node, steps []*action.Step) string {
	var roles []string
	byRole, seen := map[string][]string{}, map[nodespec.Rule]bool{}
	for _, step := range steps {
		for _, n := range needsOf(step) {
			if seen[n.rule] || access.May(n.rule, node) {
				continue
			}
			role := access.RoleFor(n.rule, node)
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

// unproven keeps a host as it is if a later step names an interface that Ironic may lack. Only a
// login that may not list drivers has such steps.
func unproven(f *facts.Facts, way []*action.Step) *Decision {
	first := slices.IndexFunc(way, (*action.Step).Touches)
	if first < 0 || !f.Capabilities.Unlisted || !f.InService() && f.Record.Disks.Free(way[first].Needs) {
		return nil
	}
	for _, step := range way[first:] {
		for _, change := range step.Changes {
			if !f.Rendering().Proven(change) {
				d := because(drift.ReasonForbidden, "it would be taken down for %s %s, and the login (%s) may not ask whether Ironic has that (baremetal:driver:get): that needs system scope",
					nodespec.FieldName(change.Path), nodespec.Text(change.Value), f.Capabilities.Access.Login())
				d.Remedy = "Give that interface to any idle node of the project and hardware type, which shows that Ironic has it. Or use a login with system scope."
				return d
			}
		}
	}
	return nil
}
