package ironic

import (
	"context"
	"net/url"
	"strings"
	"unicode/utf8"
)

// explainCase turns the refusal of a name into a final one, if a node holds that name in another
// case. MariaDB takes the two for one, and no listing would show why the name is taken.
func (c *Client) explainCase(ctx context.Context, name string, duplicate error) error {
	var holder struct{ Name string }
	err := c.call(ctx, request{path: "nodes/" + url.PathEscape(name) + "?fields=name", into: &holder})
	if err != nil || holder.Name == name || !strings.EqualFold(holder.Name, name) {
		return duplicate
	}
	e := fail(Refused, "Ironic's database ignores case, so the node %s holds the name %s: rename one of them", holder.Name, name)
	e.Status = statusOf(duplicate)
	return e
}

// storable replaces the characters of four bytes, such as emoji. Ironic's tables on MariaDB are
// utf8mb3, and a request with one of those fails.
func storable(text string) string {
	return strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == utf8.UTFMax {
			return utf8.RuneError
		}
		return r
	}, text)
}
