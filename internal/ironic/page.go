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

const (
	// pageSize is Ironic's default max_limit. It silently lowers a larger one.
	pageSize = 1000
	// maxRestarts bounds the fresh starts of a listing whose markers keep being deleted.
	maxRestarts = 3
	// maxItems ends a listing that would never end.
	maxItems = 5_000_000
)

// page is part of a listing. Ironic's link to the next part drops the filters and may name
// another host, so only its presence is used.
type page[T any] struct {
	items []T
	more  bool
}

// pager fetches the page after a marker, or the first page for an empty one.
type pager[T any] func(marker string, limit int) (page[T], error)

// collect returns a whole listing.
func collect[T any](fetch pager[T], uuidOf func(T) string) ([]T, error) {
	return restarting(func() ([]T, error) {
		var all []T
		seen := map[string]bool{}
		for marker := ""; ; marker = uuidOf(all[len(all)-1]) {
			p, err := fetch(marker, pageSize)
			if err != nil {
				return nil, err
			}
			for _, item := range p.items {
				if seen[uuidOf(item)] || len(seen) == maxItems {
					return nil, errEndless
				}
				seen[uuidOf(item)] = true
			}
			all = append(all, p.items...)
			if !p.more {
				return all, nil
			}
		}
	})
}

var (
	errEndless    = fail(Unreachable, "Ironic's listing repeats itself or does not end")
	errMarkerGone = fail(Unreachable, "Ironic's listing was cut short by deletions %d times in a row", maxRestarts+1)
)

func restarting[T any](list func() ([]T, error)) ([]T, error) {
	for restarts := 0; ; restarts++ {
		all, err := list()
		if !errors.Is(err, errMarkerGone) || restarts == maxRestarts {
			return all, err
		}
	}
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
	// Ironic drops the ports of a node that is being deleted from a full page, and with them the
	// link to the next. So a page that is nearly full is not taken for the last.
	p := page[T]{items: make([]T, len(wire)), more: next != "" || len(wire) > pageSize*9/10}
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
		if c.detailAt.Load() != int64(version) {
			answer, err := c.listSelected(ctx, version, selected, marker, limit)
			if err == nil || !strings.Contains(err.Error(), "is not a valid field") {
				return answer, err
			}
			// Ironic 21.4, for one, gives updated_at only with everything else.
			c.detailAt.Store(int64(version))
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
	if limit == pageSize && !query.Has("sort_key") && c.selectedAt.Load() != int64(version) {
		if answer, err := c.list(ctx, version, "nodes", query, marker, 1); err != nil || answer.Next == "" {
			return answer, err
		}
	}
	answer, err := c.list(ctx, version, "nodes", query, marker, limit)
	if err == nil && len(answer.Nodes) > 0 {
		c.selectedAt.Store(int64(version))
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
