package ironic

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// scope narrows a listing.
type scope struct{ conductorGroup, shard string }

func (in scope) portFilter(version int) url.Values {
	switch {
	case in.shard != "" && version >= shardsSince:
		return url.Values{"shard": {in.shard}}
	case in.conductorGroup != "" && version >= portsByGroupSince:
		return url.Values{"conductor_groups": {in.conductorGroup}}
	}
	return url.Values{}
}

// listing is the answer for either collection.
type listing struct {
	Nodes []wireNode `json:"nodes"`
	Ports []wirePort `json:"ports"`
	Next  string     `json:"next"`
}

func (c *Client) list(ctx context.Context, version int, collection string, query url.Values, marker string, limit int) (*listing, error) {
	query = maps.Clone(query)
	query.Set("limit", strconv.Itoa(limit))
	if marker != "" {
		query.Set("marker", marker)
	}
	var answer listing
	err := c.send(ctx, version, request{method: http.MethodGet, path: collection + "?" + query.Encode(), into: &answer})
	if marker != "" && KindOf(err) == NotFound {
		return nil, errMarkerGone
	}
	return &answer, err
}

func decodePage[W, T any](wire []W, next string, decode func(*W) (T, error)) (page[T], error) {
	read := request{method: http.MethodGet}
	if wire == nil || len(wire) == 0 && next != "" {
		return page[T]{}, read.malformed(errors.New("the list is missing"))
	}
	p := page[T]{items: make([]T, len(wire)), more: next != "" || len(wire) > nearlyFull}
	for i := range wire {
		var err error
		if p.items[i], err = decode(&wire[i]); err != nil {
			return page[T]{}, read.malformed(err)
		}
	}
	return p, nil
}

func (c *Client) nodePager(ctx context.Context, version int, in scope, query url.Values) pager[*drift.Node] {
	if in.conductorGroup != "" {
		query.Set("conductor_group", in.conductorGroup)
	}
	if in.shard != "" && version >= shardsSince {
		query.Set("shard", in.shard)
	}
	selected := maps.Clone(query)
	selected.Set("fields", nodeFieldsAt(version))
	query.Set("detail", "true")

	fetch := func(marker string, limit int) (*listing, error) {
		if c.fieldsRefusedAt.Load() != int64(version) {
			answer, err := c.listSelected(ctx, version, selected, marker, limit)
			if err == nil || !strings.Contains(err.Error(), "is not a valid field") {
				return answer, err
			}
			// Ironic 21.4, for one, gives updated_at only with everything else.
			c.fieldsRefusedAt.Store(int64(version))
		}
		return c.list(ctx, version, "nodes", query, marker, limit)
	}
	return func(marker string, limit int) (page[*drift.Node], error) {
		answer, err := fetch(marker, limit)
		if err != nil {
			return page[*drift.Node]{}, err
		}
		return decodePage(answer.Nodes, answer.Next, newDecoder().node)
	}
}

// listSelected tries a choice of fields on one node before it first lists them all. Ironic
// loads the whole page before it refuses a field.
func (c *Client) listSelected(ctx context.Context, version int, query url.Values, marker string, limit int) (*listing, error) {
	wholeFleet := limit == pageSize && !query.Has("sort_key")
	if wholeFleet && c.fieldsTakenAt.Load() != int64(version) {
		answer, err := c.list(ctx, version, "nodes", query, marker, 1)
		if err != nil || answer.Next == "" {
			return answer, err
		}
	}
	answer, err := c.list(ctx, version, "nodes", query, marker, limit)
	if err == nil && len(answer.Nodes) > 0 {
		c.fieldsTakenAt.Store(int64(version))
	}
	return answer, err
}

func (c *Client) portPager(ctx context.Context, version int, query url.Values) pager[drift.Port] {
	query.Set("fields", portFields)
	return func(marker string, limit int) (page[drift.Port], error) {
		answer, err := c.list(ctx, version, "ports", query, marker, limit)
		if err != nil {
			return page[drift.Port]{}, err
		}
		return decodePage(answer.Ports, answer.Next, newDecoder().port)
	}
}
