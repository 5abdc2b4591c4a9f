package sim

import (
	"cmp"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const maxLimit = 1000

var (
	briefNodeFields = []string{"uuid", "name", "instance_uuid", "power_state", "provision_state", "maintenance"}
	filterFields    = []string{
		"provision_state", "driver", "resource_class", "conductor_group", "shard", "fault",
		"instance_uuid", "owner", "lessee", "maintenance", "retired",
	}
)

func (c *call) detailed() bool {
	return strings.HasSuffix(c.path, "/detail") || isTrue(c.query.Get("detail"))
}

// fieldNames returns nil when the client did not choose.
func (c *call) fieldNames() ([]string, error) {
	if !c.query.Has("fields") {
		return nil, nil
	}
	if c.detailed() {
		return nil, badRequest("Can't specify ?detail=True and fields in the same request.")
	}
	return strings.Split(c.query.Get("fields"), ","), nil
}

func (c *call) limit() (int, error) {
	if !c.query.Has("limit") {
		return maxLimit, nil
	}
	limit, err := strconv.Atoi(c.query.Get("limit"))
	if err != nil || limit <= 0 {
		return 0, badRequest("Limit must be positive")
	}
	return min(limit, maxLimit), nil
}

// next links to the following page. Like Ironic's, it forgets the filters.
func (c *call) next(limit int, marker string) string {
	query := url.Values{
		"limit": {strconv.Itoa(limit)}, "marker": {marker},
		"sort_key": {cmp.Or(c.query.Get("sort_key"), "id")}, "sort_dir": {cmp.Or(c.query.Get("sort_dir"), "asc")},
	}
	for _, kept := range []string{"fields", "detail"} {
		if c.query.Has(kept) {
			query[kept] = c.query[kept]
		}
	}
	return c.origin + "/" + c.path + "?" + query.Encode()
}

// visibleFields returns those among names, or with nil all, that the version has.
func visibleFields(version int, names []string) []field {
	return slices.DeleteFunc(slices.Clone(nodeFields), func(f field) bool {
		return f.since > version || names != nil && !slices.Contains(names, f.name)
	})
}

func (cfg *config) chosenFields(c *call, otherwise []string) ([]field, error) {
	names, err := c.fieldNames()
	if err != nil || names == nil {
		return visibleFields(c.version, otherwise), err
	}
	for _, name := range names {
		switch f, known := cfg.field(name); {
		case c.node == nil && (!known || name == "conductor"):
			return nil, refuse(http.StatusInternalServerError, "type object 'Node' has no attribute '%s'", name)
		case !known:
			return nil, badRequest(`Field(s) "%s" are not valid`, name)
		case name == "created_at" || name == "updated_at":
			return nil, badRequest("Field %s is not a valid field.", name)
		case f.since > c.version:
			return nil, errNotAcceptable
		}
	}
	return visibleFields(c.version, names), nil
}

func (a *restAPI) listNodes(c *call) (reply, error) {
	brief := briefNodeFields
	if c.detailed() {
		brief = nil
	}
	fields, fieldsErr := a.config.chosenFields(c, brief)
	limit, limitErr := c.limit()
	matches, filterErr := a.config.nodeFilter(c)
	nodes, orderErr := a.db.nodesAfterMarker(c)
	if err := cmp.Or(fieldsErr, limitErr, filterErr, orderErr); err != nil {
		return reply{}, err
	}
	body := []byte(`{"nodes":[`)
	count := 0
	for _, n := range nodes {
		if !matches(&n.Node) {
			continue
		}
		if count > 0 {
			body = append(body, ',')
		}
		body = appendNode(body, &n.Node, fields)
		count++
		if count == limit {
			body = appendJSON(append(body, `],"next":`...), c.next(limit, n.UUID))
			return ok(append(body, '}')), nil
		}
	}
	return ok(append(body, "]}"...)), nil
}

func (cfg *config) nodeFilter(c *call) (func(*Node) bool, error) {
	ofFamily, err := cfg.familyFilter(c)
	if err != nil {
		return nil, err
	}
	tests := []func(*Node) bool{ofFamily}
	if project := c.query.Get("project"); project != "" {
		tests = append(tests, func(n *Node) bool { return n.Owner == project || n.Lessee == project })
	}
	for _, name := range filterFields {
		if !c.query.Has(name) {
			continue
		}
		f, known := cfg.field(name)
		if !known || f.since > c.version {
			return nil, errNotAcceptable
		}
		want := []string{c.query.Get(name)}
		if name == "shard" {
			want = strings.Split(want[0], ",")
		}
		tests = append(tests, func(n *Node) bool {
			if flag, isFlag := f.at(n).(*bool); isFlag {
				return *flag == isTrue(want[0])
			}
			return slices.Contains(want, *f.at(n).(*string))
		})
	}
	if want := c.query.Get("associated"); want != "" {
		tests = append(tests, func(n *Node) bool { return (n.InstanceUUID != "") == isTrue(want) })
	}
	return func(n *Node) bool {
		return !slices.ContainsFunc(tests, func(test func(*Node) bool) bool { return !test(n) })
	}, nil
}

// familyFilter leaves child nodes out, at every microversion, unless the client asks for them.
func (cfg *config) familyFilter(c *call) (func(*Node) bool, error) {
	for _, name := range []string{"include_children", "parent_node"} {
		switch {
		case !c.query.Has(name):
		case !cfg.has(sinceChildren):
			return nil, badRequest("Unexpected arguments: %s", name)
		case c.version < sinceChildren:
			return nil, errNotAcceptable
		}
	}
	all, parent := isTrue(c.query.Get("include_children")), c.query.Get("parent_node")
	return func(n *Node) bool { return all || n.ParentNode == parent }, nil
}

func (a *restAPI) listChildren(c *call) (reply, error) {
	children := []string{}
	for _, n := range a.db.nodes {
		if n.ParentNode == c.node.UUID {
			children = append(children, n.UUID)
		}
	}
	return ok(object{"children": children}), nil
}

// nodesAfterMarker goes through the nodes in the order that the client asked for.
func (db *store) nodesAfterMarker(c *call) (iter.Seq2[int, *node], error) {
	nodes, compare := db.nodes, byID
	if key := cmp.Or(c.query.Get("sort_key"), "id"); key != "id" {
		x, err := db.indexBy(key)
		if err != nil {
			return nil, err
		}
		nodes, compare = x.nodes, x.compare
	}
	direction := cmp.Or(c.query.Get("sort_dir"), "asc")
	if direction != "asc" && direction != "desc" {
		return nil, badRequest("Invalid sort direction: %s. Acceptable values are 'asc' or 'desc'", direction)
	}
	below, above := nodes, nodes
	if marker := c.query.Get("marker"); marker != "" {
		n, err := db.find(marker)
		if err != nil {
			return nil, err
		}
		at, _ := slices.BinarySearchFunc(nodes, n, compare)
		below, above = nodes[:at], nodes[at+1:]
	}
	if direction == "desc" {
		return slices.Backward(below), nil
	}
	return slices.All(above), nil
}

func byID(a, b *node) int { return a.id - b.id }
