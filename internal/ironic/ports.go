package ironic

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/portgroups"
	"github.com/gophercloud/gophercloud/v2/openstack/baremetal/v1/ports"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// CreatePort adds a port to port.NodeUUID. Ironic chooses the UUID if it is empty.
func (c *Client) CreatePort(ctx context.Context, port drift.Port) (drift.Port, error) {
	body := wirePort{
		UUID: port.UUID, NodeUUID: port.NodeUUID, Address: port.MAC,
		PXE: port.PXE, PhysicalNetwork: port.PhysicalNetwork, Group: port.Group,
	}
	if len(port.LocalLink) > 0 {
		var err error
		if body.LocalLink, err = json.Marshal(port.LocalLink); err != nil {
			return drift.Port{}, fail(Refused, "the port's link cannot be written as JSON: %v", err)
		}
	}
	return callFor(ctx, c, newDecoder().port, request{write: func(s *service) (r result) {
		// gophercloud's options for a new port have no UUID.
		_, r.Err = s.Post(ctx, s.ServiceURL("ports"), body, &r.Body, nil) //nolint:bodyclose // gophercloud closes it
		return r
	}})
}

// patch is the operations for the fields that differ.
type patch []ports.UpdateOperation

func (p *patch) text(path, was, now string) {
	if now == "" && was != "" {
		*p = append(*p, ports.UpdateOperation{Op: ports.RemoveOp, Path: path})
	} else if now != was {
		*p = append(*p, ports.UpdateOperation{Op: ports.AddOp, Path: path, Value: now})
	}
}

// request sends the operations as they are: gophercloud has no function that patches a port group.
func (p patch) request(ctx context.Context, collection, uuid string) request {
	return request{write: func(s *service) (r result) {
		_, r.Err = s.Patch(ctx, s.ServiceURL(collection, uuid), p, &r.Body, nil) //nolint:bodyclose // gophercloud closes it
		return r
	}}
}

// UpdatePort changes what differs between two states of a port, and returns it as Ironic then has it.
func (c *Client) UpdatePort(ctx context.Context, was, now drift.Port) (drift.Port, error) {
	if err := checkUUID(was.UUID); err != nil {
		return now, err
	}
	var p patch
	// Ironic passes over a change of group unless it is the first operation.
	p.text("/portgroup_uuid", was.Group, now.Group)
	p.text("/address", was.MAC, now.MAC)
	p.text("/physical_network", was.PhysicalNetwork, now.PhysicalNetwork)
	if was.PXE != now.PXE {
		p = append(p, ports.UpdateOperation{Op: ports.AddOp, Path: "/pxe_enabled", Value: now.PXE})
	}
	if !nodespec.SameLink(was.LocalLink, now.LocalLink) {
		p = append(p, ports.UpdateOperation{Op: ports.AddOp, Path: "/local_link_connection", Value: orEmpty(now.LocalLink)})
	}
	return callFor(ctx, c, newDecoder().port, p.request(ctx, "ports", was.UUID))
}

// DeletePort removes a port. One that is already gone is a success.
func (c *Client) DeletePort(ctx context.Context, portUUID string) error {
	return unlessGone(c.write(ctx, portUUID, func(s *service) result { return ports.Delete(ctx, s, portUUID).Result }))
}

const portGroupFields = "uuid,node_uuid,name,address,mode"

type wirePortGroup struct {
	UUID     string `json:"uuid"`
	NodeUUID string `json:"node_uuid"`
	Name     string `json:"name"`
	Address  string `json:"address"`
	Mode     string `json:"mode"`
}

func (d *decoder) portGroup(w *wirePortGroup) (drift.PortGroup, error) {
	if w.UUID == "" {
		return drift.PortGroup{}, errors.New("a port group lacks its uuid")
	}
	return drift.PortGroup{UUID: w.UUID, NodeUUID: w.NodeUUID, Name: w.Name, MAC: strings.ToLower(w.Address), Mode: d.text(w.Mode)}, nil
}

// PortGroups is the part of a client that reads and writes port groups.
type PortGroups struct{ c *Client }

// PortGroups returns that part.
func (c *Client) PortGroups() PortGroups { return PortGroups{c} }

// Create adds a port group to group.NodeUUID.
func (g PortGroups) Create(ctx context.Context, group drift.PortGroup) (drift.PortGroup, error) {
	g.c.hasGroups.Store(true)
	// A ramdisk boots through one NIC, before there is any bond.
	options := portgroups.CreateOpts{NodeUUID: group.NodeUUID, Name: group.Name, Address: group.MAC, Mode: group.Mode, StandalonePortsSupported: true}
	return callFor(ctx, g.c, newDecoder().portGroup, request{write: func(s *service) result { return portgroups.Create(ctx, s, options).Result }})
}

// Update changes what differs between two states of a port group.
func (g PortGroups) Update(ctx context.Context, was, now drift.PortGroup) (drift.PortGroup, error) {
	if err := checkUUID(was.UUID); err != nil {
		return now, err
	}
	var p patch
	p.text("/address", was.MAC, now.MAC)
	p.text("/mode", was.Mode, now.Mode)
	return callFor(ctx, g.c, newDecoder().portGroup, p.request(ctx, "portgroups", was.UUID))
}

// Delete removes a port group that has no ports. One that is already gone is a success.
func (g PortGroups) Delete(ctx context.Context, uuid string) error {
	return unlessGone(g.c.write(ctx, uuid, func(s *service) result { return portgroups.Delete(ctx, s, uuid).Result }))
}

// Of lists the groups of a node that has these ports.
func (g PortGroups) Of(ctx context.Context, nodeUUID string, itsPorts []drift.Port) ([]drift.PortGroup, error) {
	return g.list(ctx, url.Values{"node": {nodeUUID}}, itsPorts)
}

// list spares a site without bonds the request. An empty group that it misses shows once
// another is made in its place, since Ironic refuses that and everything is listed again.
func (g PortGroups) list(ctx context.Context, query url.Values, known []drift.Port) (groups []drift.PortGroup, err error) {
	if slices.ContainsFunc(known, func(port drift.Port) bool { return port.Group != "" }) {
		g.c.hasGroups.Store(true)
	}
	if !g.c.hasGroups.Load() {
		return nil, nil
	}
	query.Set("fields", portGroupFields)
	err = g.c.api.read(ctx, func(version int) (err error) {
		groups, err = collect(func(marker string, limit int) (page[drift.PortGroup], error) {
			answer, err := g.c.api.list(ctx, version, "portgroups", query, marker, limit)
			if err != nil {
				return page[drift.PortGroup]{}, err
			}
			return decodePage(answer.PortGroups, answer.Next, newDecoder().portGroup)
		}, func(group drift.PortGroup) string { return group.UUID })
		return err
	})
	if KindOf(err) == Denied {
		// A site's own policy may hide them. That should stop only the hosts that declare bonds.
		return nil, nil
	}
	return groups, err
}
