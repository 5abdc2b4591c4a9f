package sim

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

type port struct {
	id                       int
	uuid                     string
	node                     *node
	address, physicalNetwork string
	// group is the UUID of its port group.
	group                string
	pxe                  bool
	localLink, extra     object
	createdAt, updatedAt time.Time
}

var (
	validMAC           = regexp.MustCompile(`^[0-9a-f]{2}(:[0-9a-f]{2}){5}$`)
	validSwitchID      = regexp.MustCompile(`(?i)^([0-9a-f]{2}(:[0-9a-f]{2}){5}|[0-9a-f]{16})$`)
	writablePortFields = []string{"address", "pxe_enabled", "physical_network", "local_link_connection", "extra", "portgroup_uuid"}
	// rewirable are the states in which a port's connectivity may change without maintenance.
	rewirable = []string{enroll, inspecting, inspectWait, manageable}
)

func (p *port) document() object {
	return object{
		"uuid": p.uuid, "node_uuid": p.node.UUID, "address": p.address, "pxe_enabled": p.pxe,
		"physical_network": nullable(p.physicalNetwork), "local_link_connection": orEmpty(p.localLink),
		"extra": orEmpty(p.extra), "internal_info": object{}, "portgroup_uuid": nullable(p.group), "is_smartnic": false,
		"created_at": timestamp(p.createdAt), "updated_at": timestamp(p.updatedAt),
	}
}

func (p *port) read(doc object) error {
	p.address = strings.ToLower(text(doc["address"]))
	p.physicalNetwork = text(doc["physical_network"])
	p.pxe = doc["pxe_enabled"] != false // it is on unless it is turned off
	p.localLink = child(doc["local_link_connection"])
	p.extra = child(doc["extra"])
	p.group = text(doc["portgroup_uuid"])
	if !validMAC.MatchString(p.address) {
		return badRequest("Expected valid MAC address for address: %s", text(doc["address"]))
	}
	if id, given := p.localLink["switch_id"].(string); given && !validSwitchID.MatchString(id) {
		return badRequest("Expected a MAC address or OpenFlow datapath ID but received %s.", id)
	} else if p.localLink["switch_info"] != nil && (!given || p.localLink["port_id"] == nil) {
		return badRequest("Schema error for local_link_connection: %v is not valid under any of the given schemas", p.localLink)
	}
	return nil
}

func portsByID(a, b *port) int { return a.id - b.id }

func errMACExists(mac string) error {
	return conflict("A port with MAC address %s already exists.", mac)
}

func (db *store) insertPort(p *port) error {
	switch {
	case db.portByMAC[p.address] != nil:
		return errMACExists(p.address)
	case db.portByUUID[p.uuid] != nil:
		return conflict("A port with UUID %s already exists.", p.uuid)
	}
	db.lastID++
	p.id = db.lastID
	p.uuid = cmp.Or(p.uuid, numberedUUID(recordUUIDs, db.lastID))
	p.createdAt = db.stamp(time.Time{})
	db.ports = append(db.ports, p)
	p.node.ports = append(p.node.ports, p)
	db.portByUUID[p.uuid] = p
	db.portByMAC[p.address] = p
	return nil
}

func (db *store) removePort(p *port) {
	at, _ := slices.BinarySearchFunc(db.ports, p, portsByID)
	db.ports = slices.Delete(db.ports, at, at+1)
	p.node.ports = slices.DeleteFunc(p.node.ports, func(other *port) bool { return other == p })
	delete(db.portByUUID, p.uuid)
	delete(db.portByMAC, p.address)
}

func (db *store) findPort(uuid string) (*port, error) {
	if p := db.portByUUID[uuid]; p != nil {
		return p, nil
	}
	return nil, refuse(http.StatusNotFound, "Port %s could not be found.", uuid)
}

func (a *restAPI) getPort(c *call) (reply, error) {
	p, err := a.db.findPort(c.ident)
	if err != nil {
		return reply{}, err
	}
	return ok(p.document()), nil
}

func (a *restAPI) createPort(c *call) (reply, error) {
	var doc object
	if err := decode(c.body, &doc); err != nil {
		return reply{}, err
	}
	p := &port{uuid: text(doc["uuid"]), node: a.db.byUUID[text(doc["node_uuid"])]}
	if p.node == nil {
		return reply{}, badRequest("Node %s could not be found.", text(doc["node_uuid"]))
	}
	if err := cmp.Or(p.read(doc), p.node.checkUnlocked(), a.db.checkMember(p)); err != nil {
		return reply{}, err
	}
	if err := a.db.insertPort(p); err != nil {
		return reply{}, err
	}
	a.db.touch(p.node) // taking the lock moves updated_at
	p.node.job.wake()
	return reply{status: http.StatusCreated, body: p.document()}, nil
}

func (a *restAPI) patchPort(c *call) (reply, error) {
	p, findErr := a.db.findPort(c.ident)
	patch, patchErr := readPatch(c)
	if err := cmp.Or(findErr, patchErr); err != nil {
		return reply{}, err
	}
	for _, o := range patch {
		if !slices.Contains(writablePortFields, o.field()) {
			return reply{}, o.notPatchable()
		}
	}
	if len(patch) > 0 && patch[0].field() != "portgroup_uuid" {
		// Ironic looks for a change of group only in the first operation.
		patch = slices.DeleteFunc(patch, func(o operation) bool { return o.field() == "portgroup_uuid" })
	}
	to, doc := *p, child(deepCopy(p.document()))
	if err := cmp.Or(applyPatch(doc, patch), to.read(doc), p.node.checkUnlocked(), p.checkChange(&to), a.db.checkMember(&to)); err != nil {
		return reply{}, err
	}
	if other := a.db.portByMAC[to.address]; other != nil && other != p {
		return reply{}, errMACExists(to.address)
	}
	delete(a.db.portByMAC, p.address)
	to.updatedAt = a.db.stamp(p.updatedAt)
	*p = to
	a.db.portByMAC[p.address] = p
	a.db.touch(p.node)
	return ok(p.document()), nil
}

func (p *port) checkChange(to *port) error {
	n := p.node
	sameLink := reflect.DeepEqual(orEmpty(to.localLink), orEmpty(p.localLink))
	rewired := to.pxe != p.pxe || to.physicalNetwork != p.physicalNetwork || to.group != p.group || !sameLink
	switch {
	case n.Maintenance:
		return nil
	case to.address != p.address && (n.ProvisionState == active || n.InstanceUUID != ""):
		return conflict("Cannot update hardware address for port %s as node %s is active or has instance UUID assigned", p.uuid, n.UUID)
	case rewired && !slices.Contains(rewirable, n.ProvisionState):
		return conflict("Port %s can not have any connectivity attributes (portgroup_id, pxe_enabled, local_link_connection, "+
			"physical_network) updated unless node %s is in a %s state or in maintenance mode. The current state is %s.",
			p.uuid, n.UUID, strings.Join(rewirable, ", "), n.ProvisionState)
	}
	return nil
}

func (a *restAPI) deletePort(c *call) (reply, error) {
	p, err := a.db.findPort(c.ident)
	if err != nil {
		return reply{}, err
	}
	return noContent, a.db.edit(p.node, func(*node) { a.db.removePort(p) })
}

// selectPorts applies the filters and the marker.
func (db *store) selectPorts(c *call) ([]*port, error) {
	ports := db.ports
	if ident := cmp.Or(c.ident, c.query.Get("node"), c.query.Get("node_uuid")); ident != "" {
		n, err := db.find(ident)
		if err != nil {
			return nil, err
		}
		ports = n.ports
	} else if c.query.Has("address") {
		if p := db.portByMAC[strings.ToLower(c.query.Get("address"))]; p != nil {
			return []*port{p}, nil
		}
		return nil, nil
	}
	if marker := c.query.Get("marker"); marker != "" {
		last, err := db.findPort(marker)
		if err != nil {
			return nil, err
		}
		at, _ := slices.BinarySearchFunc(ports, &port{id: last.id + 1}, portsByID)
		ports = ports[at:]
	}
	return ports, nil
}

func (a *restAPI) listPorts(c *call) (reply, error) {
	names, namesErr := c.fieldNames()
	limit, limitErr := c.limit()
	ports, selectErr := a.db.selectPorts(c)
	if err := cmp.Or(namesErr, limitErr, selectErr); err != nil {
		return reply{}, err
	}
	if names == nil && !c.detailed() {
		names = []string{"uuid", "address"}
	}
	page := make([]object, min(limit, len(ports)))
	for at := range page {
		page[at] = ports[at].document()
		for _, name := range names {
			if _, known := page[at][name]; !known {
				return reply{}, badRequest(`Field(s) "%s" are not valid`, name)
			}
		}
		maps.DeleteFunc(page[at], func(name string, _ any) bool { return names != nil && !slices.Contains(names, name) })
	}
	doc := object{"ports": page}
	if len(page) == limit {
		doc["next"] = c.next(limit, ports[limit-1].uuid)
	}
	return ok(doc), nil
}

// listVolumes has none to list, since no simulated machine boots from one.
func (a *restAPI) listVolumes(c *call) (reply, error) {
	if c.ident != "connectors" && c.ident != "targets" {
		return notFound(), nil
	}
	return ok(object{c.ident: []object{}}), nil
}
