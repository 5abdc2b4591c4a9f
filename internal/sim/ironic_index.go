package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// index keeps the nodes sorted by one field between listings.
type index struct {
	nodes    []*node
	compare  func(a, b *node) int
	revision int
}

func (db *store) indexBy(key string) (*index, error) {
	if db.indexes[key] == nil {
		compare := db.config.comparison(key)
		if compare == nil {
			return nil, badRequest(`The sort_key value "%s" is an invalid field for sorting`, key)
		}
		db.indexes[key] = &index{compare: func(a, b *node) int { return cmp.Or(compare(&a.Node, &b.Node), byID(a, b)) }}
	}
	x := db.indexes[key]
	if x.revision != db.revision {
		x.refresh(db.nodes)
		x.revision = db.revision
	}
	return x, nil
}

// comparison is nil for a field that is neither a time nor text.
func (cfg *config) comparison(key string) func(a, b *Node) int {
	f, known := cfg.field(key)
	if !known {
		return nil
	}
	switch f.at(&Node{}).(type) {
	case *time.Time:
		return func(a, b *Node) int { return f.at(a).(*time.Time).Compare(*f.at(b).(*time.Time)) }
	case *string:
		return func(a, b *Node) int { return strings.Compare(*f.at(a).(*string), *f.at(b).(*string)) }
	}
	return nil
}

// refresh sorts only the nodes that have changed, and merges them in.
func (x *index) refresh(all []*node) {
	kept := slices.DeleteFunc(x.nodes, func(n *node) bool { return n.revision > x.revision })
	changed := slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return n.revision <= x.revision })
	slices.SortFunc(changed, x.compare)
	x.nodes = make([]*node, 0, len(all))
	for _, n := range changed {
		before, _ := slices.BinarySearchFunc(kept, n, x.compare)
		x.nodes = append(x.nodes, kept[:before]...)
		x.nodes = append(x.nodes, n)
		kept = kept[before:]
	}
	x.nodes = append(x.nodes, kept...)
}
