package sim_test

import "github.com/metalsync/metalsync/internal/sim"

// These clauses are about nodes that are set apart: children, retired nodes and those of a project.

func children(a api) {
	const list = "/v1/nodes?shard=family"
	if a.release < ironic23 {
		a.expect(400, "include_children", "GET", list+"&include_children=true", nil)
		return
	}
	parent := a.enrol(sim.MachineSpec{}, object{"shard": "family"})
	child := a.enrol(sim.MachineSpec{}, object{"shard": "family", "parent_node": parent.uuid})
	same(a.t, "plain listing", names(a.ok("GET", list, nil)), []string{parent.Machine.Name()})
	same(a.t, "older listing", names(a.at(82).ok("GET", list, nil)), []string{parent.Machine.Name()})
	a.at(82).expect(406, "", "GET", list+"&include_children=true", nil)
	same(a.t, "with children", names(a.ok("GET", list+"&include_children=true", nil)), []string{parent.Machine.Name(), child.Machine.Name()})
	same(a.t, "of the parent", names(a.ok("GET", list+"&parent_node="+parent.uuid, nil)), []string{child.Machine.Name()})
	same(a.t, "children", a.ok("GET", parent.path+"/children", nil)["children"], []string{child.uuid})
	a.ok("DELETE", parent.path, nil)
	child.has(child.node(), object{"parent_node": parent.uuid})
}

func familyPower(a api) {
	a.needs(ironic29)
	parent := a.managed(used, nil)
	child := a.managed(used, object{"parent_node": parent.uuid})
	child.power(object{"target": "power on"})
	same(a.t, "the parent came on", parent.Machine.State().On, true)
	parent.power(object{"target": "power off"})
	same(a.t, "the child went off", child.Machine.State().On, false)
	child.has(child.node(), object{"power_state": "power off"})
}

func ownParent(a api) {
	h := a.managed(used, nil)
	h.has(h.set("/extra/a", "b"), object{"parent_node": h.uuid})
	same(a.t, "listing", names(a.ok("GET", "/v1/nodes", nil)), "[]")
	h.failedWith(h.power(object{"target": "power on"}), "is presently locked")
	same(a.t, "on", h.Machine.State().On, false)
}

func retired(a api) {
	h := a.available(used, a.liveISO("live.iso"))
	a.expect(409, "can not have 'retired' set", "PATCH", h.path, add("/retired", true))
	a.expect(400, "retired_reason", "PATCH", h.path, add("/retired_reason", "old"))
	h.move("active", "active")
	h.set("/retired", true)
	h.set("/retired_reason", "old")

	// Only cleaning keeps a retired node from becoming available.
	h.move("deleted", "available")
	h.set("/instance_info", a.liveISO("live.iso")["instance_info"])
	h.move("active", "active")
	h.set("/automated_clean", true)
	h.move("deleted", "manageable")
	a.expect(400, "because it is retired", "PUT", h.path+"/states/provision", object{"target": "provide"})
	h.has(h.set("/retired", false), object{"retired_reason": nil})
}

func projects(a api) {
	a.expect(400, "an owner other than your own project", "POST", "/v1/nodes", object{"driver": "redfish", "owner": "blue"})
	owned, leased := a.enrol(sim.MachineSpec{}, nil), a.enrol(sim.MachineSpec{}, object{"lessee": "blue"})
	owned.set("/owner", "blue")
	same(a.t, "owned", names(a.ok("GET", "/v1/nodes?owner=blue", nil)), []string{owned.Machine.Name()})
	same(a.t, "leased", names(a.ok("GET", "/v1/nodes?lessee=blue", nil)), []string{leased.Machine.Name()})
	same(a.t, "either", names(a.ok("GET", "/v1/nodes?project=blue", nil)), []string{owned.Machine.Name(), leased.Machine.Name()})
}
