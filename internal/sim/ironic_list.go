package sim

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxLimit = 1000

var briefNodeFields = []string{"uuid", "name", "instance_uuid", "power_state", "provision_state", "maintenance"}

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

func (i *Ironic) chosenFields(c *call, otherwise []string) ([]field, error) {
	names, err := c.fieldNames()
	if err != nil || names == nil {
		return visibleFields(c.version, otherwise), err
	}
	for _, name := range names {
		switch f, known := i.field(name); {
		case c.node == nil && (!known || name == "conductor"):
			return nil, refuse(http.StatusInternalServerError, "type object 'Node' has no attribute '%s'", name)
		case !known:
			return nil, badRequest(`Field(s) "%s" are not valid`, name)
		case f.since > c.version:
			return nil, errNotAcceptable
		}
	}
	return visibleFields(c.version, names), nil
}

func (i *Ironic) listNodes(c *call) (reply, error) {
	brief := briefNodeFields
	if c.detailed() {
		brief = nil
	}
	fields, fieldsErr := i.chosenFields(c, brief)
	limit, limitErr := c.limit()
	matches, filterErr := i.nodeFilter(c)
	nodes, at, stride, orderErr := i.walk(c)
	if err := cmp.Or(fieldsErr, limitErr, filterErr, orderErr); err != nil {
		return reply{}, err
	}
	b, count, last := []byte(`{"nodes":[`), 0, ""
	for ; at >= 0 && at < len(nodes) && count < limit; at += stride {
		if n := &nodes[at].Node; matches(n) {
			if count++; count > 1 {
				b = append(b, ',')
			}
			b, last = appendNode(b, n, fields), n.UUID
		}
	}
	if b = append(b, ']'); count == limit {
		b = appendJSON(append(b, `,"next":`...), c.next(limit, last))
	}
	return ok(append(b, '}')), nil
}

func (i *Ironic) nodeFilter(c *call) (func(*Node) bool, error) {
	var tests []func(*Node) bool
	for _, name := range []string{"provision_state", "driver", "resource_class", "conductor_group", "shard", "fault", "instance_uuid", "owner", "lessee", "maintenance", "retired"} {
		if !c.query.Has(name) {
			continue
		}
		f, known := i.field(name)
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

// walk returns the nodes in ascending order, where the page starts, and which way it goes.
func (i *Ironic) walk(c *call) (nodes []*node, at, stride int, err error) {
	nodes, compare := i.nodes, byID
	if key := cmp.Or(c.query.Get("sort_key"), "id"); key != "id" {
		x, err := i.indexBy(key)
		if err != nil {
			return nil, 0, 0, err
		}
		nodes, compare = x.nodes, x.compare
	}
	switch direction := c.query.Get("sort_dir"); direction {
	case "", "asc":
		at, stride = 0, 1
	case "desc":
		at, stride = len(nodes)-1, -1
	default:
		return nil, 0, 0, badRequest("Invalid sort direction: %s. Acceptable values are 'asc' or 'desc'", direction)
	}
	if marker := c.query.Get("marker"); marker != "" {
		n, err := i.find(marker)
		if err != nil {
			return nil, 0, 0, err
		}
		at, _ = slices.BinarySearchFunc(nodes, n, compare)
		at += stride
	}
	return nodes, at, stride, nil
}

func byID(a, b *node) int { return a.id - b.id }

// index keeps the nodes sorted by one field between listings.
type index struct {
	nodes    []*node
	compare  func(a, b *node) int
	revision int
}

func (i *Ironic) indexBy(key string) (*index, error) {
	if i.indexes[key] == nil {
		var sample any
		f, known := i.field(key)
		if known {
			sample = f.at(&Node{})
		}
		var compare func(a, b *Node) int
		switch sample.(type) {
		case *time.Time:
			compare = func(a, b *Node) int { return f.at(a).(*time.Time).Compare(*f.at(b).(*time.Time)) }
		case *string:
			compare = func(a, b *Node) int { return strings.Compare(*f.at(a).(*string), *f.at(b).(*string)) }
		default:
			return nil, badRequest(`The sort_key value "%s" is an invalid field for sorting`, key)
		}
		i.indexes[key] = &index{compare: func(a, b *node) int { return cmp.Or(compare(&a.Node, &b.Node), byID(a, b)) }}
	}
	x := i.indexes[key]
	if x.revision != i.revision {
		x.refresh(i.nodes)
		x.revision = i.revision
	}
	return x, nil
}

// refresh sorts only the nodes that have changed, and merges them in.
func (x *index) refresh(all []*node) {
	kept := slices.DeleteFunc(x.nodes, func(n *node) bool { return n.revision > x.revision })
	changed := slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return n.revision <= x.revision })
	slices.SortFunc(changed, x.compare)
	x.nodes = make([]*node, 0, len(all))
	for _, n := range changed {
		before, _ := slices.BinarySearchFunc(kept, n, x.compare)
		x.nodes, kept = append(append(x.nodes, kept[:before]...), n), kept[before:]
	}
	x.nodes = append(x.nodes, kept...)
}
