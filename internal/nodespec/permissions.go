package nodespec

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// Access is what the agent's login may do, as far as its token and Ironic's default policy tell.
// The zero value may do everything.
type Access struct {
	// Keystone is unset for an Ironic that has no policy.
	Keystone bool
	// Project is the ID of the token's project. It is empty for system scope.
	Project, ProjectName string
	Roles                []string
	// Partial is set when Ironic shows the login only the nodes that its project owns or leases.
	Partial bool
	// OwnPolicy is set when Ironic has let the login do what its default policy forbids. Nothing
	// can then be inferred from the roles.
	OwnPolicy bool
	// Permitted names the rules that the site says the login passes, or holds AllRules.
	Permitted []string
	// Hypothetical is set when the plan is not this login's to carry out, so that its limits hold
	// no host back. It does not change what the login may do.
	Hypothetical bool
}

// AllRules stands for every rule in Access.Permitted.
const AllRules = "all"

// HidesNodes reports whether Ironic may have nodes that no listing shows. A machine that is off
// and has no node may then be another project's, with data on it.
func (c Capabilities) HidesNodes() bool { return c.Access.Partial }

// CleansManually reports whether the login could not turn automated_clean off again. It must then
// never turn it on, and erases disks by manual cleaning. A new node may be created with it off.
func (c Capabilities) CleansManually() bool {
	if c.Access.Project == "" && c.Access.ReadOnly() {
		return false // it plans for a system administrator
	}
	return !c.Access.May(DisableCleaning, nil)
}

// owns and leases take a nil node for one that the login is to create, which is its project's own.
func (a Access) owns(node *drift.Node) bool   { return node == nil || node.Owner == a.Project }
func (a Access) leases(node *drift.Node) bool { return !a.owns(node) && node.Lessee == a.Project }

// Unrestricted reports whether no rule needs to be looked at.
func (a Access) Unrestricted() bool {
	return !a.Keystone || a.OwnPolicy || slices.Contains(a.Permitted, AllRules) || a.Project == "" && a.hasAny("admin") && a.hasAny("member")
}

// May reports whether the login passes a rule on a node, or with nil on a node of its own making.
func (a Access) May(rule Rule, node *drift.Node) bool {
	if a.Unrestricted() || slices.Contains(a.Permitted, string(rule)) {
		return true
	}
	who := policy[rule]
	switch {
	case a.Project == "":
		return a.hasAny(who.system)
	case !a.Partial && a.hasAny("service") && !strings.HasPrefix(who.system, "admin"):
		// With rbac_service_role_elevated_access it sees every node, and counts as a system member.
		return true
	case a.owns(node):
		return a.hasAny(who.owner)
	}
	return a.leases(node) && a.hasAny(who.lessee)
}

func (a Access) hasAny(roles string) bool {
	for role := range strings.FieldsSeq(roles) {
		if slices.Contains(a.Roles, role) {
			return true
		}
	}
	return false
}

// Missing returns the rules that the login fails even on its project's own nodes, by name.
func (a Access) Missing() []Rule {
	return slices.DeleteFunc(Rules(), func(rule Rule) bool { return a.May(rule, nil) })
}

// ReadOnly reports whether the login can change nothing.
func (a Access) ReadOnly() bool {
	return !a.Unrestricted() && len(a.Permitted) == 0 && !a.hasAny("member service manager admin")
}

// ForPlanning returns the access to plan with when nothing will be sent. A login that may only
// read is not the one that will apply the plan, so its limits say nothing about the hosts.
func (a Access) ForPlanning() Access {
	a.Hypothetical = a.ReadOnly()
	return a
}

// Login words the scope and the weightiest roles.
func (a Access) Login() string {
	roles := a.Roles
	// Each of these implies those that follow it.
	implied := []string{"admin", "manager", "member", "reader"}
	if i := slices.IndexFunc(implied, a.hasAny); i >= 0 {
		roles = slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return slices.Contains(implied[i+1:], role) })
	}
	if a.Project == "" {
		return list(roles) + " with system scope"
	}
	return list(roles) + " in the project " + a.ProjectName
}

// RoleFor words the least that would let the login pass a rule on a node.
func (a Access) RoleFor(rule Rule, node *drift.Node) string {
	who := policy[rule]
	least := func(roles string) string { role, _, _ := strings.Cut(roles, " "); return "the role " + role }
	switch {
	case a.Project == "" || who.owner == "":
		return least(who.system) + " with system scope"
	case a.owns(node):
		return least(who.owner) + " in the project"
	case a.leases(node) && who.lessee != "":
		return least(who.lessee) + " in the project"
	}
	return least(who.owner) + " in the project that owns the node"
}
