package forge

import "fmt"

// listing is which pull requests are asked for, and in what order.
type listing int

const (
	openOldestFirst listing = iota
	// closedLatestFirst goes by the last update, and may include open ones.
	closedLatestFirst
)

// maxPages ends a listing that a faulty server would continue for ever.
const maxPages = 500

// allPages collects a listing. fetch returns the number of the next page, or zero at the end.
func allPages[T any](fetch func(page int) (items []T, next int, err error)) ([]T, error) {
	var all []T
	for page := 1; page <= maxPages; {
		items, next, err := fetch(page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == 0 {
			return all, nil
		}
		if next <= page {
			return nil, fmt.Errorf("page %d of the listing leads back to page %d", page, next)
		}
		page = next
	}
	return nil, fmt.Errorf("the listing has more than %d pages", maxPages)
}

func convertAll[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
