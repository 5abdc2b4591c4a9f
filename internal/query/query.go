package query

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
)

// Query is conditions that must all hold.
type Query struct {
	// together holds those on one list of objects, which one object must meet. Each other stands alone.
	together [][]condition
	fields   []Field
}

// Parse reads conditions such as "biosVersion<2.10.0". The hosts help it to tell a misspelling.
func Parse(texts []string, hosts []drift.HostReport) (*Query, error) {
	q := &Query{}
	for _, text := range texts {
		conditions, err := parseConditions(text, hosts)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		for _, c := range conditions {
			i := slices.IndexFunc(q.together, func(group []condition) bool { return c.list != nil && slices.Equal(group[0].list, c.list) })
			if i < 0 {
				i, q.together = len(q.together), append(q.together, nil)
			}
			q.together[i], q.fields = append(q.together[i], c), append(q.fields, c.Field)
		}
	}
	return q, nil
}

// AsksOfParts reports whether the hosts must have their parts for Select.
func (q *Query) AsksOfParts() bool { return slices.ContainsFunc(q.fields, Field.ofParts) }

// Select returns the hosts that meet the conditions, and the names of those that might: what is
// compared is not known of them, or is in a form that has no order.
func (q *Query) Select(hosts []*drift.HostReport) (selected []*drift.HostReport, undecided []string) {
	for _, h := range hosts {
		all := yes
		for _, group := range q.together {
			all = min(all, meets(h, group))
		}
		switch all {
		case yes:
			selected = append(selected, h)
		case unknown:
			undecided = append(undecided, h.Name)
		}
	}
	return selected, undecided
}

func meets(h *drift.HostReport, group []condition) (best answer) {
	items := group[0].items(h)
	if len(items) == 0 {
		best = yes
		for _, c := range group {
			best = min(best, c.test(nil))
		}
	}
	for _, item := range items {
		all := yes
		for _, c := range group {
			all = min(all, c.test(c.valuesIn(item)))
		}
		best = max(best, all)
	}
	return best
}

// The columns of a table, and those that a wide one adds.
var (
	Narrow = []string{"name", "verdict", "reason", "provisionState", "power", "health", "model", "serial", "biosVersion"}
	Wide   = slices.Concat(Narrow, []string{"bmcVersion", "manufacturer", "serviceTag", "cpus", "memoryGiB", "state", "bmc", "bootMAC", "image", "lastKnown.until"})
)

// Rows returns a heading and a row for each host. The fields that the query asks about follow the columns.
func (q *Query) Rows(hosts []*drift.HostReport, columns []string) [][]string {
	var fields []Field
	for _, name := range columns {
		if f, found := findField(name); found {
			fields = append(fields, f)
		}
	}
	for _, f := range q.fields {
		if !slices.ContainsFunc(fields, func(shown Field) bool { return shown.path == f.path && shown.key == f.key }) {
			fields = append(fields, f)
		}
	}
	rows := make([][]string, 1+len(hosts))
	for _, f := range fields {
		rows[0] = append(rows[0], f.Name)
		for i, h := range hosts {
			rows[i+1] = append(rows[i+1], f.Text(h))
		}
	}
	return rows
}
