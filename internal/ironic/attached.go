package ironic

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
)

// Attached is a port, port group, volume connector or volume target of a node.
type Attached struct {
	// Kind is one of those, in these words.
	Kind string
	// Fields names what is set and Nodes does not give, as in "name" or "extra.slot". Of a volume it is empty.
	Fields []string
}

// attachments are the collections. A volume target's properties hold its password, so they are not asked for.
var attachments = []struct {
	kind, path string
	query      url.Values
}{
	{"port", "ports", url.Values{"detail": {"true"}}},
	{"port group", "portgroups", url.Values{"detail": {"true"}}},
	{"volume connector", "volume/connectors", url.Values{"fields": {"uuid,node_uuid"}}},
	{"volume target", "volume/targets", url.Values{"fields": {"uuid,node_uuid"}}},
}

// usualFields are those that Nodes gives, and Ironic's own.
var usualFields = []string{
	"uuid", "node_uuid", "address", "pxe_enabled", "physical_network", "local_link_connection", "portgroup_uuid", "mode",
	"created_at", "updated_at", "links", "ports", "internal_info",
}

// Attached lists, by node UUID, what belongs to the nodes. With an error it has the kinds that could be listed.
func (c *Client) Attached(ctx context.Context) (map[string][]Attached, error) {
	byNode := map[string][]Attached{}
	var failures []error
	for _, from := range attachments {
		listed, err := c.api.attached(ctx, from.path, from.query)
		if err != nil {
			failures = append(failures, fmt.Errorf("the %ss cannot be listed: %w", from.kind, err))
		}
		for _, r := range listed {
			byNode[r.node] = append(byNode[r.node], Attached{from.kind, r.fields})
		}
	}
	return byNode, errors.Join(failures...)
}

type listedAttachment struct {
	uuid, node string
	fields     []string
}

func (a *api) attached(ctx context.Context, path string, query url.Values) (listed []listedAttachment, err error) {
	err = a.read(ctx, func(version int) (err error) {
		listed, err = collect(func(marker string, limit int) (page[listedAttachment], error) {
			var answer struct {
				Ports, PortGroups, Connectors, Targets []map[string]any
				Next                                   string
			}
			if err := a.listInto(ctx, version, path, query, marker, limit, &answer); err != nil {
				return page[listedAttachment]{}, err
			}
			var list []map[string]any
			for _, given := range [][]map[string]any{answer.Ports, answer.PortGroups, answer.Connectors, answer.Targets} {
				if given != nil {
					list = given
				}
			}
			return decodePage(list, answer.Next, attachedOf)
		}, func(r listedAttachment) string { return r.uuid })
		return err
	})
	return listed, err
}

func attachedOf(wire *map[string]any) (r listedAttachment, _ error) {
	r.node, _ = (*wire)["node_uuid"].(string)
	if r.uuid, _ = (*wire)["uuid"].(string); r.uuid == "" {
		return r, errors.New("an entry lacks its uuid")
	}
	for field, value := range *wire {
		// Of the flags, only this one is on unless it is turned off.
		byDefault := field == "standalone_ports_supported"
		switch keys, isMap := value.(map[string]any); {
		case slices.Contains(usualFields, field):
		case isMap:
			for key := range keys {
				r.fields = append(r.fields, field+"."+key)
			}
		case value != nil && value != "" && value != byDefault:
			r.fields = append(r.fields, field)
		}
	}
	slices.Sort(r.fields)
	return r, nil
}
