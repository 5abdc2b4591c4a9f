package ironic

import "errors"

const (
	// pageSize is Ironic's default max_limit. It silently lowers a larger one.
	pageSize = 1000
	// nearlyFull is the length above which a page is not taken for the last, whatever it says. Ironic
	// drops the ports of a node that is being deleted from a full page, and with them the link to the next.
	nearlyFull = pageSize * 9 / 10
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

// restarting lists again from the start when the marker has been deleted.
func restarting[T any](list func() ([]T, error)) ([]T, error) {
	for restarts := 0; ; restarts++ {
		all, err := list()
		if !errors.Is(err, errMarkerGone) || restarts == maxRestarts {
			return all, err
		}
	}
}
