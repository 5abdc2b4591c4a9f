package sim

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Node returns a copy of the node with this UUID or name, its secrets unmasked.
func (i *Ironic) Node(ident string) (Node, bool) {
	defer i.fleet.lock()()
	n, err := i.db.find(ident)
	if err != nil {
		return Node{}, false
	}
	return n.export(), true
}

// Nodes returns a copy of every node, the oldest first.
func (i *Ironic) Nodes() []Node {
	defer i.fleet.lock()()
	nodes := make([]Node, len(i.db.nodes))
	for at, n := range i.db.nodes {
		nodes[at] = n.export()
	}
	return nodes
}

// NodeFor describes a machine as it is now, ready for Seed once it is given a state.
func NodeFor(m *Machine) Node {
	s := m.State()
	return Node{Name: s.Name, Driver: "redfish", PowerState: powerState(s.On), MACs: s.MACs, DriverInfo: object{
		"redfish_address": m.Origin(), "redfish_system_id": SystemPath,
		"redfish_username": s.Username, "redfish_password": s.Password,
	}}
}

// Seed stores a node in any state, known or not, with a port for each MAC, and touches no machine.
// What is left empty gets the defaults of an enrolled redfish node. No work is under way on the
// node: one that is seeded in "clean wait" stays there, and one in "deploying" is locked until
// RestartConductor. A LastError, here and in Change, also enters the history.
func (i *Ironic) Seed(values Node) (uuid string, err error) {
	defer i.fleet.lock()()
	values = values.clone()
	macs := values.MACs
	values.MACs = nil
	values.Driver = cmp.Or(values.Driver, "redfish")
	values.ProvisionState = cmp.Or(values.ProvisionState, enroll)
	values.Interfaces = i.config.drivers[values.Driver].withDefaults(values.Interfaces)
	values.TargetProvisionState = cmp.Or(values.TargetProvisionState, targetOf[values.ProvisionState])
	if _, transient := failureOf[values.ProvisionState]; transient {
		values.Reservation = cmp.Or(values.Reservation, conductorName)
	}
	if values.ProvisionState != enroll {
		values.ProvisionUpdatedAt = cmp.Or(values.ProvisionUpdatedAt, i.db.stamp(time.Time{}))
		values.UpdatedAt = cmp.Or(values.UpdatedAt, values.ProvisionUpdatedAt)
	}
	n, err := i.db.insert(values)
	if err != nil {
		return "", fmt.Errorf("seed a node: %w", err)
	}
	i.db.noteEvent(n, "ERROR", failureKinds[n.ProvisionState], n.LastError)
	for _, mac := range macs {
		if err := i.db.insertPort(&port{node: n, address: strings.ToLower(mac), pxe: true}); err != nil {
			i.db.remove(n)
			return "", fmt.Errorf("seed a node: %w", err)
		}
	}
	return n.UUID, nil
}

// Change edits a node as someone with access to the database could, and reports whether it exists.
// A new provision state ends the work in progress. Edits to MACs are ignored, and change must not
// call into the package.
func (i *Ironic) Change(ident string, change func(*Node)) bool {
	defer i.fleet.lock()()
	n, err := i.db.find(ident)
	if err != nil {
		return false
	}
	values := n.clone()
	change(&values)
	state := values.ProvisionState
	if values.LastError != n.LastError {
		i.db.noteEvent(n, "ERROR", failureKinds[state], values.LastError)
	}
	values.ProvisionState = n.ProvisionState // setState changes it, with its target and its time
	values.MACs = nil
	i.db.replace(n, values)
	i.db.touch(n)
	if state != n.ProvisionState {
		i.db.setState(n, state)
		i.conductor.release(n)
	}
	n.job.wake()
	return true
}
