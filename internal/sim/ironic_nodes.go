package sim

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9._~-]{1,255}$`)
	uuidLike      = regexp.MustCompile(`^(-*[0-9a-fA-F]){32}-*$`)
	reservedNames = []string{"maintenance", "management", "states", "vendor_passthru", "detail", "validate"}

	// patchableInTransition are the states that have a target and still take a PATCH.
	patchableInTransition = []string{
		verifying, inspecting, inspectWait, inspectFailed, cleanFailed,
		deployFailed, adoptFailed, rescueFailed, unrescueFailed, serviceFailed,
	}
	// reconfigurable are the states in which interfaces and the resource class may change.
	reconfigurable = []string{enroll, inspecting, inspectWait, manageable, available}
	// deletable are the states in which a node may be deleted without maintenance.
	deletable = []string{manageable, enroll, adoptFailed, available}
)

func (n *node) checkUnlocked() error {
	if n.Reservation != "" {
		return conflict("Node %s is locked by host %s, please retry after the current operation is completed.",
			n.UUID, n.Reservation)
	}
	return nil
}

func (n *node) checkUnprotected() error {
	if n.Protected {
		return refuse(http.StatusForbidden, "Node %s is protected and cannot be undeployed, rebuilt or deleted", n.UUID)
	}
	return nil
}

func (n *node) errAssociated() error {
	return conflict("Node %s is associated with instance %s.", n.UUID, n.InstanceUUID)
}

func validName(name string) bool {
	return namePattern.MatchString(name) && !uuidLike.MatchString(name) && !slices.Contains(reservedNames, name)
}

func checkIdentifiers(n *Node) error {
	switch {
	case n.Name != "" && !validName(n.Name):
		return badRequest("Cannot use the invalid name '%s' for a node", n.Name)
	case n.UUID != "" && !uuidLike.MatchString(n.UUID):
		return badRequest("Expected UUID for uuid: %s", n.UUID)
	case n.InstanceUUID != "" && !uuidLike.MatchString(n.InstanceUUID):
		return badRequest("Expected UUID for instance_uuid: %s", n.InstanceUUID)
	}
	return nil
}

func (a *restAPI) getNode(c *call) (reply, error) {
	fields, err := a.config.chosenFields(c, nil)
	return ok(appendNode(nil, &c.node.Node, fields)), err
}

func (a *restAPI) createNode(c *call) (reply, error) {
	var doc object
	if err := decode(c.body, &doc); err != nil {
		return reply{}, err
	}
	values := Node{ProvisionState: enroll}
	if c.version < sinceEnroll {
		values.ProvisionState = available
	}
	for _, name := range slices.Sorted(maps.Keys(doc)) {
		f, known := a.config.field(name)
		if !known || !f.writable && name != "uuid" {
			return reply{}, badRequest("Schema error for node: Additional properties are not allowed ('%s' was unexpected)", name)
		}
		if f.since > c.version {
			return reply{}, errNotAcceptable
		}
		if err := f.set(&values, doc[name]); err != nil {
			return reply{}, err
		}
	}
	if values.Owner != "" {
		// So says an Ironic without Keystone, to anyone.
		return reply{}, badRequest("Cannot create a node as a project scoped admin with an owner other than your own project.")
	}
	values.ConductorGroup = strings.ToLower(values.ConductorGroup)
	if err := cmp.Or(checkIdentifiers(&values), a.db.resolveParent(&values), a.config.resolveDriver(&values)); err != nil {
		return reply{}, err
	}
	n, err := a.db.insert(values)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusCreated, body: appendNode(nil, &n.Node, visibleFields(c.version, nil))}, nil
}

func (a *restAPI) patchNode(c *call) (reply, error) {
	n := c.node
	patch, err := readPatch(c)
	if err != nil {
		return reply{}, err
	}
	values, err := a.db.patched(c, patch)
	if err != nil {
		return reply{}, err
	}
	if err := cmp.Or(checkIdentifiers(&values), n.checkChange(&values), n.checkUnlocked(), a.db.checkUnique(&values, n)); err != nil {
		return reply{}, err
	}
	if n.Maintenance && !values.Maintenance {
		values.clearMaintenance()
	}
	if !values.Protected {
		values.ProtectedReason = ""
	}
	if !values.Retired {
		values.RetiredReason = ""
	}
	if a.config.options.SelfParentBug && (values.ParentNode == "" || values.ParentNode == n.ParentNode) {
		values.ParentNode = n.UUID
	}
	a.db.replace(n, values)
	a.db.touch(n)
	n.job.wake()
	return ok(appendNode(nil, &n.Node, visibleFields(c.version, nil))), nil
}

func (n *node) checkPatchable(patch []operation) error {
	onlyRemovesInstance := len(patch) == 1 && patch[0].Op == "remove" && patch[0].Path == "/instance_uuid"
	switch {
	case n.Maintenance && onlyRemovesInstance:
		return nil
	case n.TargetProvisionState != "" && !slices.Contains(patchableInTransition, n.ProvisionState):
		return conflict("Node %s can not be updated while a state transition is in progress.", n.UUID)
	case n.ProvisionState == inspecting:
		return conflict(`Cannot update node "%s" while it is in state "%s".`, n.UUID, inspecting)
	}
	return nil
}

// patched returns what the node would become.
func (db *store) patched(c *call, patch []operation) (Node, error) {
	values, doc := c.node.Node, object{}
	var touched []field
	for _, o := range patch {
		f, known := db.config.field(o.field())
		if !known || !f.writable {
			return values, o.notPatchable()
		}
		if f.since > c.version {
			return values, errNotAcceptable
		}
		touched = append(touched, f)
		doc[f.name] = deepCopy(f.get(&values))
	}
	if err := cmp.Or(c.node.checkPatchable(patch), applyPatch(doc, patch)); err != nil {
		return values, err
	}
	if isTrue(c.query.Get("reset_interfaces")) && values.Driver != doc["driver"] {
		if doc["driver"] == nil {
			return values, badRequest("The reset_interfaces parameter can only be used when changing the node's driver.")
		}
		values.Interfaces = nil
	}
	for _, f := range touched {
		if err := f.set(&values, doc[f.name]); err != nil {
			return values, err
		}
	}
	values.ConductorGroup = strings.ToLower(values.ConductorGroup)
	if values.ParentNode != c.node.ParentNode {
		if err := db.resolveParent(&values); err != nil {
			return values, err
		}
	}
	err := db.config.resolveDriver(&values)
	return values, err
}

// resolveParent takes a name for the parent too, and stores its UUID.
func (db *store) resolveParent(values *Node) error {
	if values.ParentNode == "" {
		return nil
	}
	parent, err := db.find(values.ParentNode)
	if err != nil {
		return badRequest("%v", err)
	}
	values.ParentNode = parent.UUID
	return nil
}

// checkChange has the conductor's rules on what may change in which state.
func (n *node) checkChange(to *Node) error {
	frozen := !slices.Contains(reconfigurable, n.ProvisionState)
	allowed := strings.Join(reconfigurable, ", ")
	for _, kind := range slices.Sorted(maps.Keys(to.Interfaces)) {
		if to.Interfaces[kind] != n.Interfaces[kind] && frozen && !to.Maintenance {
			return conflict("Node %s can not have %s_interface updated unless it is in one of allowed (%s) states or in maintenance mode.",
				n.UUID, kind, allowed)
		}
	}
	switch {
	case to.Protected && !n.Protected && n.ProvisionState != active && n.ProvisionState != rescue:
		return conflict("Node %s can only be made protected in provision states 'active' or 'rescue', the current state is '%s'",
			n.UUID, n.ProvisionState)
	case !to.Protected && !n.Protected && to.ProtectedReason != "":
		return badRequest("The protected_reason field can only be set when protected is True")
	case to.Retired && !n.Retired && n.ProvisionState == available:
		return conflict("Node %s can not have 'retired' set in provision state 'available', the current state is '%s'", n.UUID, available)
	case !to.Retired && !n.Retired && to.RetiredReason != "":
		return badRequest("The retired_reason field can only be set when retired is True")
	case to.InstanceUUID != "" && n.InstanceUUID != "" && to.InstanceUUID != n.InstanceUUID:
		return n.errAssociated()
	case n.ResourceClass != "" && to.ResourceClass != n.ResourceClass && frozen:
		return conflict("Node %s can not have resource_class updated unless it is in one of allowed (%s) states.", n.UUID, allowed)
	}
	return nil
}

func (a *restAPI) deleteNode(c *call) (reply, error) {
	n := c.node
	var associated, inUse error
	if !n.Maintenance && n.InstanceUUID != "" {
		associated = n.errAssociated()
	}
	if !n.Maintenance && !slices.Contains(deletable, n.ProvisionState) {
		inUse = conflict(`Can not delete node "%s" while it is in provision state "%s". Valid provision states to perform deletion are: `+
			`"('manageable', 'enroll', 'adopt failed', 'available')", or set the node into maintenance mode`, n.UUID, n.ProvisionState)
	}
	if err := cmp.Or(n.checkUnlocked(), associated, n.checkUnprotected(), inUse); err != nil {
		return reply{}, err
	}
	a.db.remove(n)
	return noContent, nil
}

func (a *restAPI) setMaintenance(c *call) (reply, error) {
	var body struct{ Reason string }
	if len(c.body) > 0 {
		if err := decode(c.body, &body); err != nil {
			return reply{}, err
		}
	}
	if a.config.options.MariaDB && strings.ContainsFunc(body.Reason, func(r rune) bool { return r > 0xFFFF }) {
		return reply{}, refuse(http.StatusInternalServerError, "Unexpected error raised by RPC")
	}
	return accepted, a.db.edit(c.node, func(n *node) { n.Maintenance, n.MaintenanceReason = true, body.Reason })
}

func (a *restAPI) unsetMaintenance(c *call) (reply, error) {
	return accepted, a.db.edit(c.node, func(n *node) {
		n.clearMaintenance()
		n.job.wake()
	})
}

// setFault is maintenance that Ironic sets by itself.
func (n *Node) setFault(fault, reason string) {
	n.Maintenance, n.MaintenanceReason, n.Fault = true, reason, fault
}

func (n *Node) clearMaintenance() {
	n.Maintenance, n.MaintenanceReason, n.Fault = false, "", ""
}

// edit makes a change for which the conductor takes the lock.
func (db *store) edit(n *node, change func(*node)) error {
	if err := n.checkUnlocked(); err != nil {
		return err
	}
	change(n)
	db.touch(n)
	return nil
}

func (a *restAPI) setTargetRAID(c *call) (reply, error) {
	var config object
	if err := decode(c.body, &config); err != nil {
		return reply{}, err
	}
	if len(config) > 0 {
		if c.node.Interfaces["raid"] == "no-raid" {
			return reply{}, refuse(http.StatusNotFound, "%v", c.node.errUnsupported("raid"))
		}
		disks := objects(config["logical_disks"])
		invalid := func(disk object) bool { return disk["size_gb"] == nil || raidDrives[text(disk["raid_level"])] == 0 }
		if len(disks) == 0 || slices.ContainsFunc(disks, invalid) {
			return reply{}, badRequest("RAID config validation error: each logical disk needs a raid_level and a size_gb")
		}
	}
	return noContent, a.db.edit(c.node, func(n *node) { n.TargetRAIDConfig = config })
}

func (n *node) errUnsupported(what string) error {
	return badRequest("Driver %s does not support %s (disabled or not implemented).", n.Driver, what)
}
