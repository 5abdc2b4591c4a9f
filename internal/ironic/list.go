package ironic

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strconv"

	"github.com/metalsync/metalsync/drift"
)

// childrenSince is the version from which a listing leaves out child nodes unless asked.
const childrenSince = 83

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

// listing is the answer for any collection.
type listing struct {
	Nodes      []wireNode      `json:"nodes"`
	Ports      []wirePort      `json:"ports"`
	PortGroups []wirePortGroup `json:"portgroups"`
	Next       string          `json:"next"`
}

func (a *api) list(ctx context.Context, version int, collection string, query url.Values, marker string, limit int) (*listing, error) {
	var answer listing
	err := a.listInto(ctx, version, collection, query, marker, limit, &answer)
	return &answer, err
}

func (a *api) listInto(ctx context.Context, version int, collection string, query url.Values, marker string, limit int, answer any) error {
	query = maps.Clone(query)
	query.Set("limit", strconv.Itoa(limit))
	if marker != "" {
		query.Set("marker", marker)
	}
	err := a.send(ctx, version, request{path: collection + "?" + query.Encode(), into: answer})
	if marker != "" && KindOf(err) == NotFound {
		return errMarkerGone
	}
	return err
}

func decodePage[W, T any](wire []W, next string, decode func(*W) (T, error)) (page[T], error) {
	read := request{}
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

func (a *api) nodePager(ctx context.Context, version int, in scope, query url.Values, arrived ...func(*drift.Node)) pager[*drift.Node] {
	if in.conductorGroup != "" {
		query.Set("conductor_group", in.conductorGroup)
	}
	if in.shard != "" && version >= shardsSince {
		query.Set("shard", in.shard)
	}
	if version >= childrenSince {
		query.Set("include_children", "true")
	}
	// No Ironic gives updated_at with a choice of fields.
	query.Set("detail", "true")
	return func(marker string, limit int) (page[*drift.Node], error) {
		answer, err := a.list(ctx, version, "nodes", query, marker, limit)
		if err != nil {
			return page[*drift.Node]{}, err
		}
		p, err := decodePage(answer.Nodes, answer.Next, newDecoder().node)
		for _, see := range arrived {
			for _, node := range p.items {
				see(node)
			}
		}
		return p, err
	}
}

func (a *api) portPager(ctx context.Context, version int, query url.Values) pager[drift.Port] {
	query.Set("fields", portFields)
	return func(marker string, limit int) (page[drift.Port], error) {
		answer, err := a.list(ctx, version, "ports", query, marker, limit)
		if err != nil {
			return page[drift.Port]{}, err
		}
		return decodePage(answer.Ports, answer.Next, newDecoder().port)
	}
}
