package sim

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

type portGroup struct {
	id                        int
	uuid, name, address, mode string
	node                      string
	standalone                bool
}

func (g *portGroup) document() object {
	return object{
		"uuid": g.uuid, "node_uuid": g.node, "name": nullable(g.name), "address": nullable(g.address), "mode": g.mode,
		"standalone_ports_supported": g.standalone,
	}
}

// putGroup reads a document into a group, and stores it in place of any with its UUID.
func (db *store) putGroup(g portGroup, doc object) (*portGroup, error) {
	g.name, g.address = text(doc["name"]), strings.ToLower(text(doc["address"]))
	g.mode, g.standalone = cmp.Or(text(doc["mode"]), "active-backup"), doc["standalone_ports_supported"] != false
	if g.address != "" && !validMAC.MatchString(g.address) {
		return nil, badRequest("Expected valid MAC address for address: %s", g.address)
	}
	for _, other := range db.groups {
		switch {
		case other.uuid == g.uuid:
		case g.name != "" && other.name == g.name:
			return nil, conflict("A portgroup with name %s already exists.", g.name)
		case g.address != "" && other.address == g.address:
			return nil, conflict("A portgroup with MAC address %s already exists.", g.address)
		}
	}
	if at, found := slices.BinarySearchFunc(db.groups, g.id, func(other portGroup, id int) int { return other.id - id }); found {
		db.groups[at] = g
	} else {
		db.groups = append(db.groups, g)
	}
	return &g, nil
}

func (db *store) findGroup(uuid string) (portGroup, error) {
	if at := slices.IndexFunc(db.groups, func(g portGroup) bool { return g.uuid == uuid }); at >= 0 {
		return db.groups[at], nil
	}
	return portGroup{}, refuse(http.StatusNotFound, "Portgroup %s could not be found.", uuid)
}

func (a *restAPI) createPortGroup(c *call) (reply, error) {
	var doc object
	if err := decode(c.body, &doc); err != nil {
		return reply{}, err
	}
	node := text(doc["node_uuid"])
	if a.db.byUUID[node] == nil {
		return reply{}, badRequest("Node %s could not be found.", node)
	}
	a.db.lastID++
	g, err := a.db.putGroup(portGroup{id: a.db.lastID, uuid: numberedUUID(recordUUIDs, a.db.lastID), node: node}, doc)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusCreated, body: g.document()}, nil
}

func (a *restAPI) patchPortGroup(c *call) (reply, error) {
	was, findErr := a.db.findGroup(c.ident)
	patch, patchErr := readPatch(c)
	if err := cmp.Or(findErr, patchErr); err != nil {
		return reply{}, err
	}
	doc, n := was.document(), a.db.byUUID[was.node]
	if err := cmp.Or(applyPatch(doc, patch), n.checkUnlocked()); err != nil {
		return reply{}, err
	}
	g, err := a.db.putGroup(was, doc)
	if err != nil {
		return reply{}, err
	}
	a.db.touch(n)
	return ok(g.document()), nil
}

func (a *restAPI) deletePortGroup(c *call) (reply, error) {
	g, err := a.db.findGroup(c.ident)
	if err != nil {
		return reply{}, err
	}
	n := a.db.byUUID[g.node]
	if slices.ContainsFunc(n.ports, func(p *port) bool { return p.group == g.uuid }) {
		if !a.config.has(sinceFullGroupRefused) {
			// Its own check compares the ports' numbers with the UUID, so only the database objects.
			return reply{}, refuse(http.StatusInternalServerError, "(sqlite3.IntegrityError) FOREIGN KEY constraint failed")
		}
		return reply{}, badRequest("Cannot complete the requested action because portgroup %s contains ports.", g.uuid)
	}
	return noContent, a.db.edit(n, func(*node) {
		a.db.groups = slices.DeleteFunc(a.db.groups, func(other portGroup) bool { return other.uuid == g.uuid })
	})
}

func (a *restAPI) listPortGroups(c *call) (reply, error) {
	limit, err := c.limit()
	var last portGroup
	if marker := c.query.Get("marker"); err == nil && marker != "" {
		last, err = a.db.findGroup(marker)
	}
	var only *node
	if ident := c.query.Get("node"); err == nil && ident != "" {
		only, err = a.db.find(ident)
	}
	if err != nil {
		return reply{}, err
	}
	page := []object{}
	doc := object{"portgroups": &page}
	for _, g := range a.db.groups {
		if g.id <= last.id || only != nil && g.node != only.UUID {
			continue
		}
		if page = append(page, g.document()); len(page) == limit {
			doc["next"] = c.next(limit, g.uuid)
			break
		}
	}
	return ok(doc), nil
}

// checkMember holds a port to the rules of the group that it is to be in.
func (db *store) checkMember(p *port) error {
	if p.group == "" {
		return nil
	}
	g, err := db.findGroup(p.group)
	switch {
	case err != nil:
		return badRequest("%v", err)
	case g.node != p.node.UUID:
		return badRequest("Port can not be added to a portgroup belonging to a different node.")
	case p.pxe && !g.standalone:
		return conflict("Port group %s doesn't support standalone ports.", g.uuid)
	}
	for _, other := range p.node.ports {
		if other.group == p.group && other.uuid != p.uuid && other.physicalNetwork != p.physicalNetwork {
			return conflict("Port with physical network %s cannot become a member of port group %s which has ports in physical network %s.",
				p.physicalNetwork, g.uuid, other.physicalNetwork)
		}
	}
	return nil
}
