package ironic

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// Nodes lists every node of the conductor group and shard, with its ports. An Ironic that is too
// old for shards lists them all. Each of arrived sees each node as its page comes, without its ports.
func (c *Client) Nodes(ctx context.Context, arrived ...func(*drift.Node)) ([]*drift.Node, error) {
	return c.nodes(ctx, c.scope, arrived...)
}

// Narrowed reports whether Nodes may leave some out.
func (c *Client) Narrowed() bool { return c.scope != scope{} }

// AllNodes is Nodes for every conductor group and shard.
func (c *Client) AllNodes(ctx context.Context) ([]*drift.Node, error) { return c.nodes(ctx, scope{}) }

func (c *Client) nodes(ctx context.Context, in scope, arrived ...func(*drift.Node)) ([]*drift.Node, error) {
	var nodes []*drift.Node
	var ports []drift.Port
	err := c.api.read(ctx, func(version int) (err error) {
		nodes, err = collect(c.api.nodePager(ctx, version, in, url.Values{}, arrived...), uuidOfNode)
		if err != nil || len(nodes) == 0 {
			return err
		}
		ports, err = collect(c.api.portPager(ctx, version, in.portFilter(version)), uuidOfPort)
		return err
	})
	if err != nil {
		return nil, err
	}
	groups, err := c.PortGroups().list(ctx, url.Values{}, ports)
	if err != nil {
		return nil, err
	}
	attachPorts(nodes, ports, groups)
	return nodes, nil
}

// attachPorts passes over the ports and port groups of other nodes.
func attachPorts(nodes []*drift.Node, ports []drift.Port, groups []drift.PortGroup) {
	byUUID := make(map[string]*drift.Node, len(nodes))
	for _, node := range nodes {
		byUUID[node.UUID] = node
	}
	for _, port := range ports {
		if node := byUUID[port.NodeUUID]; node != nil {
			port.NodeUUID = node.UUID // one copy of the text
			node.Ports = append(node.Ports, port)
		}
	}
	for _, group := range groups {
		if node := byUUID[group.NodeUUID]; node != nil {
			group.NodeUUID = node.UUID
			node.PortGroups = append(node.PortGroups, group)
		}
	}
	for _, node := range nodes {
		sortByMAC(node.Ports)
	}
}

// Node reads one node, without ports. The kind is NotFound if it is gone.
func (c *Client) Node(ctx context.Context, uuid string) (*drift.Node, error) {
	if err := checkUUID(uuid); err != nil {
		return nil, err
	}
	return callFor(ctx, c, newDecoder().node, request{path: "nodes/" + uuid})
}

// callFor sends a request whose answer is one node or one port.
func callFor[W, T any](ctx context.Context, c *Client, decode func(*W) (T, error), r request) (none T, err error) {
	var answer W
	r.into = &answer
	if err := c.call(ctx, r); err != nil {
		return none, err
	}
	decoded, err := decode(&answer)
	if err != nil {
		return none, r.malformed(err)
	}
	return decoded, nil
}

// Ports lists one node's ports, sorted by MAC. The kind is NotFound if the node is gone.
func (c *Client) Ports(ctx context.Context, nodeUUID string) ([]drift.Port, error) {
	if err := checkUUID(nodeUUID); err != nil {
		return nil, err
	}
	var ports []drift.Port
	err := c.api.read(ctx, func(version int) (err error) {
		ports, err = collect(c.api.portPager(ctx, version, url.Values{"node": {nodeUUID}}), uuidOfPort)
		return err
	})
	sortByMAC(ports)
	return ports, err
}

// CheckBMC has Ironic log in to the node's BMC with the stored password. It is never repeated,
// because failed logins lock accounts. A BMC's failure is Refused, with Ironic's text.
func (c *Client) CheckBMC(ctx context.Context, uuid string) error {
	if err := checkUUID(uuid); err != nil {
		return err
	}
	var answer struct{}
	path := "nodes/" + uuid + "/management/boot_device"
	return c.api.call(ctx, request{path: path, into: &answer, asksBMC: true})
}

func uuidOfNode(node *drift.Node) string { return node.UUID }
func uuidOfPort(port drift.Port) string  { return port.UUID }

func sortByMAC(ports []drift.Port) {
	slices.SortFunc(ports, func(a, b drift.Port) int { return strings.Compare(a.MAC, b.MAC) })
}
